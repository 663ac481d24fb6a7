from itertools import product

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from scipy.signal import lfilter

import plm
from plm.inference.crossings import exceedance
from plm.inference.shape import _match


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(
    ("term", "null", "smaller", "larger"),
    [
        ("s(k)", "constant", "1", "C(k)"),
        ("s(k)", "linear", "k", "C(k)"),
        ("s(k)", "quadratic", "k + I(k**2)", "C(k)"),
        ("s(k, by=g)", "equal", "C(k) + g", "C(k) * g"),
    ],
)
def test_on_four_values_it_is_the_classical_f_test(draw, term, null, smaller, larger, weights):
    d = draw(120).assign(k=lambda d: np.array([0, 1, 3, 4])[d.t % 4])
    d["y"] = d.x + 0.4 * np.cos(2 * d.k) + d.e
    result = plm.fit(f"y ~ x + {term}", d, cov_type="iid", weights=weights).test_shape(null=null)
    small, large = (
        smf.wls(f"y ~ x + {each}", d, weights=d.w if weights else 1).fit()
        for each in (smaller, larger)
    )
    statistic, pvalue, df = large.compare_f_test(small)
    assert result.df == (df, large.df_resid)
    assert_allclose([result.statistic, result.pvalue], [statistic, pvalue], rtol=1e-6)


def test_the_reference_has_the_moments_of_every_sign_flip():
    scores = np.random.default_rng(2).normal(size=(10, 3)) / 15
    shares = ((np.array(list(product([-1, 1], repeat=10))) @ scores) ** 2).sum(axis=1)
    first, second = _match(scores.T @ scores, (scores**2).sum(axis=1))
    assert_allclose(stats.beta(first / 2, second / 2).stats(), [shares.mean(), shares.var()])


def test_the_crossing_bound_is_exact_for_a_pair():
    inside = stats.multivariate_normal(cov=[[1, 0.6], [0.6, 1]]).cdf([1.7, 1.7])
    assert_allclose(exceedance(1.7, np.array([0.6])), 1 - inside, rtol=1e-3)


def test_the_search_over_sizes_is_paid_for(draw):
    result = plm.fit("I(0.4 * sin(6 * u) + e) ~ x + s(u)", draw(400)).test_shape()
    assert 1.3 < result.pvalue / stats.f.sf(result.statistic, *result.df) <= 4


@pytest.mark.parametrize("weights", [None, "w"])
def test_size_under_unequal_variances(draw, weights):
    formula = "I(x + 2 * u + (0.1 + 20 * (u - 0.5)**4) * e) ~ x + s(u, df=2)"
    fits = (plm.fit(formula, draw(150, seed), weights=weights) for seed in range(60))
    pvalues = np.array([fit.test_shape().pvalue for fit in fits])
    assert np.sum(pvalues < 0.05) <= 8 and 0.35 < pvalues.mean() < 0.7


@pytest.mark.parametrize("keywords", [{"cluster": "id"}, {"hac_lags": 9, "time": "t"}])
def test_dependent_errors_are_not_taken_for_a_curve(draw, keywords):
    naive, aware = 0, 0
    for seed in range(15):
        d = draw(600, seed).assign(id=np.arange(600) // 10)
        d = d.assign(u=np.sort(d.u), y=d.z.to_numpy()[d.id] + d.e)
        naive += plm.fit("y ~ s(u, df=2)", d).test_shape().pvalue < 0.05
        aware += plm.fit("y ~ s(u, df=2)", d, **keywords).test_shape().pvalue < 0.05
    assert aware <= 3 and naive >= 13


@pytest.mark.parametrize("times", [pd.date_range("2020-01-01", periods=500), np.arange(500)])
def test_serial_errors_that_were_not_declared_are_not_taken_for_a_curve(draw, times):
    rejected = 0
    for seed in range(15):
        y = np.arange(500) / 200 + lfilter([1], [1, -0.6], draw(500, seed).e)
        fit = plm.fit("y ~ s(u)", {"y": y, "u": times})
        rejected += fit.test_shape().pvalue < 0.05
    assert rejected <= 3
    assert "serial correlation" in fit.summary().methods
    assert fit.cov_type == "HAC"


def test_independent_errors_in_time_keep_hc2(data):
    days = pd.date_range("2020-01-01", periods=200)
    assert plm.fit("y ~ x + s(u)", data.assign(u=days)).cov_type == "robust"


def test_it_finds_a_fast_wiggle_in_the_right_term(draw):
    fit = plm.fit("I(x + u + 0.7 * sin(60 * v) + e) ~ x + s(u) + s(v)", draw(1000))
    assert fit.test_shape("v", "quadratic").pvalue < 1e-6 < 0.01 < fit.test_shape("u").pvalue


def test_a_correlated_term_does_not_lend_its_curve(draw):
    d = draw(600).assign(v=lambda d: d.u + 0.3 * d.v)
    fit = plm.fit("I(sin(6 * u) + 0.3 * e) ~ s(u) + s(v)", d)
    assert fit.test_shape("v", "constant").pvalue > 0.01


def test_too_few_distinct_values(draw):
    with pytest.raises(ValueError, match="is linear.*distinct values"):
        plm.fit("e ~ x + s(I(t % 2))", draw(50)).test_shape()


def test_the_finest_spline_is_tried_unless_a_coarser_one_has_decided(draw):
    d = draw(3000).eval("bend = 9 * u**2 + e").eval("wiggle = sin(300 * u) / 2 + e")
    bend, wiggle = (plm.fit(f"{y} ~ x + s(u)", d).test_shape() for y in ("bend", "wiggle"))
    assert "best of 3" in bend.distribution and bend.pvalue < 1e-20
    assert "best of 4" in wiggle.distribution and wiggle.pvalue < 1e-10
