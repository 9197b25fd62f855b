"""Measuring how a face is lit and focused, and evening out bad light."""

from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from edgematch.samples.picture import Pixels

# Contrast, as the spread of a face's levels over their mean, where light starts to be and is fully harsh.
_EVEN, _HARSH = 0.48, 0.75
_DIM, _DARK = 60, 30
# In cycles across the face.
_BANDS = ((2, 5), (8, 14), (16, 35))


def harshness(crop: Pixels) -> float:
    """From 0 for an evenly lit grey face to 1 for one in deep shadows or darkness."""
    mean, spread = (float(value.item()) for value in cv2.meanStdDev(crop))
    shadows = (spread / (mean + 1) - _EVEN) / (_HARSH - _EVEN)
    darkness = (_DIM - mean) / (_DIM - _DARK)
    return min(1.0, max(0.0, shadows, darkness))


def detail(crop: Pixels) -> tuple[float, float]:
    """The energy of a face's features and of its texture, each in bels against that of its broad shape."""
    window, bands = _window_and_bands(*crop.shape)
    levels = _logarithm(crop, crop.mean(), 0.1)
    power = np.abs(np.fft.rfft2((levels - levels.mean()) * window)) ** 2
    shape, features, texture = np.log10(bands @ power.ravel() + 1e-9).tolist()
    return features - shape, texture - shape


@cache
def _window_and_bands(height: int, width: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    cycles = width * np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width)).ravel()
    bands = np.array([(cycles > low) & (cycles < high) for low, high in _BANDS], np.float32)
    return np.outer(np.hanning(height), np.hanning(width)).astype(np.float32), bands


def lift_shadows(chip: Pixels, amount: float) -> Pixels:
    """Move the levels by `amount` towards a logarithmic scale, on which shadows show their detail."""
    if not amount:
        return chip
    levels = np.arange(256, dtype=np.uint8)
    curve = _logarithm(levels, chip.mean(), 0.1)
    darkest, brightest = curve[chip.min()], curve[chip.max()]
    lifted = 20 + 200 * (curve - darkest) / (brightest - darkest + 1e-6)
    table = np.rint(levels + amount * (lifted - levels)).clip(0, 255).astype(np.uint8)
    return np.asarray(cv2.LUT(chip, table), np.uint8)


def flatten(grey: Pixels, sigma: float) -> Pixels:
    """Divide by the light that falls on each region, which leaves the features."""
    levels = _logarithm(grey, grey.mean(), 0.02)
    levels -= cv2.GaussianBlur(levels, (0, 0), sigma)
    flat: Pixels = (128 + 40 * levels / (levels.std() + 1e-3)).clip(0, 255).astype(np.uint8)
    return flat


def _logarithm(grey: Pixels, mean: float, floor: float) -> NDArray[Any]:
    return np.asarray(np.log(grey + np.float32(floor * mean + 1)))
