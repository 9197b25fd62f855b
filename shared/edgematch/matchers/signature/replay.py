"""Knowing a recording again, however it was re-saved, moved, scaled, turned or lightly disturbed.

A trace is the pen's position in each of 32 equal parts of the signing time. A probe repeats a trace
if some affine map of its own positions reproduces the trace more closely than a hand can.
"""

import math
from collections.abc import Sequence

import numpy as np
from numba import njit
from numpy.typing import NDArray

from edgematch.errors import BadInput, EnrolmentRefused
from edgematch.matchers.signature.resample import Path

PARTS = 32
TRACE_BYTES = 2 * PARTS
# The share of a trace's spread that the probe leaves unexplained.
REPLAY_DISTANCE = 0.025


def trace(path: Path) -> bytes:
    return _trace(path.rows).tobytes()


def distance(path: Path, traces: bytes) -> float:
    """To the nearest of the joined traces; 1 if there are none."""
    if len(traces) % TRACE_BYTES:
        raise BadInput("these are not traces of signatures")
    return float(_nearest(path.rows, np.frombuffer(traces, np.int8).reshape(-1, 2, PARTS)))


def is_replay(path: Path, traces: bytes) -> bool:
    return distance(path, traces) < REPLAY_DISTANCE


def refuse_duplicates(paths: Sequence[Path]) -> None:
    traces = b""
    for position, path in enumerate(paths):
        if is_replay(path, traces):
            raise EnrolmentRefused("a copy of an earlier sample; each must be signed afresh", position)
        traces += trace(path)


@njit(cache=True, nogil=True)
def _parts(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    """The mean x and y of each part, centred."""
    frames = rows.shape[1]
    width = frames / PARTS
    parts = np.zeros((2, PARTS), np.float32)
    for axis in range(2):
        mean = 0.0
        for part in range(PARTS):
            start, end = part * width, (part + 1) * width
            for i in range(int(start), min(int(end) + 1, frames)):
                parts[axis, part] += rows[axis, i] * (min(end, i + 1) - max(start, i)) / width
            mean += parts[axis, part] / PARTS
        for part in range(PARTS):
            parts[axis, part] -= mean
    return parts


@njit(cache=True, nogil=True)
def _trace(rows: NDArray[np.float32]) -> NDArray[np.int8]:
    parts = _parts(rows)
    result = np.empty((2, PARTS), np.int8)
    for axis in range(2):
        peak = 1e-9
        for value in parts[axis]:
            peak = max(peak, abs(value))
        for part in range(PARTS):
            result[axis, part] = np.rint(parts[axis, part] * 127 / peak)
    return result


@njit(cache=True, nogil=True, fastmath=True)
def _nearest(rows: NDArray[np.float32], traces: NDArray[np.int8]) -> float:
    parts = _parts(rows)
    xx, xy, yy = 1e-9, 0.0, 1e-9
    for part in range(PARTS):
        x, y = float(parts[0, part]), float(parts[1, part])
        xx, xy, yy = xx + x * x, xy + x * y, yy + y * y
    slope = xy / xx
    across = max(yy - slope * xy, 1e-6 * (xx + yy))
    for part in range(PARTS):
        parts[1, part] = (parts[1, part] - slope * parts[0, part]) / np.sqrt(across)
        parts[0, part] /= np.sqrt(xx)
    nearest = 1.0
    for number in range(len(traces)):
        missed = 0.0
        for axis in range(2):
            first = second = total = np.float32(0)
            for part in range(PARTS):
                value = np.float32(traces[number, axis, part])
                first += value * parts[0, part]
                second += value * parts[1, part]
                total += value * value
            missed += (total - first * first - second * second) / (2 * total + 1)
        nearest = min(nearest, missed)
    return math.sqrt(max(nearest, 0.0))
