from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgematch import times
from edgematch.samples import read_sample
from edgematch_cli.commands.central import folder_argument
from edgematch_cli.connect import FILE, SPAN, with_operator
from edgematch_cli.documents import document, local_time, report
from edgematch_cli.outfile import open_output
from edgematch_cli.output import json_option, print_json, print_table, printable

if TYPE_CHECKING:
    from edgematch.operator_client import Operator

MATCHING = click.Choice(["local", "central"])


@click.group("edge")
def command() -> None:
    """Invite, run and revoke edges."""


@command.command()
@click.argument("name")
@click.option("--valid", type=SPAN, default="24h", show_default=True, help="How long the token can be used.")
@click.option(
    "--matching", type=MATCHING, default="local", help="central: the edge is never given a template."
)
@json_option
@with_operator
def invite(operator: Operator, name: str, valid: float, matching: str, as_json: bool) -> None:
    """Print a token with which one host can join as NAME, in place of any that had that name."""
    token = operator.invite(name, valid, central_matching=matching == "central")
    report(as_json, {"token": token.code, "expiry_time": times.iso(token.expiry_time)}, token.code)


@command.command()
@folder_argument
@click.argument("token")
@json_option
def join(folder: Path, token: str, as_json: bool) -> None:
    """Make an edge in DIR. A TOKEN of - is read from standard input, out of other users' sight."""
    from edgematch_edge import joining

    name = joining.join(folder, sys.stdin.read() if token == "-" else token)
    report(
        as_json,
        {"name": name, "folder": str(folder)},
        f"Joined as {name}. Start it with `edgematch edge run {folder}`.",
    )


@command.command()
@folder_argument
def run(folder: Path) -> None:
    """Run the edge until it is told to stop."""
    from edgematch_edge import daemon

    daemon.run(folder)


@command.command("list")
@json_option
@with_operator
def list_edges(operator: Operator, as_json: bool) -> None:
    """List the edges that have joined."""
    from edgematch_cli.commands.sync import edge_document

    edges = operator.status().edges
    if as_json:
        print_json([edge_document(edge) for edge in edges])
    else:
        rows = [
            (e.name, e.state, "central" if e.central_matching else "local", local_time(e.joined_time))
            for e in edges
        ]
        print_table(["edge", "state", "matching", "joined"], rows)


@command.command()
@click.argument("name")
@json_option
@with_operator
def revoke(operator: Operator, name: str, as_json: bool) -> None:
    """Cut an edge off for good, and list whose templates it held."""
    revocation = operator.revoke_edge(name)
    sentence = f"Revoked {name}; it wipes its cache if it calls again. People it held: {len(revocation.held)}"
    report(as_json, document(revocation), sentence)
    if not as_json and revocation.held:
        click.echo("\n".join(map(printable, revocation.held)))


@command.command()
@click.argument("name")
@json_option
@with_operator
def approve(operator: Operator, name: str, as_json: bool) -> None:
    """Trust an edge again that a restored controller did not know, or whose clone is gone."""
    changed = operator.approve(name).count
    report(
        as_json,
        {"edge": name, "changed": bool(changed)},
        f"Approved {name}." if changed else f"{name} needs no approval.",
    )


@command.command("set")
@click.argument("name")
@click.option("--matching", type=MATCHING, required=True, help="Where this edge's samples are compared.")
@json_option
@with_operator
def set_matching(operator: Operator, name: str, matching: str, as_json: bool) -> None:
    """Choose whether an edge matches by itself, or holds no templates and asks the controller."""
    operator.set_matching(name, central_matching=matching == "central")
    report(as_json, {"edge": name, "matching": matching}, f"{name} now uses {matching} matching.")


@command.command()
@folder_argument
@click.option("--by", "seconds", type=SPAN, required=True, help="Such as 3d; at most 30d at a time.")
@click.option("--reason", default="", help="Kept in the log for good, so name nobody.")
@json_option
def extend(folder: Path, seconds: float, reason: str, as_json: bool) -> None:
    """On the edge's host: let it go on accepting past the offline limit. This is journalled."""
    from edgematch.sensor_client import Sensor

    with Sensor(folder) as sensor:
        extension = sensor.extend_offline_limit(seconds, reason)
    report(
        as_json,
        document(extension),
        f"This edge goes on accepting for {times.format_span(extension.seconds_left)}.",
    )


@command.command()
@folder_argument
@click.argument("ticket")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@json_option
def enrol(folder: Path, ticket: str, files: tuple[str, ...], as_json: bool) -> None:
    """On the edge's host: enrol the person whom a ticket was issued for."""
    from edgematch.sensor_client import Sensor

    with Sensor(folder) as sensor:
        used = sensor.enrol(ticket, [read_sample(path) for path in files])
    report(as_json, document(used), f"Enrolled {used.subject} with {used.matcher}.")


@command.command()
@folder_argument
@click.argument("file", type=FILE)
@json_option
def checkpoint(folder: Path, file: Path, as_json: bool) -> None:
    """On the edge's host: write the checkpoints that it witnessed, for `audit verify --witness`."""
    from edgematch.audit.bundle import write_bundle
    from edgematch.v1.admin_pb2 import LogHead, Witness
    from edgematch_edge.witness import kept_checkpoints

    *earlier, last = kept_checkpoints(folder)
    with open_output(file) as output:
        write_bundle(
            output,
            "checkpoints",
            LogHead(checkpoint=last, witnesses=[Witness(checkpoint=each) for each in earlier]),
        )
    report(as_json, {"file": str(file), "checkpoints": len(earlier) + 1}, f"Wrote {file}.")
