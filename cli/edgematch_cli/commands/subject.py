from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from edgematch import times
from edgematch.errors import BadInput, NotFound
from edgematch.samples import read_sample
from edgematch_cli import subject_bulk, subject_privacy, subject_simulate
from edgematch_cli.commands.sync import timeout_option
from edgematch_cli.connect import SPAN, TIME, with_operator
from edgematch_cli.documents import document, report
from edgematch_cli.output import json_option, print_json, print_table
from edgematch_cli.subject_bulk import matcher_option
from edgematch_cli.subject_privacy import id_argument, print_person

if TYPE_CHECKING:
    from edgematch.operator_client import Operator
    from edgematch.v1.admin_pb2 import Changed, Person

wait_option = click.option(
    "--wait", is_flag=True, help="Exit 1, naming them, unless every edge confirms in time."
)


@click.group("subject")
def command() -> None:
    """Enrol people, and decide who may still pass."""


for each in (*subject_bulk.COMMANDS, *subject_privacy.COMMANDS, subject_simulate.simulate):
    command.add_command(each)


@command.command()
@id_argument
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@matcher_option
@click.option("--name", help="The person's name.")
@click.option("--replace", is_flag=True, help="Replace what they have for this kind of sample.")
@click.option("--allow-duplicate", is_flag=True, help="Even if the face is enrolled under another id.")
@click.option("--consent", type=TIME, help="When they consented, if not just now.")
@json_option
@with_operator
def enrol(
    operator: Operator,
    subject: str,
    files: tuple[str, ...],
    matcher: str,
    name: str | None,
    replace: bool,
    allow_duplicate: bool,
    consent: int | None,
    as_json: bool,
) -> None:
    """Make a template from sample files, which stay on this host, and send it to every edge."""
    samples = [read_sample(path) for path in files]
    person = operator.enrol(
        subject,
        matcher,
        samples,
        name=name,
        replace=replace,
        allow_duplicate=allow_duplicate,
        consent_time=consent or 0,
    )
    report(as_json, document(person), f"Enrolled {subject} with {matcher} from {len(samples)} samples.")


@command.command("set")
@id_argument
@click.option("--name")
@click.option("--group", "groups", multiple=True, help='All of their groups, one --group each; "" for none.')
@click.option("--valid-from", metavar="DATE", help='Their first day, such as 2027-03-01; "" for none.')
@click.option("--valid-until", metavar="DATE", help='Their last day; "" for none.')
@json_option
@with_operator
def set_details(
    operator: Operator,
    subject: str,
    name: str | None,
    groups: tuple[str, ...],
    valid_from: str | None,
    valid_until: str | None,
    as_json: bool,
) -> None:
    """Add a person without enrolling them, or change their name, groups or dates."""
    from edgematch.v1.admin_pb2 import Details

    try:
        known = bool(operator.person(subject))
    except NotFound:
        known = False
    listed = Details.Groups(names=groups) if groups else None
    changed = operator.put(
        [Details(id=subject, name=name, groups=listed, valid_from=valid_from, valid_until=valid_until)]
    )
    person = operator.person(subject)
    # A mistyped id makes a new person, which the operator should see.
    done = f"Changed {subject}." if known else f"Added {subject}, who is new."
    report(as_json, document(person), done if changed.count else "Nothing to change.")


@command.command("list")
@json_option
@with_operator
def list_people(operator: Operator, as_json: bool) -> None:
    """List everyone."""
    people = operator.people()
    if as_json:
        print_json([document(person) for person in people])
    else:
        print_table(["id", "name", "status", "enrolled with", "groups", "valid until"], map(_row, people))


def _row(person: Person) -> list[str]:
    matchers = [
        e.matcher + (" (enrol again)" if e.matcher in person.enrol_again else "") for e in person.enrolments
    ]
    status = "suspended" if person.suspended else "active"
    return [person.id, person.name, status, ", ".join(matchers), ", ".join(person.groups), person.valid_until]


@command.command()
@id_argument
@json_option
@with_operator
def show(operator: Operator, subject: str, as_json: bool) -> None:
    """Show one person."""
    person = operator.person(subject)
    if as_json:
        print_json(document(person))
    else:
        print_person(person)


@command.command()
@id_argument
@wait_option
@timeout_option
@json_option
@with_operator
def suspend(operator: Operator, subject: str, wait: bool, timeout: float, as_json: bool) -> None:
    """Stop a person passing anywhere, until they are resumed."""
    _confirm(operator, operator.suspend(subject), subject, "suspended", timeout if wait else None, as_json)


@command.command()
@id_argument
@wait_option
@timeout_option
@json_option
@with_operator
def resume(operator: Operator, subject: str, wait: bool, timeout: float, as_json: bool) -> None:
    """Lift a suspension."""
    _confirm(operator, operator.resume(subject), subject, "active", timeout if wait else None, as_json)


def _confirm(
    operator: Operator, change: Changed, subject: str, status: str, timeout: float | None, as_json: bool
) -> None:
    # Even without --wait, give connected edges a moment, so that those named really are behind.
    unconfirmed = operator.wait_for_denial(
        change, 1 if timeout is None else timeout, connected_only=timeout is None
    )
    edges = f"Not confirmed by: {', '.join(unconfirmed)}." if unconfirmed else "Every edge has confirmed."
    report(
        as_json,
        {"id": subject, "status": status, "unconfirmed": unconfirmed},
        f"{subject} is {status}. {edges}",
    )
    sys.exit(1 if unconfirmed and timeout is not None else 0)


@command.command()
@id_argument
@json_option
@with_operator
def unlock(operator: Operator, subject: str, as_json: bool) -> None:
    """Forget a person's failed attempts at every edge."""
    operator.unlock(subject)
    report(as_json, {"id": subject}, f"Unlocked {subject}.")


@command.command()
@id_argument
@json_option
@with_operator
def revert(operator: Operator, subject: str, as_json: bool) -> None:
    """Undo every update that a person's templates have had since they enrolled."""
    count = operator.revert(subject).count
    report(
        as_json, {"id": subject, "reverted": count}, f"{subject} is as enrolled{'' if count else ' already'}."
    )


@command.command()
@id_argument
@matcher_option
@click.option("--valid", type=SPAN, default="24h", show_default=True)
@json_option
@with_operator
def ticket(operator: Operator, subject: str, matcher: str, valid: float, as_json: bool) -> None:
    """Print a code with which the person can enrol once, at an edge."""
    code = operator.issue_ticket(subject, matcher, valid)
    report(as_json, {"ticket": code.code, "expiry_time": times.iso(code.expiry_time)}, code.code)


@command.command()
@id_argument
@click.option("--valid", type=SPAN, default="24h", show_default=True)
@click.option("--withdraw", is_flag=True, help="Take their PIN away instead.")
@json_option
@with_operator
def pin(operator: Operator, subject: str, valid: float, withdraw: bool, as_json: bool) -> None:
    """Print a PIN for someone whom the sensor cannot read. It works offline, and is logged as a PIN."""
    if not valid:
        raise BadInput("--valid must be longer than 0; --withdraw takes a PIN away")
    code = operator.issue_pin(subject, 0 if withdraw else valid)
    fields = {"pin": code.code or None, "expiry_time": times.iso(code.expiry_time) if code.code else None}
    report(as_json, fields, code.code or f"{subject} has no PIN.")
