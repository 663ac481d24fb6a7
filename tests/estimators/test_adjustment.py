"""How far the adjustment grows, and that it is least squares beside what it took."""

import numpy as np
import pytest
import statsmodels.formula.api as smf

import plm
from plm.inference.sandwich import estimate_covariance


def parts(fit):
    return fit._model.trip.adjustment.parts


def test_shocks_to_many_periods_end_in_a_dummy_for_each(draw):
    d = draw(2400).assign(t=lambda d: d.t // 6)
    shock = d.z.to_numpy()[d.t]
    d = d.assign(x=shock + d.x, y=2 * shock + d.x + d.e)
    fit = plm.fit("y ~ x + s(t)", d, cov_type="iid")
    peer = plm.fit("y ~ x | t", d, cov_type="iid")
    assert "a dummy for each of 400 values" in fit.summary().facts["Adjustment"]
    assert fit.params["x"] == pytest.approx(peer.params["x"])
    assert fit.bse["x"] == pytest.approx(peer.bse["x"])


def test_a_wave_in_the_regressor_is_followed_though_the_outcome_hardly_shows_it(draw):
    d = draw(1000).eval("x = sin(60 * u) + x / 2").eval("y = x + e")
    assert 20 <= parts(plm.fit("y ~ x + s(u)", d))[0].size <= 100


def test_a_random_walk_is_not_followed_to_the_end(draw):
    d = draw(1000).assign(x=lambda d: d.x.cumsum()).eval("y = x + e")
    assert parts(plm.fit("y ~ x + s(t)", d, cov_type="iid"))[0].size <= 24


def test_what_many_groups_share_is_removed_once(draw):
    d = draw(900).assign(g=lambda d: "g" + (d.t % 15).astype(str), f=lambda d: np.sin(50 * d.u))
    d = d.eval("x = f + x / 2").eval("y = x + f + e")
    fit = plm.fit("y ~ x + s(u, by=g)", d)
    own, *_, shared = parts(fit)
    assert own.size <= 15 * 4 and shared.size >= 16
    assert abs(fit.params["x"] - 1) < 3 * fit.bse["x"] < 0.25


def test_a_step_does_not_hold_back_the_other_regressors(draw):
    d = draw(1500).assign(f=lambda d: np.sin(90 * d.u), late=lambda d: 1.0 * (d.u > 0.5))
    d = d.eval("x = f + x / 2").eval("y = x + late + f / 3 + e")
    fit, peer = plm.fit("y ~ x + late + s(u)", d), smf.ols("y ~ x + late + f", d).fit()
    assert fit.params["x"] == pytest.approx(peer.params["x"], abs=peer.bse["x"])
    assert fit.bse["x"] == pytest.approx(peer.bse["x"], rel=0.1)


def test_a_bias_that_there_is_no_room_to_remove_is_added_to_the_variance(draw):
    d = draw(200).assign(f=lambda d: 3 * (np.floor(25 * d.u) % 2))
    fit = plm.fit("I(x + 3 * f + e) ~ I(x + f) + s(u)", d)
    trip = fit._model.trip
    sandwich = estimate_covariance(trip.linear, trip.dependence, True, trip.space.units).matrix
    bias = trip.space.units[1, 1] * trip.linear.bias.item()
    assert 0.2 < bias / (fit.params.iloc[1] - 1) < 2
    assert fit.bse.iloc[1] ** 2 == pytest.approx(sandwich[1, 1] + bias**2)


def test_a_slight_leverage_taken_at_its_mean_hardly_moves_an_error(draw, monkeypatch):
    d = draw(3000).assign(u=lambda d: np.exp(2 * d.z)).eval("y = x + log(u) + (1 + abs(x)) * e")
    quick = plm.fit("y ~ x + s(u, k=8)", d).bse["x"]
    monkeypatch.setattr("plm.estimators.projection.SLIGHT", 0)
    exact = plm.fit("y ~ x + s(u, k=8)", d).bse["x"]
    assert quick != exact and quick == pytest.approx(exact, rel=0.001)


def test_a_level_with_one_row_does_not_grow_the_adjustment(draw):
    d = draw(400).assign(rare=lambda d: 1.0 * (d.t == 77), y=lambda d: d.x + np.sin(6 * d.u) + d.e)
    assert parts(plm.fit("y ~ x + rare + s(u)", d))[0].size <= 8
