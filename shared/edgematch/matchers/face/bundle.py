"""A face model as one file: a zip of a manifest, an ONNX network and dlib's landmark model."""

import io
import zipfile
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, ValidationError, model_validator

from edgematch.errors import MatcherUnavailable

MANIFEST, NETWORK, LANDMARKS = "manifest.json", "network.onnx", "landmarks.dat"

_Point = tuple[float, float]


class Measured(BaseModel):
    """A cosine similarity, and the error rates that the model's owner measured at it."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    cosine: Annotated[float, Field(gt=0, lt=1)]
    fmr: Annotated[float, Field(gt=0, lt=0.5)]
    fnmr: Annotated[float, Field(ge=0, lt=0.5)]


class Manifest(BaseModel):
    """What a network expects. It gets (level - mean) / deviation, with the eyes' centres at `eyes`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    size: Annotated[int, Field(ge=32, le=512)]
    eyes: tuple[_Point, _Point]
    channels: Literal["RGB", "BGR"] = "RGB"
    mean: float | tuple[float, float, float] = 0
    deviation: PositiveFloat | tuple[PositiveFloat, PositiveFloat, PositiveFloat] = 1
    thresholds: tuple[Measured, ...] = ()
    """The first is the default. dlib's network has none, as its calibration is built in."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        (left, _), (right, _) = self.eyes
        if right - left < 8 or not all(0 < part < self.size for eye in self.eyes for part in eye):
            raise ValueError("eyes must be two [x, y] in pixels, the one on the picture's left first")
        ordered = sorted(self.thresholds, key=lambda point: point.cosine)
        if any(lower.fmr <= higher.fmr for lower, higher in pairwise(ordered)):
            raise ValueError("a higher cosine must have a lower fmr")
        return self


def pack(manifest: Manifest, network: bytes, landmarks: bytes) -> bytes:
    """The same parts always give the same bytes, and so the same version: no dates, no compression."""
    parts = {MANIFEST: manifest.model_dump_json().encode(), NETWORK: network, LANDMARKS: landmarks}
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in parts.items():
            archive.writestr(zipfile.ZipInfo(name), data)
    return file.getvalue()


def read_part(path: Path, name: str) -> bytes:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.read(name)
    except (zipfile.BadZipFile, KeyError, EOFError, OSError) as error:
        raise _damaged(path) from error


def read_manifest(path: Path) -> Manifest:
    try:
        return Manifest.model_validate_json(read_part(path, MANIFEST))
    except ValidationError as error:
        raise _damaged(path) from error


def _damaged(path: Path) -> MatcherUnavailable:
    return MatcherUnavailable(
        f"the face model {path} is damaged; install it again with: edgematch model fetch"
    )
