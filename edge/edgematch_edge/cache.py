"""The edge's copy of its share of the controller's state. It can always be fetched again.

A page and its cursor commit together. Decisions read on a connection of their own, so no write,
however long, holds one up.
"""

import secrets
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from edgematch import sqlite_files
from edgematch.denials import Denials
from edgematch.errors import StorageError
from edgematch.people import Enrolled, PeopleSealer, content_digest, sum_digests
from edgematch.sealing import BrokenSeal, Sealer
from edgematch.serving import log
from edgematch.signing import PublicKey, open_signed
from edgematch.v1.state_pb2 import Cursor, Denial, ModelInfo, Signed, Subject
from edgematch.v1.stored_pb2 import CacheState, Freshness
from edgematch.v1.sync_pb2 import Page
from edgematch_edge import schema
from edgematch_edge.database import SQLITE_FAILURES, is_disk_trouble, open_database

CACHE_FILE = "cache.db"
STATE_BINDING = b"cache state"
_ROWS_BETWEEN_PAUSES = 16

T = TypeVar("T")


class CacheDamaged(StorageError):
    """The cache does not hold what the edge put in it."""


def digest_of_denials(signed: Iterable[tuple[bytes, bytes]]) -> bytes:
    return sum_digests(content_digest(payload, signature) for payload, signature in signed)


class Cache:
    def __init__(self, folder: Path, sealer: Sealer, authority: PublicKey) -> None:
        self.path, self.sealer, self.people = folder / CACHE_FILE, sealer, PeopleSealer(sealer)
        self.state, self.freshness, self.denials = CacheState(), Freshness(), Denials()
        self.signatures: dict[bytes, bytes] = {}
        """Of every denial, by its payload. In memory too, so that a repair forgets none."""
        self._unsaved: dict[bytes, bytes] = {}
        self.on_change: Callable[[Iterable[bytes] | None], None] = lambda keys: None
        """Told which people changed; None for any of them."""
        self.give_way: Callable[[], None] = lambda: None
        self._authority = authority
        self._writing, self._reading = threading.RLock(), threading.Lock()
        try:
            self._open()
            self._load()
        except (*SQLITE_FAILURES, BrokenSeal, CacheDamaged) as error:
            if is_disk_trouble(error):
                raise StorageError(f"cannot open {self.path}: {error}") from error
            log("cache_discarded", cause=str(error))
            self.discard()

    def _open(self) -> None:
        # An erasure could not reach a copy.
        self._writer = open_database(self.path, schema.CACHE, copy_first=False)
        # Room for both indexes, or a large page would write each of their pages many times.
        self._writer.execute("PRAGMA cache_size=-16000")
        self._reader = sqlite_files.connect(self.path)

    def _load(self) -> None:
        state = CacheState(denials_digest=digest_of_denials([]))
        for (sealed,) in self._reader.execute("SELECT sealed FROM state").fetchall():
            state = CacheState.FromString(self.sealer.unseal(sealed, STATE_BINDING))
        rows = self._reader.execute(
            "SELECT CAST(ifnull(payload, '') AS BLOB), CAST(ifnull(signature, '') AS BLOB) FROM denials"
        ).fetchall()
        if digest_of_denials(rows) != state.denials_digest:
            raise CacheDamaged("its denials were altered")
        if not state.HasField("policy") and self._reader.execute("SELECT 1 FROM subjects LIMIT 1").fetchall():
            raise CacheDamaged("its state is missing")
        self.state, self.freshness, self.signatures = state, state.freshness, dict(rows)
        self.denials = Denials(map(Denial.FromString, self.signatures))

    def find(self, subject_id: str) -> Enrolled | None:
        lookup = self.people.lookup(subject_id)
        person = self._read("SELECT key, subject, templates FROM subjects WHERE lookup = ?", lookup)
        if person and self.people.lookup(person.subject.id) != lookup:
            raise CacheDamaged("a row is filed under another person's id")
        return person

    def with_key(self, key: bytes) -> Enrolled | None:
        return self._read("SELECT key, subject, templates FROM subjects WHERE key = ?", key)

    def _read(self, query: str, value: bytes) -> Enrolled | None:
        try:
            with self._reading:
                rows = self._reader.execute(query, (value,)).fetchall()
            return self.people.enrolled(*rows[0]) if rows and rows[0][0] not in self.denials.erased else None
        except (*SQLITE_FAILURES, BrokenSeal) as error:
            raise CacheDamaged(str(error)) from error

    def keys(self) -> list[bytes]:
        with self._failures(), closing(sqlite_files.connect(self.path)) as connection:
            return [key for (key,) in connection.execute("SELECT key FROM subjects")]

    def signed_denials(self) -> list[Signed]:
        return [
            Signed(payload=payload, signature=signature)
            for payload, signature in list(self.signatures.items())
        ]

    def apply(self, page: Page, freshness: Freshness | None = None) -> None:
        # Denials act before the disk is touched, as it may be full or busy.
        denials = [self._honour(signed) for signed in page.denials]
        erased = [denial.target for denial in denials if denial.kind == Denial.ERASE]
        with self._transaction(freshness) as (connection, state):
            # With those of any page that failed, which a restored controller would not send again.
            unsaved = self._unsaved.items()
            connection.executemany("INSERT OR REPLACE INTO denials VALUES (?, ?)", unsaved)
            state.denials_digest = sum_digests([state.denials_digest, digest_of_denials(unsaved)])
            if page.HasField("policy"):
                state.policy.CopyFrom(page.policy)
            if page.starts_pass:
                state.pass_mark, state.pass_open = secrets.randbits(62), True
            stored = self._store(connection, state, page)
            gone = [*erased, *page.dropped]
            if page.caught_up and state.pass_open:
                unsent = connection.execute(
                    "SELECT key FROM subjects WHERE pass_mark IS NOT ?", (state.pass_mark,)
                )
                gone += [key for (key,) in unsent]
                state.pass_open = False
            deleted = connection.executemany(
                "DELETE FROM subjects WHERE key = ?", [(key,) for key in gone]
            ).rowcount
            state.scrub_due |= bool(erased) or deleted > 0
            state.cursor.CopyFrom(page.cursor)
        self._unsaved.clear()
        self.on_change([*stored, *gone])

    def _honour(self, signed: Signed) -> Denial:
        if signed.payload in self.signatures:
            return Denial.FromString(signed.payload)
        denial = open_signed(self._authority, signed, Denial)
        self.denials.add(denial)
        self.signatures[signed.payload] = self._unsaved[signed.payload] = signed.signature
        return denial

    def _store(self, connection: sqlite3.Connection, state: CacheState, page: Page) -> list[bytes]:
        rows, used = [], set()
        for unit in self.unhurried(page.units):
            subject = Subject.FromString(unit.subject)
            key = subject.key
            if key not in self.denials.erased:
                rows.append(
                    (key, self.people.lookup(subject.id), state.pass_mark, *self.people.seal(subject, unit))
                )
                used.update([(each.matcher, each.version) for each in subject.enrolments])
        connection.executemany("INSERT OR REPLACE INTO subjects VALUES (?, ?, ?, ?, ?)", self.unhurried(rows))
        for matcher, version in sorted(used):
            if ModelInfo(matcher=matcher, version=version) not in state.matchers_in_use:
                state.matchers_in_use.add(matcher=matcher, version=version)
        return [row[0] for row in rows]

    def unhurried(self, items: Iterable[T]) -> Iterator[T]:
        """The items, with a pause for any decision that is under way."""
        for number, item in enumerate(items):
            if number % _ROWS_BETWEEN_PAUSES == 0:
                self.give_way()
            yield item

    def scrubbed_up_to(self) -> int:
        """Erasures up to this revision have left nothing here."""
        state = self.state
        # Until a pass ends, the person may also be here under a key that a restored controller forgot.
        settled = state.cursor.subjects and not state.pass_open
        return state.cursor.denials if settled and not state.scrub_due else 0

    def save_freshness(self) -> None:
        with self._transaction():
            pass

    def start_over(self) -> None:
        """Ask for everything again, and go on answering from what is here meanwhile."""
        with self._transaction() as (connection, state):
            state.cursor.CopyFrom(Cursor(scope=state.cursor.scope))
            connection.execute("DELETE FROM denials")
            connection.executemany("INSERT INTO denials VALUES (?, ?)", self.signatures.items())
            state.denials_digest = digest_of_denials(self.signatures.items())
        self._unsaved.clear()

    def discard(self) -> None:
        """Start from an empty file. Nobody is accepted until the controller has been heard again."""
        with self._writing, self._reading, self._failures():
            self.state, self.freshness = CacheState(), Freshness()
            self.close()
            sqlite_files.remove(self.path)
            self._open()
            self.start_over()
        self.on_change(None)

    def scrub(self) -> bool:
        """Leave no byte of deleted people in the files. False if it has to be tried again."""
        with self._writing, self._failures():
            with self._transaction() as (connection, _):
                for statement in sqlite_files.rewrite_statements("subjects"):
                    connection.execute(statement)
            if not sqlite_files.empty_wal(self.path):
                return False
            with self._transaction() as (_, state):
                state.scrub_due = False
        return True

    @contextmanager
    def _transaction(
        self, freshness: Freshness | None = None
    ) -> Iterator[tuple[sqlite3.Connection, CacheState]]:
        """Yields a copy of the state, which takes the place of the old one if the commit succeeds."""
        with self._writing, self._failures():
            state = CacheState()
            state.CopyFrom(self.state)
            with self._writer.atomic():
                yield self._writer.conn, state
                state.freshness.CopyFrom(freshness or self.freshness)
                sealed = self.sealer.seal(state.SerializeToString(), STATE_BINDING)
                self._writer.conn.execute("INSERT OR REPLACE INTO state VALUES (1, ?)", (sealed,))
            self.state, self.freshness = state, freshness or self.freshness

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except (*SQLITE_FAILURES, OSError) as error:
            if is_disk_trouble(error):
                raise StorageError(f"cannot write the cache: {error}") from error
            raise CacheDamaged(str(error)) from error

    def close(self) -> None:
        for name in ("_reader", "_writer"):
            with suppress(AttributeError, sqlite3.Error):
                getattr(self, name).close()
