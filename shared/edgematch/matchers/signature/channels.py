"""The time functions of a path that the network reads. None depends on a device's units."""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from edgematch.matchers.signature.resample import CONTACT, X, Y

Floats = NDArray[np.float32]

# Every third frame is compared: measured, that is as accurate as every one, at a ninth of the work.
STRIDE = 3

# These have zero mean and unit spread in each signature...
DV, NORMAL, DDX, DDY, DX, DY, SPEED, COS, SIN, TURN, RADIUS, PLACE_X, PLACE_Y, PUSH = range(14)
FORCE, DFORCE, JERK_X, JERK_Y = range(14, 18)
STANDARDISED = 18
# ...and these keep their level, which tells a fluent hand from a careful one.
AIR, LOG_SPEED, DLOG_SPEED, RAW_TURN, LOG_PUSH, RAW_FORCE = range(18, 24)
CHANNELS = 24

# The slopes of COS and SIN wait in the rows of the turn rate that they make up.
_SLOPES = (
    *((SPEED, DV), (DX, DDX), (DY, DDY), (DDX, JERK_X), (DDY, JERK_Y)),
    *((LOG_SPEED, DLOG_SPEED), (COS, TURN), (SIN, RAW_TURN)),
)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _slope(row: Floats, into: Floats) -> None:
    """By regression over five frames."""
    last = len(row) - 1
    for i in range(len(row)):
        near = row[min(i + 1, last)] - row[max(i - 1, 0)]
        into[i] = 0.1 * near + 0.2 * (row[min(i + 2, last)] - row[max(i - 2, 0)])


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def channels(rows: Floats, force_row: int) -> Floats:
    """A row for each compared frame. `force_row` is PRESSURE, or CONTACT to do without."""
    frames = rows.shape[1]
    full = np.empty((CHANNELS, frames), np.float32)
    _slope(rows[X], full[DX])
    _slope(rows[Y], full[DY])
    _slope(rows[force_row], full[DFORCE])
    pace = 1e-6
    for i in range(frames):
        full[SPEED, i] = math.sqrt(full[DX, i] ** 2 + full[DY, i] ** 2)
        pace += full[SPEED, i] / frames
    for i in range(frames):
        dx, dy, speed = full[DX, i] / pace, full[DY, i] / pace, full[SPEED, i] / pace
        full[DX, i], full[DY, i], full[SPEED, i] = dx, dy, speed
        # A resting pen has no direction.
        full[COS, i], full[SIN, i] = dx / (speed + 0.02), dy / (speed + 0.02)
        full[LOG_SPEED, i] = math.log(np.float32(speed + 0.1))
        full[PLACE_X, i], full[PLACE_Y, i], full[FORCE, i] = rows[X, i], rows[Y, i], rows[force_row, i]
        full[AIR, i] = 2 * rows[CONTACT, i] - 2
        full[RAW_FORCE, i] = 3 * (rows[force_row, i] - rows[CONTACT, i])
    for source, slope in _SLOPES:
        _slope(full[source], full[slope])
    for i in range(frames):
        turn = full[COS, i] * full[RAW_TURN, i] - full[SIN, i] * full[TURN, i]
        full[TURN, i], full[RAW_TURN, i], full[NORMAL, i] = turn, 4 * turn, turn * full[SPEED, i]
        full[PUSH, i] = math.sqrt(full[DV, i] ** 2 + full[NORMAL, i] ** 2)
        full[LOG_PUSH, i] = math.log(np.float32(full[PUSH, i] + 0.02)) + 1.7
        full[RADIUS, i] = math.log(np.float32((full[SPEED, i] + 0.02) / (abs(turn) + 0.01)))
        full[DLOG_SPEED, i] *= 4
    result = np.empty(((frames + STRIDE - 1) // STRIDE, CHANNELS), np.float32)
    for channel in range(CHANNELS):
        mean, scale = 0.0, 1.0
        if channel < STANDARDISED:
            square = 0.0
            for i in range(frames):
                mean += full[channel, i]
                square += np.float64(full[channel, i]) ** 2
            mean /= frames
            scale = 1 / (math.sqrt(max(square / frames - mean * mean, 0.0)) + 1e-3)
        for i in range(len(result)):
            result[i, channel] = (full[channel, STRIDE * i] - mean) * scale
    return result
