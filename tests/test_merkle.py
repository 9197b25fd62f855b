"""The tree against the recursive definitions of RFC 6962, section 2.1."""

from hashlib import sha256

from hypothesis import given
from hypothesis import strategies as st

from edgematch.audit import merkle


def split(leaves):
    """The largest power of two that is smaller than the number of leaves."""
    return max(2**power for power in range(32) if 2**power < len(leaves))


def tree_hash(leaves):
    if len(leaves) <= 1:
        return sha256(b"".join(b"\0" + leaf for leaf in leaves)).digest()
    k = split(leaves)
    return sha256(b"\1" + tree_hash(leaves[:k]) + tree_hash(leaves[k:])).digest()


def audit_path(m, leaves):
    if len(leaves) == 1:
        return []
    k = split(leaves)
    if m < k:
        return [*audit_path(m, leaves[:k]), tree_hash(leaves[k:])]
    return [*audit_path(m - k, leaves[k:]), tree_hash(leaves[:k])]


def subproof(m, leaves, whole=True):
    if m == len(leaves):
        return [] if whole else [tree_hash(leaves)]
    k = split(leaves)
    if m <= k:
        return [*subproof(m, leaves[:k], whole), tree_hash(leaves[k:])]
    return [*subproof(m - k, leaves[k:], False), tree_hash(leaves[:k])]


LEAVES = [b"x" * number for number in range(70)]
ROOTS = [tree_hash(LEAVES[:size]) for size in range(len(LEAVES) + 1)]
STORED = dict(enumerate(map(merkle.Frontier().append, LEAVES)))


def nodes(ranges):
    return merkle.roots_of(ranges, lambda positions: {each: STORED[each] for each in positions})


def test_the_root_at_every_size_also_when_reopened_from_its_peaks():
    tree = merkle.Frontier()
    for size, leaf in enumerate(LEAVES):
        assert tree.root() == ROOTS[size]
        tree = merkle.Frontier(tree.size, tree.peaks())
        tree.append(leaf)


def test_every_proof_in_small_trees_is_the_defined_one_and_verifies():
    for size in range(1, 35):
        for m in range(size):
            inclusion = nodes(merkle.inclusion_path(m, size))
            assert inclusion == audit_path(m, LEAVES[:size])
            assert merkle.proves_inclusion(LEAVES[m], m, size, ROOTS[size], inclusion)
            consistency = nodes(merkle.consistency_path(m + 1, size))
            assert consistency == subproof(m + 1, LEAVES[:size])
            assert merkle.proves_consistency(m + 1, ROOTS[m + 1], size, ROOTS[size], consistency)


def spoilt(proof):
    yield proof[:-1]
    yield [*proof, ROOTS[1]]
    for place in range(len(proof)):
        yield [*proof[:place], bytes(32), *proof[place + 1 :]]


PAIRS = st.lists(st.integers(1, len(LEAVES) - 1), min_size=2, max_size=2, unique=True).map(sorted)


@given(PAIRS)
def test_an_inclusion_proof_shows_nothing_else(pair):
    m, size = pair
    proof = audit_path(m, LEAVES[:size])
    assert not merkle.proves_inclusion(b"other", m, size, ROOTS[size], proof)
    for elsewhere in (-1, m - 1, m + 1, size):
        assert not merkle.proves_inclusion(LEAVES[m], elsewhere, size, ROOTS[size], proof)
    for wrong in spoilt(proof):
        assert not merkle.proves_inclusion(LEAVES[m], m, size, ROOTS[size], wrong)


@given(PAIRS)
def test_no_proof_joins_a_rewritten_or_a_shorter_history(pair):
    m, size = pair
    rewritten = [*LEAVES[: m - 1], b"other", *LEAVES[m:size]]
    assert not merkle.proves_consistency(m, ROOTS[m], size, tree_hash(rewritten), subproof(m, rewritten))
    assert not merkle.proves_consistency(m, ROOTS[m], m, tree_hash(rewritten[:m]), [])
    proof = subproof(m, LEAVES[:size])
    assert not merkle.proves_consistency(size, ROOTS[size], m, ROOTS[m], proof)
    for wrong in spoilt(proof):
        assert not merkle.proves_consistency(m, ROOTS[m], size, ROOTS[size], wrong)
