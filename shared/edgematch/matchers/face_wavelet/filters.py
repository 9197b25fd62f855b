"""MACE filters on patches of Haar bands."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import fft, ndimage

from edgematch.errors import BadInput

SIDE = 64
_WINDOW = np.outer(np.hanning(18)[1:-1], np.hanning(18)[1:-1]).astype(np.float32) ** 0.5


@dataclass(frozen=True)
class Features:
    crop: NDArray[np.uint8]
    spectra: NDArray[Any]


@dataclass(frozen=True)
class Filters:
    enrolled: list[Features]
    spectra: NDArray[Any]


def _shrink(grey: NDArray[Any]) -> NDArray[np.uint8]:
    small = np.asarray(
        Image.fromarray(grey.astype(np.float32)).resize((SIDE, SIDE), Image.Resampling.BICUBIC)
    )
    return small.clip(0, 255).round().astype(np.uint8)


def features_of(grey: NDArray[Any]) -> Features:
    """From a grey face crop of any size, with levels from 0 to 255."""
    crop = _shrink(grey)
    log = np.pad(np.log(crop + np.float32(4)), (0, 1), "edge")
    a, b, c, d = log[:-1, :-1], log[:-1, 1:], log[1:, :-1], log[1:, 1:]
    bands = np.stack([a + b + c + d, a + b - c - d, a - b + c - d, a - b - c + d])
    bands -= ndimage.gaussian_filter(bands, (0, 4, 4))
    bands /= np.sqrt(ndimage.gaussian_filter(bands**2, (0, 4, 4)) + 1e-4)
    patches = np.lib.stride_tricks.sliding_window_view(bands, (16, 16), (1, 2))[:, ::12, ::12]
    return Features(crop, fft.fft2(patches * _WINDOW).reshape(4, 25, 256))


def store(crops: Sequence[NDArray[Any]]) -> bytes:
    """What to keep of a person's grey enrolment crops."""
    return b"".join(_shrink(crop).tobytes() for crop in crops)


def filters_from(stored: bytes) -> Filters:
    if not stored or len(stored) % SIDE**2:
        raise BadInput("not a face-wavelet template")
    enrolled = [features_of(crop) for crop in np.frombuffer(stored, np.uint8).reshape(-1, SIDE, SIDE)]
    spectra = np.stack([features.spectra for features in enrolled], axis=-1)
    power = (np.abs(spectra) ** 2).mean(-1, keepdims=True)
    whitened = spectra / (power + 0.1 * power.mean(-2, keepdims=True) + 1e-6)
    gram = spectra.conj().swapaxes(-1, -2) @ whitened + 1e-2 * np.eye(len(enrolled), dtype=np.float32)
    return Filters(enrolled, (whitened @ np.linalg.inv(gram)).sum(-1).conj())


def similarity(filters: Filters, probe: Features) -> float:
    planes = fft.ifft2((filters.spectra * probe.spectra).reshape(4, 25, 16, 16)).real
    planes /= np.sqrt((planes**2).mean((2, 3), keepdims=True)) + 1e-9
    return float(np.roll(planes.mean(0), (3, 3), (1, 2))[:, :7, :7].max((1, 2)).mean())
