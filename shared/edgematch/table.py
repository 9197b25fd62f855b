"""The one reader of users' tables: CSV as people and spreadsheets really save it.

Cells stay text, so `007` keeps its zeros. The header is the first row that has every required
column, under any separator; whatever stands above it is a title.
"""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from bs4.dammit import UnicodeDammit

from edgematch.errors import BadInput

SEPARATORS = ",;\t| "
HEADER_SEARCH_ROWS = 50

Names = Sequence[str]
"""The names that one column may go by; the first is used in messages."""


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]
    lines: list[int]
    """The line of the file that each row came from, counting from 1."""

    def find(self, *names: str) -> int | None:
        """The position of the column with the earliest of `names` that the table has."""
        return _position(self.header, names)

    def column(self, *names: str) -> list[str]:
        position = self.find(*names)
        if position is None:
            raise BadInput(f"no column called {names[0]}")
        return [row[position] for row in self.rows]


def decode(data: bytes) -> str:
    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def read_table(data: bytes, *required: Names) -> Table:
    text = decode(data)
    for separator in SEPARATORS:
        rows = _rows(text, separator)
        for _, header in islice(rows, HEADER_SEARCH_ROWS):
            if all(_position(header, names) is not None for names in required):
                return _table(header, rows)
    if not text.strip():
        raise BadInput("the file is empty")
    raise BadInput(f"no header row with the columns {', '.join(names[0] for names in required)}")


def _table(header: list[str], numbered_rows: Iterator[tuple[int, list[str]]]) -> Table:
    table = Table(header, [], [])
    for line, row in numbered_rows:
        if any(row[len(header) :]):
            raise BadInput(f"line {line} has {len(row)} values, but the header has {len(header)}")
        table.rows.append(row[: len(header)] + [""] * (len(header) - len(row)))
        table.lines.append(line)
    return table


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise BadInput(f"line {reader.line_num}: {error}") from error


def _position(header: list[str], names: Names) -> int | None:
    keys = [_key(cell) for cell in header]
    return next((keys.index(_key(name)) for name in names if _key(name) in keys), None)


def _key(name: str) -> str:
    return re.sub(r"[\s_.-]+", "", name.casefold())
