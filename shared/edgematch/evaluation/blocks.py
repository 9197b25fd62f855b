"""Reads a score file a few megabytes at a time, so that ten million rows need little memory.

The table reader understands every way of saving a file, and names the line of a bad value. polars is
many times faster, so it takes each large block that is entirely regular.
"""

import io
import re
from collections.abc import Iterator
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgematch.errors import BadInput
from edgematch.evaluation.curve import Floats
from edgematch.evaluation.layout import find_layout, is_spreadsheet_error, kind_of, rows_of
from edgematch.numerals import decimal_mark, is_number, to_number
from edgematch.table import Table, decode, parse_numbers, table_of

HEAD_BYTES = 1 << 16
BLOCK_BYTES = 1 << 22
WORTH_POLARS_BYTES = 1 << 18

_HEAD_LINES = 8
_MAX_LINE_BYTES = 1 << 26


class Text(NamedTuple):
    """A column in which few values repeat often."""

    values: list[str]
    codes: NDArray[np.integer]


class Block(NamedTuple):
    scores: Floats
    """A row for each of the file's, and a column for each of `Layout.scores`."""
    texts: dict[str, Text]


class ScoreFile:
    def __init__(self, file: io.BufferedIOBase, labelled: bool) -> None:
        head = file.read(HEAD_BYTES)
        if b"\0" in head:  # UTF-16 cannot be cut at newline bytes
            file = io.BytesIO(decode(head + file.read()).encode())
            head = file.read(HEAD_BYTES)
        self._file, self._labelled = file, labelled
        self._head = self._completed(head, _HEAD_LINES)
        self._mark: str | None = None
        self.layout = find_layout(decode(self._head), labelled)

    def __iter__(self) -> Iterator[Block]:
        yield self._by_table(self._head, 0)
        lines = self._head.count(b"\n")
        while data := self._completed(self._file.read(BLOCK_BYTES)):
            worthwhile = len(data) > WORTH_POLARS_BYTES and find_spec("polars")
            block = self._by_polars(data) if worthwhile else None
            if block is None and worthwhile and self.layout.separator == " ":
                block = self._by_polars(_single_spaced(data))
            yield block or self._by_table(data, lines)
            lines += int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))

    def _completed(self, data: bytes, lines: int = 1) -> bytes:
        """Read on to the end of a row, which a line break inside quotes is not."""
        parts = [data, *(self._file.readline(_MAX_LINE_BYTES) for _ in range(lines))]
        if len(parts[-1]) == _MAX_LINE_BYTES:
            raise BadInput(f"a line is longer than the limit of {_MAX_LINE_BYTES >> 20} MiB")
        quotes = sum(part.count(b'"') for part in parts if b'"' in part)
        while quotes % 2 and len(parts) < 100:
            parts.append(self._file.readline(_MAX_LINE_BYTES))
            quotes += parts[-1].count(b'"')
        return b"".join(parts)

    def _by_table(self, data: bytes, lines_before: int) -> Block:
        layout = self.layout
        numbered = ((lines_before + line, row) for line, row in rows_of(decode(data), layout.separator))
        wanted = ((line, row) for line, row in numbered if line >= layout.first_line and row != layout.header)
        if layout.separator == " " and not self._labelled and not layout.header:
            # Names before the score may hold spaces.
            wanted = (
                (line, (row[:-1] + [""] * layout.width)[: layout.width - 1] + row[-1:])
                for line, row in wanted
            )
        table = self._trials(table_of([""] * layout.width, wanted, layout.separator))
        cells = [row[position] for row in table.rows for position in layout.scores]
        if self._mark is None and any("." in cell or "," in cell for cell in cells):
            self._mark = decimal_mark(cells, None if layout.separator == ";" else ".")
        lines = np.repeat(table.lines, len(layout.scores)).tolist()
        scores = np.array(parse_numbers(cells, lines, "the score", self._mark))
        texts = {role: _text([row[at] for row in table.rows]) for role, at in layout.texts.items()}
        block = Block(scores.reshape(-1, len(layout.scores)), texts)
        if fault := self._fault(block):
            raise BadInput(f"line {table.lines[fault[0]]}: {fault[1]}")
        return block

    def _trials(self, table: Table) -> Table:
        """Less totals and remarks, which are easily confused with trials that have no score."""
        if not table.rows:
            return table
        plain = set(table.without_notes(*self.layout.scores).lines)
        kept = [
            (line, row)
            for line, row in zip(table.lines, table.rows, strict=True)
            if line in plain or self._is_trial(row)
        ]
        return Table(table.header, [row for _, row in kept], [line for line, _ in kept])

    def _is_trial(self, row: list[str]) -> bool:
        texts, score = self.layout.texts, row[self.layout.scores[0]]
        if "kind" in texts:
            return kind_of(row[texts["kind"]]) is not None
        if "claimed" in texts and "actual" in texts:
            return bool(row[texts["claimed"]] and row[texts["actual"]])
        return is_spreadsheet_error(score) or (
            bool(score) and not is_number(score) and to_number(score) is not None
        )

    def _by_polars(self, data: bytes) -> Block | None:
        import polars as pl

        layout, numeric = self.layout, set(self.layout.scores)
        data = data.lstrip(b"\r\n")
        first = rows_of(decode(data[: data.find(b"\n")]), layout.separator)
        width = max([layout.width, *(len(row) for _, row in first)])  # spreadsheets add empty columns
        try:
            frame = pl.read_csv(
                data,
                has_header=False,
                separator=layout.separator,
                schema={str(at): pl.Float64 if at in numeric else pl.String for at in range(width)},
                decimal_comma=self._mark == ",",
            )
        except pl.exceptions.PolarsError:
            return None
        columns = frame.get_columns()
        if any(column.null_count() < len(column) for column in columns[layout.width :]):
            return None
        if (
            not layout.texts
            and layout.separator == " "
            and layout.width > 1
            and columns[layout.width - 1].has_nulls()
        ):
            return None  # a row with fewer words before its score
        if all(column.has_nulls() for column in columns):
            columns = frame.filter(pl.any_horizontal(pl.all().is_not_null())).get_columns()
        texts = {}
        for role, position in layout.texts.items():
            cells = columns[position].fill_null("")
            values = cells.unique(maintain_order=True)
            codes = cells.cast(pl.Enum(values)).to_physical().to_numpy()
            texts[role] = Text([*map(str.strip, values.to_list())], codes)
        block = Block(np.stack([columns[position].to_numpy() for position in layout.scores], axis=1), texts)
        return None if self._fault(block) else block

    def _fault(self, block: Block) -> tuple[int, str] | None:
        """A row that cannot be understood, and why."""
        if self.layout.separator == " " and (probes := block.texts.get("probe")):
            for code in np.unique(probes.codes[np.isnan(block.scores[:, 0])]):
                if "." in probes.values[code] and is_number(probes.values[code]):
                    return int(np.argmax(probes.codes == code)), "a column is missing"
        if kinds := block.texts.get("kind"):
            for code, label in enumerate(kinds.values):
                if kind_of(label) is None:
                    row = int(np.argmax(kinds.codes == code))
                    return row, f"the label {label[:40]!r} is not genuine (1), impostor (-1 or 0) or forgery"
        for role in ("claimed",) if kinds else ("claimed", "actual"):
            if (ids := block.texts.get(role)) and "" in ids.values:
                return int(np.argmax(ids.codes == ids.values.index(""))), "an id is missing"
        return None


def _text(cells: list[str]) -> Text:
    codes: dict[str, int] = {}
    numbered = np.fromiter((codes.setdefault(cell, len(codes)) for cell in cells), np.int32)
    return Text(list(codes), numbered)


def _single_spaced(data: bytes) -> bytes:
    squeezed = re.sub(rb"  +", b" ", data.replace(b"\t", b" ").replace(b"\r", b""))
    return squeezed.replace(b"\n ", b"\n").replace(b" \n", b"\n").strip(b" ")
