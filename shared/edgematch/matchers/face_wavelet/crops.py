"""Face crops at their working size, and the linear operators that are applied to them."""

from typing import Any

import numpy as np
import pywt
from numpy.typing import NDArray
from PIL import Image

SIDE = 75
MIDDLE = np.s_[..., 2:-2, 2:-2]
"""Of a grid of patches over the crop, those that lie on the face however it is framed."""

Floats = NDArray[np.floating[Any]]

_PADDING_TOLERANCE = 12

_HAAR = pywt.Wavelet("haar")
# PyWavelets' letters for a node's four children, as the filters down the rows and along them.
_CHILDREN = {
    "a": (_HAAR.dec_lo, _HAAR.dec_lo),
    "h": (_HAAR.dec_hi, _HAAR.dec_lo),
    "v": (_HAAR.dec_lo, _HAAR.dec_hi),
    "d": (_HAAR.dec_hi, _HAAR.dec_hi),
}


def without_padding(grey: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Cuts off plain bars on opposite sides, whose edges would make all padded pictures alike."""
    content = np.abs(grey.astype(np.int16) - grey[0, 0]) > _PADDING_TOLERANCE
    rows, columns = (np.flatnonzero(content.mean(axis) > 0.2) for axis in (1, 0))
    if not len(rows) or not len(columns):
        return grey
    down, across = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
    inside = content[down, across]
    return grey[
        down if _between_bars(grey, inside) else slice(None),
        across if _between_bars(grey.T, inside.T) else slice(None),
    ]


def _between_bars(grey: NDArray[np.uint8], content: NDArray[np.bool_]) -> bool:
    """Above and below. Unlike a bar, a shadow or a plain backdrop does not end in a straight line."""
    return bool(np.ptp(grey[[0, -1]]) <= 2 and content[[0, -1]].mean(1).min() > 0.6)


def without_repeats(grey: NDArray[np.uint8], least_side: int) -> NDArray[np.uint8]:
    """Undoes enlarging by repeated pixels, whose grid would make all such pictures alike."""
    rows, columns = (np.r_[True, (lines[1:] != lines[:-1]).any(1)] for lines in (grey, grey.T))
    if all(least_side <= new.sum() <= len(new) / 2 for new in (rows, columns)):
        return np.asarray(grey[np.ix_(rows, columns)])
    return grey


def reduced(grey: NDArray[Any]) -> Floats:
    """The crop with no side above `SIDE`. A smaller one is not enlarged, so that it is stored as it came."""
    return _resized(grey, min(grey.shape[1], SIDE), min(grey.shape[0], SIDE), Image.Resampling.LANCZOS)


def squared(crop: Floats) -> Floats:
    # Enlarged with Lanczos, a highlight in shadow gets black rings.
    return _resized(crop, SIDE, SIDE, Image.Resampling.BICUBIC)


def _resized(grey: NDArray[Any], width: int, height: int, kernel: Image.Resampling) -> Floats:
    picture = Image.fromarray(grey.astype(np.float32)).resize((width, height), kernel)
    return np.asarray(picture).clip(0, 255)


class Packets:
    """Undecimated Haar packets of one depth. They do not reach past the crop, so each is a little smaller."""

    def __init__(self, *paths: str) -> None:
        self._down = np.stack([_operator(path, 0) for path in paths])
        self._across = np.stack([_operator(path, 1).T for path in paths])

    def of(self, square: Floats) -> Floats:
        return self._down @ square @ self._across


def _operator(path: str, axis: int) -> Floats:
    taps = np.ones(1)
    for letter in path:
        taps = np.kron(_CHILDREN[letter][axis], taps)
    rows = SIDE - len(taps) + 1
    return np.stack([np.pad(taps, (row, rows - 1 - row)) for row in range(rows)]).astype(np.float32)


class Blur:
    """A Gaussian blur of square planes, read at `outputs` evenly spread places each way."""

    def __init__(self, sigma: float, inputs: int, outputs: int) -> None:
        centres = (np.arange(outputs) + 0.5) * inputs / outputs - 0.5
        distances = (np.arange(inputs) - centres[:, None]) / sigma
        # The tail is cut off, because arithmetic on subnormal numbers is very slow.
        weights = np.exp(-(distances**2) / 2) * (np.abs(distances) < 4)
        self._down = (weights / weights.sum(1, keepdims=True)).astype(np.float32)
        self._across = self._down.T.copy()

    def of(self, planes: Floats) -> Floats:
        return np.asarray(self._down @ planes @ self._across)
