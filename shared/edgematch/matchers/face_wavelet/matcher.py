"""The matcher around the filters."""

from collections.abc import Sequence

import numpy as np

from edgematch.errors import UnusableSample
from edgematch.matchers.face_wavelet.filters import (
    Features,
    Filters,
    features_of,
    filters_from,
    similarity,
    store,
)
from edgematch.matchers.protocol import OperatingPoint
from edgematch.samples import FACE
from edgematch.samples.picture import read_picture


class WaveletMatcher:
    name = "face-wavelet"
    version = "1"
    sample_kind = FACE
    min_samples = 1
    max_samples = 10
    operating_point = OperatingPoint(4.1, 0.001, 0.3, "provisional")

    def warm(self) -> None:
        ramp = np.indices((64, 64)).sum(0)
        self.compare(self.load(store([ramp])), features_of(ramp))

    def extract(self, data: bytes) -> Features:
        grey = read_picture(data, grey=True)
        if grey.std() < 1:
            raise UnusableSample("the picture is blank")
        return features_of(grey)

    def enrol(self, samples: Sequence[Features]) -> bytes:
        return store([sample.crop for sample in samples])

    def load(self, template: bytes) -> Filters:
        return filters_from(template)

    def compare(self, template: Filters, probe: Features) -> float:
        return similarity(template, probe)

    def log_odds(self, score: float) -> float:
        return 5 * (score - 3)

    def recall(self, template: Filters) -> Sequence[Features]:
        return template.enrolled
