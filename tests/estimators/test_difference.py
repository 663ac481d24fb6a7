"""Differencing on top of the adjustment, against the paper's differences written out."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import toeplitz

import plm
from plm.core.cells import find_ties
from plm.estimators import sequences
from plm.estimators.neighbours import Neighbours

FORMULA = "y ~ x + z + s(u)"


def residual_maker(fit):
    """I - H, for the intercept and the regression spline that the fit chose. Rows are sorted."""
    projection = fit._model.trip.adjustment.projection
    z = np.vstack([np.ones(fit.nobs), projection.basis.design.expand(projection.root.T)])
    return np.eye(fit.nobs) - np.linalg.pinv(z) @ z


def paper(n, sequence):
    """D'D for differences with this sequence. Near the ends each row keeps a sum of zero."""
    products = np.correlate(sequence, sequence, "full")[len(sequence) :]
    a = toeplitz(np.r_[0, products, np.zeros(n - len(sequence))])
    return a - np.diag(a.sum(axis=1))


@pytest.mark.parametrize(
    ("keywords", "operator"),
    [
        ({"order": 1}, lambda u: np.diff(np.eye(80)) @ np.diff(np.eye(80)).T),
        ({"order": 4}, lambda u: paper(80, sequences.optimal(4))),
        ({"order": 3, "sequence": "spike"}, lambda u: paper(80, sequences.spike(3))),
        ({"sequence": np.array([1, -2, 1]) / 6**0.5}, lambda u: paper(80, np.array([1, -2, 1]))),
        ({"order": 3}, lambda u: Neighbours.optimal(80, 3, find_ties(u))(np.eye(80))),
    ],
    ids=["first", "optimal", "spike", "own", "tied"],
)
def test_estimate_and_covariance_match_the_dense_formula(draw, keywords, operator):
    d = draw(80).assign(u=lambda d: np.sort(d.u).round(2 if keywords == {"order": 3} else 9))
    d["y"] = d.x + np.sin(6 * d.u) + d.e
    fit = plm.fit(FORMULA, d, cov_type="iid", **keywords)
    m, x = residual_maker(fit), d[["x", "z"]]
    w = m @ operator(d.u.to_numpy()) @ m @ x.to_numpy()
    g = w @ np.linalg.inv(x.T @ w)
    assert_allclose(fit.params[1:], d.y @ g, atol=1e-7)
    variance = fit.cov_params().iloc[1:, 1:].to_numpy() / (g.T @ g)
    assert_allclose(variance, variance[0, 0], rtol=1e-6)
    assert variance[0, 0] == pytest.approx(d.e.var(), rel=0.3)


@pytest.mark.parametrize("cov_type", ["iid", "robust"])
@pytest.mark.parametrize("order", [1, 2, 8])
def test_the_variance_has_the_papers_factor(draw, order, cov_type):
    fit = plm.fit("I(x + sin(6 * u) + e) ~ x + s(u)", draw(8000), order=order, cov_type=cov_type)
    assert 8000 * fit.bse["x"] ** 2 == pytest.approx(1 + 1 / (2 * order), rel=0.1)


@pytest.mark.parametrize(("n", "order"), [(20, 4), (100, 16), (500, 32), (5000, 64)])
def test_an_order_that_is_not_given_follows_the_rows(draw, n, order):
    d = draw(n).eval("y = x + e")
    chosen, given = plm.fit(FORMULA, d, method="difference"), plm.fit(FORMULA, d, order=order)
    assert_allclose(chosen.params, given.params)
    assert given.summary().facts["Method"] == "difference"


def test_weights_bring_the_variance_to_the_weighted_bound(draw):
    d = draw(4000).assign(w=lambda d: np.where(d.v < 0.5, 0.2, 1.8) * (0.2 + 1.6 * d.u))
    fit = plm.fit("I(x + e / sqrt(w)) ~ x + s(u)", d, weights="w", order=32, cov_type="iid")
    assert fit.bse["x"] ** 2 * (d.w @ d.x**2) == pytest.approx(1.02 * d.e.var(), rel=0.05)


def test_unequal_variances_are_not_understated_by_differencing(draw):
    d = draw(20_000).sort_values("u")
    spread, g = np.abs(d.x.to_numpy()), -np.diff(np.diff(d.x), prepend=0, append=0)
    fit = plm.fit("y ~ x + s(u)", d.assign(y=d.x + spread * d.e), order=1)
    assert 0.97 < fit.bse["x"] / (np.linalg.norm(g * spread) / (g @ d.x)) < 1.15


@pytest.mark.parametrize("method", ["difference", "spline"])
def test_the_spline_grows_to_follow_a_fast_season_in_the_regressor(draw, method):
    d = draw(2000).assign(f=lambda d: np.sin(60 * np.pi * d.u), x=lambda d: d.f + 0.2 * d.x)
    fit = plm.fit("I(x + f + e) ~ x + s(u)", d, method=method)
    assert int(fit.summary().facts["Adjustment"].split()[0]) > 60
    assert abs(fit.params["x"] - 1) < 3 * fit.bse["x"] < 0.45
