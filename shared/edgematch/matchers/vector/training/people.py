"""Vectors by person, and the table that they are read from."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, dropwhile
from typing import Self

import numpy as np
from numpy.typing import NDArray

from edgematch.errors import BadInput
from edgematch.matchers.vector.space import Array
from edgematch.numerals import is_number
from edgematch.samples.vector import MAX_VALUE, SEPARATORS, counts_up
from edgematch.table import NoHeader, Table, decode, name_key, read_table, split_rows, table_of

MAX_TABLE_BYTES = 256 * 2**20
MAX_COLUMNS = 65_536
WILD_RANGES = 100

PERSON = ("subject", "person", "user", "subject_id", "person_id", "user_id", "participant", "identity")
_PERHAPS_PERSON = ("speaker", "writer", "label", "class", "name", "id")
# Numbers that say which row this is, and so would be learnt as if the sensor had measured them.
_BOOKKEEPING = (
    *("", "unnamed:0", "index", "row", "no", "rep", "repetition", "attempt", "trial", "sample", "sample_id"),
    *("session", "session_id", "session_index", "timestamp", "date", *PERSON, *_PERHAPS_PERSON),
)

Numbers = NDArray[np.intp]


@dataclass(frozen=True)
class People:
    """`person` numbers the rows' owners from 0, without gaps. A person's rows keep their order."""

    vectors: Array
    person: Numbers
    labels: NDArray[np.generic]
    """What each person was called before being numbered."""

    @classmethod
    def of(cls, vectors: Array, owners: NDArray[np.generic]) -> Self:
        labels, person = np.unique(owners, return_inverse=True)
        return cls(vectors, person, labels)

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def rows(self) -> list[Numbers]:
        """Of each person."""
        return np.split(self.person.argsort(kind="stable"), np.bincount(self.person).cumsum()[:-1])

    @cached_property
    def means(self) -> Array:
        return np.array([self.vectors[rows].mean(axis=0) for rows in self.rows])

    @cached_property
    def residuals(self) -> Array:
        """Each row less its person's mean, scaled so that their mean square is the variance within."""
        freedom = max(len(self.person) - len(self), 1)
        return np.asarray((self.vectors - self.means[self.person]) * (len(self.person) / freedom) ** 0.5)

    @cached_property
    def measured(self) -> NDArray[np.bool_]:
        """Columns that vary within someone. Others are constants, or attributes such as a staff number."""
        firsts = np.array([rows[0] for rows in self.rows])
        return np.asarray((self.vectors != self.vectors[firsts[self.person]]).any(axis=0))

    def only(self, chosen: Numbers, most_samples: int | None = None) -> "People":
        rows = np.concatenate([self.rows[person][:most_samples] for person in chosen])
        return People.of(self.vectors[rows], self.person[rows])

    def at(self, vectors: NDArray[np.floating]) -> "People":
        """The same rows in other coordinates."""
        return People(np.asarray(vectors, np.float64), self.person, self.labels)


@dataclass(frozen=True)
class TrainingTable:
    people: People
    columns: list[str]
    notes: list[str] = field(default_factory=list)
    """What was left out or assumed."""


def read_people(data: bytes, subject: str | None = None, ignore: tuple[str, ...] = ()) -> TrainingTable:
    if len(data) > MAX_TABLE_BYTES:
        raise BadInput(f"larger than the limit of {MAX_TABLE_BYTES >> 20} MiB; train on fewer rows")
    notes: list[str] = []
    table, owner = _table(data, subject, notes)
    positions = _measurements(table, owner, ignore, notes)
    table = table.without_notes(*positions)
    if not table.rows:
        raise BadInput("there are no rows of numbers")
    vectors = np.column_stack([table.numbers_at(position) for position in positions])
    owners = np.array([row[owner] for row in table.rows])
    lines = np.array(table.lines)

    complete = (np.abs(vectors) < MAX_VALUE).all(axis=1) & (owners != "")
    if 2 * complete.sum() < len(complete):
        worst = positions[int(np.isnan(vectors).sum(axis=0).argmax())]
        name = table.header[worst if (owners != "").all() else owner]
        raise BadInput(f"most rows lack a value, above all in the column {name}; fill it in, or --ignore it")
    _note_rows(notes, lines[~complete], "with a missing or infinite value")
    # A repeated row would be compared with itself, and make the sensor look better than it is.
    first = {(owners[row], vectors[row].tobytes()): row for row in np.flatnonzero(complete)[::-1]}
    kept = np.sort(list(first.values()))
    _note_rows(notes, np.setdiff1d(lines[complete], lines[kept]), "repeating an earlier one")
    wild = _has_wild_value(vectors[kept])
    _note_rows(notes, lines[kept[wild]], "with a value far beyond all others")
    kept = kept[~wild]

    columns = [table.header[position] for position in positions]
    people = People.of(vectors[kept], owners[kept])
    constant = [columns[at] for at in np.flatnonzero(~people.measured)]
    _note_columns(notes, constant, "constant within each person, so given no weight")
    return TrainingTable(people, columns, notes)


def _table(data: bytes, subject: str | None, notes: list[str]) -> tuple[Table, int]:
    """The table, and the position of the column that says whose each row is."""
    names = (subject,) if subject else PERSON + _PERHAPS_PERSON
    try:
        table = read_table(data, names)
    except NoHeader:
        if subject:
            raise
        notes.append("no column is called subject, so the first is taken to name the person")
        return _unnamed_table(decode(data)), 0
    return table, table.find(*names) or 0


def _unnamed_table(text: str) -> Table:
    lines = [line for line in text.splitlines() if any(map(str.isdigit, line))]
    typical = lines[len(lines) // 2] if lines else ""
    separator = max(SEPARATORS, key=lambda mark: sum(is_number(c.strip('"')) for c in typical.split(mark)))
    width = sum(bool(cell) for _, row in split_rows(typical, separator) for cell in row)
    rows = dropwhile(lambda row: sum(map(bool, row[1])) < max(width - 1, 2), split_rows(text, separator))
    line, first = next(rows, (0, []))
    if not first:
        raise BadInput("this is not a table with a person and some numbers on each row")
    if counts_up(first[1:]) or 2 * sum(map(is_number, first[1:])) < len(first) - 1:
        return table_of(first, rows, separator)
    return table_of(["subject", *map(str, range(1, len(first)))], chain([(line, first)], rows), separator)


def _measurements(table: Table, owner: int, ignore: tuple[str, ...], notes: list[str]) -> list[int]:
    if len(table.header) > MAX_COLUMNS:
        raise BadInput(f"more than the limit of {MAX_COLUMNS:,} columns")
    keys = [name_key(name) for name in table.header]
    if unknown := [name for name in ignore if name_key(name) not in keys]:
        raise BadInput(f"there is no column called {unknown[0]} to ignore")
    unwanted = set(map(name_key, ignore + _BOOKKEEPING))
    positions, left_out = [], []
    for position, key in enumerate(keys):
        if position == owner:
            continue
        if key not in unwanted and any(is_number(row[position]) for row in table.rows):
            positions.append(position)
        elif key:
            left_out.append(table.header[position])
    _note_columns(notes, left_out, "left out, being no measurement")
    if len(positions) < 2:
        raise BadInput(
            "a vector needs at least two columns of numbers" if table.rows else "there are no rows"
        )
    repeated, times = Counter(keys[position] for position in positions).most_common(1)[0]
    if times > 1:
        raise BadInput(
            f"{times} columns are called {table.header[keys.index(repeated)]}; give each its own name"
        )
    return positions


def _has_wild_value(vectors: Array) -> NDArray[np.bool_]:
    """One slip of the keyboard, or a code such as 99999, would outweigh a whole column."""
    low, high = np.quantile(vectors, [0.05, 0.95], axis=0, method="nearest")
    reach = np.where(high > low, WILD_RANGES * (high - low), np.inf)
    wild = np.asarray(((vectors < low - reach) | (vectors > high + reach)).any(axis=1))
    # If many rows have one, long tails are in the nature of this sensor.
    return wild if wild.mean() < 0.05 else np.zeros_like(wild)


def _note_rows(notes: list[str], lines: Numbers, why: str) -> None:
    if len(lines):
        notes.append(f"left out {len(lines)} row{'s' * (len(lines) > 1)} {why}, first on line {lines[0]}")


def _note_columns(notes: list[str], names: list[str], what: str) -> None:
    if names:
        more = f" and {len(names) - 5} more" if len(names) > 5 else ""
        notes.append(f"{what}: {', '.join(names[:5])}{more}")
