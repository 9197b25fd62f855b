"""Dynamic time warping under the L1 distance, in a band around the slanted diagonal."""

from collections.abc import Sequence

import numpy as np
from numba import njit
from numpy.typing import NDArray

from edgematch.matchers.signature.channels import Floats

Numbers = NDArray[np.int64]

# To either side of the diagonal, as a share of the reference's length.
BAND = 0.25
# Costs are computed in whole vectors, which read past the band's end.
_VECTOR = 16
_FAR = np.float32(1e30)


def side_by_side(sequences: Sequence[Floats]) -> tuple[Floats, Numbers]:
    """The form in which `warp` reads references: a column per frame, and where each one starts."""
    starts = np.cumsum([0, *map(len, sequences)])
    columns = np.zeros((sequences[0].shape[1], starts[-1] + _VECTOR), np.float32)
    columns[:, : starts[-1]] = np.concatenate(sequences).T
    return columns, starts


@njit(cache=True, nogil=True, fastmath=True)
def warp(probe: Floats, columns: Floats, start: int, end: int) -> tuple[float, Numbers]:
    """The cheapest alignment's cost, and its pairs of (probe's row, column), last first.

    Both need two frames or more, and a number of values per frame that eight divides.
    """
    n, m = len(probe), end - start
    reach = int(BAND * m) + m // (n - 1) + 1
    table = np.empty((n + 2, m + 1), np.float32)
    costs = np.empty((2, m + _VECTOR), np.float32)
    table[0, 0] = 0
    filled, one = 0, np.uint64(1)
    # Two rows at a time, since each cell of a row must wait for the one before it. Unsigned positions
    # spare the test for a negative index, which would stop the loops from vectorising.
    for i in range(0, n, 2):
        low, high = max(i * (m - 1) // (n - 1) - reach, 0), min((i + 1) * (m - 1) // (n - 1) + reach + 1, m)
        first, padded = np.uint64(start + low), np.uint64((high - low + _VECTOR - 1) // _VECTOR * _VECTOR)
        for half in range(2):
            frame = np.uint64(min(i + half, n - 1))
            for j in range(padded):
                costs[half, j] = 0
            for group in range(0, probe.shape[1], 8):
                for j in range(padded):
                    cost = costs[half, j]
                    for k in range(8):
                        channel = np.uint64(group + k)
                        cost += abs(probe[frame, channel] - columns[channel, first + j])
                    costs[half, j] = cost
        for beyond in range(filled, high):
            table[i, beyond + 1] = _FAR
        filled, at = high, np.uint64(low)
        table[i + 1, low] = table[i + 2, low] = upper = lower = _FAR
        for j in range(np.uint64(high - low)):
            before = upper
            upper = costs[0, j] + min(upper, min(table[i, at + j], table[i, at + j + one]))
            lower = costs[1, j] + min(lower, min(before, upper))
            table[i + 1, at + j + one], table[i + 2, at + j + one] = upper, lower
    pairs = np.empty((n + m, 2), np.int64)
    row, column, count = n, m, 0
    while row > 0 and column > 0:
        pairs[count, 0], pairs[count, 1] = row - 1, start + column - 1
        count += 1
        diagonal, up, back = table[row - 1, column - 1], table[row - 1, column], table[row, column - 1]
        row -= diagonal <= back or up <= back
        column -= diagonal <= up or back < up
    return table[n, m], pairs[:count]
