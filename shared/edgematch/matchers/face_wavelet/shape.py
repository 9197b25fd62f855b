"""Shape: where a face has edges, how strong and which way round. It tolerates a turned head.

The first Haar level's two edge bands are split by sign and pooled into cells. Each block of cells in
an enrolled picture, or in its mirror image, then looks for its nearest likeness close by in the probe.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.lib.stride_tricks import sliding_window_view

from edgematch.matchers.face_wavelet.crops import MIDDLE, SIDE, Blur, Floats, Packets

_PACKETS = Packets("h", "v")
# Both bands rising, then both falling. A mirror swaps rising and falling along the rows.
_IN_MIRROR = [0, 3, 2, 1]
_CHANNELS = len(_IN_MIRROR)
_CELLS = 18
_POOL = Blur(1.6, SIDE - 1, _CELLS)
_LEAST_CONTRAST = 0.032

_BLOCK = 4
_STRIDE = 2
_GRID = (_CELLS - _BLOCK) // _STRIDE + 1
_LENGTH = _BLOCK * _BLOCK * _CHANNELS
_REACH_DOWN, _REACH_ACROSS = 3, 4
# Keeps a few identical blocks, such as a white wall, from outweighing the rest.
_LEAST_DISTANCE = 0.05


class Shape(NamedTuple):
    blocks: Floats
    """The block at every place where an enrolled one may look for it."""
    energies: Floats


def _cells(square: Floats) -> Floats:
    edges = _PACKETS.of(np.log(square + 0.1 * square.mean() + 1e-3))
    cells = _POOL.of(np.concatenate([edges, -edges]).clip(0))
    # Washed-out pictures would all lie near each other.
    cells *= max(1, _LEAST_CONTRAST / (cells.mean() + 1e-6))
    return np.sqrt(cells).transpose(1, 2, 0)


def _blocks(cells: Floats) -> Floats:
    windows = sliding_window_view(cells, (_BLOCK, _BLOCK, _CHANNELS))
    return np.ascontiguousarray(windows).reshape(*windows.shape[:2], _LENGTH)


def shape_of(square: Floats) -> Shape:
    blocks = _blocks(np.pad(_cells(square), ((_REACH_DOWN,) * 2, (_REACH_ACROSS,) * 2, (0, 0)), "edge"))
    return Shape(blocks, np.einsum("yxi,yxi->yx", blocks, blocks))


def shape_views(square: Floats) -> Floats:
    """An enrolled picture's cells and their mirror image, which stands for the head turned the other way."""
    cells = _cells(square)
    return np.ascontiguousarray([cells, cells[:, ::-1, _IN_MIRROR]])


def shape_likeness(views: Floats, probe: Shape, *, middle_only: bool = False) -> float:
    """`views` are those of all the enrolled pictures, joined."""
    distances = _distances(views, probe.blocks, probe.energies)
    return -float(np.log((distances[MIDDLE] if middle_only else distances) + _LEAST_DISTANCE).mean())


@njit(cache=True, nogil=True, fastmath=True)
def _distances(views: Floats, blocks: Floats, energies: Floats) -> Floats:
    """Per block, the least squared difference over the root of the pair's energy."""
    distances = np.empty((_GRID, _GRID), np.float32)
    for row in range(_GRID):
        for column in range(_GRID):
            top, left = row * _STRIDE, column * _STRIDE
            nearest = np.float32(1e9)
            for view in views:
                block = view[top : top + _BLOCK, left : left + _BLOCK].flatten()
                energy = (block * block).sum() + np.float32(1e-6)
                for y in range(top, top + 2 * _REACH_DOWN + 1):
                    for x in range(left, left + 2 * _REACH_ACROSS + 1):
                        apart = np.float32(0)
                        for index in range(_LENGTH):
                            difference = block[index] - blocks[y, x, index]
                            apart += difference * difference
                        nearest = min(nearest, apart * apart / (energy + energies[y, x]))
            distances[row, column] = np.sqrt(nearest)
    return distances
