from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plm.core.cells import find_ties
from plm.estimators import sequences
from plm.estimators.neighbours import Neighbours


def pair_weights(n, lag_weights):
    lag = np.abs(np.subtract.outer(np.arange(n), np.arange(n)))
    return np.concatenate(([0], lag_weights, np.zeros(n)))[lag]


def over_all_orders(matrix, u):
    groups = [np.flatnonzero(u == value) for value in np.unique(u)]
    orders = [np.concatenate(parts) for parts in product(*map(permutations, groups))]
    return np.mean([matrix[np.ix_(order, order)] for order in orders], axis=0)


def laplacian(pairs):
    return np.diag(pairs.sum(axis=1)) - pairs


@pytest.mark.parametrize("d", [sequences.optimal(3), sequences.spike(3)])
def test_interior_rows_are_the_papers_operator(d):
    n, m = 15, 3
    L = np.array([np.pad(d, (i, n - m - 1 - i)) for i in range(n - m)])
    ours = Neighbours(n, -sequences.autocovariances(d))(np.eye(n))
    np.testing.assert_allclose(ours[m:-m], (L.T @ L)[m:-m], atol=1e-12)


@given(
    sizes=st.lists(st.integers(1, 3), min_size=3, max_size=5),
    order=st.integers(1, 6),
    spike=st.booleans(),
    weighted=st.booleans(),
)
def test_tie_average_equals_full_enumeration(sizes, order, spike, weighted):
    u = np.repeat(np.arange(len(sizes)), sizes)
    n, m = len(u), min(order, len(u) - 1)
    weights = -sequences.autocovariances(sequences.spike(m)) if spike else np.full(m, 0.5 / m)
    t = np.random.default_rng(n).uniform(0.5, 2, n) if weighted else None
    pairs = over_all_orders(pair_weights(n, weights), u)
    expected = laplacian(pairs if t is None else pairs * np.outer(t, t))
    ours = Neighbours(n, weights, find_ties(u), t)(np.eye(n))
    np.testing.assert_allclose(ours, expected, atol=1e-12)


def test_long_rows_cross_block_edges_unchanged():
    v = np.random.default_rng(0).normal(size=70_000)
    kernel = np.r_[np.ones(5), 0, np.ones(5)] / 10
    ours = Neighbours.optimal(len(v), 5).gather(v)
    np.testing.assert_allclose(ours, np.convolve(v, kernel, "same"), atol=1e-12)
