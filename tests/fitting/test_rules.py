"""The rules that the default obeys, whatever else is in the model."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from scipy.special import expit

import plm

MODELS = {
    "one curve": ("y ~ x + s(t)", {}),
    "two curves": ("y ~ x + s(t) + s(v)", {}),
    "a step": ("y ~ x + late + s(t)", {}),
    "groups": ("y ~ x + g + s(t, by=g)", {}),
    "varying": ("y ~ x + s(t, by=z)", {}),
    "effects": ("y ~ x + s(t) | g", {}),
    "instruments": ("y ~ s(t) | x ~ z", {}),
    "differences": ("y ~ x + s(t)", {"order": 2}),
    "weights": ("y ~ x + s(t)", {"weights": "w"}),
    "logit": ("event ~ x + g + s(t)", {"family": "binomial"}),
    "counts": ("count ~ x + s(t) | g", {"family": "poisson"}),
}


def series(draw):
    """Three groups in 120 periods, whose errors persist in time and are shared in clusters."""
    d, rng = draw(360).assign(t=lambda d: d.t // 3), np.random.default_rng(1)
    shocks = lfilter([0.5], [1, -0.6], rng.normal(size=120))[d.t] + rng.normal(size=30)[d.id] / 2
    d["x"] += d.z + np.sin(d.t / 4)
    eta = d.x / 2 + np.sin(d.t / 4) + shocks
    outcomes = {"event": rng.random(360) < expit(eta), "count": rng.poisson(np.exp(eta / 2 + 1))}
    return d.assign(y=eta + d.e / 2, late=1.0 * (d.t > 70), k=d.index % 7, **outcomes)


@pytest.mark.parametrize("model", MODELS)
def test_nothing_that_is_said_of_the_errors_moves_a_slope(draw, model):
    d, (formula, keywords) = series(draw), MODELS[model]
    dated = d.assign(t=pd.Timestamp("2020") + pd.to_timedelta(d.t, "D"))
    plain = plm.fit(formula, d, cov_type="iid", **keywords)
    for data, errors in [
        (d, {}),
        (dated, {}),
        (d, {"cluster": "id"}),
        (d, {"cluster": ["id", "k"]}),
        (dated, {"hac_lags": 4, "time": "t"}),
    ]:
        fit = plm.fit(formula, data, **keywords, **errors)
        assert_allclose(fit.params[1:], plain.params[1:], atol=1e-7, err_msg=str(errors))
        assert abs(fit.bse["x"] / plain.bse["x"] - 1) > 1e-4


@pytest.mark.parametrize("model", ["one curve", "groups", "counts"])
def test_the_type_of_a_time_changes_nothing(draw, model):
    d, (formula, keywords) = series(draw), MODELS[model]
    numbers, dates = (
        plm.fit(formula, d.assign(t=t), **keywords)
        for t in (1900 + d.t, pd.Timestamp("2020") + pd.to_timedelta(d.t, "D"))
    )
    assert numbers.cov_type == dates.cov_type == "HAC"
    assert_allclose(numbers.bse, dates.bse, rtol=1e-4)
    assert_allclose(numbers.predict(se=True), dates.predict(se=True), rtol=1e-3)


def wave(d):
    return np.sin(40 * np.pi * d.u)


def shocks(d):
    return np.random.default_rng(1).normal(size=50)[d.t % 50]


def bumps(d):
    centres = np.random.default_rng(1).uniform(0.1, 0.9, (8, 2))
    return sum(3 * np.exp(-((d.u - a) ** 2 + (d.v - b) ** 2) / 0.0072) for a, b in centres)


# The model, what x and y share, and a model that is too stiff to follow that.
SHARED = {
    "a second term": ("y ~ x + s(u) + s(v)", wave, "y ~ x + s(u, k=8) + s(v)"),
    "an effect": ("y ~ x + s(period) | unit", shocks, "y ~ x + s(period, k=8) | unit"),
    "groups": ("y ~ x + s(u, by=g)", wave, "y ~ x + s(u, by=g, k=8)"),
    "each group's own": (
        "y ~ x + s(u, by=g)",
        lambda d: np.sin(30 * d.u + 2 * d.t % 6),
        "y ~ x + s(u, by=g, k=5)",
    ),
    "a surface": ("y ~ x + s(u, v)", bumps, "y ~ x + s(u, v, k=16)"),
    "an instrument": ("y ~ s(u) + s(v) | x ~ z", wave, "y ~ s(u, k=8) + s(v) | x ~ z"),
    "a link": ("count ~ x + s(u) + s(v)", wave, "count ~ x + s(u, k=8) + s(v)"),
}


@pytest.mark.parametrize("case", SHARED)
def test_the_adjustment_follows_what_the_regressor_shares_with_the_outcome(draw, case):
    d, (formula, shared, stiff) = draw(1500), SHARED[case]
    f = shared(d)
    d = d.assign(period=d.t % 50, unit=d.t // 50, x=f + (d.x / 4 + d.z) / 2, z=f + d.z / 2)
    eta = 0.5 * d.x + f
    d = d.assign(y=eta + d.e, count=np.random.default_rng(2).poisson(np.exp(eta.clip(None, 6))))
    keywords = {"family": "poisson"} if case == "a link" else {}
    fit, biased = (plm.fit(each, d, **keywords) for each in (formula, stiff))
    trip = fit._model.trip
    allowance = 0 if trip.linear.bias is None else trip.space.units[1, 1] * trip.linear.bias[0]
    noise = np.sqrt(fit.bse["x"] ** 2 - allowance**2)
    assert abs(fit.params["x"] - 0.5) < 3 * noise < 0.21  # the least possible is 0.15
    assert biased.params["x"] - 0.5 > 4 * noise


@pytest.mark.parametrize("weights", [None, "w"])
def test_a_varying_coefficient_does_not_chase_its_own_regressor(draw, weights):
    d = draw(360).eval("y = x + (1 + sin(5 * u)) * z + e / 5")
    fit = plm.fit("y ~ x + s(u, by=z)", d, weights=weights)
    assert fit._model.trip.adjustment.parts[0].size <= 16


@pytest.mark.parametrize(
    ("formula", "keywords"),
    [
        ("y ~ x + {}", {}),
        ("y ~ x + late + {}", {"cluster": "id"}),
        ("y ~ x + {} | g", {"weights": "w"}),
        ("y ~ {} | x ~ z", {"cov_type": "iid"}),
        ("event ~ x + {}", {"family": "binomial", "cluster": "id"}),
    ],
)
def test_one_degree_of_freedom_is_the_linear_term(draw, formula, keywords):
    d = series(draw).assign(t=lambda d: d.t + d.u)
    curve, line = (plm.fit(formula.format(term), d, **keywords) for term in ("s(t, df=1)", "t"))
    names, tolerance = curve.params.index[1:], 1e-3 if "family" in keywords else 1e-7
    assert_allclose(curve.params[names], line.params[names], rtol=tolerance)
    assert_allclose(curve.bse[names], line.bse[names], rtol=0.02)


@pytest.mark.parametrize(("size", "df"), [("df=3", 3), ("df=14", 14), ("df=98", 98), ("k=20", 19)])
def test_a_size_that_is_given_is_the_adjustments(draw, size, df):
    d = draw(1000).assign(x=lambda d: wave(d) + d.x / 2, y=lambda d: d.x + wave(d) + d.e)
    fit = plm.fit(f"y ~ x + s(u, {size})", d)
    assert fit.summary().facts["Adjustment"] == f"{df} df in u"
    assert fit._model.trip.adjustment.projection.rank == df
    peer = smf.ols(f"y ~ x + bs(u, {df})", d).fit()
    assert fit.params["x"] == pytest.approx(peer.params["x"], abs=peer.bse["x"] / 2)
