"""From a template and a probe to a score, and from a score to the rate at which strangers reach it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgematch.matchers.face.bundle import Measured
from edgematch.matchers.face.template import Face, Template
from edgematch.matchers.protocol import OperatingPoint


class Evidence(NamedTuple):
    """What a comparison found, and the conditions that decide how much that means."""

    likeness: float
    both_crops: float
    harshness: float
    coarse: float
    texture: float


class Weights(NamedTuple):
    """Two routes to a match, each in log odds: the embedding alone, or together with the filters."""

    alone: float
    alone_even: float
    crop_penalty: float
    harsh_crop_penalty: float
    coarse_penalty: float
    together: float
    texture: float
    together_even: float


# Fitted, and checked on people kept aside, by benchmarks/face_calibration.py.
WEIGHTS = Weights(
    alone=19.55,
    alone_even=2.559,
    crop_penalty=4,
    harsh_crop_penalty=5,
    coarse_penalty=3.03,
    together=9.51,
    texture=150.6,
    together_even=4.186,
)
# The score that strangers reach at each rate, on the corpus where it is highest. The last is extrapolated.
STRANGERS = {1e-1: -6.45, 1e-2: -1.19, 1e-3: 2.07, 1e-4: 4.75, 1e-5: 7.98, 1e-6: 11.21}
DEFAULT_FMR, DEFAULT_FNMR = 1e-4, 0.05

# Below this the embedding is too unlike for any filter's peak to make up for.
_HOPELESS = 0.85
_COARSE = 40


def likeness(cosine: float, pictures: int) -> float:
    """A scale on which strangers thin out evenly. They come nearer to a mean of more pictures."""
    return -math.log(1.01 - min(cosine, 1)) + 0.13 * (1 / pictures - 1 / 3)


def gather(template: Template, probe: Face) -> Evidence:
    cosine = float(template.embedding @ probe.embedding)
    # Tight crops hide the hair and the head's outline from the network, but line up well for the filters.
    both_crops = template.is_crop and probe.is_crop
    harshness = max(probe.harshness, template.harshness)
    texture = 0.0
    if (both_crops or harshness) and cosine > _HOPELESS:
        from edgematch.matchers.face_wavelet.texture import texture_likeness

        texture = texture_likeness(template.filters, probe.texture).score
    return Evidence(
        likeness(cosine, template.count), both_crops, harshness, len(probe.crop) < _COARSE, texture
    )


def fuse(evidence: ArrayLike, weights: Weights = WEIGHTS) -> NDArray[np.float64]:
    """The log odds for one `Evidence`, or for an array with one in each column."""
    alike, both_crops, harshness, coarse, texture = np.asarray(evidence, np.float64)
    alone = weights.alone * (alike - weights.alone_even)
    alone -= both_crops * (weights.crop_penalty + weights.harsh_crop_penalty * harshness)
    together = weights.together * (alike - weights.together_even) + weights.texture * texture
    # The second route fades out as the light becomes even.
    together += np.log(np.maximum(both_crops, harshness) + 1e-30)
    return np.asarray(np.logaddexp(alone, together) - weights.coarse_penalty * coarse)


class FusedScoring:
    """For dlib's network. The score is the natural log of the odds that this is the enrolled person."""

    unlike_below = 0.885
    """Two pictures of one person hardly ever have a lower cosine."""
    operating_point = OperatingPoint(
        STRANGERS[DEFAULT_FMR],
        DEFAULT_FMR,
        DEFAULT_FNMR,
        "LFW photos, three enrolled; also held on ORL and Yale B",
    )

    def score(self, template: Template, probe: Face) -> float:
        return float(fuse(gather(template, probe)))

    def log_odds(self, score: float) -> float:
        return score

    def threshold_at(self, fmr: float) -> float | None:
        return _interpolate(STRANGERS, fmr)


class CosineScoring:
    """For a user's own network, of which nothing is known but what its manifest says."""

    def __init__(self, thresholds: Sequence[Measured]) -> None:
        default = thresholds[0]
        self.operating_point = OperatingPoint(
            default.cosine, default.fmr, default.fnmr, "the model's manifest"
        )
        self.unlike_below = default.cosine / 2
        self._strangers = {point.fmr: point.cosine for point in thresholds}

    def score(self, template: Template, probe: Face) -> float:
        return float(template.embedding @ probe.embedding)

    def log_odds(self, score: float) -> float:
        """An estimate: at a threshold the odds are near FNMR / FMR, and they rise as with dlib's network."""
        point = self.operating_point
        rise = WEIGHTS.alone * (likeness(score, 1) - likeness(point.threshold, 1))
        return math.log(max(point.fnmr, 0.001) / point.fmr) + rise

    def threshold_at(self, fmr: float) -> float | None:
        return _interpolate(self._strangers, fmr)


def _interpolate(strangers: dict[float, float], fmr: float) -> float | None:
    rates = sorted(strangers)
    # A rate is often a quotient, such as 0.001 / 1000, that falls short of its value by a rounding error.
    if not fmr >= rates[0] * (1 - 1e-9):
        return None
    return float(np.interp(math.log(fmr), np.log(rates), [strangers[rate] for rate in rates]))
