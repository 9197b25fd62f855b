"""The `subject` commands for many people at once: import and export."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import click

from edgematch.errors import BadInput
from edgematch_cli.asking import ask, yes_option
from edgematch_cli.connect import FILE, FOLDER, with_operator
from edgematch_cli.documents import report
from edgematch_cli.outfile import open_output
from edgematch_cli.output import json_option, print_json, printable, progress

if TYPE_CHECKING:
    from edgematch.operator_client import Operator
    from edgematch.site.enrolling import Enrolments
    from edgematch.site.importing import Plan
    from edgematch.site.roster import Problem, Roster

Command = TypeVar("Command", bound=Callable[..., None])

matcher_option = click.option("--matcher", default="signature", show_default=True)

LINES_SHOWN = 20


def _column_option(name: str, holds: str) -> Callable[[Command], Command]:
    return click.option(
        f"--{name.replace('_', '-')}-column",
        name,
        metavar="TITLE",
        multiple=True,
        callback=lambda context, option, titles: titles or None,
        help=f'The column with {holds}; may be repeated, or "" for none.',
    )


@click.command("import")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--samples", type=FOLDER, metavar="DIR", help="Enrol from a subfolder per id.")
@matcher_option
@click.option("--replace", is_flag=True, help="Enrol again those who are enrolled with the matcher.")
@click.option("--suspend-missing", is_flag=True, help="FILE lists everyone: suspend those who are not in it.")
@click.option("--skip-bad-rows", is_flag=True, help="Import the other rows, instead of none.")
@click.option("--dry-run", is_flag=True, help="Only say what would change.")
@yes_option
@click.option("--id-column", "id", metavar="TITLE", help="The column with the ids.")
@_column_option("name", "names")
@_column_option("groups", "groups")
@_column_option("valid_from", "first days")
@_column_option("valid_until", "last days")
@_column_option("status", "words such as active and terminated")
@click.option(
    "--date-order", type=click.Choice(["dmy", "mdy"], case_sensitive=False), help="How to read 01/02/2027."
)
@click.option("--sheet", metavar="NAME", help="The workbook's sheet.")
@json_option
@with_operator
def import_people(
    operator: Operator,
    file: Path,
    samples: Path | None,
    matcher: str,
    replace: bool,
    suspend_missing: bool,
    skip_bad_rows: bool,
    dry_run: bool,
    yes: bool,
    as_json: bool,
    **layout: Any,
) -> None:
    """Add and update people from a CSV or xlsx file, or from a folder with a subfolder of samples per id."""
    from edgematch.corpus import read_folder
    from edgematch.site.columns import Layout
    from edgematch.site.enrolling import Enrolments
    from edgematch.site.importing import carry_out, plan_import, roster_of_folders
    from edgematch.site.roster import read_roster

    if file.is_dir() and samples:
        raise BadInput("--samples goes with a CSV or xlsx file, not with another folder")
    with progress("Reading", None):
        folders = read_folder(samples or file) if samples or file.is_dir() else {}
        roster = roster_of_folders(folders) if file.is_dir() else read_roster(file, Layout(**layout))
        people = operator.people()
        plan, enrolments = (
            plan_import(roster, people, suspend_missing=suspend_missing),
            Enrolments(matcher, replace),
        )
    if plan.problems and not skip_bad_rows:
        _refuse(file, roster, plan, enrolments, as_json)
    if folders:
        enrolments.plan(folders, people, plan)
    # Before any change, so that a missing model leaves nothing half done.
    loaded = enrolments.open_matcher(operator, dry_run) if enrolments.due else None
    if not dry_run:
        if plan.worth_asking and not yes:
            share = f"would suspend {plan.shut_out} of {plan.active} people, which is more than a tenth"
            ask(f"This {share}. Go on?", f"nothing was imported: this {share}; see --dry-run, or add --yes")
        with progress("Importing", plan.size) as advance:
            carry_out(operator, plan, advance)
    if loaded:
        with progress("Enrolling", len(enrolments.due)) as advance:
            enrolments.carry_out(None if dry_run else operator, loaded, advance)
    if as_json:
        print_json(_document(roster, plan, enrolments, applied=not dry_run))
    else:
        _print_columns(roster)
        _print_problems(plan.problems + enrolments.problems)
        for line in _outcome(plan, enrolments, dry_run, suspend_missing):
            click.echo(printable(line))
    sys.exit(1 if plan.problems or enrolments.problems else 0)


def _refuse(file: Path, roster: Roster, plan: Plan, enrolments: Enrolments, as_json: bool) -> NoReturn:
    first, count = plan.problems[0], len(plan.problems)
    if as_json:
        print_json(_document(roster, plan, enrolments, applied=False))
    elif count > 1:
        _print_problems(plan.problems)
    cause = f"{count} bad rows, the first being {_described(first)}" if count > 1 else _described(first)
    raise BadInput(
        printable(f"{file}: {cause}. Nothing was imported; --skip-bad-rows imports the other rows")
    )


def _document(roster: Roster, plan: Plan, enrolments: Enrolments, applied: bool) -> dict[str, object]:
    return {
        "applied": applied,
        "columns": roster.columns,
        "unread_columns": roster.unread,
        "added": [listed.id for listed in plan.add],
        "changed": [listed.id for listed, _ in plan.change],
        "unchanged": plan.unchanged,
        "suspended": plan.suspend + plan.suspend_by_hand,
        "resumed": plan.resume,
        "still_suspended": plan.stay_suspended,
        "not_in_file": plan.missing,
        "enrolled": enrolments.done,
        "already_enrolled": enrolments.already,
        "errors": [problem._asdict() for problem in plan.problems + enrolments.problems],
    }


def _print_columns(roster: Roster) -> None:
    read = [f"{' + '.join(titles)} as {what}" for what, titles in roster.columns.items()]
    unread = f" Not read: {', '.join(roster.unread)}." if roster.unread else ""
    if read:
        click.echo(printable(f"Read {', '.join(read)}.{unread}"))


def _print_problems(problems: list[Problem]) -> None:
    for problem in problems:
        click.echo(printable(_described(problem)), err=True)


def _described(problem: Problem) -> str:
    place = [f"row {problem.row}" if problem.row else "", f"id {problem.id[:40]}" if problem.id else ""]
    return f"{', '.join(filter(None, place))}: {problem.cause}"


def _outcome(plan: Plan, enrolments: Enrolments, dry_run: bool, suspend_missing: bool) -> Iterator[str]:
    steps = {
        "added": [f"{listed.id} {listed.name or ''}" for listed in plan.add],
        "changed": [f"{listed.id}: {_changes(differences)}" for listed, differences in plan.change],
        "suspended": plan.suspend + plan.suspend_by_hand,
        "resumed": plan.resume,
        "enrolled": enrolments.done,
    }
    for step, lines in steps.items() if dry_run else ():
        yield from (f"would be {step}: {line}".rstrip() for line in lines[:LINES_SHOWN])
        if len(lines) > LINES_SHOWN:
            yield f"would be {step}: {len(lines) - LINES_SHOWN} more, whom --json lists"
    counts = {step: len(lines) for step, lines in steps.items()} | {
        "unchanged": plan.unchanged,
        "already enrolled": enrolments.already,
        "with errors": len(plan.problems + enrolments.problems),
    }
    summary = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
    yield f"Dry run, so nothing was done: {summary}." if dry_run else f"{summary}."
    if plan.stay_suspended:
        yield f"In the file, but still suspended: {_some(plan.stay_suspended)}."
    if plan.missing and suspend_missing:
        yield f"Not suspended, as a bad row may be theirs: {_some(plan.missing)}."
    elif plan.missing:
        yield f"Not in the file, and left as they are: {len(plan.missing)}. --suspend-missing suspends them."


def _changes(differences: dict[str, tuple[object, object]]) -> str:
    def shown(value: object) -> str:
        return (", ".join(value) if isinstance(value, tuple) else str(value)) or "(none)"

    return "; ".join(f"{name} {shown(old)} -> {shown(new)}" for name, (old, new) in differences.items())


def _some(ids: list[str]) -> str:
    return ", ".join(ids[:LINES_SHOWN]) + (f" and {len(ids) - LINES_SHOWN} more" * (len(ids) > LINES_SHOWN))


@click.command("export")
@click.argument("file", type=FILE)
@json_option
@with_operator
def export_people(operator: Operator, file: Path, as_json: bool) -> None:
    """Write everyone's details, without templates, as CSV or xlsx that `subject import` reads back."""
    from edgematch.site.roster import write_roster

    with open_output(file) as output:
        operator.note_export("the list of people")
        people = operator.people()
        write_roster(output, people, workbook=file.suffix.lower() == ".xlsx")
    report(as_json, {"file": str(file), "people": len(people)}, f"Wrote {len(people)} people to {file}.")


COMMANDS = [import_people, export_people]
