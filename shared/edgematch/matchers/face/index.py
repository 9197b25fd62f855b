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
        codes.replace_with_last(slot)

    def candidates(self, probe: Face) -> Sequence[int]:
        if not self._numbers:
            return []
        slots = self._encode_new().nearest(probe.embedding, min(_SHORTLIST, len(self)))
        similarity = np.array([self._row(slot) for slot in slots]) @ probe.embedding
        return [self._numbers[slots[i]] for i in np.argsort(-similarity)[:CANDIDATES]]

    def _row(self, slot: int) -> NDArray[np.float32]:
        row: NDArray[np.float32] = self._pages[slot // _PAGE][slot % _PAGE]
        return row

    def _encode_new(self) -> "_Codes":
        """Additions are encoded together when next needed. They never span two pages."""
        if self._codes is None:
            self._codes = _Codes(self._pages[0].shape[1])
        if waiting := len(self) - len(self._codes):
            page, start = divmod(len(self._codes), _PAGE)
            self._codes.append(self._pages[page][start : start + waiting])
        return self._codes


class _Codes:
    def __init__(self, dimensions: int) -> None:
        rotation, _ = np.linalg.qr(np.random.default_rng(0).standard_normal((dimensions, dimensions)))
        self._rotation = (rotation * math.sqrt(dimensions)).astype(np.float32)
        self._scan: Any = faiss.IndexPQFastScan(dimensions, dimensions, 4)
        faiss.copy_array_to_vector(np.tile(_LEVELS, dimensions), self._scan.pq.centroids)
        self._scan.is_trained = True
        self._packer = self._scan.get_CodePacker()

    def __len__(self) -> int:
        return int(self._scan.ntotal)

    def append(self, vectors: NDArray[np.float32]) -> None:
        self._scan.add(vectors @ self._rotation)

    def nearest(self, vector: NDArray[np.float32], count: int) -> list[int]:
        _, slots = self._scan.search((vector @ self._rotation)[None], count)
        return [slot for slot in slots[0].tolist() if slot >= 0]

    def replace_with_last(self, slot: int) -> None:
        """In place, as FAISS's own `remove_ids` moves every later entry."""
        packer, last = self._packer, len(self) - 1
        blocks = faiss.rev_swig_ptr(self._scan.codes.data(), self._scan.codes.size())
        blocks = blocks.reshape(-1, packer.block_size)

        def place(position: int) -> tuple[int, NDArray[np.uint8]]:
            return position % packer.nvec, blocks[position // packer.nvec, None]

        offset, block = place(last)
        packer.pack_1(packer.unpack_1(block, offset), *place(slot))
        packer.pack_1(np.zeros(packer.code_size, np.uint8), offset, block)
        self._scan.ntotal = last
        self._scan.ntotal2 = math.ceil(last / packer.nvec) * packer.nvec
