"""A template's bytes: one record of raw arrays, then the traces of the enrolment samples."""

import numpy as np

from edgematch.errors import BadInput
from edgematch.matchers.signature.replay import TRACE_BYTES
from edgematch.matchers.signature_hmm.cues import MIXTURES, STATES, Habits, WriterModel
from edgematch.matchers.signature_hmm.forward import Hmm
from edgematch.matchers.signature_hmm.observations import CHANNELS

_MAGIC = b"HMM1"
_RECORD = np.dtype(
    [
        ("magic", "S4"),
        ("habits", "<f8", len(Habits._fields)),
        ("stay", "<f4", STATES),
        ("weights", "<f4", (STATES, MIXTURES)),
        ("means", "<f2", (STATES, MIXTURES, CHANNELS)),
        ("variances", "<f2", (STATES, MIXTURES, CHANNELS)),
    ]
)


def pack(writer: WriterModel, traces: bytes) -> bytes:
    return np.array((_MAGIC, writer.habits, *writer.hmm), _RECORD).tobytes() + traces


def unpack(data: bytes) -> tuple[WriterModel, bytes]:
    traces = data[_RECORD.itemsize :]
    if data.startswith(_MAGIC) and traces:
        record = np.frombuffer(data, _RECORD, 1)[0]
        hmm = Hmm(*(record[name].astype(np.float64) for name in Hmm._fields))
        habits = Habits(*record["habits"].tolist())
        if len(traces) % TRACE_BYTES == 0 and _is_sound(hmm, habits):
            return WriterModel(hmm, habits), traces
    raise BadInput("not a template of the signature-hmm matcher")


def _is_sound(hmm: Hmm, habits: Habits) -> bool:
    positive = (hmm.stay, 1 - hmm.stay[:-1], hmm.weights, hmm.variances, np.array(habits.seconds))
    return all(np.isfinite(part).all() for part in (*hmm, habits)) and all(
        part.min() > 0 for part in positive
    )
