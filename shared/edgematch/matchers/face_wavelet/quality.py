"""Refuses pictures that cannot be a usable face crop. Without a detector, that is judged by their detail."""

import numpy as np

from edgematch.errors import UnusableSample
from edgematch.matchers.face_wavelet.crops import SIDE, Blur, Floats, squared

MIN_SIDE = 20
MAX_ASPECT = 2

_BLURS = [Blur(sigma, SIDE, SIDE) for sigma in (1, 2, 4)]
_LEAST_SPREAD = 1.5
_LEAST_NEIGHBOUR_CORRELATION = 0.4
# The share of the contrast that lies in coarse shapes; faces have 0.54 or more.
_LEAST_COARSE_SHARE = 0.3
_LEAST_DETAIL = 0.01
_LEAST_DETAIL_SHARE = 0.025
# A sharp face of 24 pixels has 0.48 or more, and one blurred by 4% of its width 0.42 or less.
_LEAST_SHARPNESS = 0.44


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
    neighbours = 1 - np.diff(crop).var() / (2 * crop.var())
    if neighbours < _LEAST_NEIGHBOUR_CORRELATION or coarse.std() < _LEAST_COARSE_SHARE * levels.std():
        raise UnusableSample("no face: the picture shows only noise or a fine pattern")
    detail = (medium - coarse).std()
    # A lit wall has a slope, which blurring leaves alone except at the border.
    relief = (_BLURS[1].of(square) - _BLURS[2].of(square))[8:-8, 8:-8].std()
    if detail < _LEAST_DETAIL or relief < _LEAST_DETAIL_SHARE * square.std():
        raise UnusableSample("no face: the picture is blank, or too blurred or faint to show one")
    if (fine - medium).std() < _LEAST_SHARPNESS * detail:
        raise UnusableSample("the picture is too blurred")
