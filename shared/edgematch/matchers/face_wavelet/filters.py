"""From grey crops to a stored template, and from a template and a probe to a score.

Two kinds of evidence fail in different ways: texture when the head turns, shape when the light moves.
Each is put on the scale of log odds, and either one is enough. A template stores only the person's
own small crops; everything else is derived when it is loaded.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgematch.errors import BadInput
from edgematch.matchers.face_wavelet.crops import SIDE, Floats, reduced, squared
from edgematch.matchers.face_wavelet.shape import Shape, shape_likeness, shape_of, shape_views
from edgematch.matchers.face_wavelet.texture import (
    Bytes,
    Texture,
    texture_filters,
    texture_likeness,
    texture_of,
)

MAX_PICTURES = 20

_MAGIC = b"EMFW\x01"
_NOT_A_TEMPLATE = "not a face-wavelet template"

_TEXTURE_SLOPE, _TEXTURE_EVEN = 200, 0.08
_SHAPE_SLOPE, _SHAPE_EVEN = 25, 1.8
# The middle alone is fewer patches, which agree by chance more often.
_SCENERY_COST = 4

# Each patch takes its best likeness in any picture, so strangers gain with the log of their number.
_USUAL_PICTURES = 3
_TEXTURE_GAIN, _SHAPE_GAIN = 5, 2.2
# Two crops with fewer pixels than this square agree in texture by chance, the more so with more pictures.
_AMPLE_SIDE = 40
_SMALL_COST, _SMALL_GAIN = 14, 3
_WEAK_EVIDENCE = 3


@dataclass(frozen=True)
class Features:
    crop: Floats
    """Grey levels from 0 to 255, at the size that `store` keeps."""
    texture: Texture
    shape: Shape


@dataclass(frozen=True)
class Filters:
    crops: Sequence[Floats]
    texture: Bytes
    shape: Floats

    @classmethod
    def of(cls, crops: Sequence[Floats]) -> "Filters":
        squares = [squared(crop) for crop in crops]
        texture = np.stack([texture_filters(square) for square in squares])
        return cls(crops, texture, np.concatenate([shape_views(square) for square in squares]))

    @property
    def enrolled(self) -> list[Features]:
        return [features_of(crop) for crop in self.crops]


class Evidence(NamedTuple):
    """Natural log odds that the probe shows the enrolled person, given three pictures of ample size."""

    texture: float
    shape: float


def features_of(grey: NDArray[Any]) -> Features:
    """From a grey face crop of any size, with levels from 0 to 255."""
    crop = reduced(grey)
    square = squared(crop)
    return Features(crop, texture_of(square), shape_of(square))


def store(crops: Sequence[NDArray[Any]]) -> bytes:
    """Each crop as its height, its width and the square roots of its levels, which keep dark detail."""
    coded = [np.rint(np.sqrt(reduced(crop) * 255)).astype(np.uint8) for crop in crops]
    return _MAGIC + bytes([len(coded)]) + b"".join(bytes(crop.shape) + crop.tobytes() for crop in coded)


def filters_from(stored: bytes) -> Filters:
    start = len(_MAGIC) + 1
    if not stored.startswith(_MAGIC) or len(stored) < start or not 0 < stored[start - 1] <= MAX_PICTURES:
        raise BadInput(_NOT_A_TEMPLATE)
    rest, crops = np.frombuffer(stored, np.uint8, offset=start), []
    for _ in range(stored[start - 1]):
        height, width = rest[:2].tolist() if len(rest) > 2 else (0, 0)
        levels, rest = np.split(rest[2:], [height * width])
        if not 0 < len(levels) == height * width or max(height, width) > SIDE:
            raise BadInput(_NOT_A_TEMPLATE)
        crops.append(levels.reshape(height, width).astype(np.float32) ** 2 / 255)
    if len(rest):
        raise BadInput(_NOT_A_TEMPLATE)
    return Filters.of(crops)


def evidence(filters: Filters, probe: Features) -> Evidence:
    texture = texture_likeness(filters.texture, probe.texture)
    shape = shape_likeness(filters.shape, probe.shape, middle_only=texture.scenery)
    cost = _SCENERY_COST * texture.scenery
    return Evidence(
        _TEXTURE_SLOPE * (texture.score - _TEXTURE_EVEN) - cost, _SHAPE_SLOPE * (shape - _SHAPE_EVEN) - cost
    )


def similarity(filters: Filters, probe: Features) -> float:
    """About the natural log of the odds that this is the enrolled person."""
    texture, shape = evidence(filters, probe)
    pictures = math.log(len(filters.crops) / _USUAL_PICTURES)
    cost = _smallness(filters, probe) * (_SMALL_COST + _SMALL_GAIN * pictures)
    texture = _discounted(texture - _TEXTURE_GAIN * pictures, cost)
    return float(np.logaddexp(texture, shape - _SHAPE_GAIN * pictures))


def _smallness(filters: Filters, probe: Features) -> float:
    """Zero if either side has ample pixels, as a small crop does not resemble a large one by chance."""
    pixels = max(probe.crop.size, min(crop.size for crop in filters.crops))
    return max(math.log(_AMPLE_SIDE / math.sqrt(pixels)), 0)


def _discounted(odds: float, cost: float) -> float:
    """Holds the odds within 1 of weak evidence until they have paid the cost.

    Lowering weak odds too would sink the owners of small crops below the strangers of large ones.
    """
    return odds - cost * min(max(odds - _WEAK_EVIDENCE, 0) / (cost + 1), 1)
