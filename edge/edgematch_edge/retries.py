"""First answers, kept for a minute so that a request sent again is not decided again."""

import threading
from collections import OrderedDict
from contextlib import suppress
from typing import NamedTuple

from edgematch.audit.chain import parse_record, transaction_id
from edgematch.errors import BadInput
from edgematch.sealing import BrokenSeal
from edgematch.v1.edge_pb2 import Answer
from edgematch_edge.edge import Edge

KEPT_SECONDS = 60
MAX_REQUEST_ID = 256
_FINGERPRINT_BYTES = 16


class Request(NamedTuple):
    """Fingerprints, as a caller's request id may well have a person's id in it."""

    id: bytes
    contents: bytes


class First(NamedTuple):
    contents: bytes
    running: float
    key: bytes
    answer: Answer
    """Without the person's id and name, which an erasure could not reach here."""


class Retries:
    def __init__(self, edge: Edge) -> None:
        self._edge, self._lock = edge, threading.Lock()
        self._first: OrderedDict[bytes, First] = OrderedDict()
        self._recall()

    def _recall(self) -> None:
        journal, since = self._edge.journal, self._edge.clock.running() - KEPT_SECONDS
        query = """
            SELECT running, record, request FROM records
            WHERE incarnation = ?1 AND request IS NOT NULL AND sequence > coalesce((
                SELECT sequence FROM records WHERE incarnation = ?1 AND running < ?2
                ORDER BY sequence DESC LIMIT 1), 0)
            ORDER BY sequence"""
        for chain in journal.chains:
            for running, data, sealed in journal.read(query, chain.number, since):
                with suppress(BrokenSeal):
                    self._restore(running, data, self._edge.sealer.unseal(sealed, b"request"))

    def _restore(self, running: float, data: bytes, kept: bytes) -> None:
        record, size = parse_record(data), _FINGERPRINT_BYTES
        answer = Answer.FromString(kept[2 * size :])
        answer.transaction = transaction_id(record.incarnation, record.sequence)
        self._first[kept[:size]] = First(kept[size : 2 * size], running, record.subject, answer)

    def request(self, request_id: str, *contents: bytes) -> Request | None:
        if len(request_id) > MAX_REQUEST_ID:
            raise BadInput(f"a request id has at most {MAX_REQUEST_ID} characters")
        fingerprint = self._edge.sealer.fingerprint
        return (
            Request(fingerprint(b"request", request_id.encode()), fingerprint(*contents))
            if request_id
            else None
        )

    def first(self, request: Request) -> First | None:
        since = self._edge.clock.running() - KEPT_SECONDS
        with self._lock:
            while self._first and next(iter(self._first.values())).running < since:
                self._first.popitem(last=False)
            first = self._first.get(request.id)
        if first is None or first.running < since:
            return None
        if first.contents != request.contents:
            raise BadInput("that request id was just used for another subject or other samples")
        return first

    def sealed(self, request: Request, answer: Answer) -> bytes:
        """What the journal keeps beside the record, for a retry that comes after a restart."""
        return self._edge.sealer.seal(request.id + request.contents + answer.SerializeToString(), b"request")

    def keep(self, request: Request, running: float, key: bytes, answer: Answer) -> None:
        with self._lock:
            self._first[request.id] = First(
                request.contents, running, key, Answer.FromString(answer.SerializeToString())
            )
