"""Refuses pictures that cannot be a usable face crop. Without a detector, that is judged by their detail."""

import numpy as np

from edgematch.errors import UnusableSample
from edgematch.matchers.face_wavelet.crops import SIDE, Blur, Floats, squared

MIN_SIDE = 20
MAX_ASPECT = 2

_BLURS = [Blur(sigma, SIDE, SIDE) for sigma in (1, 2, 4)]
_LEAST_SPREAD = 0.5
# Faces have 0.54 or more of their contrast in coarse shapes, and noise 0.38 or less.
_LEAST_COARSE_SHARE = 0.45
_LEAST_DETAIL = 0.01
# A sharp face of 24 pixels has 0.48 or more, and one blurred by 4% of its width 0.42 or less.
_LEAST_SHARPNESS = 0.45


def check_size(height: int, width: int) -> None:
    if min(height, width) < MIN_SIDE:
        raise UnusableSample(
            f"the picture is too small: {width}x{height}, where {MIN_SIDE} pixels a side are needed"
        )
    if max(height, width) > MAX_ASPECT * min(height, width):
        raise UnusableSample(
            f"the picture is too {'tall' if height > width else 'wide'} to be a crop of one face"
        )


def check_detail(crop: Floats) -> None:
    square = squared(crop)
    if square.std() < _LEAST_SPREAD:
        raise UnusableSample("no face: the picture is blank")
    levels = np.log(square + 0.1 * square.mean())
    fine, medium, coarse = (blur.of(levels) for blur in _BLURS)
    if coarse.std() < _LEAST_COARSE_SHARE * levels.std():
        raise UnusableSample("no face: the picture shows only noise or a fine pattern")
    detail = (medium - coarse).std()
    if detail < _LEAST_DETAIL:
        raise UnusableSample("no face: the picture is blank, or too blurred or faint to show one")
    if (fine - medium).std() < _LEAST_SHARPNESS * detail:
        raise UnusableSample("the picture is too blurred")
