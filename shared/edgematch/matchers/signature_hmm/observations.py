"""What the model sees of a signature, 50 times a second.

The seven functions of Fierrez and others (pressure, x, y, path angle, speed, log curvature radius
and acceleration), the delta of each, and the acceleration along x, along y and across the path.
"""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from edgematch.matchers.signature.resample import PRESSURE, X, Y

Floats = NDArray[np.float32]

CHANNELS = 17
PRESSURE_CHANNELS = 2
"""Pressure and its delta come first."""


@njit(cache=True, nogil=True, fastmath=True)
def observations(rows: Floats) -> Floats:
    """A row for each channel of a path, of zero mean and unit spread."""
    pressure, x, y = rows[PRESSURE], rows[X], rows[Y]
    dx, dy = _delta(x), _delta(y)
    speed, angle = np.sqrt(dx * dx + dy * dy), np.arctan2(dy, dx)
    turn, along = _delta(_unwrapped(angle)), _delta(speed)
    across = speed * turn
    acceleration = np.sqrt(along * along + across * across)
    # The floor keeps a resting pen and a straight line finite.
    floor = np.float32(0.02)
    radius = np.log((speed / (speed.mean() + np.float32(1e-9)) + floor) / (np.abs(turn) + floor))
    channels = (
        *(pressure, _delta(pressure), x, dx, y, dy, angle, turn, speed, along),
        *(radius, _delta(radius), acceleration, _delta(acceleration), _delta(dx), _delta(dy), across),
    )
    result = np.empty((CHANNELS, (len(x) + 1) // 2), np.float32)
    for number, channel in enumerate(channels):
        _standardise(channel[::2], result[number])
    return result


@njit(cache=True, nogil=True, fastmath=True)
def _delta(row: Floats) -> Floats:
    """The slope of a line fitted to five frames."""
    padded = np.empty(len(row) + 4, np.float32)
    padded[:2], padded[-2:] = row[0], row[-1]
    for i in range(len(row)):
        padded[i + 2] = row[i]
    slope = np.empty_like(row)
    for i in range(len(row)):
        slope[i] = (padded[i + 3] - padded[i + 1] + np.float32(2) * (padded[i + 4] - padded[i])) / 10
    return slope


@njit(cache=True, nogil=True, fastmath=True)
def _unwrapped(angle: Floats) -> Floats:
    result, turns = angle.copy(), 0.0
    for i in range(1, len(angle)):
        turns += np.rint((angle[i - 1] - angle[i]) / math.tau)
        result[i] += turns * math.tau
    return result


@njit(cache=True, nogil=True, fastmath=True)
def _standardise(values: Floats, into: Floats) -> None:
    total = squares = 0.0
    for value in values:
        total, squares = total + value, squares + float(value) ** 2
    mean = total / len(values)
    scale = 1 / math.sqrt(max(squares / len(values) - mean * mean, 1e-10))
    for i in range(len(values)):
        into[i] = (values[i] - mean) * scale
