from __future__ import annotations

from typing import TYPE_CHECKING

import click

from edgematch import times
from edgematch_cli.connect import SPAN, with_operator
from edgematch_cli.documents import document, print_fields
from edgematch_cli.output import json_option, print_json

if TYPE_CHECKING:
    from edgematch.operator_client import Operator


@click.group("policy")
def command() -> None:
    """See and change the limits that every edge enforces."""


@command.command()
@json_option
@with_operator
def show(operator: Operator, as_json: bool) -> None:
    """Show the limits, and the thresholds that have been calibrated."""
    _print(operator, as_json)


@command.command("set")
@click.option("--offline-limit", type=SPAN, help="How long an edge that is not in sync goes on accepting.")
@click.option(
    "--lockout-failures",
    type=click.IntRange(0, 1000),
    help="Failures in a row before a lockout; 0 for never.",
)
@click.option("--lockout-wait", type=SPAN, help="The time between tries once locked out.")
@click.option(
    "--template-update",
    type=click.Choice(["on", "off", "matcher_default"]),
    help="Whether templates follow people.",
)
@json_option
@with_operator
def set_limits(
    operator: Operator,
    offline_limit: float | None,
    lockout_failures: int | None,
    lockout_wait: float | None,
    template_update: str | None,
    as_json: bool,
) -> None:
    """Change some of the limits. This is logged."""
    from edgematch.v1.admin_pb2 import PolicyChange
    from edgematch.v1.state_pb2 import Policy

    change = PolicyChange(
        offline_limit_seconds=offline_limit,
        lockout_failures=lockout_failures,
        lockout_seconds=lockout_wait,
        template_update=Policy.TemplateUpdate.Value(template_update.upper()) if template_update else None,
    )
    operator.change_policy(change)
    _print(operator, as_json)


def _print(operator: Operator, as_json: bool) -> None:
    policy, span = operator.policy(), times.format_span
    fields = document(policy, omit=("rules", "models"))
    if as_json:
        print_json(fields)
        return
    lockout = f"after {policy.lockout_failures} failures in a row, one try per {span(policy.lockout_seconds)}"
    print_fields(
        {
            "offline limit": span(policy.offline_limit_seconds),
            "lockout": lockout if policy.lockout_failures else "off",
            "template update": fields["template_update"],
            "retention": span(policy.retention_seconds) if policy.retention_seconds else "off",
            **{
                f"{t.matcher} {t.version[:8]}": f"threshold {t.threshold:.4g} for FMR {t.fmr:.2g} ({t.basis})"
                for t in policy.thresholds
            },
        }
    )
