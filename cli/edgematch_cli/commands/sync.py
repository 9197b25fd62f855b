from __future__ import annotations

import sys
import time
from typing import TYPE_CHECKING, Any

import click

from edgematch import times
from edgematch.errors import BadInput, Unreachable
from edgematch_cli.connect import with_operator
from edgematch_cli.documents import document
from edgematch_cli.output import json_option, print_json, print_table, printable

if TYPE_CHECKING:
    from edgematch.operator_client import Operator, SyncResult
    from edgematch.v1.admin_pb2 import EdgeStatus, FleetStatus

timeout_option = click.option(
    "--timeout",
    type=click.FloatRange(0, 10**6),
    default=30,
    show_default=True,
    metavar="SECONDS",
    help="How long to wait.",
)


@click.group("sync")
def command() -> None:
    """See and wait for edges getting in step with the controller."""


@command.command()
@click.option("--watch", is_flag=True, help="Show it again every second.")
@json_option
@with_operator
def status(operator: Operator, watch: bool, as_json: bool) -> None:
    """Show where each edge stands."""
    if watch and as_json:
        raise BadInput("--watch draws a table; for JSON, run the command again")
    fleet = operator.status()
    if as_json:
        print_json([edge_document(edge) for edge in fleet.edges])
        return
    _print_status(fleet)
    while watch:
        time.sleep(1)
        try:
            fleet = operator.status()
        except Unreachable as error:
            click.clear()
            click.echo(str(error))
        else:
            click.clear()
            _print_status(fleet)


def edge_document(edge: EdgeStatus) -> dict[str, Any]:
    return document(edge, omit=("denials_revision", "confirmed_probe", "failed_probe", "holds_current_state"))


def _print_status(fleet: FleetStatus) -> None:
    header = ["edge", "state", "connected", "last seen", "behind", "waiting", "skew", "version", "health"]
    print_table(header, map(_row, fleet.edges))
    for edge in fleet.edges:
        for warning in edge.warnings:
            click.secho(printable(f"warning: {edge.name}: {warning}"), fg="yellow")


def _row(edge: EdgeStatus) -> list[object]:
    seen = f"{times.format_span(max(times.now() - edge.last_seen_time, 0) // times.SECOND)} ago"
    return [
        *(edge.name, edge.state, edge.connected, seen if edge.last_seen_time else "never"),
        *(
            edge.changes_behind,
            edge.records_waiting,
            times.format_span(round(edge.clock_skew_seconds, 1) + 0.0),
        ),
        *(edge.version, edge.health),
    ]


@command.command()
@timeout_option
@json_option
@with_operator
def wait(operator: Operator, timeout: float, as_json: bool) -> None:
    """Wait until every edge has shown that it is current and has uploaded its journal."""
    result = operator.wait_for_sync(timeout)
    _print_result(result, as_json, "Every edge is in sync.")
    sys.exit(0 if result.in_sync else 1)


@command.command()
@timeout_option
@json_option
@with_operator
def check(operator: Operator, timeout: float, as_json: bool) -> None:
    """Compare what each edge really holds with the controller. Exits 1 if any differed or did not answer."""
    result = operator.wait_for_sync(timeout)
    _print_result(result, as_json, "Every edge holds what it should.")
    sys.exit(0 if result.in_sync and not result.repaired else 1)


def _print_result(result: SyncResult, as_json: bool, all_well: str) -> None:
    if as_json:
        print_json({"in_sync": result.in_sync, "unconfirmed": result.unconfirmed, "damaged": result.repaired})
        return
    for edge in result.status.edges:
        if edge.name in result.repaired:
            outcome = "is being repaired" if edge.name in result.unconfirmed else "has been repaired"
            click.echo(printable(f"{edge.name}: its cache differed from the controller's, and {outcome}"))
        elif edge.name in result.unconfirmed:
            health = "" if edge.health in ("ok", "unknown") else f"; {edge.health}"
            click.echo(printable(f"{edge.name}: has not confirmed ({edge.state}{health})"))
    if result.status.scrub_due:
        click.echo("The controller has not finished an erasure.")
    if result.in_sync:
        click.echo(all_well)
