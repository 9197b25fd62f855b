from __future__ import annotations

from typing import TYPE_CHECKING

import click

from edgematch import times
from edgematch_cli import audit_attendance, audit_evidence, audit_report
from edgematch_cli.audit_filters import with_query
from edgematch_cli.connect import with_operator
from edgematch_cli.documents import local_time
from edgematch_cli.log_lines import print_json_array, print_live, print_records
from edgematch_cli.output import json_option, print_json, print_table

if TYPE_CHECKING:
    from edgematch.operator_client import Operator
    from edgematch.v1.admin_pb2 import LogQuery


@click.group("audit")
def command() -> None:
    """Read, prove and export the log."""


for each in (*audit_evidence.COMMANDS, audit_attendance.attendance, audit_report.report):
    command.add_command(each)


@command.command("list")
@click.option("--follow", is_flag=True, help="Go on printing new records; with --json, one document a line.")
@click.option(
    "--after", metavar="CURSOR", help="Start after this `cursor` of the JSON, or the one printed at Ctrl-C."
)
@json_option
@with_operator
@with_query
def list_records(operator: Operator, query: LogQuery, follow: bool, after: str | None, as_json: bool) -> None:
    """List decisions and operators' actions, in the order in which the controller received them."""
    from edgematch.audit import following
    from edgematch.audit.records import Logged

    if after:
        query.start = following.start_after(operator, after)
    records = following.follow(operator, query) if follow else map(Logged.of, operator.log_rows(query))
    if follow:
        print_live(records, as_json)
    elif as_json:
        print_json_array(logged.document() for logged in records)
    else:
        print_records(records)


@command.command()
@json_option
@with_operator
def exposure(operator: Operator, as_json: bool) -> None:
    """List who was accepted after being suspended or erased, at an edge that had not heard yet."""
    from edgematch.audit.records import Logged

    found = [(Logged.of(each.row), each) for each in operator.exposures()]
    if as_json:
        print_json(
            [
                logged.document()
                | {"after": each.after, "denial_time": times.iso(each.denial_time), "certain": each.certain}
                for logged, each in found
            ]
        )
    elif found:
        print_table(
            ["accepted", "edge", "subject", "after being", "since", "certain"],
            [
                (
                    *(
                        local_time(logged.time),
                        logged.entry.edge,
                        logged.subject or f"(key {logged.record.subject.hex()})",
                    ),
                    *(each.after, local_time(each.denial_time), each.certain),
                )
                for logged, each in found
            ],
        )
    else:
        click.echo("Nobody was accepted after being suspended or erased, in the journals uploaded so far.")
