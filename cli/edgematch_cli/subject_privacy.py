"""The `subject` commands for a person's rights over their data: report, erase, and retention."""

from __future__ import annotations

import sys
import time
from typing import TYPE_CHECKING

import click

from edgematch import times
from edgematch.errors import BadInput
from edgematch_cli.asking import ask, yes_option
from edgematch_cli.commands.sync import timeout_option
from edgematch_cli.connect import SPAN, with_operator
from edgematch_cli.documents import document, local_time, print_fields
from edgematch_cli.log_lines import print_records
from edgematch_cli.output import json_option, print_json, print_table

if TYPE_CHECKING:
    from edgematch.operator_client import Operator
    from edgematch.v1.admin_pb2 import Person, Receipt

id_argument = click.argument("subject", metavar="ID")

_GRACE_SECONDS = 5
_ANONYMOUS = "Their records stay in the log, but become anonymous: so do their hours in `audit attendance`."


def print_person(person: Person) -> None:
    fields = {
        "id": person.id,
        "name": person.name,
        "status": "suspended" if person.suspended else "active",
        "groups": ", ".join(person.groups),
        "valid from": person.valid_from,
        "valid until": person.valid_until,
        "added": local_time(person.created_time),
        "PIN until": local_time(person.pin_expiry_time),
        "key in the log": person.key.hex(),
    }
    for each in person.enrolments:
        updated = f", updated {local_time(each.update_time)}" if each.update_time else ""
        again = "; the model has changed, so enrol again" if each.matcher in person.enrol_again else ""
        fields[each.matcher] = (
            f"enrolled {local_time(each.time)}, consent {local_time(each.consent_time)}{updated}{again}"
        )
    print_fields(fields)


@click.command("report")
@id_argument
@json_option
@with_operator
def personal_report(operator: Operator, subject: str, as_json: bool) -> None:
    """Everything that is held about a person, to answer their request. This is logged."""
    from edgematch.audit.records import Logged
    from edgematch.decision.rules import in_scope, scope_of
    from edgematch.operator_client import OUT_OF_SERVICE
    from edgematch.v1.admin_pb2 import LogQuery

    operator.note_export("a person's report", subject)
    person, policy = operator.person(subject), operator.policy()
    local = [
        edge.name
        for edge in operator.status().edges
        if not edge.central_matching and edge.state not in OUT_OF_SERVICE
    ]
    held_at = [name for name in local if in_scope(scope_of(policy.rules, name), person.groups)]
    kept = (
        f"until not seen for {times.format_span(policy.retention_seconds)}"
        if policy.retention_seconds
        else "until erased"
    )
    records = map(Logged.of, operator.log_rows(LogQuery(subject=subject)))
    if as_json:
        print_json(
            document(person)
            | {"held_at": held_at, "kept": kept, "records": [each.document() for each in records]}
        )
        return
    print_person(person)
    click.echo(f"\nHeld as encrypted templates, never as sample files, {kept}.")
    click.echo(f"Held at: {', '.join(['the controller', *held_at])}.\n")
    print_records(records)


@click.command()
@id_argument
@yes_option
@click.option("--wait", is_flag=True, help="Exit 1 unless every edge confirms in time.")
@timeout_option
@json_option
@with_operator
def erase(operator: Operator, subject: str, yes: bool, wait: bool, timeout: float, as_json: bool) -> None:
    """Remove a person's templates, id and name everywhere, for good, and print a receipt."""
    if not yes:
        operator.person(subject)
        ask(f"{_ANONYMOUS} Erase them for good?", "an erasure cannot be undone; add --yes")
    shown, deadline = operator.erase(subject), time.monotonic() + (timeout if wait else _GRACE_SECONDS)
    if yes:
        click.echo(_ANONYMOUS, err=True)
    away = set() if wait else {edge.name for edge in operator.status().edges if not edge.connected}
    while (not shown.controller_confirmed or set(shown.unconfirmed) - away) and time.monotonic() < deadline:
        time.sleep(0.03)
        shown = operator.receipt(shown.receipt)
    _print_receipt(shown, as_json)
    sys.exit(1 if wait and not shown.complete else 0)


@click.command("receipt")
@click.argument("receipt")
@json_option
@with_operator
def show_receipt(operator: Operator, receipt: str, as_json: bool) -> None:
    """Show how far an erasure has got. Exits 1 until every edge in service has confirmed."""
    shown = operator.receipt(receipt)
    _print_receipt(shown, as_json)
    sys.exit(0 if shown.complete else 1)


def _print_receipt(shown: Receipt, as_json: bool) -> None:
    if as_json:
        print_json(document(shown))
        return
    controller = ["the controller"]
    print_fields(
        {
            "receipt": shown.receipt,
            "erased": local_time(shown.time),
            "confirmed by": ", ".join([*controller * shown.controller_confirmed, *shown.confirmed]),
            "not yet by": ", ".join([*controller * (not shown.controller_confirmed), *shown.unconfirmed]),
            "revoked before confirming": ", ".join(shown.revoked),
            "still in these backups": ", ".join(
                f"{each.file} ({local_time(each.time)})" for each in shown.older_backups
            ),
        }
    )


@click.command()
@click.argument("period", type=SPAN, required=False)
@click.option("--dry-run", is_flag=True, help="Only list who would be erased.")
@click.option("--off", is_flag=True, help="Keep people until they are erased by hand.")
@yes_option
@json_option
@with_operator
def retention(
    operator: Operator, period: float | None, dry_run: bool, off: bool, yes: bool, as_json: bool
) -> None:
    """Erase, from now on, whoever has not been accepted or enrolled for PERIOD, such as 365d."""
    from edgematch.v1.admin_pb2 import PolicyChange

    if period == 0 or (off and period):
        raise BadInput("give a period longer than 0, or --off")
    seconds = 0 if off else period or operator.policy().retention_seconds
    due = operator.unseen(seconds) if seconds else []
    if not dry_run and (off or period):
        if due and not yes:
            at_once = f"{len(due)} would be erased at once"
            ask(f"{at_once}. Go on?", f"{at_once}: see who with --dry-run, then add --yes")
        operator.change_policy(PolicyChange(retention_seconds=seconds))
    if as_json:
        print_json(
            {"retention_seconds": seconds or None, "dry_run": dry_run, "due": [person.id for person in due]}
        )
    elif seconds:
        click.echo(f"Not seen for {times.format_span(seconds)}, and so due to be erased: {len(due)}")
        if due:
            print_table(["id", "name"], [(person.id, person.name) for person in due])
    else:
        click.echo("Retention is off: nobody is erased for not being seen.")


COMMANDS = [personal_report, erase, show_receipt, retention]
