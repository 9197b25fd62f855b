"""A face's features, and a person's template.

A template is the mean embedding of all the enrolled pictures, then up to three of them, each as its
embedding, its light and a small grey crop from which the correlation filters are made when needed.
"""

import io
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from edgematch.errors import BadInput
from edgematch.samples.picture import read_picture

if TYPE_CHECKING:
    from edgematch.matchers.face_wavelet.texture import Texture

Floats = NDArray[np.float32]

KEPT_FACES = 3

# A tag, the number of pictures enrolled, and the embedding's length.
_HEADER = struct.Struct("<4sHH")
_TAG = b"fac1"
# Harshness, whether the picture was a tight crop, and the length of the coded crop.
_FACE_HEADER = struct.Struct("<e?H")
# The filters match the grain of the skin, which a lower quality smooths away.
_CROP_QUALITY = 93
_NOT_A_TEMPLATE = "not a face template"


@dataclass(frozen=True, eq=False)
class Face:
    embedding: Floats
    crop: Floats
    """Grey levels from 0 to 255, at the filters' size or less."""
    harshness: float
    is_crop: bool
    rivalled: bool = False

    @cached_property
    def texture(self) -> "Texture":
        from edgematch.matchers.face_wavelet import crops, texture

        return texture.texture_of(crops.squared(self.crop))


class _Kept(NamedTuple):
    embedding: NDArray[np.float16]
    harshness: float
    is_crop: bool
    coded_crop: memoryview


class Template:
    """Decodes nothing until it is asked for, as an index loads every person and wants only the mean."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        try:
            tag, self.count, dimensions = _HEADER.unpack_from(data)
            self.embedding: Floats = np.frombuffer(data, "<f4", dimensions, _HEADER.size)
            if tag != _TAG or not abs(np.abs(self.embedding).max()) <= 1 or not self.count:
                raise BadInput(_NOT_A_TEMPLATE)
            kept = self._kept()
        except (struct.error, ValueError):
            raise BadInput(_NOT_A_TEMPLATE) from None
        # A longer vector would match everybody.
        if abs(self.embedding @ self.embedding - 1) > 0.01 or not all(0 <= f.harshness <= 1 for f in kept):
            raise BadInput(_NOT_A_TEMPLATE)
        self.harshness = sum(face.harshness for face in kept) / len(kept)
        self.is_crop = any(face.is_crop for face in kept)

    def faces(self) -> list[Face]:
        return [
            Face(face.embedding.astype(np.float32), _decoded(face.coded_crop), face.harshness, face.is_crop)
            for face in self._kept()
        ]

    @cached_property
    def filters(self) -> NDArray[np.int8]:
        from edgematch.matchers.face_wavelet import crops, texture

        return np.stack([texture.texture_filters(crops.squared(face.crop)) for face in self.faces()])

    def _kept(self) -> list[_Kept]:
        kept, position = [], _HEADER.size + self.embedding.nbytes
        for _ in range(min(self.count, KEPT_FACES)):
            harshness, is_crop, length = _FACE_HEADER.unpack_from(self._data, position)
            embedding = np.frombuffer(self._data, "<f2", len(self.embedding), position + _FACE_HEADER.size)
            start = position + _FACE_HEADER.size + embedding.nbytes
            position = start + length
            kept.append(_Kept(embedding, harshness, is_crop, memoryview(self._data)[start:position]))
        if position != len(self._data):
            raise BadInput(_NOT_A_TEMPLATE)
        return kept


def mean_embedding(faces: Sequence[Face]) -> Floats:
    total: Floats = np.sum([face.embedding for face in faces], axis=0)
    return total / np.linalg.norm(total)


def pack_template(faces: Sequence[Face]) -> bytes:
    """The faces that are kept whole are the best lit, as a shadow hides what the filters would match."""
    mean = mean_embedding(faces)
    parts = [_HEADER.pack(_TAG, len(faces), len(mean)), mean.astype("<f4").tobytes()]
    for face in sorted(faces, key=lambda face: face.harshness)[:KEPT_FACES]:
        crop = _coded(face.crop)
        header = _FACE_HEADER.pack(face.harshness, face.is_crop, len(crop))
        parts += [header, face.embedding.astype("<f2").tobytes(), crop]
    return b"".join(parts)


def _coded(crop: Floats) -> bytes:
    """Square roots of the levels, so that detail in the shadows survives."""
    file = io.BytesIO()
    Image.fromarray(np.rint(np.sqrt(crop * 255)).astype(np.uint8)).save(file, "WEBP", quality=_CROP_QUALITY)
    return file.getvalue()


def _decoded(coded: memoryview) -> Floats:
    try:
        return read_picture(bytes(coded), grey=True).astype(np.float32) ** 2 / np.float32(255)
    except BadInput:
        raise BadInput(_NOT_A_TEMPLATE) from None
