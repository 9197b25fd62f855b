"""The `signature-hmm` matcher. Its score is the log of the odds that a signature is genuine."""

import json
import operator
from collections.abc import Sequence
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from edgematch.matchers.protocol import OperatingPoint
from edgematch.matchers.signature import replay
from edgematch.matchers.signature.enrolment import refuse_disagreement
from edgematch.matchers.signature.resample import resample
from edgematch.matchers.signature_hmm.cues import Features, WriterModel, fit_writer
from edgematch.matchers.signature_hmm.forward import Hmm, Scorer
from edgematch.matchers.signature_hmm.observations import CHANNELS, observations
from edgematch.matchers.signature_hmm.template import pack, unpack
from edgematch.samples import SIGNATURE
from edgematch.samples.signature import Signature, read_signature, write_signature

# How far a sample's left-out log-likelihood of a frame may lie below the median of the set.
MOST_DISAGREEMENT = 12.0


class Template(NamedTuple):
    writer: WriterModel
    traces: bytes


def describe(signature: Signature) -> Features:
    path = resample(signature)
    return Features(path, observations(path.rows))


class HmmMatcher:
    name = "signature-hmm"
    version = "1"
    sample_kind = SIGNATURE
    min_samples = 3
    max_samples = 10

    def __init__(self) -> None:
        fitted = json.loads(files(__package__).joinpath("weights.json").read_bytes())
        self._weights: list[list[float]] = fitted["weights"]
        self.operating_point = OperatingPoint(**fitted["operating_point"])

    def warm(self) -> None:
        time = np.arange(50) / 50
        probe = self.extract(write_signature(Signature(time, np.sin(9 * time), time)))
        ones = np.ones((2, 1, CHANNELS))
        Scorer(Hmm(np.array([0.5, 1]), np.ones((2, 1)), ones, ones)).log_likelihood(probe.observed)
        replay.is_replay(probe.path, self.trace(probe))

    def extract(self, data: bytes) -> Features:
        return describe(read_signature(data))

    def enrol(self, samples: Sequence[Features]) -> bytes:
        replay.refuse_duplicates([sample.path for sample in samples])
        writer, left_out = fit_writer(samples)
        refuse_disagreement((left_out - np.median(left_out)).tolist(), -MOST_DISAGREEMENT)
        return pack(writer, b"".join(map(self.trace, samples)))

    def load(self, template: bytes) -> Template:
        return Template(*unpack(template))

    def compare(self, template: Template, probe: Features) -> float:
        pressed, cues = template.writer.cues(probe)
        return float(sum(map(operator.mul, self._weights[pressed], cues)))

    def trace(self, probe: Features) -> bytes:
        return replay.trace(probe.path)

    def is_replay(self, template: Template, probe: Features, traces: bytes) -> bool:
        return replay.is_replay(probe.path, template.traces + traces)

    def log_odds(self, score: float) -> float:
        return score
