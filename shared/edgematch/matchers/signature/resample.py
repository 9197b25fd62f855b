"""A device's points, on whatever clock it has, as a path sampled at an even 100 Hz."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from edgematch.errors import UnusableSample
from edgematch.samples.signature import Column, Signature

RATE = 100
MIN_FRAMES = 12
# Twenty seconds. A longer sample is sampled more coarsely, which bounds the work on it.
MAX_FRAMES = 2000
MAX_GAP = 0.5

X, Y, PRESSURE, CONTACT = range(4)


class Path(NamedTuple):
    rows: NDArray[np.float32]
    """X and Y, centred and of unit radius; PRESSURE, 0 in the air; and CONTACT, from 0 to 1."""
    seconds: float
    pressure: float
    """The mean in the device's units, by which its row was divided. 0 if there is none."""


def resample(signature: Signature) -> Path:
    """Without pressure, that row repeats CONTACT."""
    x, y, time, pressure, pen_down = signature
    if pen_down is None:
        pen_down = np.ones(len(x), np.bool_)
    rows, seconds, mean = _resample(x, y, time, np.zeros(len(x)) if pressure is None else pressure, pen_down)
    if not rows.size:
        raise UnusableSample("the pen does not move while it touches the surface")
    return Path(rows, seconds, mean)


@njit(cache=True, nogil=True)
def _resample(
    x: Column, y: Column, time: Column, pressure: Column, pen_down: NDArray[np.bool_]
) -> tuple[NDArray[np.float32], float, float]:
    # Only some devices report a hovering pen, so those points go. One beside a stroke may be a dot.
    points = np.empty((4, len(x)))
    lifted = np.empty(len(x), np.bool_)
    count, last = 0, len(x) - 1
    for i in range(len(x)):
        if pen_down[i] or pen_down[max(i - 1, 0)] or pen_down[min(i + 1, last)] or pen_down[min(i + 2, last)]:
            points[0, count], points[1, count] = x[i] - x[0], y[i] - y[0]
            points[2, count], points[3, count] = max(pressure[i], 0.0), time[i]
            lifted[count] = not pen_down[i]
            count += 1
    steps = _steps(points, lifted[:count])
    seconds = 0.0
    for step in steps:
        seconds += step
    frames = min(max(int(seconds * RATE + 0.5), MIN_FRAMES), MAX_FRAMES)
    rows = _frame_means(points, steps, lifted, seconds / frames, frames)
    normalised, mean_pressure = _normalise(rows)
    return normalised, seconds, mean_pressure


@njit(cache=True, nogil=True)
def _steps(points: NDArray[np.float64], lifted: NDArray[np.bool_]) -> Column:
    """The positive time from each point's predecessor to it. Marks gaps in time as lifts."""
    time, count = points[3], len(lifted)
    # The usual step is the mean of those that are no gap. Unlike a median, it is also right for
    # points that arrive in batches under one time stamp.
    limit, usual = MAX_GAP, 1.0 / RATE
    for _ in range(3):
        total, short = 0.0, 0
        for i in range(1, count):
            if abs(time[i] - time[i - 1]) <= limit:
                total += time[i] - time[i - 1]
                short += 1
        if total > 0:
            usual = total / short
        limit = max(3.25 * usual, 0.045)
    raw, counts, stamped, even = np.zeros(count), np.zeros(count), np.zeros(count), np.zeros(count)
    for i in range(1, count):
        step = time[i] - time[i - 1]
        lifted[i] |= step > limit
        raw[i], counts[i] = step, not lifted[i] and step >= -limit
        stamped[i] = min(step, MAX_GAP) if step > 0 else usual
    reach = min(max(int(0.06 / usual + 0.5), 4), 32)
    for i in range(1, count):
        total = weights = 0.0
        for j in range(np.uint64(max(i - reach, 1)), np.uint64(min(i + reach + 1, count))):
            weight = counts[j] * (reach + 1 - abs(i - np.int64(j)))
            total += weight * raw[j]
            weights += weight
        even[i] = stamped[i] if lifted[i] or total <= 0 else total / weights
    # Most devices sample evenly and stamp late; a few skip points. A hand moves smoothly, so the
    # clock under which the pen jerks less is the true one.
    return even if _roughness(points, even, lifted) < _roughness(points, stamped, lifted) else stamped


@njit(cache=True, nogil=True)
def _roughness(points: NDArray[np.float64], steps: Column, lifted: NDArray[np.bool_]) -> float:
    total = 0.0
    for i in range(2, len(steps)):
        if not (lifted[i] or lifted[i - 1]):
            for row in range(2):
                before = (points[row, i - 1] - points[row, i - 2]) / steps[i - 1]
                total += abs((points[row, i] - points[row, i - 1]) / steps[i] - before)
    return total


@njit(cache=True, nogil=True)
def _frame_means(
    points: NDArray[np.float64], steps: Column, lifted: NDArray[np.bool_], width: float, frames: int
) -> NDArray[np.float64]:
    """The mean over each frame of the straight lines between points, so a fast device does not alias."""
    rows = np.zeros((4, frames))
    frame, start = 0, 0.0
    for i in range(1, len(steps)):
        now, end = start, start + steps[i]
        while now < end:
            edge = end if frame == frames - 1 else (frame + 1) * width
            until = min(edge, end)
            weight, along = (until - now) / width, (0.5 * (now + until) - start) / steps[i]
            for row in range(2 if lifted[i] else 3):
                rows[row, frame] += weight * (
                    points[row, i - 1] + along * (points[row, i] - points[row, i - 1])
                )
            if not lifted[i]:
                rows[CONTACT, frame] += weight
            if edge < end:
                frame += 1
            now = until
        start = end
    return rows


@njit(cache=True, nogil=True)
def _normalise(rows: NDArray[np.float64]) -> tuple[NDArray[np.float32], float]:
    frames = rows.shape[1]
    x = y = pressure = contact = spread = 0.0
    for i in range(frames):
        x += rows[X, i] / frames
        y += rows[Y, i] / frames
        pressure += rows[PRESSURE, i]
        contact += rows[CONTACT, i]
    for i in range(frames):
        spread += ((rows[X, i] - x) ** 2 + (rows[Y, i] - y) ** 2) / frames
    if contact == 0 or spread <= 1e-18 * (x * x + y * y):
        return np.empty((4, 0), np.float32), 0.0
    result = np.empty((4, frames), np.float32)
    radius, pressure = np.sqrt(spread), pressure / contact
    for i in range(frames):
        result[X, i] = (rows[X, i] - x) / radius
        result[Y, i] = (rows[Y, i] - y) / radius
        result[PRESSURE, i] = rows[PRESSURE, i] / pressure if pressure > 0 else rows[CONTACT, i]
        result[CONTACT, i] = rows[CONTACT, i]
    return result, pressure
