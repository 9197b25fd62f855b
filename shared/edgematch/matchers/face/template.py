"""A face's features, and a person's template: a few of them as raw arrays."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgematch.errors import BadInput
from edgematch.matchers import face_wavelet
from edgematch.samples.picture import Pixels

CROP_SHAPE = (80, 70)
KEPT_FACES = 3

# A tag, the number of pictures enrolled, and the embedding's length.
_HEADER = struct.Struct("<4sHH")
_TAG = b"fac1"


class Quality(NamedTuple):
    contrast: float
    harshness: float
    confidence: float
    sharpness: float
    texture: float


@dataclass(frozen=True, eq=False)
class Face:
    embedding: NDArray[np.float32]
    crop: Pixels
    quality: Quality
    rivalled: bool = False

    @cached_property
    def bands(self) -> face_wavelet.Features:
        return face_wavelet.features_of(self.crop)


class Template:
    """Unpacks only the mean embedding until more is asked for, as an index loads every person."""

    def __init__(self, data: bytes) -> None:
        tag, self.count, dimensions = _HEADER.unpack_from(data.ljust(_HEADER.size))
        start = _HEADER.size + 4 * dimensions
        size = start + min(self.count, KEPT_FACES) * _record(dimensions).itemsize
        if tag != _TAG or not self.count or not dimensions or len(data) != size:
            raise BadInput("not a face template")
        self.embedding: NDArray[np.float32] = np.frombuffer(data, "<f4", dimensions, _HEADER.size)
        if not abs(self.embedding @ self.embedding - 1) < 0.01:
            raise BadInput("not a face template: its embedding is damaged")
        self._data, self._start = data, start

    @cached_property
    def faces(self) -> list[Face]:
        records = np.frombuffer(self._data, _record(len(self.embedding)), offset=self._start)
        return [
            Face(record["embedding"].astype(np.float32), record["crop"], Quality(*record["quality"].tolist()))
            for record in records
        ]

    @cached_property
    def quality(self) -> Quality:
        return Quality(*np.mean([face.quality for face in self.faces], axis=0).tolist())

    @cached_property
    def filters(self) -> face_wavelet.Filters:
        return face_wavelet.filters_from(face_wavelet.store([face.crop for face in self.faces]))


def pack_template(faces: Sequence[Face]) -> bytes:
    """Every face counts towards the mean. Those kept whole span the range of light."""
    mean = np.mean([face.embedding for face in faces], axis=0)
    by_light = sorted(faces, key=lambda face: face.quality.contrast)
    kept = [by_light[round(i)] for i in np.linspace(0, len(faces) - 1, min(len(faces), KEPT_FACES))]
    records = np.array([(face.embedding, face.quality, face.crop) for face in kept], _record(len(mean)))
    embedding: bytes = (mean / np.linalg.norm(mean)).astype("<f4").tobytes()
    return _HEADER.pack(_TAG, len(faces), len(mean)) + embedding + records.tobytes()


def _record(dimensions: int) -> np.dtype[np.void]:
    return np.dtype(
        [
            ("embedding", "<f2", dimensions),
            ("quality", "<f2", len(Quality._fields)),
            ("crop", "u1", CROP_SHAPE),
        ]
    )
