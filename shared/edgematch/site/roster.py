"""The list of people in an HR file, read as it was really saved, and written so that it reads back."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import IO, NamedTuple

from edgematch.decision.rules import group_key
from edgematch.errors import BadInput
from edgematch.names import check_id, check_text, same_id
from edgematch.site.columns import GROUP_LISTS, Columns, Layout, find_columns, find_table, is_called
from edgematch.site.dates import date_order, read_date
from edgematch.site.details import check_groups, check_period
from edgematch.site.workbook import write_workbook
from edgematch.spreadsheet import from_cell, write_csv
from edgematch.table import Table
from edgematch.v1.admin_pb2 import Person

MAX_FILE_BYTES = 128 * 2**20
HEADER = ("id", "name", "groups", "valid_from", "valid_until", "status")

_ODD_SPACE = re.compile(r"\s*[\t\r\n\xa0\u2028]\s*")
_FORCED_TEXT = re.compile(r'="(.*)"')
_CELL_ERROR = re.compile(r"#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|#+)")
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|count)\b(?![-_]).*", re.IGNORECASE)


class Status(StrEnum):
    ACTIVE = "active"
    SUSPENDED = "suspended"
    SUSPENDED_BY_HAND = "suspended by hand"


_STATUSES = {
    **dict.fromkeys(("current", "employed", "enabled", "aktiv", "actif"), Status.ACTIVE),
    **dict.fromkeys(("inactive", "terminated", "left", "leaver", "resigned", "retired"), Status.SUSPENDED),
    **dict.fromkeys(("disabled", "former", "inaktiv", "ausgeschieden", "inactif"), Status.SUSPENDED),
    **{status.value: status for status in Status},
}
# Only under the title Active: elsewhere a yes could mean anything.
_YES_OR_NO = {
    **dict.fromkeys(("yes", "y", "true", "1", "ja"), Status.ACTIVE),
    **dict.fromkeys(("no", "n", "false", "0", "nein"), Status.SUSPENDED),
}


class Listed(NamedTuple):
    """None is for what the file does not say, which therefore stays as it is."""

    id: str
    name: str | None = None
    groups: tuple[str, ...] | None = None
    valid_from: str | None = None
    valid_until: str | None = None
    status: Status | None = None


class Problem(NamedTuple):
    row: int | None
    id: str
    cause: str


@dataclass
class Roster:
    people: dict[str, Listed] = field(default_factory=dict)
    """By `same_id`, as are the rows."""
    rows: dict[str, int] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    columns: dict[str, list[str]] = field(default_factory=dict)
    """The titles of those that were read, by what they hold."""
    unread: list[str] = field(default_factory=list)


def read_roster(path: Path, layout: Layout) -> Roster:
    with path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    try:
        if len(data) > MAX_FILE_BYTES:
            raise BadInput(f"larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
        return _roster(find_table(data, layout), layout)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None


def _roster(table: Table, layout: Layout) -> Roster:
    columns = find_columns(table, layout)
    rows = _without_footer(list(_body(table)), columns)
    if not rows:
        raise BadInput("there is nobody below the header")
    dated = columns.valid_from + columns.valid_until
    order = layout.date_order or date_order(
        [table.header[at] for at in dated], ((line, row[at]) for line, row in rows for at in dated)
    )
    reader, used = _RowReader(table.header, columns, order), {at for each in columns for at in each}
    roster = Roster(
        columns={what: [table.header[at] for at in each] for what, each in columns._asdict().items() if each},
        unread=[title for at, title in enumerate(table.header) if title and at not in used],
    )
    for line, row in rows:
        subject = _id_in(row[columns.id[0]])
        first = roster.rows.setdefault(key := same_id(subject), line)
        try:
            listed = reader.read(subject, row)
            if roster.people.setdefault(key, listed)[1:] != listed[1:]:
                raise BadInput(f"the id is also in row {first}, with other details")
        except BadInput as error:
            roster.problems.append(Problem(line, subject, str(error)))
    for problem in roster.problems:
        roster.people.pop(same_id(problem.id), None)
    return roster


def _body(table: Table) -> Iterator[tuple[int, list[str]]]:
    """The rows, less the header where it is repeated for each page."""
    previous = 0
    for line, row in zip(table.lines, table.rows, strict=True):
        for cell in row if line > previous + 1 else ():
            # Those in the swallowed rows would seem to have left.
            _, *further = cell.split("\n")
            if further and all(
                each.count(table.separator) >= len(row) - 1 for each in further if each.strip()
            ):
                raise BadInput(
                    f"a quotation mark before {cell[:20]!r} is not closed, and swallows other rows"
                )
        previous = line
        if row != table.header:
            yield line, row


def _without_footer(rows: list[tuple[int, list[str]]], columns: Columns) -> list[tuple[int, list[str]]]:
    """Less totals, and remarks such as `Exported on 1 March`, below the last person."""
    at = columns.id[0]

    def is_remark(row: list[str]) -> bool:
        first, *others = filter(None, row)
        if _TOTAL.fullmatch(first) and (not row[at] or row[at] == first):
            return not any(cell[:1].isalpha() for cell in others)
        unlike_an_id = (" " in first and " " not in rows[0][1][at]) or not any(map(str.isalnum, first))
        named = any(row[position] for position in columns.name)
        return unlike_an_id and not others and len(row) > 1 and not named

    end = len(rows)
    while end and is_remark(rows[end - 1][1]):
        end -= 1
    return rows[:end]


def _id_in(cell: str) -> str:
    forced = _FORCED_TEXT.fullmatch(cell)
    return forced[1] if forced else from_cell(cell)


class _RowReader:
    def __init__(self, header: list[str], columns: Columns, order: str) -> None:
        self._header, self._columns = header, columns
        self._used = sorted({at for each in columns for at in each})
        # Many rows, but few different dates and groups.
        self._date = cache(lambda cell: read_date(cell, order))
        self._groups = cache(self._split_groups)
        self._statuses = {
            at: _STATUSES | (_YES_OR_NO if is_called(header[at], ("active", "aktiv")) else {})
            for at in columns.status
        }

    def read(self, subject: str, row: list[str]) -> Listed:
        columns = self._columns
        if not subject:
            raise BadInput("there is no id")
        for at in self._used:
            if row[at].startswith("#") and _CELL_ERROR.fullmatch(row[at]):
                raise BadInput(f"{self._header[at]}: {row[at]} is a spreadsheet's error, not a value")
        name = " ".join([from_cell(row[at]) for at in columns.name if row[at]])
        valid_from, valid_until = (
            self._day(row, columns.valid_from, max),
            self._day(row, columns.valid_until, min),
        )
        check_period(valid_from or "", valid_until or "")
        statuses = [known.get(group_key(row[at]).rstrip(".")) for at, known in self._statuses.items()]
        return Listed(
            check_id(subject),
            check_text(_ODD_SPACE.sub(" ", name), "a name") if columns.name else None,
            self._groups(*[row[at] for at in columns.groups]) if columns.groups else None,
            valid_from,
            valid_until,
            max(filter(None, statuses), default=None),
        )

    def _day(self, row: list[str], positions: list[int], strictest: Callable[[list[str]], str]) -> str | None:
        days = []
        for at in positions:
            try:
                days += [day] if (day := self._date(from_cell(row[at]))) else []
            except BadInput as error:
                raise BadInput(f"{self._header[at]}: {error}") from None
        return strictest(days) if days else "" if positions else None

    def _split_groups(self, *cells: str) -> tuple[str, ...]:
        names = []
        for at, cell in zip(self._columns.groups, cells, strict=True):
            # One department may be called `Health, Safety`.
            marks = ";|\r\n\u2028" + "," * is_called(self._header[at], GROUP_LISTS)
            for quoted, plain in re.findall(rf' *"((?:[^"]|"")*)"|([^{marks}]+)', from_cell(cell)):
                names.append(quoted.replace('""', '"') or plain)
        return tuple(check_groups(names))


def write_roster(file: IO[bytes], people: Iterable[Person], *, workbook: bool = False) -> None:
    (write_workbook if workbook else write_csv)(file, HEADER, map(_cells, people))


def _cells(person: Person) -> list[str]:
    groups = [
        '"{}"'.format(group.replace('"', '""')) if re.search('[;|,"\u2028]', group) else group
        for group in person.groups
    ]
    status = Status.SUSPENDED if person.suspended else Status.ACTIVE
    status = Status.SUSPENDED_BY_HAND if person.suspended_by_hand else status
    return [person.id, person.name, "; ".join(groups), person.valid_from, person.valid_until, status.value]
