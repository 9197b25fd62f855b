"""Compiled reading and checking of a clean block of numbers, which is what a sensor sends.

Anything out of the ordinary is left to `edgematch.table`, which is slower and can explain itself.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

_POWERS_OF_TEN = np.array([float(10**power) for power in range(64)])
_LF, _CR, _SPACE, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _E = b"\n\r +-.09e"
_LOWER_CASE_BIT = 0x20
# A mantissa below this takes one more digit without overflowing; later digits are beyond a float64.
_ROOM = 10**17


@njit(cache=True, nogil=True)
def read_grid(data: bytes, start: int, separator: int, width: int, most: int) -> NDArray[np.float64]:
    """The rows of `width` numbers from `start` on, at most `most`; or none if there is anything else."""
    text = np.frombuffer(data, np.uint8)[start:]
    end = len(text)
    values = np.empty(min(end // 2 + 1, most * width))
    count = in_row = at = 0
    separated = False
    while at < end and count < len(values):
        byte = text[at]
        if byte == _LF:
            if in_row != 0 and in_row != width:
                break
            in_row, separated = 0, False
        elif byte == separator and separator != _SPACE:
            if separated or in_row == 0:
                break
            separated = True
        elif byte in (_SPACE, _CR):
            separated = separated or separator == _SPACE
        else:
            value, after = _number(text, at)
            if after < 0 or (in_row > 0 and not separated):
                break
            values[count] = value
            count, in_row, separated, at = count + 1, in_row + 1, False, after - 1
        at += 1
    if (at < end and count < len(values)) or in_row not in (0, width):
        count = 0
    return values[:count].reshape(count // width, width)


# Counting references to `text` at each number would take longer than reading it.
@njit(cache=True, nogil=True, _nrt=False)  # type: ignore[call-overload, untyped-decorator]
def _number(text: NDArray[np.uint8], at: int) -> tuple[float, int]:
    """The number that starts here and where it ends, which is negative if it is none."""
    end = len(text)
    sign = -1.0 if text[at] == _MINUS else 1.0
    at += int(text[at] == _MINUS)
    mantissa = power = digits = fraction = 0
    while at < end:
        byte = np.int64(text[np.uint64(at)])
        if _ZERO <= byte <= _NINE:
            if mantissa < _ROOM:
                mantissa, power = mantissa * 10 + int(byte - _ZERO), power - fraction
            else:
                power += 1 - fraction
            digits += 1
        elif byte == _POINT and not fraction:
            fraction = 1
        else:
            break
        at += 1
    if at + 2 < end and text[at] | _LOWER_CASE_BIT == _E:
        direction = -1 if text[at + 1] == _MINUS else 1
        at += 1 + int(text[at + 1] == _MINUS or text[at + 1] == _PLUS)
        exponent, first = 0, at
        while at < end and _ZERO <= text[at] <= _NINE and exponent < 1000:
            exponent, at = exponent * 10 + int(np.int64(text[at])) - _ZERO, at + 1
        power, digits = power + direction * exponent, min(digits, at - first)
    if digits == 0 or abs(power) >= len(_POWERS_OF_TEN):
        return 0.0, -1
    if power < 0:
        return sign * mantissa / _POWERS_OF_TEN[-power], at
    return sign * mantissa * _POWERS_OF_TEN[power], at


@njit(cache=True, nogil=True, fastmath=True)
def extent(column: NDArray[np.float64]) -> tuple[float, float]:
    """The least and the greatest of finite values. numpy takes ten times as long over a short column."""
    least = greatest = column[0]
    for at in range(len(column)):
        least, greatest = min(least, column[at]), max(greatest, column[at])
    return least, greatest


@njit(cache=True, nogil=True)
def clock_steps(clock: NDArray[np.float64]) -> tuple[int, int, float]:
    """How often the clock advances, how often it goes back, and the sum of its advances."""
    forward, backward, total = 0, 0, 0.0
    for at in range(1, len(clock)):
        step = clock[at] - clock[at - 1]
        forward, backward, total = forward + (step > 0), backward + (step < 0), total + max(step, 0.0)
    return forward, backward, total
