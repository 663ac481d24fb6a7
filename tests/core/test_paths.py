"""Paths through the rows, against explicit dummies and cosines."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from plm.core.bins import gather
from plm.core.cells import Cells
from plm.core.paths import SIDE, Path


def tied(n=60):
    """Rows at up to 17 values, in three groups of which the last has few of those."""
    rng = np.random.default_rng(0)
    u, groups = rng.integers(17, size=n) ** 2.0, rng.integers(3, size=n)
    return u, np.where((groups == 2) & (u > 30), 0, groups), np.exp(rng.normal(size=n))


def cosines(size):
    """The orthonormal cosine waves, one to a row."""
    waves = np.cos(np.pi * np.outer(np.arange(size), np.arange(size) + 0.5) / size)
    return waves / np.linalg.norm(waves, axis=1, keepdims=True)


def test_a_path_numbers_the_distinct_values_in_order():
    u, groups, _ = tied()
    path = Path.along(gather(u, 768))
    assert_array_equal(path.cells.codes, np.unique(u, return_inverse=True)[1])
    grouped = path.within(Cells(groups, 3))
    assert_array_equal(grouped.cells.codes, np.unique(1e3 * groups + u, return_inverse=True)[1])
    assert_array_equal(np.diff(grouped.edges), [len(set(u[groups == g])) for g in range(3)])


def test_the_spectrum_is_the_cosine_transform_of_the_scaled_means():
    u, _, w = tied()
    path, D = Path.along(gather(u, 768)), 1.0 * (np.unique(u)[:, None] == u)
    expected = cosines(len(D)) @ (D * w / np.sqrt(D @ w)[:, None])
    assert_allclose(path.spectrum(path.means(np.eye(60), w)).T, expected, atol=1e-12)


@pytest.mark.parametrize("by", [None, "factor", "number"])
def test_independent_noise_stays_independent_and_keeps_its_variance(by):
    u, groups, w = tied()
    path = Path.along(gather(u, 768))
    if by == "factor":
        path = path.within(Cells(groups, 3))
    elif by == "number":
        path = Path(path.cells, path.edges, np.sin(np.arange(1.0, 61)))
    waves = path.spectrum(path.means(np.diag(w**-0.5), w))
    assert_allclose(waves.T @ waves, np.eye(path.cells.size), atol=1e-12)


def test_groups_give_their_slowest_waves_first():
    u, groups, _ = tied()
    path = Path.along(gather(u, 768)).within(Cells(groups, 3))
    waves = path.spectrum(np.eye(path.cells.size)).T
    turns = [np.count_nonzero(np.diff(wave[np.abs(wave) > 1e-12] > 0)) for wave in waves]
    assert turns == sorted(turns)
    ranks = np.arange(20)
    assert_array_equal(path.waves_below(ranks), np.searchsorted(turns, ranks, "right"))


def test_neighbours_on_hilberts_curve_adjoin():
    squares = np.indices((SIDE, SIDE)).reshape(2, -1)
    codes = Path.across(*(gather(1.0 * each) for each in squares)).cells.codes
    assert_array_equal(np.sort(codes), np.arange(SIDE**2))
    walk = squares[:, codes.argsort()]
    assert (np.abs(np.diff(walk)).sum(axis=0) == 1).all()
    # Unlike a path that goes to and fro, it fills each block before it leaves.
    assert (np.ptp(walk.reshape(2, -1, 64), axis=2) == 7).all()


@pytest.mark.parametrize("count", [1, 2, 5, 40])
def test_merged_runs_are_even_and_stay_within_a_group(count):
    u, groups, _ = tied()
    path = Path.along(gather(u, 768)).within(Cells(groups, 3))
    merged = path.merged(count)
    assert not merged.varies(groups).any() and not path.cells.varies(merged.codes).any()
    for group in range(3):
        own = groups == group
        runs = merged.codes[own][np.unique(u[own], return_index=True)[1]]
        lengths = np.bincount(runs - runs[0])
        assert (np.diff(runs) >= 0).all()
        assert len(lengths) == min(count, len(runs)) and np.ptp(lengths) <= 1
