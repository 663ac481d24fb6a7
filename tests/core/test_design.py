"""The products that are formed without the design matrix, against that matrix."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from plm.core.cells import Cells, is_nested
from plm.core.dependence import MAX_GROUPS, Dependence
from plm.core.design import Block, Design, cholesky
from plm.fitting.workspace import set_up
from plm.formula.problem import prepare, problem_of
from plm.formula.sampling import Sampling
from plm.terms.build import coordinates


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("terms", ["s(u) + s(v, by=z)", "s(u, by=g) + s(v, period=0.3)"])
def test_products_match_the_dense_matrix(draw, terms, weights):
    d = draw(90)
    problem = problem_of(*prepare(f"e ~ x + {terms}", d, Sampling(weights), {}))
    basis, e, groups = set_up(problem).basis, d.e.to_numpy(), d.id.to_numpy()
    # The coefficients of a by variable come last, as a term of their own.
    smooths = [*problem.smooths, *(smooth for smooth in problem.smooths if smooth.by)]
    pairs = zip(basis.terms, smooths, strict=True)
    z = np.hstack([t.evaluate(coordinates(s, problem.u), np.eye(t.size), 0) for t, s in pairs])
    w = np.ones(90) if weights is None else problem.weights
    z -= np.average(z, axis=0, weights=w)
    assert_allclose(basis.design.expand(np.eye(z.shape[1])), z.T, atol=1e-7)
    assert_allclose(basis.design.collect(e), e @ z, atol=1e-6)
    assert_allclose(basis.design.rows(np.array([7, 3])), z[[7, 3]], atol=1e-7)
    assert_allclose(basis.design.reader(z[:2].T)(slice(5, 9)), z[5:9] @ z[:2].T, atol=1e-6)
    assert_allclose(basis.gram, z.T * w @ z, atol=1e-6)
    apart = np.abs(groups - groups[:, None])
    for dependence, linked in [
        (Dependence(), np.eye(90)),
        (Dependence(groups), apart == 0),
        (Dependence(groups, 2), np.maximum(1 - apart / 6, 0)),  # curves take twice the window
    ]:
        assert_allclose(dependence.meat(basis.design, e), z.T * e @ linked * e @ z, atol=1e-6)


def test_many_clusters_are_merged_whole():
    merged = Dependence(np.arange(30_000) // 3).coarse.groups
    assert merged.max() < MAX_GROUPS and not np.ptp(merged.reshape(-1, 3), axis=1).any()


def test_a_matrix_that_is_not_positive_definite_is_not_passed_over():
    with pytest.raises(np.linalg.LinAlgError):
        cholesky(np.array([[1.0, 2.0], [2.0, 1.0]]))


@pytest.mark.parametrize("term", ["s(u, k=90)", "s(u, by=g)", "s(u, v)", "s(u, period=1, k=60)"])
def test_the_strips_of_a_wide_table_give_its_products(draw, term):
    d = draw(600)
    basis = set_up(problem_of(*prepare(f"e ~ x + {term}", d, Sampling(), {}))).basis
    block, rng = basis.plain.blocks[0], np.random.default_rng(0)
    table, weights = block.table, rng.random(len(block.table))
    assert 0 < sum(part.size for _, _, part in block.strips) < 0.8 * table.size
    assert_allclose(block.gram(weights), table.T * weights @ table, atol=1e-12)
    assert_allclose(block.times(table[:3].T), table @ table[:3].T, atol=1e-12)


@pytest.mark.parametrize("nested", [True, False])
def test_totals_by_group_whether_or_not_the_cells_lie_within_them(nested):
    rng = np.random.default_rng(0)
    codes, table, values = rng.integers(900, size=5000), rng.random((900, 3)), rng.random(5000)
    groups = codes // 3
    groups[-1] = (groups[-1] + (not nested)) % 300  # one row, past the first glance
    cells, design = Cells(codes, 900), table[codes] - 0.5
    assert is_nested(cells, groups) == nested
    totals = Design([Block(cells, table, slice(3))], np.full(3, 0.5), 5000).totals
    assert_allclose(totals(Cells(groups, 300), values), np.eye(300)[groups].T * values @ design)
