"""The one reader of users' tables: CSV as people and spreadsheets really save it.

Cells stay text, so `007` keeps its zeros. The header is the first row that has every required
column, under any separator; whatever stands above it is a title.
"""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice

from edgematch.errors import BadInput
from edgematch.numerals import decimal_mark, is_number, to_number

SEPARATORS = ",;\t| "
HEADER_SEARCH_ROWS = 50

Names = Sequence[str]
"""The names that one column may go by; the first is used in messages."""

_UNIT = re.compile(r"[(\[]([^()\[\]]*)[)\]]\s*$")
_SUMMARY = re.compile(r"((grand |sub)?totals?|sum|mean|average):?", re.IGNORECASE)


class NoHeader(BadInput):
    """No row names all the required columns."""


class _Unsplittable(BadInput):
    """Under the wrong separator, a long line is one cell beyond the csv module's limit."""


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]
    lines: list[int]
    """The line of the file that each row came from, counting from 1."""
    separator: str = ","

    def find(self, *names: str) -> int | None:
        """The position of the column with the earliest of `names` that the table has."""
        positions = _positions(self.header, names)
        if any(row[other] != row[positions[0]] for other in positions[1:] for row in self.rows):
            raise BadInput(f"two different columns are called {self.header[positions[0]]}")
        return positions[0] if positions else None

    def column(self, *names: str) -> list[str]:
        position = self._require(names)
        return [row[position] for row in self.rows]

    def numbers(self, *names: str) -> list[float]:
        """A column's values, NaN where one is missing. Other text is refused, naming its line."""
        return self.numbers_at(self._require(names))

    def numbers_at(self, position: int) -> list[float]:
        cells = [row[position] for row in self.rows]
        return parse_numbers(cells, self.lines, self.header[position], self._decimal_mark)

    def without_notes(self, *numeric: int) -> "Table":
        """Less a row of units above the numbers in those columns, and totals and remarks below them."""

        def is_note(row: list[str]) -> bool:
            in_words = any(to_number(cell) is None for cell in row)
            return in_words and not any(is_number(row[position]) for position in numeric)

        start, end = int(bool(self.rows) and is_note(self.rows[0])), len(self.rows)
        while end > start and (is_note(last := self.rows[end - 1]) or _is_summary(last)):
            end -= 1
        return replace(self, rows=self.rows[start:end], lines=self.lines[start:end])

    def _require(self, names: Names) -> int:
        position = self.find(*names)
        if position is None:
            raise BadInput(f"no column called {names[0]}")
        return position

    @cached_property
    def _decimal_mark(self) -> str:
        # Semicolons come from countries where 1.234 is usually more than a thousand.
        return decimal_mark(chain.from_iterable(self.rows), None if self.separator == ";" else ".")


def decode(data: bytes) -> str:
    from bs4.dammit import UnicodeDammit

    if not data:
        return ""
    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", "latin-1"]).unicode_markup or ""


def parse_numbers(
    cells: Sequence[str], lines: Sequence[int], name: str = "", mark: str | None = None
) -> list[float]:
    """Cells as numbers, with either decimal mark; NaN where one is missing."""
    mark = mark or decimal_mark(cells)
    # Python would read 1_0 as ten.
    if mark == "." and "_" not in "".join(cells):
        with suppress(ValueError):
            return list(map(float, cells))
    values = []
    for line, cell in zip(lines, cells, strict=True):
        if (value := to_number(cell, mark)) is None:
            problem = "has another decimal mark than the rest" if is_number(cell) else "is not a number"
            raise BadInput(f"line {line}: {name or 'the value'} {cell[:40]!r} {problem}")
        values.append(value)
    return values


def read_table(data: bytes, *required: Names) -> Table:
    text = decode(data)
    problems = []
    for separator in SEPARATORS:
        try:
            if table := _read_with(text, separator, required):
                return table
        except _Unsplittable as error:
            problems.append(str(error))
    if not text.strip():
        raise BadInput("the file is empty")
    wanted = ", ".join(names[0] for names in required)
    raise NoHeader(problems[0] if problems else f"no header row with the columns {wanted}")


def _read_with(text: str, separator: str, required: Sequence[Names]) -> Table | None:
    rows = split_rows(text, separator)
    top = list(islice(rows, HEADER_SEARCH_ROWS))
    fitting = (at for at, (_, row) in enumerate(top) if all(_positions(row, names) for names in required))
    if (at := next(fitting, None)) is None:
        return None
    if any(any(row[len(top[at][1]) :]) for _, row in top[at:]):
        # Too narrow for the rows below it, so perhaps a remark such as `user,Ada` above the header.
        at = next(fitting, at)
    return table_of(top[at][1], chain(top[at + 1 :], rows), separator)


def table_of(header: list[str], numbered_rows: Iterator[tuple[int, list[str]]], separator: str) -> Table:
    table = Table(header, [], [], separator)
    for line, row in numbered_rows:
        if any(row[len(header) :]):
            raise BadInput(f"line {line} has {len(row)} values, but the header has {len(header)}")
        table.rows.append(row[: len(header)] + [""] * (len(header) - len(row)))
        table.lines.append(line)
    return table


def split_rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that holds anything, with its line number."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise _Unsplittable(f"line {reader.line_num}: {error}") from error


def _is_summary(row: list[str]) -> bool:
    return _SUMMARY.fullmatch(next(filter(None, row), "")) is not None


def _positions(header: list[str], names: Names) -> list[int]:
    """`Time (ms)` answers to `time_ms`, and to `time` if no column is called just that."""
    cells = [unicodedata.normalize("NFKC", cell) for cell in header]
    whole, bare = [name_key(cell) for cell in cells], [name_key(_UNIT.sub("", cell)) for cell in cells]
    for keys in (whole, bare):
        for name in map(name_key, names):
            if name in keys:
                return [position for position, key in enumerate(keys) if key == name]
    return []


def name_key(name: str) -> str:
    """The same for all spellings of a column's name: `Pen Down`, `pen_down`, `penDown`."""
    return re.sub(r"[\s_.()\[\]/#-]+", "", name.casefold())
