"""The edge's own durable record: a hash chain of decisions, and what each one must not forget.

A record commits together with the lockout count and the replay memory that it changes. Threads
that finish while a commit is under way share the next one.
"""

import math
import os
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgematch import sqlite_files
from edgematch.audit.chain import INCARNATION_BYTES, record_hash, transaction_id
from edgematch.decision.decide import History
from edgematch.decision.traces import KEPT_CHUNKS, Chunk
from edgematch.errors import StorageError
from edgematch.sealing import Sealer
from edgematch.serving import log
from edgematch.v1.log_pb2 import Record
from edgematch.v1.stored_pb2 import EdgeMemory
from edgematch_edge import schema
from edgematch_edge.database import open_database

JOURNAL_FILE = "journal.db"


@dataclass(slots=True)
class Chain:
    """One incarnation's records."""

    number: int
    id: bytes
    acknowledged: int = 0
    last: int = 0
    last_hash: bytes = b""


@dataclass(slots=True)
class Note:
    """A record on its way to the disk, with what commits beside it."""

    record: Record
    running: float
    history: History | None = None
    chunks: Sequence[Chunk] = ()
    request: bytes | None = None
    written: bool = False
    failure: StorageError | None = None


class Journal:
    def __init__(self, folder: Path, sealer: Sealer) -> None:
        self.path, self._sealer = folder / JOURNAL_FILE, sealer
        self.failure = ""
        """Why the last write failed, until one succeeds."""
        self.appended_at = -math.inf
        self.on_append: Callable[[], object] = lambda: None
        self._writing, self._reading = threading.Lock(), threading.Lock()
        self._waiting: deque[Note] = deque()
        try:
            self._writer = open_database(self.path, schema.JOURNAL)
            self._reader = sqlite_files.connect(self.path)
        except sqlite3.Error as error:
            raise StorageError(f"cannot open {self.path}: {error}") from error
        self.memory = EdgeMemory.FromString(
            b"".join(row for (row,) in self.read("SELECT memory FROM memory"))
        )
        self.histories = {key: History(*rest) for key, *rest in self.read("SELECT * FROM failures")}
        self.chains = [
            Chain(*row)
            for row in self.read(
                "SELECT number, id, acknowledged, coalesce((SELECT max(sequence) FROM records"
                " WHERE incarnation = number), acknowledged) FROM incarnations ORDER BY number"
            )
        ]
        self.start_incarnation()

    def start_incarnation(self) -> None:
        with self._writing:
            self.live = Chain(self.chains[-1].number + 1 if self.chains else 1, os.urandom(INCARNATION_BYTES))
            self.chains = [*self.chains, self.live]

    def append(self, note: Note) -> str:
        """Returns the transaction id, once the record would survive a power cut."""
        self.append_many([note])
        return transaction_id(note.record.incarnation, note.record.sequence)

    def append_many(self, notes: Sequence[Note]) -> None:
        self._waiting.extend(notes)
        with self._writing:
            if not notes[-1].written and not notes[-1].failure:
                self._commit([self._waiting.popleft() for _ in range(len(self._waiting))])
        if not notes[-1].written:
            raise notes[-1].failure or StorageError("the journal dropped a record")
        self.appended_at = time.monotonic()
        self.on_append()

    def _commit(self, notes: list[Note]) -> None:
        chain = self.live
        sequence, previous, rows = chain.last, chain.last_hash, []
        for note in notes:
            sequence += 1
            note.record.incarnation, note.record.sequence, note.record.previous = chain.id, sequence, previous
            data = note.record.SerializeToString()
            previous = record_hash(data)
            rows.append((chain.number, sequence, note.running, data, self.fingerprint(data), note.request))
        try:
            with self._transaction() as connection:
                if not chain.last:
                    connection.execute(
                        "INSERT OR REPLACE INTO incarnations VALUES (?, ?, 0)", (chain.number, chain.id)
                    )
                # REPLACE: after an I/O error, a commit that was reported as failed may yet be there.
                connection.executemany("INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?, ?, ?)", rows)
                for note in notes:
                    _remember(connection, note)
        except StorageError as error:
            for note in notes:
                note.failure = error
            return
        chain.last, chain.last_hash = sequence, previous
        for note in notes:
            if note.history and note.history.failures:
                self.histories[note.record.subject] = note.history
            elif note.history:
                self.histories.pop(note.record.subject, None)
            note.written = True

    def fingerprint(self, record: bytes) -> bytes:
        """Stored beside a record, so that the edge does not sign one that was altered on its disk."""
        return self._sealer.fingerprint(b"record", record)

    def chunks(self, key: bytes) -> list[Chunk]:
        return [
            Chunk(*row)
            for row in self.read(
                "SELECT model, number, sealed FROM traces WHERE key = ? ORDER BY number", key
            )
        ]

    def latest_stamp(self) -> float:
        rows = self.read("SELECT running FROM records ORDER BY incarnation DESC, sequence DESC LIMIT 1")
        return rows[0][0] if rows else 0.0

    def read(self, query: str, *values: object) -> list[Any]:
        try:
            with self._reading:
                return self._reader.execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise StorageError(f"cannot read {self.path}: {error}") from error

    @contextmanager
    def write(self) -> Iterator[sqlite3.Connection]:
        """For small writes other than records; decisions wait for it."""
        with self._writing, self._transaction() as connection:
            yield connection

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._writer.atomic():
                yield self._writer.conn
        except sqlite3.Error as error:
            failure = f"the edge cannot write its journal, so it accepts nobody: {error}"
            if failure != self.failure:
                log("journal_failed", cause=str(error))
            self.failure = failure
            raise StorageError(failure) from error
        if self.failure:
            log("journal_recovered")
            self.failure = ""

    def save_memory(self) -> None:
        with self.write() as connection:
            connection.execute(
                "INSERT OR REPLACE INTO memory VALUES (1, ?)", (self.memory.SerializeToString(),)
            )
            connection.executemany(
                "UPDATE incarnations SET acknowledged = ?1 WHERE number = ?2 AND acknowledged != ?1",
                [(chain.acknowledged, chain.number) for chain in self.chains],
            )

    def forget(self, keys: Sequence[bytes]) -> None:
        """Drop what is remembered of these people, who have been erased."""
        with self.write() as connection:
            for table in ("failures", "traces"):
                connection.executemany(f"DELETE FROM {table} WHERE key = ?", [(key,) for key in keys])
            for key in keys:
                self.histories.pop(key, None)

    def close(self) -> None:
        self._reader.close()
        self._writer.close()


def _remember(connection: sqlite3.Connection, note: Note) -> None:
    key = note.record.subject
    if note.history and note.history.failures:
        connection.execute("INSERT OR REPLACE INTO failures VALUES (?, ?, ?, ?)", (key, *note.history))
    elif note.history:
        connection.execute("DELETE FROM failures WHERE key = ?", (key,))
    for model, number, sealed in note.chunks:
        connection.execute(
            "INSERT INTO traces VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET sealed = excluded.sealed",
            (key, number, model, sealed),
        )
        if number >= KEPT_CHUNKS:
            connection.execute(
                "DELETE FROM traces WHERE key = ? AND number = ? AND model = ?",
                (key, number - KEPT_CHUNKS, model),
            )
