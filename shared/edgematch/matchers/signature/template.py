"""A template's bytes: the references' paths, at six bytes a frame.

Nothing in them depends on the fitted weights, so refitting locks nobody out.
"""

import math
import struct
from collections.abc import Sequence

import numpy as np

from edgematch.errors import BadInput
from edgematch.matchers.signature.resample import MAX_FRAMES, MIN_FRAMES, Path

MAX_ENROLLED = 10
MAX_LEARNED = 5

_MAGIC = b"SIG1"
_HEAD = struct.Struct("<4sBB")
_PATH = struct.Struct("<Hffff")
_FRAME = np.dtype([("x", "<i2"), ("y", "<i2"), ("pressure", "u1"), ("contact", "u1")])
_FULL_SCALE = np.array([[32767], [32767], [255], [255]])


def pack(enrolled: Sequence[Path], learned: Sequence[Path] = ()) -> bytes:
    parts = [_HEAD.pack(_MAGIC, len(enrolled), len(learned))]
    for rows, seconds, pressure in (*enrolled, *learned):
        reach, peak = np.abs(rows[:2]).max(), rows[2].max()
        levels = np.rint(rows / np.array([[reach], [reach], [peak], [1]]) * _FULL_SCALE)
        parts += [
            _PATH.pack(rows.shape[1], seconds, pressure, reach, peak),
            np.rec.fromarrays(list(levels), _FRAME).tobytes(),
        ]
    return b"".join(parts)


def unpack(data: bytes) -> tuple[list[Path], list[Path]]:
    """The enrolled paths and the learned ones."""
    try:
        magic, enrolled, learned = _HEAD.unpack_from(data)
        if magic != _MAGIC or enrolled > MAX_ENROLLED or learned > MAX_LEARNED:
            raise ValueError
        paths, at = [], _HEAD.size
        for _ in range(enrolled + learned):
            count, seconds, pressure, reach, peak = _PATH.unpack_from(data, at)
            frames = np.frombuffer(data, _FRAME, count, at + _PATH.size)
            # A path has unit radius and unit mean pressure, which bounds its extremes.
            in_range = 0.5 < reach < MAX_FRAMES and 0 < peak <= MAX_FRAMES and 0 <= pressure < math.inf
            if not (in_range and MIN_FRAMES <= count <= MAX_FRAMES and 0 < seconds < math.inf):
                raise ValueError
            levels = np.array([frames["x"], frames["y"], frames["pressure"], frames["contact"]])
            rows = levels / _FULL_SCALE * np.array([[reach], [reach], [peak], [1]])
            paths.append(Path(rows.astype(np.float32), seconds, pressure))
            at += _PATH.size + frames.nbytes
        if at != len(data):
            raise ValueError
    except (struct.error, ValueError):
        raise BadInput("not a template of the signature matcher") from None
    return paths[:enrolled], paths[enrolled:]
