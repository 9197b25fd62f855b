"""Finding the nearest embeddings among many, with nothing to train and nothing to rebuild.

FAISS scans a 4-bit code for each coordinate, and the best few are then ranked exactly. The quantiser
is fixed: after a random rotation, the coordinates of any unit vector are close to normally
distributed, so the best levels are known without having seen anyone.
"""

import math
from collections.abc import Sequence
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from edgematch.matchers.face.template import Face, Template

CANDIDATES = 8

_SHORTLIST = 64
# Lloyd and Max's sixteen levels for a normal distribution.
_POSITIVE_LEVELS = np.array([0.1284, 0.3881, 0.6568, 0.9424, 1.2562, 1.6181, 2.0690, 2.7326])
_LEVELS = np.concatenate([-_POSITIVE_LEVELS[::-1], _POSITIVE_LEVELS]).astype(np.float32)
_PAGE = 4096
# A single search is twice as fast with this as with FAISS's 32.
_BLOCK = 64


class FaceIndex:
    """Entries fill the slots from 0 without gaps: the last one moves into the place of one removed."""

    def __init__(self) -> None:
        self._slots: dict[int, int] = {}
        self._numbers: list[int] = []
        self._pages: list[NDArray[np.float32]] = []
        self._codes: _Codes | None = None

    def __len__(self) -> int:
        return len(self._numbers)

    def add(self, number: int, template: Template) -> None:
        self.remove(number)
        slot, dimensions = len(self), len(template.embedding)
        if slot == len(self._pages) * _PAGE:
            self._pages.append(np.zeros((_PAGE, dimensions), np.float32))
        self._row(slot)[:] = template.embedding
        self._slots[number] = slot
        self._numbers.append(number)
        if len(self) % _PAGE == 0:
            self._encode_new()

    def remove(self, number: int) -> None:
        if number not in self._slots:
            return
        codes = self._encode_new()
        slot, last = self._slots.pop(number), len(self) - 1
        moved = self._numbers.pop()
        if slot != last:
            self._slots[moved], self._numbers[slot] = slot, moved
            self._row(slot)[:] = self._row(last)
        self._row(last)[:] = 0
        codes.drop_last()
        for block in {slot // _BLOCK, last // _BLOCK}:
            codes.rewrite(block, self._rows(block * _BLOCK, _BLOCK))

    def candidates(self, probe: Face) -> Sequence[int]:
        if not self._numbers:
            return []
        slots = self._encode_new().nearest(probe.embedding, min(_SHORTLIST, len(self)))
        similarity = np.array([self._row(slot) for slot in slots]) @ probe.embedding
        return [self._numbers[slots[i]] for i in np.argsort(-similarity)[:CANDIDATES]]

    def _row(self, slot: int) -> NDArray[np.float32]:
        row: NDArray[np.float32] = self._pages[slot // _PAGE][slot % _PAGE]
        return row

    def _rows(self, first: int, count: int) -> NDArray[np.float32]:
        """Those that are in use, within one page."""
        page, start = divmod(first, _PAGE)
        return self._pages[page][start : start + min(count, len(self) - first)]

    def _encode_new(self) -> "_Codes":
        """Additions are encoded together when next needed. They never span two pages."""
        if self._codes is None:
            self._codes = _Codes(self._pages[0].shape[1])
        if waiting := len(self) - len(self._codes):
            self._codes.append(self._rows(len(self._codes), waiting))
        return self._codes


class _Codes:
    def __init__(self, dimensions: int) -> None:
        rotation, _ = np.linalg.qr(np.random.default_rng(0).standard_normal((dimensions, dimensions)))
        self._rotation = (rotation * math.sqrt(dimensions)).astype(np.float32)
        self._scan, self._scratch = _fast_scan(dimensions), _fast_scan(dimensions)

    def __len__(self) -> int:
        return int(self._scan.ntotal)

    def append(self, vectors: NDArray[np.float32]) -> None:
        self._scan.add(vectors @ self._rotation)

    def nearest(self, vector: NDArray[np.float32], count: int) -> list[int]:
        _, slots = self._scan.search((vector @ self._rotation)[None], count)
        return [slot for slot in slots[0].tolist() if slot >= 0]

    def drop_last(self) -> None:
        self._scan.ntotal -= 1
        self._scan.ntotal2 = math.ceil(len(self) / _BLOCK) * _BLOCK

    def rewrite(self, block: int, vectors: NDArray[np.float32]) -> None:
        """In place: FAISS's `remove_ids` moves every later entry."""
        size = _BLOCK * self._scan.M2 // 2
        codes = faiss.rev_swig_ptr(self._scan.codes.data(), self._scan.codes.size())[block * size :][:size]
        codes[:] = 0
        if len(vectors):
            self._scratch.add(vectors @ self._rotation)
            codes[:] = faiss.rev_swig_ptr(self._scratch.codes.data(), size)
            self._scratch.reset()


def _fast_scan(dimensions: int) -> Any:
    scan = faiss.IndexPQFastScan(dimensions, dimensions, 4, faiss.METRIC_L2, _BLOCK)
    faiss.copy_array_to_vector(np.tile(_LEVELS, dimensions), scan.pq.centroids)
    scan.is_trained = True
    return scan
