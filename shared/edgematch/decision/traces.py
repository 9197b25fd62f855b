"""Replay memory: sketches of a person's accepted samples, sealed under that person's own secret.

Erasing the person destroys the secret, so the store that holds these needs no scrubbing. They are
kept in chunks, so that neither adding one nor reading thousands takes long.
"""

from collections.abc import Sequence
from typing import NamedTuple

from edgematch.sealing import BrokenSeal, Sealer
from edgematch.v1.state_pb2 import Enrolment, Subject

TRACES_PER_CHUNK = 20
KEPT_CHUNKS = 500


class Chunk(NamedTuple):
    model: str
    number: int
    sealed: bytes


class Traces:
    def __init__(self, subject: Subject, enrolment: Enrolment, chunks: Sequence[Chunk]) -> None:
        """`chunks` are the subject's, in order."""
        self._sealer = Sealer(subject.secret)
        self._model = f"{enrolment.matcher} {enrolment.version}"
        self._last = 0
        self._plain = []
        for chunk in chunks:
            if chunk.model == self._model:
                self._last = chunk.number
                self._plain.append(self._open(chunk))

    def _open(self, chunk: Chunk) -> bytes:
        try:
            return self._sealer.unseal(chunk.sealed, self._model.encode())
        except BrokenSeal:
            # A damaged chunk forgets a few old samples; it must not lock the person out for good.
            return b""

    def joined(self) -> bytes:
        return b"".join(self._plain)

    def adding(self, trace: bytes) -> Chunk:
        """The chunk to store, in place of any with its number."""
        number, plain = self._last, b"".join(self._plain[-1:])
        if len(plain) >= TRACES_PER_CHUNK * len(trace):
            number, plain = number + 1, b""
        return Chunk(self._model, number, self._sealer.seal(plain + trace, self._model.encode()))
