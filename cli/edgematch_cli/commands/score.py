from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgematch.errors import BadInput
from edgematch_cli.outfile import open_output
from edgematch_cli.output import json_option, print_json, printable, progress

if TYPE_CHECKING:
    from edgematch.corpus import Row
    from edgematch.scoring import Gallery, Outcome

    Scored = Iterator[tuple[list[str], Outcome]]

ADDED = ["score", "accepted", "reason"]
PROBLEMS_SHOWN = 10

path_type = click.Path(path_type=Path)


@click.command("score")
@click.argument("folder", type=path_type, required=False)
@click.option("--matcher", "matcher_name", required=True, metavar="M", help="The matcher to run.")
@click.option("--enrol", type=path_type, metavar="LIST", help="A CSV of subject,file to enrol from.")
@click.option("--trials", type=path_type, metavar="LIST", help="A CSV of subject,file to verify.")
@click.option("--gallery", "size", type=int, metavar="N", help="With FOLDER: files to enrol per person.")
@click.option("-o", "--output", type=path_type, required=True, metavar="OUT", help="The CSV to write.")
@json_option
def command(
    folder: Path | None,
    matcher_name: str,
    enrol: Path | None,
    trials: Path | None,
    size: int | None,
    output: Path,
    as_json: bool,
) -> None:
    """Score samples on disk, with no running service.

    Give --enrol and --trials, or a FOLDER with a subfolder per person: each person's first files
    are then enrolled, and every other file is compared with everyone.
    """
    from edgematch.corpus import files_by_subject, read_folder, read_list
    from edgematch.matchers import open_matcher
    from edgematch.scoring import Gallery, split_people
    from edgematch.spreadsheet import write_csv

    people: Mapping[str, Sequence[Path]]
    if folder and not (enrol or trials):
        samples = read_folder(folder)
        gallery = Gallery(open_matcher(matcher_name))
        people, probes = split_people(samples, gallery.matcher, size)
        inputs = [file for files in samples.values() for file in files]
        header = ["subject", "file", "kind", "true_subject"]
        scored = _all_with_all(gallery, list(people), probes, folder)
    elif enrol and trials and not folder and size is None:
        people, rows, inputs = files_by_subject(read_list(enrol)), read_list(trials), [enrol, trials]
        gallery = Gallery(open_matcher(matcher_name))
        # An earlier run's output makes a good trial list; its results must not stay beside the new.
        kept = [position for position, name in enumerate(rows[0].header) if name.lower() not in ADDED]
        header = [rows[0].header[position] for position in kept]
        scored = _listed(gallery, rows, kept)
    else:
        raise BadInput("give either --enrol and --trials, or a folder with a subfolder per person")

    reasons = Counter[str]()
    with open_output(output, inputs) as file:
        with progress("Enrolling", len(people)) as advance:
            gallery.enrol(people, advance)
        write_csv(file, header + ADDED, _rows(scored, reasons))
    _summarise(gallery, reasons, output, as_json)


def _listed(gallery: Gallery, rows: list[Row], kept: list[int]) -> Scored:
    with progress("Comparing", len(rows)) as advance:
        outcomes = gallery.score_list(rows, advance)
    for row, outcome in zip(rows, outcomes, strict=True):
        yield [row.cells[position] for position in kept], outcome


def _all_with_all(
    gallery: Gallery, subjects: list[str], probes: list[tuple[str, Path]], folder: Path
) -> Scored:
    with progress("Comparing", len(probes)) as advance:
        results = gallery.score_files((file, subjects) for _, file in probes)
        for (owner, file), outcomes in zip(probes, results, strict=True):
            name = file.relative_to(folder).as_posix()
            for subject, outcome in zip(subjects, outcomes, strict=True):
                yield [subject, name, "genuine" if subject == owner else "impostor", owner], outcome
            advance(1)


def _rows(scored: Scored, reasons: Counter[str]) -> Iterable[list[object]]:
    for cells, outcome in scored:
        reasons[outcome.reason] += 1
        yield [*cells, outcome.score, int(outcome.accepted), outcome.reason]


def _summarise(gallery: Gallery, reasons: Counter[str], output: Path, as_json: bool) -> None:
    unusable = {str(file): cause for file, cause in sorted(gallery.unusable.items())}
    if as_json:
        print_json(
            {
                "matcher": gallery.matcher.name,
                "version": gallery.matcher.version,
                "threshold": gallery.matcher.operating_point.threshold,
                "enrolled": len(gallery.templates),
                "trials": reasons.total(),
                "reasons": reasons,
                "not_enrolled": gallery.refused,
                "unusable": unusable,
            }
        )
        return
    problems = [f"{subject} is not enrolled: {cause}" for subject, cause in gallery.refused.items()]
    problems += [f"{file}: {cause}" for file, cause in unusable.items()]
    for problem in problems[:PROBLEMS_SHOWN]:
        click.echo(printable(problem), err=True)
    if len(problems) > PROBLEMS_SHOWN:
        click.echo(f"and {len(problems) - PROBLEMS_SHOWN} more; --json lists them all", err=True)
    counts = ", ".join(f"{count:,} {reason.replace('_', ' ')}" for reason, count in reasons.most_common())
    summary = f"{len(gallery.templates):,} enrolled; {reasons.total():,} trials in {output}: {counts}"
    click.echo(printable(summary), err=not output.is_file())
