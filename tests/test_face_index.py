from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgematch.matchers.face.index import FaceIndex


def embeddings(count, dimensions=128, seed=0):
    """Crowded around a common mean, as dlib's are."""
    vectors = 1 + 0.4 * np.random.default_rng(seed).standard_normal((count, dimensions))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return [SimpleNamespace(embedding=vector.astype(np.float32)) for vector in vectors]


def exact(entries, probe):
    similarity = np.array([entry.embedding for entry in entries.values()]) @ probe.embedding
    return list(entries)[similarity.argmax()]


POOL = embeddings(40)


@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 9), st.none() | st.integers(0, 39), st.booleans()), max_size=40))
def test_any_order_of_changes_leaves_exactly_those_added(changes):
    index, entries = FaceIndex(), {}
    for number, choice, search in changes:
        number += 2**62
        if choice is None:
            index.remove(number)
            entries.pop(number, None)
        else:
            index.add(number, POOL[choice])
            entries[number] = POOL[choice]
        assert len(index) == len(entries)
        if search:
            found = index.candidates(POOL[0])
            assert len(set(found) & set(entries)) == len(found) == min(len(entries), 8)
            assert not found or entries[found[0]] is entries[exact(entries, POOL[0])]


@pytest.mark.parametrize(("count", "dimensions"), [(4500, 128), (200, 512), (500, 33)])
def test_the_best_match_is_the_exact_one_as_people_come_and_go(count, dimensions):
    index, entries = FaceIndex(), dict(enumerate(embeddings(count, dimensions)))
    for number, entry in entries.items():
        index.add(number, entry)
    gone = {number: entries.pop(number) for number in range(0, count, 3)}
    for number in gone:
        index.remove(number)
    for number, entry in enumerate(embeddings(count // 3, dimensions, seed=1), count):
        index.add(number, entry)
        entries[number] = entry
    for probe in embeddings(30, dimensions, seed=2) + list(gone.values())[:10]:
        assert index.candidates(probe)[0] == exact(entries, probe)
    assert all(index.candidates(entry)[0] == number for number, entry in list(entries.items())[::23])
