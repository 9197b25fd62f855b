"""The time functions that signatures are compared by, each of zero mean and unit spread."""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

Floats = NDArray[np.float32]

CHANNELS = 16
ACCELERATION = (0, 5)
WITHOUT_PRESSURE = (0, 14)
WITH_PRESSURE = (0, 16)


@njit(cache=True, nogil=True, fastmath=True)
def _slope(row: Floats, into: Floats) -> None:
    last = len(row) - 1
    for i in range(len(row)):
        near = row[min(i + 1, last)] - row[max(i - 1, 0)]
        into[i] = 0.1 * near + 0.2 * (row[min(i + 2, last)] - row[max(i - 2, 0)])


@njit(cache=True, nogil=True, fastmath=True)
def channels(rows: Floats) -> Floats:
    """Of every second frame of a path."""
    frames = rows.shape[1]
    full = np.empty((CHANNELS, frames), np.float32)
    dv, normal, total, ddx, ddy = full[0], full[1], full[2], full[3], full[4]
    dx, dy, speed, cos, sin, turn, radius = full[5], full[6], full[7], full[8], full[9], full[10], full[11]
    _slope(rows[0], dx)
    _slope(rows[1], dy)
    _slope(rows[2], full[15])
    _slope(dx, ddx)
    _slope(dy, ddy)
    for i in range(frames):
        full[12, i], full[13, i], full[14, i] = rows[0, i], rows[1, i], rows[2, i]
        speed[i] = math.sqrt(dx[i] ** 2 + dy[i] ** 2) + 1e-4
        cos[i], sin[i] = dx[i] / speed[i], dy[i] / speed[i]
    _slope(speed, dv)
    _slope(cos, turn)
    _slope(sin, radius)
    for i in range(frames):
        turn[i] = cos[i] * radius[i] - sin[i] * turn[i]
        normal[i] = speed[i] * turn[i]
        total[i] = math.sqrt(dv[i] ** 2 + normal[i] ** 2)
        radius[i] = math.log((speed[i] + 1e-3) / (abs(turn[i]) + 1e-2))
    result = np.empty((CHANNELS, (frames + 1) // 2), np.float32)
    for channel in range(CHANNELS):
        mean = square = 0.0
        for value in full[channel]:
            mean += value
            square += float(value) * value
        mean /= frames
        scale = 1 / math.sqrt(max(square / frames - mean * mean, 1e-10))
        for i in range(result.shape[1]):
            result[channel, i] = (full[channel, 2 * i] - mean) * scale
    return result
