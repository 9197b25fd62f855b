"""`audit attendance`: the payroll export."""

from __future__ import annotations

import sys
from contextlib import nullcontext
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgematch import times
from edgematch.errors import BadInput, NotFound
from edgematch_cli.connect import FILE, with_operator
from edgematch_cli.documents import local_time
from edgematch_cli.log_lines import print_json_array
from edgematch_cli.outfile import open_output
from edgematch_cli.output import json_option, printable, progress

if TYPE_CHECKING:
    from edgematch.operator_client import Operator
    from edgematch.site.attendance import Day
    from edgematch.v1.admin_pb2 import LogQuery

_DATE = click.DateTime(["%Y-%m-%d"])
# Time zones and overnight shifts carry a working day this far beyond its date in UTC.
_MARGIN = timedelta(days=3)


@click.command()
@click.option("--month", type=click.DateTime(["%Y-%m"]), metavar="YYYY-MM")
@click.option("--from", "--since", "first", type=_DATE, metavar="DATE", help="The first day.")
@click.option("--to", "last", type=_DATE, metavar="DATE", help="The last day, which is included.")
@click.option("--subject", metavar="ID")
@click.option("--site", metavar="NAME", help="Only the days on which the person passed there.")
@click.option("--time-zone", "zone", metavar="ZONE", help="For edges in no site; by default this host's.")
@click.option("-o", "--output", type=FILE, help="Write the CSV to this file.")
@json_option
@with_operator
def attendance(
    operator: Operator,
    month: datetime | None,
    first: datetime | None,
    last: datetime | None,
    subject: str | None,
    site: str | None,
    zone: str | None,
    output: Path | None,
    as_json: bool,
) -> None:
    """Each person's first and last passage per day, by the site's clock, as CSV."""
    from edgematch.audit.records import Logged
    from edgematch.site.attendance import Attendance
    from edgematch.site.spelling import no_such, time_zone

    if as_json and output:
        raise BadInput("--output writes CSV; leave out either it or --json")
    start, end = _period(month, first, last)
    rules, query = operator.policy().rules, _query(start, end, subject)
    if site and site not in (sites := [each.name for each in rules.sites]):
        raise NotFound(no_such("site", site, sites))
    register = Attendance(rules, time_zone(zone) if zone else None)
    operator.note_export("attendance", subject)
    _warn_of_absent_edges(operator, query)
    with progress("Reading the log", None):
        # The log before the people, or someone enrolled in between would seem to be erased.
        register.add(map(Logged.of, operator.log_rows(query)))
        people = [operator.person(subject)] if subject else operator.people()
    earliest, latest = (start or date.min).isoformat(), (end or date.max).isoformat()
    days = [
        day
        for day in register.days(people)
        if earliest <= day.date <= latest and (not site or site in day.sites)
    ]
    if as_json:
        print_json_array(day._asdict() for day in days)
    else:
        _write(days, output)


def _period(
    month: datetime | None, first: datetime | None, last: datetime | None
) -> tuple[date | None, date | None]:
    if month and (first or last):
        raise BadInput("give either --month, or --from and --to")
    if any(not 1970 <= each.year <= 9000 for each in (month, first, last) if each):
        raise BadInput("the year must be between 1970 and 9000")
    if month:
        return month.date(), (month.date() + timedelta(days=31)).replace(day=1) - timedelta(days=1)
    if first and last and last < first:
        raise BadInput("--to is before --from")
    return first.date() if first else None, last.date() if last else None


def _query(start: date | None, end: date | None, subject: str | None) -> LogQuery:
    from edgematch.v1.admin_pb2 import LogQuery

    query = LogQuery(accepted=True, subject=subject)
    if start:
        query.since_time = times.from_datetime(datetime.combine(start - _MARGIN, time(), UTC))
    if end:
        query.until_time = times.from_datetime(datetime.combine(end + _MARGIN, time(), UTC))
    return query


def _warn_of_absent_edges(operator: Operator, query: LogQuery) -> None:
    from edgematch.operator_client import OUT_OF_SERVICE

    for edge in operator.status().edges:
        heard_since = query.HasField("until_time") and edge.last_seen_time > query.until_time
        away = edge.last_seen_time and not edge.connected and not heard_since
        if edge.state not in OUT_OF_SERVICE and (away or edge.records_waiting):
            why = f"offline since {local_time(edge.last_seen_time)}" if away else "not done uploading"
            click.echo(printable(f"warning: passages at {edge.name} may be missing: it is {why}"), err=True)


def _write(days: list[Day], output: Path | None) -> None:
    from edgematch.site.attendance import Day
    from edgematch.spreadsheet import write_csv

    rows = (["; ".join(cell) if isinstance(cell, list) else cell for cell in day] for day in days)
    with open_output(output) if output else nullcontext(sys.stdout.buffer) as file:
        write_csv(file, Day._fields, rows)
    if output:
        people = len({day.key for day in days})
        click.echo(
            printable(f"Wrote {len(days)} days of {people} people to {output}."), err=not output.is_file()
        )
