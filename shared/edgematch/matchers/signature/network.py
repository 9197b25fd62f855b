"""A small network that turns each frame and its two neighbours into the values that are warped.

It is trained through the warping, so that a writer's own variation costs little and a forger's much.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from edgematch.matchers.signature.channels import CHANNELS, Floats

WINDOW = 3
HIDDEN = 64
EMBEDDED = 16


class Network(NamedTuple):
    direct: Floats
    """CHANNELS by EMBEDDED: straight from a frame to its result."""
    inner: Floats
    """WINDOW * CHANNELS by HIDDEN."""
    bias: Floats
    outer: Floats
    """HIDDEN by EMBEDDED."""


# Not numpy's matrix product, which starts threads of its own inside a daemon's.
@njit(cache=True, nogil=True, fastmath=True)
def embed(frames: Floats, direct: Floats, inner: Floats, bias: Floats, outer: Floats) -> Floats:
    result = np.zeros((len(frames), EMBEDDED), np.float32)
    hidden = np.empty(HIDDEN, np.float32)
    from_frame, from_hidden = direct.T.copy(), outer.T.copy()
    for i in range(len(frames)):
        for unit in range(HIDDEN):
            hidden[unit] = bias[unit]
        for offset in range(WINDOW):
            neighbour = np.uint64(min(max(i + offset - 1, 0), len(frames) - 1))
            for group in range(0, CHANNELS, 8):
                for unit in range(len(bias)):
                    total = hidden[unit]
                    for k in range(8):
                        weight = inner[np.uint64(offset * CHANNELS + group + k), unit]
                        total += frames[neighbour, np.uint64(group + k)] * weight
                    hidden[unit] = total
        for unit in range(len(bias)):
            hidden[unit] = max(hidden[unit], np.float32(0))
        for column in range(EMBEDDED):
            total = np.float32(0)
            for channel in range(frames.shape[1]):
                total += frames[i, channel] * from_frame[column, channel]
            for unit in range(len(bias)):
                total += hidden[unit] * from_hidden[column, unit]
            result[i, column] = total
    return result
