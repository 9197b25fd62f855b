"""Adds up what the cache file really holds, to compare with what the controller says it should."""

from collections.abc import Iterator
from contextlib import closing

from edgematch import sqlite_files
from edgematch.people import content_digest, state_digest
from edgematch.sealing import BrokenSeal
from edgematch.v1.stored_pb2 import CacheState
from edgematch_edge.cache import STATE_BINDING, Cache, CacheDamaged, digest_of_denials
from edgematch_edge.database import SQLITE_FAILURES


class Snapshot:
    """The file as it stands now. Later pages can be applied while this is being added up."""

    def __init__(self, cache: Cache) -> None:
        self._cache, self._cursor = cache, cache.state.cursor
        try:
            # A new connection, as the others may be reading from memory, or from a deleted file.
            self._connection = sqlite_files.connect(cache.path)
            self._connection.execute("BEGIN")
            self._states = self._connection.execute("SELECT sealed FROM state").fetchall()
        except SQLITE_FAILURES as error:
            raise CacheDamaged(str(error)) from error

    def check(self, expected: bytes) -> None:
        try:
            with closing(self):
                self._check(expected)
        except (*SQLITE_FAILURES, BrokenSeal, TypeError, ValueError) as error:
            raise CacheDamaged(str(error)) from error

    def close(self) -> None:
        self._connection.close()

    def _check(self, expected: bytes) -> None:
        ((sealed,),) = self._states
        state = CacheState.FromString(self._cache.sealer.unseal(sealed, STATE_BINDING))
        denials = self._connection.execute("SELECT payload, signature FROM denials").fetchall()
        if state.cursor != self._cursor or digest_of_denials(denials) != state.denials_digest:
            raise CacheDamaged("its state or its denials were altered")
        if state_digest(self._people(), (payload for payload, _ in denials), state.policy) != expected:
            raise CacheDamaged("it does not add up to the controller's digest")

    def _people(self) -> Iterator[bytes]:
        people = self._cache.people
        # By way of the index that decisions use, so that damage to that shows too.
        rows = self._connection.execute(
            "SELECT lookup, key, subject, templates FROM subjects ORDER BY lookup"
        )
        for lookup, *sealed in self._cache.unhurried(rows):
            subject, *unit = people.unit(*sealed)
            if people.lookup(subject.id) != lookup:
                raise CacheDamaged("a row is filed under another person's id")
            yield content_digest(*unit)
