from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgematch.errors import BadInput
from edgematch_cli.connect import FILE, SPAN, with_operator
from edgematch_cli.documents import document, local_time, report
from edgematch_cli.outfile import open_output
from edgematch_cli.output import json_option, print_json, print_table

if TYPE_CHECKING:
    from edgematch.operator_client import Operator


@click.group("operator")
def command() -> None:
    """Issue and revoke operators' profiles."""


@command.command()
@click.argument("name")
@click.option("--role", type=click.Choice(["administrator", "enroller", "auditor"]), required=True)
@click.option("--valid", type=SPAN, default="90d", show_default=True)
@click.option("-o", "--output", type=FILE, required=True, help="Where to write the profile.")
@json_option
@with_operator
def issue(operator: Operator, name: str, role: str, valid: float, output: Path, as_json: bool) -> None:
    """Write an expiring profile for NAME."""
    from edgematch.profile import profile_text

    if output.is_file():
        raise BadInput(f"{output} already exists, and may be someone's only key")
    with open_output(output) as file:
        profile, info = operator.issue_operator(name, role, valid)
        file.write(profile_text(profile))
    report(
        as_json, document(info), f"Wrote {output}: {name} is an {role} until {local_time(info.expiry_time)}."
    )


@command.command("list")
@json_option
@with_operator
def list_operators(operator: Operator, as_json: bool) -> None:
    """List every profile that has been issued."""
    everyone = operator.operators()
    if as_json:
        print_json([document(each) for each in everyone])
    else:
        print_table(
            ["operator", "role", "state", "until"],
            [(o.name, o.role, o.state, local_time(o.expiry_time)) for o in everyone],
        )


@command.command()
@click.argument("name")
@json_option
@with_operator
def revoke(operator: Operator, name: str, as_json: bool) -> None:
    """Revoke all of NAME's profiles, at once."""
    count = operator.revoke_operator(name).count
    report(as_json, {"name": name, "revoked": count}, f"{name} has no valid profile any more.")
