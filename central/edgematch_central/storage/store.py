"""The one way to write: a change, its revision and its audit record commit together or not at all."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, dataclass, fields, replace
from typing import NamedTuple

from sqlalchemy import Connection, insert, select, update

from edgematch import times
from edgematch.audit.chain import INCARNATION_BYTES, Kind, batch_statement, record_hash
from edgematch.audit.merkle import Frontier
from edgematch.audit.records import best_time
from edgematch.errors import BadInput
from edgematch.signing import PrivateKey, sign, sign_bytes
from edgematch.v1.log_pb2 import Checkpoint, Entry, Record
from edgematch.v1.state_pb2 import Signed
from edgematch_central.storage import tables
from edgematch_central.storage.database import Database

SYSTEM = ""
"""The operator of what the controller does unasked."""


@dataclass
class State:
    revision: int = 0
    mark: bytes = b""
    policy_revision: int = 0
    edges_version: int = 0
    """Rises when an edge's standing changes, so that open streams look again."""
    probe: int = 0
    erased_revision: int = 0
    scrubbed_revision: int = 0
    epoch: bytes = b""
    """The incarnation of the controller's own chain, of which the next two are the head."""
    sequence: int = 0
    previous: bytes = b""
    log_size: int = 0
    peaks: bytes = b""
    checkpoint: bytes = b""

    @property
    def scrub_due(self) -> bool:
        return self.scrubbed_revision < self.erased_revision

    def last_checkpoint(self) -> Checkpoint:
        return Checkpoint.FromString(Signed.FromString(self.checkpoint).payload)


class Filing(NamedTuple):
    """The columns by which an entry is searched."""

    kind: str
    edge: str
    subject: bytes | None
    accepted: bool | None
    time: int
    incarnation: bytes
    sequence: int


def filing(entry: Entry, record: Record) -> Filing:
    kind = Kind.QUARANTINED.value if entry.quarantine else record.kind
    accepted = record.accepted if kind == "decision" else None
    time = best_time(record, entry.received_time)
    return Filing(kind, entry.edge, record.subject or None, accepted, time, entry.incarnation, entry.sequence)


_READ_STATE = select(*(tables.state.c[each.name] for each in fields(State)))
_LOG_COLUMNS = ("position", "block", *Filing._fields, "entry", "hashes")


def read_state(connection: Connection) -> State:
    return State(*connection.execute(_READ_STATE).one())


class Write:
    def __init__(self, database: Database, connection: Connection, key: PrivateKey, operator: str) -> None:
        self.connection, self.operator = connection, operator
        self.state = State(*connection.execute(_READ_STATE.with_for_update()).one())
        self.time = times.now()
        self._database, self._key = database, key
        self._before = replace(self.state)
        self._records: list[Record] = []

    def next_revision(self) -> int:
        self.state.revision += 1
        return self.state.revision

    def record(self, kind: Kind, subject: bytes = b"", **details: object) -> None:
        """`details` stay in the log for good, so they must not identify a person."""
        written = {name: str(value) for name, value in details.items()}
        self._records.append(
            Record(time=self.time, kind=kind, subject=subject, operator=self.operator, details=written)
        )

    def start_epoch(self) -> None:
        self.state.epoch, self.state.sequence, self.state.previous = os.urandom(INCARNATION_BYTES), 0, b""

    def append(self, entries: Sequence[tuple[Entry, Record]]) -> None:
        """Add leaves to the log, after any records that this write has made so far."""
        tree, rows = Frontier(self.state.log_size, self.state.peaks), []
        for entry, record in [*self._own_batch(), *entries]:
            leaf = entry.SerializeToString()
            rows.append(
                (
                    tree.size,
                    tree.size // tables.BLOCK_RECORDS,
                    *filing(entry, record),
                    leaf,
                    tree.append(leaf),
                )
            )
        if rows:
            self._database.insert_many(self.connection, "log", _LOG_COLUMNS, rows)
            self.state.log_size, self.state.peaks = tree.size, tree.peaks()

    def _own_batch(self) -> list[tuple[Entry, Record]]:
        state, batch, hashes = self.state, [], []
        for record in self._records:
            state.sequence += 1
            record.incarnation, record.sequence, record.previous = state.epoch, state.sequence, state.previous
            entry = Entry(
                record=record.SerializeToString(),
                received_time=self.time,
                incarnation=state.epoch,
                sequence=state.sequence,
            )
            state.previous = record_hash(entry.record)
            hashes.append(state.previous)
            batch.append((entry, record))
        if batch:
            first = batch[0][0]
            first.signature = sign_bytes(self._key, batch_statement(b"", state.epoch, first.sequence, hashes))
            first.batch_size = len(batch)
        self._records = []
        return batch

    def checkpoint(self) -> Signed:
        """Sign the log as it stands, unless that has been done."""
        self.append([])
        state = self.state
        if state.last_checkpoint().size != state.log_size:
            root = Frontier(state.log_size, state.peaks).root()
            signed = sign(
                self._key, Checkpoint(epoch=state.epoch, size=state.log_size, root=root, time=self.time)
            )
            state.checkpoint = signed.SerializeToString()
            last = tables.log.c.position == state.log_size - 1
            self.connection.execute(update(tables.log).where(last).values(checkpoint=state.checkpoint))
        return Signed.FromString(state.checkpoint)

    def finish(self) -> bool:
        """Returns whether edges should hear of this write."""
        self.append([])
        state, before = self.state, self._before
        if state.revision != before.revision:
            if state.log_size == before.log_size:
                raise AssertionError("a change was made without an audit record")
            state.mark = os.urandom(8)
            self.connection.execute(insert(tables.marks), {"revision": state.revision, "mark": state.mark})
        if state != before:
            self.connection.execute(update(tables.state), asdict(state))
        return any(
            getattr(state, name) != getattr(before, name) for name in ("revision", "edges_version", "probe")
        )


class Store:
    def __init__(self, database: Database, key: PrivateKey) -> None:
        self.database, self._key = database, key
        self.on_change: Callable[[], object] = lambda: None
        # Threads take turns here, in order, rather than by polling the database's lock.
        self._writing = threading.Lock()

    def create_state(self) -> None:
        with self.database.transaction(writing=True) as connection:
            if connection.scalar(select(tables.state.c.id)) is not None:
                raise BadInput("that database already belongs to a controller")
            connection.execute(insert(tables.state), {"id": 1, **asdict(State())})

    def read(self) -> AbstractContextManager[Connection]:
        """One consistent view of the database."""
        return self.database.transaction(writing=False)

    @contextmanager
    def write(self, operator: str = SYSTEM) -> Iterator[Write]:
        with self._writing, self.database.transaction(writing=True) as connection:
            write = Write(self.database, connection, self._key, operator)
            yield write
            if changed := write.finish():
                self.database.announce(connection)
        if changed:
            self.on_change()
