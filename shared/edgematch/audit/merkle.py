"""The Merkle tree of RFC 6962, section 2.1.

Each leaf is stored with the roots of the complete subtrees that end at it. Every other node is a
fold of a few of those, so appending takes constant time on average, and a proof reads one row per
level.
"""

from collections.abc import Callable, Iterator, Sequence
from hashlib import sha256

HASH_BYTES = 32
EMPTY_ROOT = sha256().digest()

Range = tuple[int, int]
"""The leaves from a start up to, but not including, an end."""

StoredHashes = Callable[[set[int]], dict[int, bytes]]
"""Gives, for each leaf position, what `Frontier.append` returned for it."""


def leaf_hash(leaf: bytes) -> bytes:
    return sha256(b"\0" + leaf).digest()


def _parent(left: bytes, right: bytes) -> bytes:
    return sha256(b"\1" + left + right).digest()


def _fold(peaks: Sequence[bytes]) -> bytes:
    root = peaks[-1]
    for peak in reversed(peaks[:-1]):
        root = _parent(peak, root)
    return root


class Frontier:
    """All that is needed of a tree to extend it: the roots of its largest complete subtrees."""

    def __init__(self, size: int = 0, peaks: bytes = b"") -> None:
        self.size = size
        self._peaks = [peaks[start : start + HASH_BYTES] for start in range(0, len(peaks), HASH_BYTES)]

    def append(self, leaf: bytes) -> bytes:
        """Returns the leaf's hash, followed by the root of each subtree that it completes."""
        node = completed = leaf_hash(leaf)
        carries = self.size
        while carries & 1:
            node = _parent(self._peaks.pop(), node)
            completed += node
            carries >>= 1
        self._peaks.append(node)
        self.size += 1
        return completed

    def root(self) -> bytes:
        return _fold(self._peaks) if self._peaks else EMPTY_ROOT

    def peaks(self) -> bytes:
        return b"".join(self._peaks)


def _split(start: int, end: int) -> int:
    return start + (1 << (end - start - 1).bit_length() - 1)


def inclusion_path(position: int, size: int) -> list[Range]:
    """The subtrees that join the leaf on its way to the root, lowest first."""
    path, start, end = [], 0, size
    while end - start > 1:
        middle = _split(start, end)
        path.append((middle, end) if position < middle else (start, middle))
        start, end = (start, middle) if position < middle else (middle, end)
    return path[::-1]


def consistency_path(old_size: int, size: int) -> list[Range]:
    """The subtrees that show the tree of `old_size` to be a prefix, lowest first."""
    if old_size in (0, size):
        return []
    path, start, end = [], 0, size
    while end != old_size:
        middle = _split(start, end)
        path.append((middle, end) if old_size <= middle else (start, middle))
        start, end = (start, middle) if old_size <= middle else (middle, end)
    # The verifier already has the old root, if that is where the path begins.
    return ([(start, end)] if start else []) + path[::-1]


def _complete_parts(start: int, end: int) -> Iterator[tuple[int, int]]:
    """The last leaf and the height of each complete subtree in the range."""
    while start < end:
        height = (end - start).bit_length() - 1
        start += 1 << height
        yield start - 1, height


def roots_of(ranges: Sequence[Range], stored: StoredHashes) -> list[bytes]:
    parts = [list(_complete_parts(*each)) for each in ranges]
    hashes = stored({last for each in parts for last, _ in each})
    return [
        _fold([hashes[last][height * HASH_BYTES : (height + 1) * HASH_BYTES] for last, height in each])
        for each in parts
    ]


def proves_inclusion(leaf: bytes, position: int, size: int, root: bytes, proof: Sequence[bytes]) -> bool:
    path = inclusion_path(position, size)
    if not 0 <= position < size or not _fits(proof, path):
        return False
    node = leaf_hash(leaf)
    for (start, _), sibling in zip(path, proof, strict=True):
        node = _parent(node, sibling) if start > position else _parent(sibling, node)
    return node == root


def proves_consistency(
    old_size: int, old_root: bytes, size: int, root: bytes, proof: Sequence[bytes]
) -> bool:
    if old_size == 0 or old_size >= size:
        return old_size == 0 or (old_size, old_root) == (size, root)
    path = consistency_path(old_size, size)
    if not _fits(proof, path):
        return False
    steps = list(zip(path, proof, strict=True))
    old = new = old_root if old_size.bit_count() == 1 else steps.pop(0)[1]
    for (start, _), sibling in steps:
        if start >= old_size:
            new = _parent(new, sibling)
        else:
            old, new = _parent(sibling, old), _parent(sibling, new)
    return (old, new) == (old_root, root)


def _fits(proof: Sequence[bytes], path: Sequence[Range]) -> bool:
    return len(proof) == len(path) and all(len(node) == HASH_BYTES for node in proof)
