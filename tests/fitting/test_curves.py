"""The curves that each smoother draws."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import plm
from plm.options import SMOOTHERS

every_smoother = pytest.mark.parametrize("smoother", SMOOTHERS)


def wave(u):
    return 1.4 * np.sin(6 * u)


def step(u):
    return 3.0 * (u > 0.4)


def peaks(u):
    return sum(8 / (1 + np.abs(u - centre) / 0.01) ** 4 for centre in (0.2, 0.55, 0.8))


def doppler(u):
    return 8 * np.sqrt(u * (1 - u)) * np.sin(2.1 * np.pi / (u + 0.05))


def smooth(u, y, **keywords):
    return plm.fit("y ~ s(u)", {"u": u, "y": y}, **keywords)


def error(f, d, **keywords):
    return np.mean((smooth(d.u, f(d.u) + d.e, **keywords).fittedvalues - f(d.u)) ** 2)


@every_smoother
def test_an_exact_line_comes_back(draw, smoother):
    u = draw(151).u
    fit = smooth(u, 1 + 10 * u, smoother=smoother)
    assert_allclose(fit.resid, 0, atol=1e-5)
    assert_allclose(fit.curve(derivative=1, band=None)["estimate"], 10, atol=1e-3)


@every_smoother
def test_a_few_clear_levels_keep_their_means(draw, smoother):
    d = draw(200).assign(u=lambda d: d.t % 5, y=lambda d: 3 * np.cos(2.5 * d.u) + 0.1 * d.e)
    means = d.groupby("u").y.transform("mean")
    assert_allclose(smooth(d.u, d.y, smoother=smoother).fittedvalues, means, atol=0.01)


@every_smoother
@pytest.mark.parametrize(("n", "most"), [(30, 0.5), (151, 0.15), (3000, 0.01)])
def test_every_smoother_follows_a_smooth_curve(draw, smoother, n, most):
    assert error(wave, draw(n), smoother=smoother) < most


@every_smoother
def test_weights_reach_every_smoother(draw, smoother):
    d = draw(600).assign(w=lambda d: np.where(d.t % 2, 1, 1e-3))
    d["y"] = wave(d.u) + 0.2 * d.e / np.sqrt(d.w)
    fit = plm.fit("y ~ s(u)", d, weights="w", smoother=smoother)
    assert (fit.fittedvalues - wave(d.u)).std() < 0.12


def test_a_straight_line_is_given_few_degrees_of_freedom(draw):
    fits = (plm.fit("I(3 * u + e) ~ s(u)", draw(300, seed)) for seed in range(10))
    assert 1 - 1e-6 < np.mean([fit.edf["u"] for fit in fits]) < 2


@pytest.mark.parametrize("f", [step, peaks, doppler])
def test_adapting_beats_one_bandwidth_on_rough_curves(draw, f):
    assert error(f, draw(4000)) < 0.75 * error(f, draw(4000), smoother="local")


def test_a_jump_is_gained_only_by_the_default(draw):
    d = draw(1000)
    assert error(step, d) < 0.5 * error(step, d, smoother="spline")


def test_a_jump_stays_sharp_however_many_rows_share_a_bin(draw):
    assert 100_000 * error(step, draw(100_000)) < 40


def test_the_derivative_of_a_smooth_curve_is_close_and_has_no_ripples(draw):
    d, at = draw(2000), np.linspace(0.05, 0.95, 500)
    slopes = smooth(d.u, wave(d.u) + 0.3 * d.e).curve(None, at, None, derivative=1)["estimate"]
    assert_allclose(slopes, 8.4 * np.cos(6 * at), atol=1)
    assert np.abs(np.diff(slopes)).sum() < 1.2 * np.abs(np.diff(8.4 * np.cos(6 * at))).sum()


@pytest.mark.parametrize("n", [300, 5000])
def test_an_outlier_is_not_chased(draw, n):
    d = draw(n)
    clean, wild = (smooth(d.u, wave(d.u) + d.e + size * (d.t == 9)) for size in (0, 10))
    assert_allclose(wild.fittedvalues, clean.fittedvalues, atol=0.3)


def test_an_outlier_in_a_sparse_tail_is_not_chased(draw):
    d = draw(500).assign(u=lambda d: np.exp(d.z))
    lone = d.u.rank() == 498
    fit = smooth(d.u, np.log(d.u) + 0.3 * d.e + 6 * lone)
    assert fit.resid[lone].item() > 4.5


def test_rare_events_are_averaged_and_not_discarded(draw):
    d = draw(20_000)
    fit = smooth(d.u, 1.0 * (d.v < 0.01 + 0.03 * d.u))
    assert_allclose(fit.predict({"u": [0.2, 0.8]}), [0.016, 0.034], atol=0.005)


def test_doses_that_span_decades_are_joined_calmly(draw):
    u = np.repeat([0, 0.01, 0.1, 1, 10, 100, 1000], 20)
    fit = smooth(u, np.repeat([0, 0, 1, 3, 4, 4, 4], 20) + 0.1 * draw(140).e)
    assert fit.predict({"u": np.geomspace(1e-4, 1000, 300)}).between(-0.5, 4.5).all()


def test_serially_correlated_errors_are_not_chased(draw):
    d = draw(4000).assign(u=lambda d: d.t / 4000)
    d["y"] = wave(d.u) + lfilter([0.6], [1, -0.8], d.e)
    fit = plm.fit("y ~ s(u)", d, hac_lags=10, time="t")
    assert np.mean((fit.fittedvalues - wave(d.u)) ** 2) < 0.04


def test_cluster_effects_are_fitted_only_if_the_clusters_are_not_declared(draw):
    d = draw(2000).assign(id=lambda d: d.t // 50, u=lambda d: d.u.to_numpy()[d.id])
    d["y"] = wave(d.u) + 0.7 * (d.z.to_numpy()[d.id] + d.e)
    assert plm.fit("y ~ s(u)", d, cluster="id").edf["u"] < 9 < 15 < smooth(d.u, d.y).edf["u"]


def test_a_bandwidth_is_the_half_width_of_a_local_line(draw):
    d = draw(300).assign(u=lambda d: 100 * d.u, y=lambda d: wave(d.u / 100) + 0.3 * d.e)
    kernel = np.maximum(1 - ((d.u.to_numpy()[:, None] - d.u.to_numpy()) / 20) ** 2, 0)
    lines = [np.polyfit(d.u - at, d.y, 1, w=k**0.5)[1] for at, k in zip(d.u, kernel, strict=True)]
    assert (smooth(d.u, d.y, bandwidth=20).fittedvalues - lines).std() < 0.005


@pytest.mark.parametrize("smoother", ["auto", "local"])
def test_correlated_terms_are_separated(draw, smoother):
    d = draw(1500).assign(v=lambda d: 0.6 * d.u + 0.4 * d.v)
    fit = plm.fit("I(sin(6 * u) + 4 * v**2 + 0.2 * e) ~ s(u) + s(v)", d, smoother=smoother)
    for term, truth in {"u": np.sin(6 * d.u), "v": 4 * d.v**2}.items():
        assert (fit.curve(term, d[term], None)["estimate"] - truth).std() < 0.06


def test_ten_terms():
    u = np.random.default_rng(0).random((11, 1000))
    data = {f"u{j}": each for j, each in enumerate(u[:10])} | {"y": wave(u[:10]).sum(0) + u[10]}
    fit = plm.fit("y ~ " + " + ".join(f"s(u{j})" for j in range(10)), data)
    assert fit.scale == pytest.approx(1 / 12, rel=0.15)


def test_peaks_are_gained_only_by_the_default(draw):
    d = draw(3000)
    assert error(peaks, d) < 0.6 * error(peaks, d, smoother="spline")


@pytest.mark.parametrize("smoother", ["auto", "spline"])
def test_a_fast_wave_gains_knots(draw, smoother):
    assert error(lambda u: wave(30 * u), draw(3000), smoother=smoother) < 0.06


def test_the_error_in_beta_is_kept_out_of_the_curve(draw):
    kept, leaked = 0, 0
    for seed in range(25):
        d = draw(400, seed).assign(x=lambda d: 20 * d.u**2 + d.x, y=lambda d: d.x + 20 * d.u + d.e)
        fit = plm.fit("y ~ x + s(u)", d)
        kept += (fit.curve(at=d.u, band=None)["estimate"] - 20 * d.u).var()
        leaked += (smooth(d.u, d.y - fit.params["x"] * d.x).fittedvalues - 20 * d.u).var()
    assert kept < 0.85 * leaked


@pytest.mark.parametrize(("height", "cycles"), [(3, 4), (3, 8), (1, 8)])
def test_a_clear_wave_along_dates_is_not_taken_for_serial_correlation(draw, height, cycles):
    d = draw(1000)
    f, e = height * np.sin(2 * np.pi * cycles * d.t / 1000), lfilter([0.2], [1, -0.7], d.e)
    fit = smooth(pd.date_range("2020", periods=1000), f + e)
    assert fit.cov_type == "HAC" and np.var(fit.fittedvalues - f) < np.var(e) / 2


@pytest.mark.parametrize("years", [14, 25, 40])
def test_a_season_in_monthly_data_is_fitted(draw, years):
    months, t = pd.date_range("1980", periods=12 * years, freq="MS"), np.arange(12 * years)
    f = 2 * np.sin(2 * np.pi * t / 12) + t / len(t)
    fits = [smooth(months, f + draw(len(t), seed).e) for seed in range(4)]
    # A curve that followed all the slower waves too would keep a sixth of the noise, on average.
    assert np.mean([np.var(fit.fittedvalues - f) for fit in fits]) < 1 / 6


def test_a_wave_is_not_traced_with_peaks(draw):
    for seed in range(8):
        d = draw(500, seed)
        assert "peak" not in str(smooth(d.u, 2 * np.sin(28 * np.pi * d.u) + d.e).summary())


def test_shocks_to_a_few_periods_are_not_taken_for_a_curve():
    def edf(rng):
        t = np.arange(300) // 10
        d = {"y": rng.normal(size=30)[t] + rng.normal(size=300), "x": rng.normal(size=300), "t": t}
        return plm.fit("y ~ x + s(t)", d, hac_lags=3, time="t").edf.item()

    assert np.mean([edf(np.random.default_rng(seed)) for seed in range(12)]) < 4


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_survey_weights_give_a_smooth_curve_no_jumps_or_peaks(draw, family):
    def gains(seed):
        d = draw(600, seed).eval("w = w * exp(2 * u + x / 2)")
        eta = d.x / 3 + np.sin(5 * d.u) / 2
        y = eta + d.e / 2 if family == "gaussian" else np.random.default_rng(9).poisson(np.exp(eta))
        fit = plm.fit("y ~ x + s(u)", d.assign(y=y), family=family, weights="w")
        return " with " in fit._model.estimates.curves[0].description

    assert sum(map(gains, range(10))) <= 1


def test_a_wavy_curve_does_not_hide_the_persistence_of_the_errors():
    def edf(rng):
        t = np.arange(1000)
        y = 3 * np.sin(8 * np.pi * t / 1000) + lfilter([0.26], [1, -0.5], rng.normal(size=1000))
        return smooth(t, y, hac_lags=10, time="u").edf.iloc[0]

    assert np.mean([edf(np.random.default_rng(seed)) for seed in range(10)]) < 18
