"""One sample of a vector sensor: a row or a column of numbers, with or without names, or a .npy file."""

import io
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from edgematch.errors import BadInput, UnusableSample
from edgematch.numerals import is_number, to_number
from edgematch.samples import is_picture
from edgematch.table import decode, name_key, parse_numbers, split_rows

Vector = NDArray[np.float64]
Rows = list[tuple[int, list[str]]]

MAX_VALUE = 1e30
# A comma comes late, as it may be a decimal mark.
SEPARATORS = ";\t|, "
_NPY = b"\x93NUMPY"
# Room for a name and a number in full, so that an oversized file is refused unread.
_BYTES_PER_VALUE, _BYTES_BESIDES = 400, 2**16


class VectorReader:
    """For vectors with these columns. A sample that names its values may hold them in any order."""

    def __init__(self, columns: Sequence[str]) -> None:
        self.columns = columns
        self._usual_header = ",".join(columns).encode()
        self._keys = [name_key(name) for name in columns]

    def read(self, data: bytes) -> Vector:
        try:
            if len(data) > _BYTES_BESIDES + _BYTES_PER_VALUE * len(self.columns):
                raise BadInput(f"too large for one sample of {len(self.columns)} values")
            vector = _read_npy(data) if data.startswith(_NPY) else self._read_clean(data)
            if vector is None:
                vector = self._read_any(data)
            self._check_length(len(vector))
        except BadInput as error:
            raise UnusableSample(str(error)) from error
        if not (real := np.abs(vector) < MAX_VALUE).all():
            raise UnusableSample(f"value {real.argmin() + 1} is missing, NaN or too large to be real")
        return vector

    def _read_clean(self, data: bytes) -> Vector | None:
        first, _, rest = data.partition(b"\n")
        body = (rest if first.rstrip() == self._usual_header else data).strip()
        if not body[:1].isdigit() and not body.startswith(b"-"):
            return None
        with suppress(ValueError):
            vector = np.loadtxt(io.BytesIO(body), comments=None, delimiter="," if b"," in body else None)
            if vector.shape == (len(self.columns),):
                return vector
        return None

    def _read_any(self, data: bytes) -> Vector:
        if is_picture(data):
            raise BadInput("this is a picture; a vector is a row or a column of numbers")
        text = decode(data).strip().removeprefix("[").removesuffix("]")
        problem, most = BadInput("the file holds no numbers" if text else "the file is empty"), 0
        for separator in SEPARATORS:
            rows: Rows = []
            try:
                rows = list(split_rows(text, separator))
                return self._from_rows(_without_index(_trimmed(rows), len(self.columns)))
            except BadInput as error:
                # The separator that found the most numbers is the one whose complaint is to the point.
                if (found := sum(is_number(cell) for _, row in rows for cell in row)) > most:
                    problem, most = error, found
        raise problem

    def _from_rows(self, rows: Rows) -> Vector:
        filled = [at for at, (_, row) in enumerate(rows) if any(map(_is_value, row))]
        if not filled:
            raise BadInput("the file holds no numbers")
        line, last = rows[filled[-1]]
        named = len(last) == 2 and len(filled) > 1 and not is_number(last[0])
        if len(last) == 1 or named:
            start = next(at for at in filled if len(rows[at][1]) == len(last))
            names, cells, lines = _column(rows[start : filled[-1] + 1])
        else:
            above = rows[filled[-1] - 1][1] if filled[-1] else []
            names, cells, lines = self._header(above, len(last)), last, [line] * len(last)
        # A row copied from the training table starts with its person.
        labelled = len(cells) == len(self.columns) + 1 and not _is_value(cells[0])
        chosen = self._positions(names) or range(labelled, len(cells))
        self._check_length(len(chosen))
        cells, lines = [cells[at] for at in chosen], [lines[at] for at in chosen]
        return np.array(parse_numbers(cells, lines))

    def _header(self, row: list[str], width: int) -> list[str]:
        known = set(self.columns)
        if all(cell in known or not is_number(cell) for cell in row) or counts_up(row):
            return row if len(row) == width else []
        if sum(map(is_number, row)) > width / 2:
            raise BadInput("there are several rows of numbers; a sample is one row or one column")
        return []

    def _positions(self, names: list[str]) -> list[int] | None:
        """Where each of the columns is; None if these names say nothing about them."""
        found = {name_key(name): position for position, name in enumerate(names)}
        missing = [name for name, key in zip(self.columns, self._keys, strict=True) if key not in found]
        if not missing:
            return [found[key] for key in self._keys]
        if len(missing) < len(self.columns) and not counts_up(names):
            raise BadInput(f"no value called {missing[0]}, which the model needs")
        return None

    def _check_length(self, length: int) -> None:
        if length != len(self.columns):
            raise BadInput(f"holds {length} values, but the model was trained on {len(self.columns)}")


def counts_up(cells: Sequence[str]) -> bool:
    """Whether a row is 0, 1, 2 ... or 1, 2, 3 ..., as programs name columns that have no name."""
    return any(list(cells) == [str(number + first) for number in range(len(cells))] for first in (0, 1))


def write_vector(vector: Vector) -> bytes:
    return (",".join(f"{value:.10g}" for value in vector.tolist()) + "\n").encode()


def _read_npy(data: bytes) -> Vector:
    try:
        array = np.load(io.BytesIO(data), allow_pickle=False)
    except Exception as error:  # numpy passes on whatever a damaged header makes Python's parser raise
        raise BadInput("a damaged .npy file, or one that holds objects") from error
    if array.dtype.kind not in "biuf" or array.size != max(array.shape, default=1):
        raise BadInput(f"an array of {array.dtype} and shape {array.shape} is not one row of numbers")
    return np.array(array, np.float64).ravel()


def _is_value(cell: str) -> bool:
    return is_number(cell) or (cell != "" and to_number(cell) is not None)


def _without_index(rows: Rows, length: int) -> Rows:
    """A column, less the row numbers that a data frame writes beside it."""
    above, column = rows[:-length], rows[-length:]
    indexed = length > 2 and all(len(row) == 2 for _, row in column) and counts_up([r[0] for _, r in column])
    if indexed and not any(is_number(row[0]) for _, row in above):
        return [(line, row[1:]) for line, row in column]
    return rows


def _trimmed(rows: Rows) -> Rows:
    """Less the empty cells that a spreadsheet leaves to the left and to the right."""
    margin = min((next(at for at, cell in enumerate(row) if cell) for _, row in rows), default=0)
    for _, row in rows:
        while not row[-1]:
            row.pop()
    return [(line, row[margin:]) for line, row in rows]


def _column(rows: Rows) -> tuple[list[str], list[str], list[int]]:
    """The names, values and lines of a column, which may have its names beside it."""
    width = len(rows[-1][1])
    for line, row in rows:
        if len(row) != width:
            raise BadInput(f"line {line} does not belong in a column of numbers")
    names = [row[0] for _, row in rows] if width == 2 else []
    return names, [row[-1] for _, row in rows], [line for line, _ in rows]
