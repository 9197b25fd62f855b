"""From a template and a probe to a score, and from a score to the rate at which strangers reach it."""

import math
from collections.abc import Sequence

import numpy as np

from edgematch.matchers.face.bundle import Measured
from edgematch.matchers.face.template import Face, Template
from edgematch.matchers.protocol import OperatingPoint


class CosineScoring:
    """For a user's own network, of which nothing is known but what its manifest says."""

    def __init__(self, thresholds: Sequence[Measured]) -> None:
        default = thresholds[0]
        self.operating_point = OperatingPoint(
            default.cosine, default.fmr, default.fnmr, "the model's manifest"
        )
        self._points = sorted(thresholds, key=lambda point: point.fmr)

    def score(self, template: Template, probe: Face) -> float:
        return float(template.embedding @ probe.embedding)

    def log_odds(self, score: float) -> float:
        return 100 * (score - 0.93)

    def threshold_at(self, fmr: float) -> float | None:
        if fmr < self._points[0].fmr:
            return None
        rates = [math.log(point.fmr) for point in self._points]
        return float(np.interp(math.log(fmr), rates, [point.cosine for point in self._points]))
