"""An edge's folder, opened: its keys, its two stores and its clock."""

from collections.abc import Iterator
from pathlib import Path

import grpc

from edgematch.audit.chain import Kind
from edgematch.certificates import identity_of, load_private
from edgematch.errors import NotAllowed
from edgematch.sealing import open_sealer
from edgematch.serving import log
from edgematch.signing import open_signed
from edgematch.v1.log_pb2 import Record
from edgematch.v1.state_pb2 import Denial, Signed
from edgematch_edge.cache import Cache
from edgematch_edge.clock import Clock, Reading
from edgematch_edge.joining import AUTHORITY_FILE, CERTIFICATE_FILE, KEY_FILE
from edgematch_edge.journal import Journal, Note
from edgematch_edge.matchers import Matchers
from edgematch_edge.outbox import Outbox
from edgematch_edge.settings import load_settings
from edgematch_edge.witness import Witness


class Edge:
    def __init__(self, folder: Path) -> None:
        self.folder, self.settings = folder, load_settings(folder)
        authority, key, certificate = (
            (folder / n).read_bytes() for n in (AUTHORITY_FILE, KEY_FILE, CERTIFICATE_FILE)
        )
        self.identity, self.authority = identity_of(certificate), identity_of(authority).public_key
        self.credentials = grpc.ssl_channel_credentials(authority, key, certificate)
        self.sealer = open_sealer(folder)
        self.journal = Journal(folder, self.sealer)
        self.cache = Cache(folder, self.sealer, self.authority)
        self.clock = Clock(self.journal.memory, self.cache.freshness, self.journal.latest_stamp())
        self.outbox = Outbox(self.journal, self.identity.serial, load_private(key))
        self.witness = Witness(self.journal, self.authority)
        self.matchers = Matchers(folder, self.cache, searchable=self.settings.identify)
        self.troubles: dict[str, str] = {}
        """What is wrong now, by the part that noticed. Operators see these as the edge's health."""
        if self.revoked:
            self.cache.discard()

    @property
    def revoked(self) -> bool:
        return self.journal.memory.HasField("wipe")

    @property
    def matches_centrally(self) -> bool:
        return self.cache.state.cursor.scope.central_matching

    def read_clock(self) -> Reading:
        return self.clock.read(self.cache.freshness)

    def problems(self) -> Iterator[str]:
        yield from filter(None, [self.journal.failure, self.witness.objection, *self.troubles.values()])
        yield from list(self.matchers.unavailable.values())

    def note(self, kind: Kind, **details: str) -> str:
        """Journal something other than a decision."""
        reading = self.read_clock()
        record = stamped(kind, reading)
        record.details.update(details)
        return self.journal.append(Note(record, reading.running))

    def wipe(self, order: Signed) -> None:
        denial = open_signed(self.authority, order, Denial)
        if denial.target != self.identity.serial or denial.kind not in (
            Denial.REVOKE_EDGE,
            Denial.REPLACE_EDGE,
        ):
            raise NotAllowed("the order to wipe is not for this edge")
        self.journal.memory.wipe.CopyFrom(order)
        self.cache.discard()
        self.save()
        self.note(Kind.CACHE_WIPED)
        log("cache_wiped")

    def save(self) -> None:
        self.clock.remember()
        self.journal.save_memory()

    def close(self) -> None:
        self.cache.close()
        self.journal.close()


def stamped(kind: Kind, reading: Reading) -> Record:
    return Record(
        kind=kind, time=reading.wall, controller_time=reading.controller_time, clock_suspect=reading.suspect
    )
