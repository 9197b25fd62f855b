from __future__ import annotations

import os
from typing import TYPE_CHECKING

import click

from edgematch.errors import NotFound
from edgematch_cli import model_files, model_train
from edgematch_cli.connect import profile_option, with_operator
from edgematch_cli.documents import report
from edgematch_cli.output import json_option, print_json, print_table

if TYPE_CHECKING:
    from edgematch.operator_client import Operator


@click.group("model")
def command() -> None:
    """Get, train and publish the models that some matchers need."""


for each in (model_files.fetch, model_files.add, model_train.train):
    command.add_command(each)


@command.command("list")
@profile_option
@json_option
def list_models(profile: str | None, as_json: bool) -> None:
    """List the models on this host and, given a profile, those that the controller has published."""
    from edgematch.models import ModelStore
    from edgematch.operator_client import Operator

    published = {}
    if profile or os.environ.get("EDGEMATCH_PROFILE"):
        with Operator(profile) as operator:
            published = {(each.matcher, each.version): each.current for each in operator.policy().models}
    here = {(each.matcher, each.version) for each in ModelStore().installed()}
    header = ["matcher", "version", "here", "published", "current"]
    rows = [
        (*each, each in here, each in published, published.get(each, False))
        for each in sorted(here | published.keys())
    ]
    if as_json:
        print_json([dict(zip(header, row, strict=True)) for row in rows])
    else:
        print_table(header, rows)


@command.command()
@click.argument("matcher")
@click.argument("version", required=False)
@json_option
@with_operator
def publish(operator: Operator, matcher: str, version: str | None, as_json: bool) -> None:
    """Send this host's model to every edge, for new enrolments. Older templates keep their own."""
    from edgematch.models import ModelStore

    model = ModelStore().find(matcher, version)
    if model is None:
        raise NotFound(f"this host has no such {matcher} model; see `edgematch model list`")
    operator.publish_model(model)
    report(as_json, {"matcher": matcher, "version": model.version}, f"Published {matcher} {model.version}.")
