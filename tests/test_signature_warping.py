"""The compiled kernels of the signature matcher, against plain statements of what they compute."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgematch.matchers.signature.channels import CHANNELS
from edgematch.matchers.signature.model import Fitted
from edgematch.matchers.signature.network import embed
from edgematch.matchers.signature.resample import CONTACT, MAX_GAP, RATE, X, resample
from edgematch.matchers.signature.warp import BAND, side_by_side, warp
from edgematch.samples.signature import Signature


def plain_cost(costs, band):
    n, m = costs.shape
    table = np.full((n + 1, m + 1), np.inf)
    table[0, 0] = 0
    for i, j in np.ndindex(n, m):
        if abs(j - i * (m - 1) // (n - 1)) <= band * m + m // (n - 1) + 1:
            table[i + 1, j + 1] = costs[i, j] + min(table[i, j], table[i, j + 1], table[i + 1, j])
    return table[n, m]


@given(st.integers(2, 50), st.integers(2, 50))
def test_warping_finds_a_path_at_least_as_cheap_as_any_in_the_band(n, m):
    random = np.random.default_rng([n, m])
    probe, before, reference = (random.normal(size=(count, 16)).astype(np.float32) for count in (n, 7, m))
    columns, starts = side_by_side([before, reference])
    cost, pairs = warp(probe, columns, starts[1], starts[2])
    path, costs = pairs[::-1] - (0, 7), np.abs(probe[:, None] - reference).sum(axis=2)
    assert path[0].tolist() == [0, 0] and path[-1].tolist() == [n - 1, m - 1]
    assert {*map(tuple, np.diff(path, axis=0))} <= {(0, 1), (1, 0), (1, 1)}
    assert cost == pytest.approx(costs[*path.T].sum(), rel=1e-4)
    assert cost <= plain_cost(costs, BAND) * 1.0001


def test_the_network_is_two_layers_beside_a_direct_one():
    network = Fitted.read().network
    frames = np.random.default_rng(0).normal(size=(9, CHANNELS)).astype(np.float32)
    windows = np.hstack([frames[np.clip(np.arange(9) + offset, 0, 8)] for offset in (-1, 0, 1)])
    expected = frames @ network.direct + np.maximum(windows @ network.inner + network.bias, 0) @ network.outer
    np.testing.assert_allclose(embed(frames, *network), expected, atol=1e-5)


def test_a_long_pause_is_a_lift_of_bounded_length():
    time = np.r_[np.arange(51), 6000 + np.arange(51)] / RATE
    path = resample(Signature(np.arange(102.0), np.arange(102.0) ** 2, time))
    assert path.seconds == pytest.approx(1 + MAX_GAP)
    np.testing.assert_allclose(path.rows[CONTACT], np.repeat([1, 0, 1], 50), atol=1e-4)


def test_a_hovering_pen_before_and_after_is_left_out():
    count = np.arange(300.0)
    path = resample(Signature(count, count % 7, count / RATE, None, (count > 100) & (count <= 200)))
    assert path.seconds == pytest.approx(1, abs=0.03)
    assert (np.diff(path.rows[X]) > 0).all()
