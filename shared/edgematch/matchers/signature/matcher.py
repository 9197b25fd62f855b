"""The `signature` matcher."""

import json
from collections.abc import Sequence
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from edgematch.matchers.protocol import OperatingPoint
from edgematch.matchers.signature import replay
from edgematch.matchers.signature.cues import Cues, Features, cues, describe, left_out
from edgematch.matchers.signature.enrolment import refuse_disagreement
from edgematch.matchers.signature.resample import resample
from edgematch.matchers.signature.template import pack, unpack
from edgematch.samples import SIGNATURE
from edgematch.samples.signature import Signature, read_signature, write_signature


class Template(NamedTuple):
    references: list[Features]
    spread: Cues
    traces: bytes


class SignatureMatcher:
    name = "signature"
    version = "1"
    sample_kind = SIGNATURE
    min_samples = 3
    max_samples = 10

    def __init__(self) -> None:
        fitted = json.loads(files(__package__).joinpath("weights.json").read_bytes())
        self._weights = np.array(fitted["weights"])
        self.operating_point = OperatingPoint(**fitted["operating_point"])

    def warm(self) -> None:
        time = np.arange(50) / 50
        probe = self.extract(write_signature(Signature(time, np.sin(9 * time), time)))
        template = self.load(pack([probe.path], np.zeros((2, len(cues(probe, [probe], False))))))
        self.is_replay(template, probe, b"")

    def extract(self, data: bytes) -> Features:
        return describe(resample(read_signature(data)))

    def enrol(self, samples: Sequence[Features]) -> bytes:
        paths = [sample.path for sample in samples]
        replay.refuse_duplicates(paths)
        plain, pressed = left_out(samples, False), left_out(samples, True)
        refuse_disagreement([self._fuse(row, np.median(plain, axis=0), False) for row in plain], -12)
        return pack(paths, np.array([plain.mean(axis=0), pressed.mean(axis=0)]))

    def load(self, template: bytes) -> Template:
        paths, spread = unpack(template)
        return Template([describe(path) for path in paths], spread, b"".join(map(replay.trace, paths)))

    def compare(self, template: Template, probe: Features) -> float:
        pressure = all(sample.path.pressure for sample in (probe, *template.references))
        return self._fuse(cues(probe, template.references, pressure), template.spread[+pressure], pressure)

    def trace(self, probe: Features) -> bytes:
        return replay.trace(probe.path)

    def is_replay(self, template: Template, probe: Features, traces: bytes) -> bool:
        return replay.is_replay(probe.path, template.traces + traces)

    def log_odds(self, score: float) -> float:
        return score

    def recall(self, template: Template) -> Sequence[Features]:
        return template.references

    def _fuse(self, found: Cues, spread: Cues, pressure: bool) -> float:
        return float(self._weights[+pressure] @ np.concatenate([found, spread, [1.0]]))
