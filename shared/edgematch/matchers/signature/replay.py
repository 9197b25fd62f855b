"""Knowing a recording again, however it was re-saved, moved, scaled, turned or lightly disturbed.

A trace is the pen's position in each of 32 equal parts of the signing time, less its two ends. A probe
repeats a trace if some affine map of its own positions, with its ends allowed to have moved a little,
reproduces the trace more closely than a hand can.
"""

import math
from collections.abc import Sequence

import numpy as np
from numba import njit
from numpy.typing import NDArray

from edgematch.errors import BadInput, EnrolmentRefused
from edgematch.matchers.signature.resample import CONTACT, Path

PARTS = 32
TRACE_BYTES = 2 * PARTS
# The share of a trace's spread that the probe leaves unexplained.
REPLAY_DISTANCE = 0.035

_END = 0.05
# Moving the ends is tried on this many of the nearest traces.
_CANDIDATES = 4
# The mean size of the fourth differences of unit noise, once resampling has smoothed it.
_ROUGHNESS = 1.6


def trace(path: Path) -> bytes:
    return _trace(path.rows).tobytes()


def distance(path: Path, traces: bytes) -> float:
    """To the nearest of the joined traces; 1 if there are none."""
    if len(traces) % TRACE_BYTES:
        raise BadInput("these are not traces of signatures")
    return float(_nearest(path.rows, np.frombuffer(traces, np.int8).reshape(-1, 2, PARTS)))


def limit(path: Path, count: int) -> float:
    """The distance below which the nearest of so many traces makes this a replay.

    It shrinks as traces add up, or a steady writer would in the end repeat one by chance; and it grows
    by what the probe's own jitter explains, or added noise would hide a copy.
    """
    clean = REPLAY_DISTANCE * min(20 / max(count, 1), 1.0) ** 0.125
    return min(math.hypot(clean, _jitter(path.rows)), 2 * clean)


def is_replay(path: Path, traces: bytes) -> bool:
    return distance(path, traces) < limit(path, len(traces) // TRACE_BYTES)


def refuse_duplicates(paths: Sequence[Path]) -> None:
    traces = b""
    for position, path in enumerate(paths):
        if is_replay(path, traces):
            raise EnrolmentRefused("a copy of an earlier sample; each must be signed afresh", position)
        traces += trace(path)


@njit(cache=True, nogil=True, fastmath=True)
def _jitter(rows: NDArray[np.float32]) -> float:
    """The share of a trace's spread that is white noise, judged by fourth differences within strokes."""
    frames, share = rows.shape[1], 0.0
    for axis in range(2):
        rough, spread, count = 0.0, 1e-9, 1e-9
        for i in range(2, frames - 2):
            spread += rows[axis, i] ** 2 / frames
            if rows[CONTACT, i - 2] + rows[CONTACT, i] + rows[CONTACT, i + 2] > 2.99:
                near, far = rows[axis, i - 1] + rows[axis, i + 1], rows[axis, i - 2] + rows[axis, i + 2]
                rough += abs(6 * rows[axis, i] - 4 * near + far)
                count += 1
        share += (rough / count / _ROUGHNESS) ** 2 / spread * PARTS / frames / 2
    return math.sqrt(share)


@njit(cache=True, nogil=True)
def _running_sums(rows: NDArray[np.float32]) -> NDArray[np.float64]:
    sums = np.zeros((2, rows.shape[1] + 1))
    for axis in range(2):
        for i in range(rows.shape[1]):
            sums[axis, i + 1] = sums[axis, i] + rows[axis, i]
    return sums


@njit(cache=True, nogil=True, fastmath=True)
def _parts(sums: NDArray[np.float64], start: float, end: float, parts: NDArray[np.float32]) -> None:
    """Fills in the centred x and y of each part between those shares of the time."""
    frames = sums.shape[1] - 1
    for axis in range(2):
        first = before = 0.0
        for edge in range(PARTS + 1):
            at = frames * (start + (end - start) * edge / PARTS)
            i = min(max(int(at), 0), frames - 1)
            total = sums[axis, i] + (at - i) * (sums[axis, i + 1] - sums[axis, i])
            if edge:
                parts[axis, edge - 1] = total - before
            else:
                first = total
            before = total
        for part in range(PARTS):
            parts[axis, part] -= (before - first) / PARTS


@njit(cache=True, nogil=True)
def _trace(rows: NDArray[np.float32]) -> NDArray[np.int8]:
    parts, result = np.empty((2, PARTS), np.float32), np.empty((2, PARTS), np.int8)
    _parts(_running_sums(rows), _END, 1 - _END, parts)
    for axis in range(2):
        peak = 1e-9
        for part in range(PARTS):
            peak = max(peak, abs(parts[axis, part]))
        for part in range(PARTS):
            result[axis, part] = np.rint(parts[axis, part] * 127 / peak)
    return result


@njit(cache=True, nogil=True, fastmath=True)
def _basis(sums: NDArray[np.float64], start: float, end: float, parts: NDArray[np.float32]) -> None:
    """The same, made orthonormal."""
    _parts(sums, start, end, parts)
    xx, xy, yy = 1e-9, 0.0, 1e-9
    for part in range(PARTS):
        x, y = np.float64(parts[0, part]), np.float64(parts[1, part])
        xx, xy, yy = xx + x * x, xy + x * y, yy + y * y
    slope = xy / xx
    along, across = 1 / math.sqrt(xx), 1 / math.sqrt(max(yy - slope * xy, 1e-6 * (xx + yy)))
    for part in range(PARTS):
        parts[1, part] = (parts[1, part] - slope * parts[0, part]) * across
        parts[0, part] *= along


@njit(cache=True, nogil=True, fastmath=True)
def _unexplained(basis: NDArray[np.float32], traces: NDArray[np.int8], number: int) -> float:
    missed = 0.0
    for axis in range(2):
        first = second = total = np.float32(0)
        for part in range(traces.shape[2]):
            value = np.float32(traces[number, axis, part])
            first += value * basis[0, part]
            second += value * basis[1, part]
            total += value * value
        missed += float((total - first * first - second * second) / (2 * total + 1))
    return missed


@njit(cache=True, nogil=True, fastmath=True)
def _with_ends_moved(sums: NDArray[np.float64], traces: NDArray[np.int8], number: int, best: float) -> float:
    """A compass search: step while that helps, and shorten the step when it does not."""
    basis, ends, step = np.empty((2, PARTS), np.float32), np.empty(2), _END / 3
    ends[0], ends[1] = _END, 1 - _END
    for _ in range(12):
        before = best
        for move in range(4):
            change = step if move % 2 else -step
            ends[move // 2] += change
            _basis(sums, ends[0], ends[1], basis)
            found = _unexplained(basis, traces, number)
            if found < best:
                best = found
            else:
                ends[move // 2] -= change
        if best == before:
            step /= 2.5
    return best


@njit(cache=True, nogil=True, fastmath=True)
def _nearest(rows: NDArray[np.float32], traces: NDArray[np.int8]) -> float:
    sums, basis, missed = _running_sums(rows), np.empty((2, PARTS), np.float32), np.empty(len(traces))
    _basis(sums, _END, 1 - _END, basis)
    for number in range(len(traces)):
        missed[number] = _unexplained(basis, traces, number)
    nearest = 1.0
    for _ in range(min(_CANDIDATES, len(traces))):
        number = len(traces) - 1
        for other in range(len(traces)):
            if missed[other] < missed[number]:
                number = other
        nearest = min(nearest, _with_ends_moved(sums, traces, number, missed[number]))
        missed[number] = 2.0
    return math.sqrt(max(nearest, 0.0))
