"""Asking before a change that could lock people out."""

import sys

import click

from edgematch.errors import BadInput

yes_option = click.option("--yes", is_flag=True, help="Do not ask.")


def ask(question: str, refusal: str) -> None:
    """Returns only on a yes. A script has nobody to ask, so it fails with `refusal`."""
    if not sys.stdin.isatty():
        raise BadInput(refusal)
    click.confirm(question, abort=True, err=True)
