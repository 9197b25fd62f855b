"""Numbers as people and spreadsheets write them: `1.5`, `1,5`, `1.234,5`, `1 234.5`, `−3`, `2E-4`.

`1,234` alone could be either of two numbers, so the decimal mark is settled once, from all the
cells of a file together.
"""

import math
import re
import unicodedata
from collections.abc import Iterable

from edgematch.errors import BadInput

_MISSING = frozenset({"", "-", "?", "na", "n/a", "#n/a", "nan", "-nan", "null", "none"})
_INFINITE = re.compile(r"[+-]?inf(inity)?")
_EXPONENT = r"(e[+-]?\d+)?"
_WRITTEN_WITH = {
    ".": re.compile(rf"[+-]?((\d+|[1-9]\d{{0,2}}([, ']\d{{3}})+)(\.\d*)?|\.\d+){_EXPONENT}", re.ASCII),
    ",": re.compile(rf"[+-]?((\d+|[1-9]\d{{0,2}}([. ']\d{{3}})+)(,\d*)?|,\d+){_EXPONENT}", re.ASCII),
}
_GROUPING = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}


def decimal_mark(cells: Iterable[str], usual: str | None = ".") -> str:
    """The mark of the first cell that can be read in only one way.

    With no such cell, `1.234` is taken to have the `usual` mark and `1,234` is refused.
    """
    doubtful = None
    for cell in cells:
        if "." not in cell and "," not in cell:
            continue
        text = _plain(cell)
        marks = [mark for mark, pattern in _WRITTEN_WITH.items() if pattern.fullmatch(text)]
        if len(marks) == 1:
            return marks[0]
        if marks and ("," in text or usual != "."):
            doubtful = doubtful or cell
    if doubtful:
        raise BadInput(
            f"cannot tell whether {doubtful} has decimals or thousands;"
            " save the numbers with a decimal point and no thousands separator"
        )
    return "."


def to_number(cell: str, mark: str = ".") -> float | None:
    """The cell's value: NaN if it is empty or says so (`n/a`), None if it is no number."""
    text = _plain(cell)
    if _WRITTEN_WITH[mark].fullmatch(text):
        return float(text.translate(_GROUPING[mark]))
    if text in _MISSING:
        return math.nan
    return float(text) if _INFINITE.fullmatch(text) else None


def is_number(cell: str) -> bool:
    """Whether the cell is written in digits, with either decimal mark."""
    text = _plain(cell)
    return any(pattern.fullmatch(text) for pattern in _WRITTEN_WITH.values())


def _plain(cell: str) -> str:
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("’", "'")
    return cell.strip().lower()
