"""Dynamic time warping under the L1 distance, in a band around the slanted diagonal."""

import numpy as np
from numba import njit

from edgematch.matchers.signature.channels import Floats

BAND = 0.3


@njit(cache=True, nogil=True, fastmath=True)
def warp(probe: Floats, reference: Floats, residuals: Floats) -> tuple[float, float]:
    """The best path's cost and its share of off-diagonal steps. Lowers each frame's residual."""
    n, m = probe.shape[1], reference.shape[1]
    reach = int(BAND * m) + m // n + 1
    table = np.full((n + 1, m + 1), 1e30, np.float32)
    table[0, 0] = 0
    for i in range(n):
        centre = i * (m - 1) // (n - 1)
        low, high = max(centre - reach, 0), min(centre + reach + 1, m)
        row, above = table[i + 1, low + 1 : high + 1], table[i, low : high + 1]
        for j in range(len(row)):
            row[j] = 0
        for channel in range(len(probe)):
            value, others = probe[channel, i], reference[channel, low:high]
            for j in range(len(row)):
                row[j] += abs(value - others[j])
        left = np.float32(1e30)
        for j in range(len(row)):
            left = row[j] + min(left, min(above[j], above[j + 1]))
            row[j] = left
    i, j, steps, sideways = n, m, 0, 0
    while i > 0:
        diagonal, up, left = table[i - 1, j - 1], table[i - 1, j], table[i, j - 1]
        best = min(diagonal, min(up, left))
        residuals[i - 1] = min(residuals[i - 1], table[i, j] - best)
        steps += 1
        sideways += best != diagonal
        i, j = (i - 1, j - 1) if best == diagonal else (i - 1, j) if best == up else (i, j - 1)
    return table[n, m], sideways / steps
