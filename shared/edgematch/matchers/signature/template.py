"""A template's bytes: the references' paths in half precision, and how much they differ."""

import struct
from collections.abc import Sequence

import numpy as np

from edgematch.errors import BadInput
from edgematch.matchers.signature.cues import CUES, Cues
from edgematch.matchers.signature.resample import MAX_FRAMES, MIN_FRAMES, Path

_HEAD = struct.Struct("<4sB")
_PATH = struct.Struct("<Hff")
_MAGIC = b"SIG1"


def pack(paths: Sequence[Path], spread: Cues) -> bytes:
    parts = [_HEAD.pack(_MAGIC, len(paths)), spread.astype("<f4").tobytes()]
    for rows, seconds, pressure in paths:
        parts += [_PATH.pack(rows.shape[1], seconds, pressure), rows.astype("<f2").tobytes()]
    return b"".join(parts)


def unpack(data: bytes) -> tuple[list[Path], Cues]:
    try:
        magic, count = _HEAD.unpack_from(data)
        spread = np.frombuffer(data, "<f4", 2 * CUES, _HEAD.size).reshape(2, CUES).astype(float)
        paths, at = [], _HEAD.size + 8 * CUES
        for _ in range(count):
            frames, seconds, pressure = _PATH.unpack_from(data, at)
            rows = np.frombuffer(data, "<f2", 4 * frames, at + _PATH.size).reshape(4, frames)
            if not (MIN_FRAMES <= frames <= MAX_FRAMES and seconds > 0 and np.isfinite(rows).all()):
                raise ValueError
            paths.append(Path(rows.astype(np.float32), seconds, pressure))
            at += _PATH.size + rows.nbytes
        if magic != _MAGIC or at != len(data) or not paths:
            raise ValueError
    except (struct.error, ValueError):
        raise BadInput("not a template of the signature matcher") from None
    return paths, spread
