"""`edgematch model train`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgematch.errors import BadInput, EdgematchError
from edgematch.matchers.vector import MAX_REFERENCES, NAME
from edgematch.matchers.vector.training.choices import CLASSIFIERS, DEFAULT_FMR, REDUCTIONS, SCALINGS, Wishes
from edgematch_cli.connect import FILE, profile_option, publish_if_configured
from edgematch_cli.output import json_option, print_json, print_table, printable, progress

if TYPE_CHECKING:
    from edgematch.matchers.vector.training.search import Result, Trained


@click.command()
@click.argument("path", metavar="TABLE", type=FILE)
@click.option("--subject", metavar="COLUMN", help="The column that names the person, if it is not found.")
@click.option("--ignore", metavar="COLUMN", multiple=True, help="A column of numbers that is no measurement.")
@click.option("--scaling", type=click.Choice(SCALINGS), help="How to scale the columns.")
@click.option("--reduction", type=click.Choice(REDUCTIONS), help="How to reduce them.")
@click.option("--dimensions", type=click.IntRange(1, 512), help="How many to reduce them to.")
@click.option("--classifier", type=click.Choice(CLASSIFIERS), help="How to model the people.")
@click.option("--virtual/--no-virtual", default=None, help="Whether to train on virtual samples too.")
@click.option(
    "--references", type=click.IntRange(1, MAX_REFERENCES), help="Samples that people enrol with; usually 3."
)
@click.option(
    "--fmr", type=float, default=DEFAULT_FMR, show_default=True, help="The share of impostors that may pass."
)
@profile_option
@json_option
def train(
    path: Path,
    subject: str | None,
    ignore: tuple[str, ...],
    profile: str | None,
    as_json: bool,
    **wishes: Any,
) -> None:
    """Train the vector matcher on TABLE: a CSV with a person and that sample's numbers on each row.

    Whatever the options leave open is chosen by cross-validation on people unseen in training.
    The model is installed on this host and, given a profile, published to every edge.
    """
    from edgematch.matchers.vector.training import people, search
    from edgematch.models import ModelStore

    with path.open("rb") as file, progress("Training", None) as advance:
        try:
            table = people.read_people(file.read(people.MAX_TABLE_BYTES + 1), subject, ignore)
            trained = search.train(table, Wishes(**wishes), advance)
        except BadInput as error:
            raise BadInput(f"{path}: {error}") from error
    model = ModelStore().install(NAME, trained.model.to_bytes())
    try:
        published = publish_if_configured(model, profile)
    except EdgematchError as error:
        raise type(error)(
            f"{error}; the model is on this host, so run: edgematch model publish {NAME}"
        ) from error
    summary = {
        "matcher": NAME,
        "version": model.version,
        "published": published,
        "people": len(table.people),
        "samples": len(table.people.person),
        "columns": len(table.columns),
        "references": trained.model.calibration.references,
        "notes": table.notes,
        **asdict(trained.model.operating_point),
        "chosen": _row(trained.chosen),
        "candidates": [*map(_row, trained.results)],
    }
    if as_json:
        print_json(summary)
    else:
        _print(summary, trained)


def _row(result: "Result") -> dict[str, object]:
    rates = {"training_eer": result.training_eer, "generalisation_eer": result.generalisation_eer}
    return result.pipeline._asdict() | {"clusters": result.clusters} | rates


def _print(summary: dict[str, Any], trained: "Trained") -> None:
    click.echo("{people} people, {samples} samples, {columns} columns.".format_map(summary))
    for note in summary["notes"]:
        click.echo(f"Note: {printable(note)}")
    click.echo()
    print_table(
        [*trained.chosen.pipeline._fields, "clusters", "training EER", "generalisation EER"],
        [
            (*r.pipeline, r.clusters, f"{r.training_eer:.1%}", f"{r.generalisation_eer:.1%}")
            for r in trained.results
        ],
    )
    click.echo(
        "\nChose the first. At its threshold of {threshold:.2f}, {fmr:.2%} of impostors were accepted and"
        " {fnmr:.1%} of genuine attempts rejected\n({basis}).".format_map(summary)
    )
    where = (
        "and published it"
        if summary["published"]
        else "on this host; `edgematch model publish vector` sends it"
    )
    click.echo(f"Installed {NAME} {summary['version']} {where} to every edge.")
