"""Texture: correlation filters on fine wavelet packets, which hardly change with the light.

Each enrolled picture gives a filter per patch. A probe's score is the root mean square, over the
patches, of the best correlation peak. Every face resembles every other a little, and more so in good
light, so the probe's mirror image serves as a cohort of one: it has the same light and the same
ordinary features, but the small asymmetries that are personal lie on the wrong side.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from edgematch.matchers.face_wavelet.crops import MIDDLE, SIDE, Blur, Floats, Packets

Bytes = NDArray[np.int8]

# Side light draws upright shadow edges. Every one of these bands is blind to them.
_PACKETS = Packets("hh", "hv", "hd", "da")
_SIGN_IN_MIRROR = np.array([1, -1, -1, -1], np.int8)
_BANDS = 4
_SIDE = SIDE - 3
_PATCH = 8
_GRID = _SIDE // _PATCH
_PATCH_ROW = _PATCH * _BANDS

_SHADING = Blur(1.25, _SIDE, _SIDE)
_NEIGHBOURHOOD = Blur(1.5, _SIDE, _SIDE)
_FAINTEST = 0.0005
_WHITE_NOISE = 1.0
_UNIT = 32

_MAX_SHIFT = 6
_MARGIN = _MAX_SHIFT + 1
_PADDED = _SIDE + 2 * _MARGIN
_NUDGES = ((0, 0), (-1, 0), (1, 0), (0, -1), (0, 1))
# Shifting helps a stranger a little and the right person a lot.
_SHIFT_COST = 0.06

_MIRROR_WEIGHT = 0.44
_SMOOTHNESS_WEIGHT, _LEAST_SMOOTHNESS = 0.34, 0.25
_HARSHNESS_WEIGHT, _MOST_HARSHNESS = 0.028, 1.3
_USUAL_FROM_RIM, _MOST_FROM_RIM = 0.04, 0.14


class Texture(NamedTuple):
    views: Bytes
    """The probe and its mirror image, each with a margin and flattened from rows, columns and bands."""
    gains: Floats
    chance: float
    """What the probe's smoothness and light add to its likeness to anybody."""


class Likeness(NamedTuple):
    score: float
    scenery: bool
    """Whether the rim matched far better than the face, as a wall does in front of a fixed camera."""


def _bands(square: Floats) -> Floats:
    """Rows, columns and bands, all at the same local contrast."""
    bands = _PACKETS.of(np.log1p(square))
    bands -= _SHADING.of(bands)
    energy = _NEIGHBOURHOOD.of(bands**2)
    bands /= np.sqrt((energy + energy.mean(0)) / 2 + _FAINTEST**2)
    return bands.transpose(1, 2, 0)


def _quantised(values: Floats) -> Bytes:
    return np.rint(values * _UNIT).clip(-127, 127).astype(np.int8)


def texture_of(square: Floats) -> Texture:
    bands = _bands(square)
    padded = np.zeros((2, _PADDED, _PADDED, _BANDS), np.int8)
    padded[0, _MARGIN:-_MARGIN, _MARGIN:-_MARGIN] = _quantised(bands)
    padded[1] = padded[0, :, ::-1] * _SIGN_IN_MIRROR
    # A smooth picture has fewer independent pixels, and shadows hide the features that all faces share.
    # Both are bounded, so that neither grain nor darkness earns more than real faces need.
    smoothness = max(float((bands[:, 1:] * bands[:, :-1]).mean()), _LEAST_SMOOTHNESS)
    chance = _SMOOTHNESS_WEIGHT * smoothness - _HARSHNESS_WEIGHT * min(harshness(square), _MOST_HARSHNESS)
    gains = _gains(padded[0].ravel())
    return Texture(padded.reshape(2, -1), np.array([gains, gains[:, ::-1]]), chance)


def harshness(square: Floats) -> float:
    """The spread of log brightness in the middle: about 0.3 in even light and 1.3 with half in shadow."""
    return float(np.log1p(square[10:-10, 15:-15]).std())


def texture_filters(square: Floats) -> Bytes:
    """A filter of unit power for each patch, side by side as the patches lie.

    MACE divides a spectrum by its power. Dividing by the root of that, with white noise added, makes
    a peak nearly as sharp and one that survives more.
    """
    spectra = np.fft.rfft2(_bands(square).reshape(_GRID, _PATCH, _GRID, _PATCH, _BANDS), axes=(1, 3))
    power = spectra.real**2 + spectra.imag**2
    spectra /= np.sqrt(power + _WHITE_NOISE * power.mean((1, 3), keepdims=True) + 1)
    filters = np.fft.irfft2(spectra, axes=(1, 3)).astype(np.float32)
    filters /= np.sqrt((filters**2).mean((1, 3, 4), keepdims=True)) + 1e-3
    return _quantised(filters).ravel()


def texture_likeness(filters: Bytes, probe: Texture) -> Likeness:
    """`filters` are those of all the enrolled pictures, stacked."""
    peaks = np.array([_peaks(filters, *view) for view in zip(probe.views, probe.gains, strict=True)])
    whole, middle = (
        (np.sqrt((part**2).mean((2, 3))) - (0, _SHIFT_COST)).max(1) for part in (peaks, peaks[MIDDLE])
    )
    from_rim = whole - middle
    scenery = bool(from_rim[0] > _MOST_FROM_RIM)
    # What the rim adds in the mirror too comes from a frame or a vignette.
    direct, mirrored = middle if scenery else whole - max(from_rim.min() - _USUAL_FROM_RIM, 0)
    return Likeness(float(direct - _MIRROR_WEIGHT * mirrored - probe.chance), scenery)


@njit(inline="always")
def _dot(first: Bytes, start: int, second: Bytes, other_start: int, length: int) -> int:
    # Unsigned indices need no wrapping, and without the casts numba would add in 64 bits.
    total = np.int32(0)
    for index in range(length):
        one, other = first[np.uint64(start + index)], second[np.uint64(other_start + index)]
        total = np.int32(total + np.int32(one) * np.int32(other))
    return int(total)


@njit(cache=True, nogil=True)
def _gains(view: Bytes) -> Floats:
    """What makes the patch that starts at each pixel of unit length. A nearly flat one stays short."""
    starts = _PADDED - _PATCH + 1
    rows = np.empty((_PADDED, starts), np.float32)
    for y in range(_PADDED):
        for x in range(starts):
            start = (y * _PADDED + x) * _BANDS
            rows[y, x] = _dot(view, start, view, start, _PATCH_ROW)
    energies = np.full((starts, starts), _UNIT**2 * _PATCH, np.float32)
    for y in range(starts):
        for row in range(y, y + _PATCH):
            for x in range(starts):
                energies[y, x] += rows[row, x]
    return np.float32(1 / (_UNIT * math.sqrt(_PATCH * _PATCH_ROW))) / np.sqrt(energies)


@njit(cache=True, nogil=True)
def _best_shift(filters: Bytes, view: Bytes) -> tuple[int, int]:
    """Where the whole picture's correlation plane peaks. Every third row is enough to tell."""
    best, shift, left = 0, (0, 0), _PATCH // 2
    for down in range(-_MAX_SHIFT, _MAX_SHIFT + 1):
        for right in range(-_MAX_SHIFT, _MAX_SHIFT + 1):
            total = 0
            for row in range(_PATCH, _SIDE - _PATCH, 3):
                under = ((_MARGIN + down + row) * _PADDED + _MARGIN + right + left) * _BANDS
                total += _dot(filters, (row * _SIDE + left) * _BANDS, view, under, (_SIDE - _PATCH) * _BANDS)
            if total > best:
                best, shift = total, (down, right)
    return shift


@njit(cache=True, nogil=True)
def _peaks(pictures: Bytes, view: Bytes, gains: Floats) -> Floats:
    """Per patch, any enrolled picture's best correlation within a pixel: in place, and at its best shift."""
    peaks = np.zeros((2, _GRID, _GRID), np.float32)
    products = np.empty(_SIDE * _BANDS, np.int32)
    for filters in pictures:
        for way, (down, right) in enumerate(((0, 0), _best_shift(filters, view))):
            for nudge_down, nudge_right in _NUDGES:
                for row in range(_GRID):
                    y, x = _MARGIN + row * _PATCH + down + nudge_down, _MARGIN + right + nudge_right
                    _multiply_strip(filters, row * _PATCH * _SIDE, view, y * _PADDED + x, products)
                    for column in range(_GRID):
                        total = np.int32(0)
                        for index in range(_PATCH_ROW):
                            total = np.int32(total + products[np.uint64(column * _PATCH_ROW + index)])
                        peak = total * gains[y, x + column * _PATCH]
                        peaks[way, row, column] = max(peaks[way, row, column], peak)
    return peaks


@njit(inline="always")
def _multiply_strip(filters: Bytes, over: int, view: Bytes, under: int, products: NDArray[np.int32]) -> None:
    """A whole row of patches at once, summed down each column, is long enough to be vectorised."""
    for index in range(_SIDE * _BANDS):
        total = np.int32(0)
        for line in range(_PATCH):
            one = filters[np.uint64((over + line * _SIDE) * _BANDS + index)]
            other = view[np.uint64((under + line * _PADDED) * _BANDS + index)]
            total = np.int32(total + np.int32(one) * np.int32(other))
        products[index] = total
