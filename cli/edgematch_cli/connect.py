"""How commands reach the controller, and the option types that they share."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgematch import times
from edgematch.errors import BadInput

if TYPE_CHECKING:
    from edgematch.models import Model

profile_option = click.option(
    "--profile", metavar="FILE", help="The operator profile; or set EDGEMATCH_PROFILE."
)

FOLDER = click.Path(file_okay=False, path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)


class _Parsed(click.ParamType[float]):
    def __init__(self, name: str, parse: Callable[[str], float]) -> None:
        self.name, self._parse = name, parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            return self._parse(value) if isinstance(value, str) else value
        except BadInput as error:
            self.fail(str(error), param, ctx)


SPAN = _Parsed("span", times.parse_span)
TIME = _Parsed("time", times.parse_time)


def with_operator(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --profile, and passes the command a connected `Operator` first."""

    @profile_option
    @functools.wraps(command)
    def connected(profile: str | None, **arguments: object) -> None:
        from edgematch.operator_client import Operator

        with Operator(profile) as operator:
            command(operator, **arguments)

    return connected


def publish_if_configured(model: "Model", profile: str | None) -> bool:
    """Returns whether there was a controller to publish the model to."""
    if not profile and not os.environ.get("EDGEMATCH_PROFILE"):
        return False
    from edgematch.operator_client import Operator

    with Operator(profile) as operator:
        operator.publish_model(model)
    return True
