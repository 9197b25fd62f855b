"""Finds the few people worth comparing with a probe, from small sketches of their templates.

As in scoring, texture fails when the head turns and shape when the light moves, so each names its own
candidates. A sketch is matched as a whole, by its best cosine with the probe at a few shifts.
"""

import math
from itertools import chain

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgematch.matchers.face_wavelet.crops import Blur, Floats, squared
from edgematch.matchers.face_wavelet.filters import Features, Filters
from edgematch.matchers.face_wavelet.shape import shape_views

_CANDIDATES_EACH = 4
_LEAST_SIDE = 48

_BANDS = 4
_TEXTURE_SIDE, _TEXTURE_STEP, _TEXTURE_REACH = 64, 2, 3
_SHAPE_CELLS, _SHAPE_REACH = 18, 1
_COARSE = Blur(0.7, _SHAPE_CELLS, _SHAPE_CELLS // 2)
_ROWS_AT_ONCE = 64


def searchable(probe: Features) -> bool:
    """Smaller pictures of different people match far more often than a search's threshold allows for."""
    return all(side >= _LEAST_SIDE for side in probe.crop.shape)


class WaveletIndex:
    def __init__(self) -> None:
        self._numbers: set[int] = set()
        self._shapes, self._textures = _Sketches(), _Sketches()

    def __len__(self) -> int:
        return len(self._numbers)

    def add(self, number: int, template: Filters) -> None:
        self.remove(number)
        self._numbers.add(number)
        # Every other view is a mirror image. Poses blur when averaged, so each picture keeps its own.
        self._shapes.add(number, _COARSE.of(np.moveaxis(template.shape[::2], -1, 1)))
        self._textures.add(number, _texture_sketches(template.texture.mean(0, np.float32), 0))

    def remove(self, number: int) -> None:
        if number in self._numbers:
            self._numbers.remove(number)
            self._shapes.remove(number)
            self._textures.remove(number)

    def candidates(self, probe: Features) -> list[int]:
        if not self._numbers or not searchable(probe):
            return []
        cells = shape_views(squared(probe.crop))[0]
        padded = np.pad(cells, ((_SHAPE_REACH,) * 2, (_SHAPE_REACH,) * 2, (0, 0)), "edge")
        view = probe.texture.views[0].astype(np.float32)
        in_turn = zip(
            self._shapes.nearest(_COARSE.of(_windows(padded, _SHAPE_CELLS))),
            self._textures.nearest(_texture_sketches(view, _TEXTURE_REACH)),
            strict=True,
        )
        return list(dict.fromkeys(chain.from_iterable(in_turn)))


def _texture_sketches(flat: Floats, reach: int) -> Floats:
    """Every other pixel of the middle of square bands, at each shift within reach."""
    side = math.isqrt(len(flat) // _BANDS)
    rim = (side - _TEXTURE_SIDE) // 2 - reach
    middle = flat.reshape(side, side, _BANDS)[rim : side - rim, rim : side - rim]
    return _windows(middle, _TEXTURE_SIDE, _TEXTURE_STEP)


def _windows(planes: Floats, side: int, step: int = 1) -> Floats:
    """From rows, columns and channels to shifts, channels, rows and columns."""
    windows = sliding_window_view(planes, (side, side), (0, 1))[..., ::step, ::step]
    return windows.reshape(-1, *windows.shape[2:])


def _unit_rows(sketches: Floats) -> Floats:
    rows = sketches.reshape(len(sketches), -1)
    return np.asarray(rows / _lengths(rows)[:, None])


def _lengths(rows: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("ri,ri->r", rows, rows)) + 1e-9)


def _best_cosines(rows: Floats, unit_probes: Floats) -> Floats:
    return np.asarray((unit_probes @ rows.T).max(0) / _lengths(rows))


class _Sketches:
    """Rows of bytes in one growing array, each with its owner."""

    def __init__(self) -> None:
        self._owners: list[int] = []
        self._rows = np.zeros((0, 0), np.int8)

    def add(self, owner: int, sketches: Floats) -> None:
        rows, start = _unit_rows(sketches), len(self._owners)
        end = start + len(rows)
        if end > len(self._rows):
            self._rows = np.pad(self._rows, ((0, end), (0, rows.shape[1] - self._rows.shape[1])))
        self._rows[start:end] = np.rint(127 * rows / (np.abs(rows).max(1, keepdims=True) + 1e-9))
        self._owners += [owner] * len(rows)

    def remove(self, owner: int) -> None:
        while owner in self._owners:
            place, last = self._owners.index(owner), len(self._owners) - 1
            self._rows[place], self._owners[place] = self._rows[last], self._owners[last]
            self._rows[last] = 0
            self._owners.pop()

    def nearest(self, shifted: Floats) -> list[int]:
        probes, count = _unit_rows(shifted), len(self._owners)
        parts = np.array_split(self._rows[:count], count // _ROWS_AT_ONCE + 1)
        cosines = np.concatenate([_best_cosines(part.astype(np.float32), probes) for part in parts])
        owners: dict[int, None] = {}
        for row in np.argsort(-cosines):
            owners[self._owners[row]] = None
            if len(owners) == _CANDIDATES_EACH:
                break
        return list(owners)
