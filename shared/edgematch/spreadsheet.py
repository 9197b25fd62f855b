"""CSV that a spreadsheet opens without running any of it.

A cell that could start a formula gets a leading apostrophe, which `from_cell` takes off again.
Plain numbers such as `-1` and `007` cannot, so they are written as they are.
"""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import IO

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
# Apostrophes already there count too, or `'=1` would come back as `=1`.
_FORMULA = re.compile(r"'*(\s*[=+\-@＝＋－＠]|[\t\r\n])")


def to_cell(value: object) -> str:
    text = "" if value is None else str(value)
    return f"'{text}" if not text[:1].isalnum() and _needs_guard(text) else text


def from_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _needs_guard(cell[1:]) else cell


def write_csv(file: IO[bytes], header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write UTF-8 to an open binary file, such as `edgematch.files.replacing` gives."""
    text = io.TextIOWrapper(file, encoding="utf-8", errors="backslashreplace", newline="")
    writer = csv.writer(text)
    writer.writerow(map(to_cell, header))
    writer.writerows(map(to_cell, row) for row in rows)
    text.detach()


def _needs_guard(text: str) -> bool:
    return _FORMULA.match(text) is not None and _NUMBER.fullmatch(text) is None
