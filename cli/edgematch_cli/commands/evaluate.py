from __future__ import annotations

from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgematch.errors import BadInput, require_extra
from edgematch_cli.outfile import open_output
from edgematch_cli.output import json_option, print_json, print_table, printable

if TYPE_CHECKING:
    from edgematch.evaluation import Evaluation, Scores
    from edgematch.evaluation.wording import TextTable

ROWS_SHOWN = 5

Paths = tuple[Path, ...]
path_type = click.Path(path_type=Path)


@click.command("evaluate")
@click.argument("files", nargs=-1, type=path_type)
@click.option("--genuine", multiple=True, type=path_type, metavar="F", help="Genuine scores alone.")
@click.option("--impostor", multiple=True, type=path_type, metavar="F", help="Impostor scores alone.")
@click.option("--forgery", multiple=True, type=path_type, metavar="F", help="Scores of forgeries alone.")
@click.option("--distance", is_flag=True, help="Lower scores mean more alike.")
@click.option("--threshold", type=float, help="Also give the errors at this threshold, and who makes them.")
@click.option("--fmr", "fmrs", multiple=True, type=float, help="Also give the FNMR at this FMR (a fraction).")
@click.option(
    "--development", multiple=True, type=path_type, metavar="F", help="Scores to choose the threshold on."
)
@click.option("--report", type=path_type, metavar="OUT.html", help="Write a report that works offline.")
@click.option("--pictures", type=path_type, metavar="DIR", help="Write each picture to a file here.")
@click.option(
    "--format",
    "formats",
    multiple=True,
    type=click.Choice(["svg", "png", "pdf"], case_sensitive=False),
    default=["svg"],
    help="Of the pictures; svg unless given.",
)
@json_option
def command(
    files: Paths,
    genuine: Paths,
    impostor: Paths,
    forgery: Paths,
    distance: bool,
    threshold: float | None,
    fmrs: tuple[float, ...],
    development: Paths,
    report: Path | None,
    pictures: Path | None,
    formats: tuple[str, ...],
    as_json: bool,
) -> None:
    """Error rates from scores, and who causes them.

    Several FILES, or several pairs of --genuine and --impostor, are systems to compare; give
    --development once for each, or not at all.
    """
    from edgematch.evaluation import Evaluation, read_classes, read_scores

    if len(genuine) != len(impostor) or len(forgery) not in (0, len(genuine)) or not (files or genuine):
        raise BadInput("give a score file, or --genuine and --impostor in pairs")
    if len(development) not in (0, len(files) + len(genuine)):
        raise BadInput("give --development once for each system, in the same order")
    if report or pictures:
        require_extra("evaluate", "matplotlib")
    systems = [read_scores(file, distance=distance) for file in files]
    systems += [read_classes(*paths, distance=distance) for paths in zip_longest(genuine, impostor, forgery)]
    tuning = [read_scores(file, distance=distance) for file in development]
    evaluations = [
        Evaluation(scores, threshold=threshold, development=tuned_on, fmrs=fmrs)
        for scores, tuned_on in zip_longest(_named_apart(systems, files + genuine), tuning)
    ]
    if report:
        from edgematch.evaluation.report import html_report

        with open_output(report, files + genuine + impostor + forgery + development) as file:
            file.write(html_report(evaluations).encode())
    if pictures:
        from edgematch.evaluation.pictures import save_pictures

        save_pictures(evaluations, pictures, formats)
    if as_json:
        documents = [evaluation.to_json() for evaluation in evaluations]
        print_json(documents[0] if len(documents) == 1 else {"systems": documents})
    else:
        _describe(evaluations)


def _named_apart(systems: list[Scores], paths: Paths) -> list[Scores]:
    if len({scores.name for scores in systems}) == len(systems):
        return systems
    return [replace(scores, name=str(path)) for scores, path in zip(systems, paths, strict=True)]


def _describe(evaluations: list[Evaluation]) -> None:
    from edgematch.evaluation import wording

    for evaluation in evaluations:
        click.secho(printable(evaluation.source.name), bold=True)
        click.echo("\n".join(wording.answer(evaluation)) + "\n")
    _print(wording.figures_table(evaluations))
    for evaluation in evaluations:
        if len(evaluations) > 1:
            click.secho(printable(evaluation.source.name), bold=True)
        _print(wording.settings_table(evaluation))
        _print(wording.reenrol_table(evaluation), ROWS_SHOWN)
        if evaluation.zoo:
            _print(wording.confusions_table(evaluation.zoo, ROWS_SHOWN))
        click.echo("\n".join(wording.cautions(evaluation)) + "\n" * (evaluation is not evaluations[-1]))


def _print(table: TextTable, limit: int | None = None) -> None:
    if table.rows:
        print_table(table.header, table.rows[:limit])
        left = len(table.rows) - len(table.rows[:limit])
        click.echo(f"and {left:,} more; --report lists them\n" if left else "")
