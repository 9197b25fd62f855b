from __future__ import annotations

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgematch import times
from edgematch.errors import BadInput, NotFound
from edgematch_cli.asking import ask, yes_option
from edgematch_cli.connect import FILE, with_operator
from edgematch_cli.documents import print_fields
from edgematch_cli.output import json_option, print_json, printable

if TYPE_CHECKING:
    from edgematch.operator_client import Operator
    from edgematch.site.rule_review import Effect
    from edgematch.v1.state_pb2 import Rules

dry_run_option = click.option("--dry-run", is_flag=True, help="Only show the difference.")

_COLOURS = {"+": "green", "-": "red"}


@click.group("rule")
def command() -> None:
    """Say who may pass where and when."""


@command.command()
@click.argument("file", type=FILE)
@dry_run_option
@yes_option
@json_option
@with_operator
def apply(operator: Operator, file: Path, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Show how the rules in a TOML file differ from those in force, ask, and send them to every edge."""
    from edgematch.site.rule_file import read_rules

    _change(operator, lambda kinds: read_rules(file, kinds), dry_run, yes, as_json)


@command.command()
@dry_run_option
@yes_option
@json_option
@with_operator
def clear(operator: Operator, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Go back to no rules, under which everyone enrolled may pass everywhere."""
    from edgematch.v1.state_pb2 import Rules

    _change(operator, lambda kinds: Rules(admit_everyone=True), dry_run, yes, as_json)


def _change(
    operator: Operator, read: Callable[[set[str]], Rules], dry_run: bool, yes: bool, as_json: bool
) -> None:
    from edgematch.site.rule_review import Review
    from edgematch.site.rule_text import difference
    from edgematch.v1.admin_pb2 import PolicyChange

    review = Review(operator.people(), _edges_in_service(operator))
    old, new = operator.policy().rules, read(review.kinds)
    lines, effects, warnings = difference(old, new), review.effects(old, new), review.warnings(new)
    applying = old != new and not dry_run
    if not as_json or (applying and not yes):
        _print_change(lines, effects, warnings, err=as_json)
    if applying and not yes:
        ask("Apply this?", "nothing was applied, as there is no terminal to ask on; add --yes")
        if operator.policy().rules != old:
            raise BadInput("somebody else has changed the rules meanwhile; run this again")
    if applying:
        operator.change_policy(PolicyChange(rules=new))
    if as_json:
        fields = {"changed": old != new, "applied": applying, "difference": lines}
        print_json(fields | {"edges": [each._asdict() for each in effects], "warnings": warnings})
    elif applying:
        click.echo("Applied. `edgematch sync wait` returns once every edge has them.")
    else:
        click.echo("Nothing to change." if old == new else "Nothing was applied, as this was a dry run.")


def _print_change(lines: list[str], effects: list[Effect], warnings: list[str], err: bool) -> None:
    for line in lines:
        click.secho(printable(line), fg=_COLOURS.get(line[0]), err=err)
    for edge, people, gained, lost in effects:
        click.echo(printable(f"{edge}: {people} may pass (+{gained} -{lost})"), err=err)
    for warning in warnings:
        click.secho(printable(f"warning: {warning}"), fg="yellow", err=True)


def _edges_in_service(operator: Operator) -> set[str]:
    from edgematch.operator_client import OUT_OF_SERVICE

    return {edge.name for edge in operator.status().edges if edge.state not in OUT_OF_SERVICE}


@command.command()
@json_option
@with_operator
def show(operator: Operator, as_json: bool) -> None:
    """Print the rules in force, as `rule apply` takes them."""
    from edgematch.site.rule_text import format_rules, rules_document

    rules = operator.policy().rules
    if as_json:
        print_json(rules_document(rules))
    else:
        click.echo(format_rules(rules).encode(), nl=False)


@command.command("explain")
@click.argument("subject", metavar="ID")
@click.option("--edge", required=True, metavar="NAME")
@click.option("--at", metavar="TIME", help="Such as 2027-03-01T08:00, by the site's clock; by default, now.")
@json_option
@with_operator
def explain_passage(operator: Operator, subject: str, edge: str, at: str | None, as_json: bool) -> None:
    """Say why a person may or may not pass. Exits 0 if they may, 1 if not."""
    from edgematch.decision.rules import site_of, zone_of
    from edgematch.site.explain import explain, site_time
    from edgematch.site.spelling import no_such

    person, policy = operator.person(subject), operator.policy()
    site = site_of(policy.rules, edge)
    if site is None and edge not in (edges := _edges_in_service(operator)):
        raise NotFound(no_such("edge in service", edge, edges))
    local = site_time(at, zone_of(site))
    found = explain(person, policy, edge, times.from_datetime(local))
    if as_json:
        place = {"subject": person.id, "edge": edge, "site": site.name if site else None}
        print_json(place | {"time": local.isoformat(timespec="seconds")} | found._asdict())
    else:
        click.echo(
            printable(f"{person.id} may {'' if found.accepted else 'not '}pass at {edge}: {found.why}")
        )
        print_fields(
            {
                "time": f"{local:%A %Y-%m-%d %H:%M} in {local.tzinfo}",
                "groups": ", ".join(person.groups) or "none",
                "by": " and ".join(found.by),
                "reason": "" if found.accepted else found.reason,
                "the rules": "" if found.rules == found.why else found.rules,
                "note": "" if found.held else "this edge does not hold them, so it answers unknown_subject",
            }
        )
    sys.exit(0 if found.accepted else 1)
