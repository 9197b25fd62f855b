"""`edgematch audit report`."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any

import click

from edgematch.errors import BadInput
from edgematch_cli.connect import TIME, with_operator
from edgematch_cli.output import json_option, print_json, print_table

if TYPE_CHECKING:
    from edgematch.audit.activity import Activity, Tally
    from edgematch.operator_client import Operator

PEOPLE_SHOWN = 20


@click.command("report")
@click.option("--edge", metavar="NAME")
@click.option("--since", type=TIME, help="Such as 2027-03-01, or 7d for a week ago.")
@click.option("--until", type=TIME, help="Up to, but not including, this time.")
@click.option("--time-zone", metavar="ZONE", help="Whose midnight ends a day; this host's unless given.")
@json_option
@with_operator
def report(
    operator: Operator,
    edge: str | None,
    since: int | None,
    until: int | None,
    time_zone: str | None,
    as_json: bool,
) -> None:
    """Count attempts, rejections and failures to acquire, and name the people who struggle."""
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    from edgematch.audit.activity import activity
    from edgematch.audit.chain import Kind
    from edgematch.audit.records import Logged
    from edgematch.v1.admin_pb2 import LogQuery

    try:
        zone = ZoneInfo(time_zone) if time_zone else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise BadInput(f"{time_zone!r} is not a time zone such as Europe/Paris") from None
    query = LogQuery(kinds=[Kind.DECISION], edge=edge, since_time=since, until_time=until)
    found = activity(map(Logged.of, operator.log_rows(query)), zone)
    if as_json:
        print_json(found.document())
    elif found.total.attempts:
        _describe(found)
    else:
        click.echo("The log holds no such attempts.")


def _describe(found: Activity) -> None:
    total = found.total
    click.echo(
        f"{total.attempts:,} attempts: {total.accepted:,} accepted, {total.rejected:,} rejected,"
        f" {total.failures_to_acquire:,} failed to acquire."
    )
    _print("edge", found.edges)
    _print("day", found.days)
    if not found.struggling:
        click.echo("\nNobody struggles.")
        return
    _print("struggling", dict(islice(found.struggling.items(), PEOPLE_SHOWN)))
    if len(found.struggling) > PEOPLE_SHOWN:
        click.echo(f"and {len(found.struggling) - PEOPLE_SHOWN:,} more; --json lists them all")
    click.echo("Enrolling them again may help, unless it was somebody else who tried their id.")


def _print(label: str, tallies: Mapping[Any, Tally]) -> None:
    def row(name: object, tally: Tally) -> list[object]:
        counts = (tally.accepted, tally.rejected, tally.failures_to_acquire)
        why = ", ".join(f"{count:,} {why.replace('_', ' ')}" for why, count in tally.reasons.most_common(3))
        return [name, f"{tally.attempts:,}", *(f"{n:,} ({n / tally.attempts:.1%})" for n in counts), why]

    click.echo()
    header = [label, "attempts", "accepted", "rejected", "failed to acquire", "main reasons"]
    print_table(header, (row(name, tally) for name, tally in tallies.items()))
