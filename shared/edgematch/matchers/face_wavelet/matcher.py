"""The matcher around the filters: it reads files, and refuses what would make a bad score or template."""

import math
from collections.abc import Sequence

import numpy as np

from edgematch.errors import EnrolmentRefused
from edgematch.matchers.face_wavelet.crops import SIDE, squared, without_padding, without_repeats
from edgematch.matchers.face_wavelet.filters import (
    Features,
    Filters,
    evidence,
    features_of,
    filters_from,
    similarity,
    store,
)
from edgematch.matchers.face_wavelet.index import WaveletIndex
from edgematch.matchers.face_wavelet.quality import MIN_SIDE, check_detail, check_size
from edgematch.matchers.face_wavelet.texture import harshness
from edgematch.matchers.protocol import OperatingPoint
from edgematch.samples import FACE
from edgematch.samples.picture import read_picture

# Halving stops at about three times the working size, so the last step still has pixels to average.
_READ_PIXELS = (6 * SIDE) ** 2
# Below what the shape of a turned head scores against one other picture of its owner, and against several.
_UNLIKE_ONE, _UNLIKE_SEVERAL = -15, -13
_UNLIKE_IN_TEXTURE = -5
_EVEN_LIGHT = 0.6
# A line over strangers' scores on ORL and Yale B against one picture, whose tail is the longest.
# Below 1 in 1,000 it is extrapolated.
_ONE_IN_A_THOUSAND, _PER_TENFOLD = 6.0, 3.0
_RAREST = 2e-5


class WaveletMatcher:
    name = "face-wavelet"
    version = "1"
    sample_kind = FACE
    min_samples = 1
    max_samples = 10
    operating_point = OperatingPoint(
        4.0, 0.0015, 0.115, "ORL and Yale B, 20 people each; FNMR with three pictures"
    )

    def warm(self) -> None:
        side = np.arange(SIDE, dtype=np.uint8)
        ramp = side + side[:, None]
        read_picture(b"P5 1 1 255 \0")
        self.compare(self.load(store([ramp])), features_of(ramp))

    def extract(self, data: bytes) -> Features:
        grey = without_padding(read_picture(data, grey=True, max_pixels=_READ_PIXELS))
        check_size(*grey.shape)
        features = features_of(without_repeats(grey, MIN_SIDE))
        check_detail(features.crop)
        return features

    def enrol(self, samples: Sequence[Features]) -> bytes:
        _check_agreement(samples)
        return store([sample.crop for sample in samples])

    def load(self, template: bytes) -> Filters:
        return filters_from(template)

    def compare(self, template: Filters, probe: Features) -> float:
        return similarity(template, probe)

    def log_odds(self, score: float) -> float:
        return score

    def recall(self, template: Filters) -> Sequence[Features]:
        return template.enrolled

    def new_index(self) -> WaveletIndex:
        return WaveletIndex()

    def threshold_at(self, fmr: float) -> float | None:
        # The rate is often a quotient, which may fall short of its value by a rounding error.
        if not fmr >= _RAREST * (1 - 1e-9):
            return None
        return _ONE_IN_A_THOUSAND + _PER_TENFOLD * math.log10(0.001 / fmr)


def _check_agreement(samples: Sequence[Features]) -> None:
    """Only evenly lit pictures are judged: two lit from opposite sides may show nothing in common."""
    judged = [place for place, sample in enumerate(samples) if harshness(squared(sample.crop)) < _EVEN_LIGHT]
    if len(judged) < 2:
        return
    agreement = {
        place: evidence(
            Filters.of([samples[other].crop for other in judged if other != place]), samples[place]
        )
        for place in judged
    }
    worst = min(agreement, key=lambda place: agreement[place].shape)
    least_shape = _UNLIKE_ONE if len(judged) == 2 else _UNLIKE_SEVERAL
    if agreement[worst].shape < least_shape and agreement[worst].texture < _UNLIKE_IN_TEXTURE:
        raise EnrolmentRefused(
            "does not look like the other pictures; use crops of one face, framed alike", worst
        )
