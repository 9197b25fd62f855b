"""Signature files, told apart by their content: SVC2004, SUSIG, and tables with named columns.

MOBISIG is such a table. A clean file is read by a compiled kernel; any other goes through the
table reader, and both end in the same checks.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgematch.errors import BadInput, UnusableSample
from edgematch.numerals import is_number
from edgematch.samples import is_picture
from edgematch.table import HEADER_SEARCH_ROWS, Table, decode, read_table, split_rows, table_of

MIN_POINTS = 10
MAX_POINTS = 100_000
MIN_SECONDS = 0.05
MAX_LINE = 4000
# Beyond any real coordinate or clock, and small enough to square.
MAX_VALUE = 1e30

Column = NDArray[np.float64]

_TIME_NAMES = ("time", "timestamp", "t", "tstamp", "ts", "elapsed", "elapsed time", "event time")
_SECONDS_IN = {
    **dict.fromkeys(("s", "sec", "secs", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "μs", "usec", "micros", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nanos", "nanoseconds"), 1e-9),
}
_TIME_UNITS = {f"{name} {unit}": size for name in (*_TIME_NAMES, "") for unit, size in _SECONDS_IN.items()}
_REQUIRED = {
    "x": ("x", "pos x", "x pos", "position x", "x position", "x coord", "x coordinate", "x px", "x mm"),
    "y": ("y", "pos y", "y pos", "position y", "y position", "y coord", "y coordinate", "y px", "y mm"),
    "time": (*_TIME_NAMES, *_TIME_UNITS),
}
_OPTIONAL = {
    "pressure": ("pressure", "pres", "press", "pen pressure", "force", "p"),
    "pen_down": ("pen down", "button", "button status"),
    "pen_up": ("pen up",),
    "stroke": ("stroke", "stroke id", "stroke index"),
    "stroke_end": ("endpts",),
}
_FLAG_WORDS = {"true": "1", "false": "0", "yes": "1", "no": "0"}
_SVC_COLUMNS = ["x", "y", "time ms", "button", "azimuth", "altitude", "pressure"]
_SUSIG_COLUMNS = ["x", "y", "time ms", "pressure", "endpts"]
_SVC_HEAD = re.compile(rb"\s*(\d{1,9})[ \t]*(?:\r\n?|\n)\s*(?=((?:[-\d.]+[ \t]+){3,6}[-\d.]+)\s)")
_SUSIG_HEAD = re.compile(rb"\s*X, *Y, *TStamp, *Pres\., *EndPts\s+DataSize: *(\d{1,9})\s*[\r\n]", re.I)
_PLAIN_HEAD = re.compile(rb"[ -~\t]{5,1000}\r?\n")


class Signature(NamedTuple):
    """Points in the file's order and units. The clock is as recorded: it may repeat or step back."""

    x: Column
    y: Column
    time: Column
    """Seconds since the first point."""
    pressure: Column | None = None
    """None if the device measures none, which includes reporting a constant."""
    pen_down: NDArray[np.bool_] | None = None
    """False where the pen came through the air: at a stroke's first point. None if the file does not say."""


class _Layout(NamedTuple):
    positions: Mapping[str, int]
    width: int
    separator: str
    time_unit: float | None


def read_signature(data: bytes) -> Signature:
    try:
        return _read_clean(data.removeprefix(BOM_UTF8)) or _read_any(data)
    except BadInput as error:
        raise UnusableSample(str(error)) from error


def write_signature(signature: Signature) -> bytes:
    """CSV, with ten significant digits."""
    names = ("x", "y", "time_s", "pressure", "pen_down")
    columns = {name: column for name, column in zip(names, signature, strict=True) if column is not None}
    rows = (",".join(["%.10g"] * len(columns)) + "\n") * len(signature.x)
    values = np.column_stack(list(columns.values())).ravel().tolist()
    return (",".join(columns) + "\n" + rows % tuple(values)).encode()


def _read_clean(data: bytes) -> Signature | None:
    from edgematch.samples.grid import read_grid

    if corpus := _corpus_head(data):
        header, start, declared = corpus
        layout: _Layout | None = _corpus_layout(tuple(header))
    elif head := _PLAIN_HEAD.match(data):
        layout, start, declared = _plain_layout(head[0]), head.end(), 0
    else:
        return None
    if layout is None:
        return None
    grid = read_grid(data, start, ord(layout.separator), layout.width, MAX_POINTS + 1)
    if not len(grid):
        return None
    columns = {role: grid[:, position].copy() for role, position in layout.positions.items()}
    return _signature(columns, layout.time_unit, declared)


def _read_any(data: bytes) -> Signature:
    if is_picture(data):
        raise BadInput("this is a picture; a signature is a file of pen positions and times")
    text = decode(data)
    # Too much is refused before it is split. Up to every second line may be blank, or a remark.
    lines = max(text.count("\n"), text.count("\r"))
    _check_count(max(lines // 2 - HEADER_SEARCH_ROWS, MIN_POINTS))
    if max(map(len, text.splitlines()), default=0) > MAX_LINE or "\0" in text:
        raise BadInput("this is not a table of text with one point on each line")
    data, declared = text.encode(), 0
    if corpus := _corpus_head(data):
        header, start, declared = corpus
        body = "\n" * len(data[:start].splitlines()) + data[start:].decode().replace("\t", " ")
        table = table_of(header, split_rows(body, " "), " ")
    else:
        table = read_table(data, *_REQUIRED.values())
    layout = _layout(table)
    table = table.without_notes(*(layout.positions[role] for role in _REQUIRED))
    _check_count(len(table.rows), declared)
    columns = {
        role: _column(table, role, position)
        for role, position in layout.positions.items()
        if role in _REQUIRED or any(row[position] for row in table.rows)
    }
    return _signature(columns, layout.time_unit, declared)


def _corpus_head(data: bytes) -> tuple[list[str], int, int] | None:
    """The column names, the start of the points and their declared number, for SVC2004 and SUSIG."""
    if head := _SUSIG_HEAD.match(data):
        return _SUSIG_COLUMNS, head.end(), int(head[1])
    if (head := _SVC_HEAD.match(data)) and (width := len(head[2].split())) in (4, 7):
        return _SVC_COLUMNS[:width], head.end(), int(head[1])
    return None


@lru_cache
def _corpus_layout(header: tuple[str, ...]) -> _Layout:
    return _layout(Table(list(header), [], [], " "))


@lru_cache
def _plain_layout(line: bytes) -> _Layout | None:
    try:
        table = read_table(line, *_REQUIRED.values())
    except BadInput:
        return None
    # Repeated columns need comparing, and after a semicolon a point may mark thousands.
    if table.separator == ";" or len({name.casefold() for name in table.header}) < len(table.header):
        return None
    return _layout(table)


def _layout(table: Table) -> _Layout:
    found = {role: table.find(*names) for role, names in (_REQUIRED | _OPTIONAL).items()}
    positions = {role: position for role, position in found.items() if position is not None}
    clock = Table([table.header[positions["time"]]], [], [])
    unit = next((size for name, size in _TIME_UNITS.items() if clock.find(name) is not None), None)
    return _Layout(positions, len(table.header), table.separator, unit)


def _column(table: Table, role: str, position: int) -> Column:
    first = table.rows[0][position]
    if role == "time" and ":" in first:
        return np.array(
            [_clock(row[position], line) for row, line in zip(table.rows, table.lines, strict=True)]
        )
    if role in _OPTIONAL and not is_number(first):
        for row in table.rows:
            row[position] = _FLAG_WORDS.get(row[position].lower(), row[position])
    values = np.array(table.numbers_at(position))
    if not (finite := np.isfinite(values)).all():
        raise BadInput(f"line {table.lines[finite.argmin()]}: {role} is missing, NaN or infinite")
    return values


def _clock(cell: str, line: int) -> float:
    """Seconds, from an ISO 8601 time with or without its date."""
    try:
        moment = datetime.fromisoformat(f"1970-01-01T{cell}" if cell[2:3] == ":" else cell)
    except ValueError:
        raise BadInput(f"line {line}: time {cell[:40]!r} is neither a number nor an ISO 8601 time") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _check_count(points: int, declared: int = 0) -> None:
    if points > MAX_POINTS:
        raise BadInput(f"more than the limit of {MAX_POINTS:,} points")
    if points < declared:
        raise BadInput(f"the file is cut short: it declares {declared} points and holds {points}")
    if points < MIN_POINTS:
        amount = {0: "no points", 1: "a single dot"}.get(points, f"only {points} points")
        raise BadInput(f"{amount}; a signature needs at least {MIN_POINTS} points")


def _signature(columns: Mapping[str, Column], time_unit: float | None, declared: int) -> Signature:
    from edgematch.samples.grid import extent

    _check_count(len(columns["x"]), declared)
    varies = {}
    for role, column in columns.items():
        least, greatest = extent(column)
        if least < -MAX_VALUE or greatest > MAX_VALUE:
            raise BadInput(f"{role} has a value too large to be real")
        varies[role] = least < greatest
    if not varies["x"] and not varies["y"]:
        raise BadInput("a single dot: the pen never moves")
    time, pressure = (
        _seconds(columns["time"], time_unit),
        columns["pressure"] if varies.get("pressure") else None,
    )
    return Signature(columns["x"], columns["y"], time, pressure, _pen_down(columns))


def _seconds(clock: Column, unit: float | None) -> Column:
    from edgematch.samples.grid import clock_steps

    forward, backward, advance = clock_steps(clock)
    if forward < MIN_POINTS // 2 or forward <= backward:
        raise BadInput("time does not advance from point to point; it may have been rounded or sorted")
    if unit is None:
        # Units are a factor of 1000 apart, so only one makes the median step 5 Hz to 5 kHz.
        steps = clock[1:] - clock[:-1]
        steps.sort()
        step = steps[-1 - forward // 2]
        unit = next((size for size in (1.0, 1e-3, 1e-6) if step * size < 0.2), 1e-9)
    if advance * unit < MIN_SECONDS:
        raise BadInput(f"lasts only {advance * unit:.2g} s; check the unit of its time column")
    # Whole microseconds: an epoch time has no finer digits, and must give the same result.
    return np.asarray(np.rint((clock - clock[0]) * (unit * 1e6)) / 1e6)


def _pen_down(columns: Mapping[str, Column]) -> NDArray[np.bool_] | None:
    down = np.empty(len(columns["x"]), np.bool_)
    if "pen_down" in columns:
        # The lowest bit is the pen's tip; the others are its side buttons.
        down[:] = np.rint(half := columns["pen_down"] / 2) != half
    elif "pen_up" in columns:
        down[:] = columns["pen_up"] == 0
    elif "stroke_end" in columns:
        down[1:] = columns["stroke_end"][:-1] == 0
    elif "stroke" in columns:
        down[1:] = columns["stroke"][1:] == columns["stroke"][:-1]
    else:
        return None
    down[0] = False
    return down if np.count_nonzero(down) else None
