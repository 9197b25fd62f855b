"""The options with which `audit` commands choose records."""

import functools
from collections.abc import Callable
from typing import Any

import click

from edgematch_cli.connect import TIME

_OPTIONS = [
    click.option("--subject", metavar="ID"),
    click.option("--edge", metavar="NAME"),
    click.option("--outcome", type=click.Choice(["accepted", "rejected"])),
    click.option("--kind", "kinds", multiple=True, help="decision, or an action such as enrol or suspend."),
    click.option(
        "--since", type=TIME, help="Such as 2027-03-01, 2027-03-01T08:00Z, or 2h for two hours ago."
    ),
    click.option("--until", type=TIME, help="Up to, but not including, this time."),
    click.option("--transaction", metavar="ID"),
]


def with_query(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options, and passes the command one `query` in their place."""

    @functools.wraps(command)
    def with_filters(*positional: object, **arguments: Any) -> None:
        from edgematch.v1.admin_pb2 import LogQuery

        outcome = arguments.pop("outcome")
        query = LogQuery(
            accepted=outcome and outcome == "accepted",
            since_time=arguments.pop("since"),
            until_time=arguments.pop("until"),
            **{name: arguments.pop(name) for name in ("subject", "edge", "kinds", "transaction")},
        )
        command(*positional, query=query, **arguments)

    return functools.reduce(lambda decorated, option: option(decorated), reversed(_OPTIONS), with_filters)
