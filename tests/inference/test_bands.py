"""Standard errors of curves, effects and predictions."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from scipy.signal import lfilter

import plm
from plm.inference.bands import Piece

AT = np.linspace(0.05, 0.95, 19)


def multiple(table):
    return ((table["upper"] - table["estimate"]) / table["se"]).to_numpy()


def shared(d, column):
    """A column whose values are the same within each cluster of six rows."""
    return d[column].to_numpy()[d.t // 6]


@pytest.mark.parametrize("sampling", ["unequal variances", "weights", "clusters", "lags"])
def test_a_straight_curve_has_the_sandwich_of_least_squares(draw, sampling):
    d, keywords, theirs = draw(1800).assign(id=lambda d: d.t // 6), {}, ("HC2", None)
    d["y"] = d.e * (0.1 + 8 * (d.u - 0.5) ** 2)
    if sampling == "weights":
        d, keywords = d.assign(y=d.e / d.w, w=d.w**2), {"weights": "w"}
    elif sampling == "clusters":
        d = d.assign(u=shared(d, "u"), y=d.e + 2 * shared(d, "z"))
        keywords, theirs = {"cluster": "id"}, ("cluster", {"groups": d.id})
    elif sampling == "lags":
        d = d.assign(u=shared(d, "u"), y=d.e + 2 * shared(d, "z"))
        # Clusters give the truth. Newey and West's sum is a fifth too small here.
        keywords, theirs = {"hac_lags": 12, "time": "t"}, ("cluster", {"groups": d.id})
    model = smf.wls("y ~ x + u", d, weights=d.w if sampling == "weights" else 1)
    peer = model.fit(cov_type=theirs[0], cov_kwds=theirs[1])
    assert abs(peer.bse["u"] / smf.ols("y ~ x + u", d).fit().bse["u"] - 1) > 0.25
    fit, se = plm.fit("y ~ x + s(u, df=1)", d, **keywords), pytest.approx(peer.bse["u"], rel=0.12)
    assert fit.average_slope().se == se
    assert fit.effect("u", 0.25, 0.75).se * 2 == se
    assert fit.curve(at=0.3, derivative=1, se=True)["se"].item() == se
    new = pd.DataFrame({"x": 0, "u": AT})
    assert_allclose(fit.predict(new, se=True)["se"], peer.get_prediction(new).se_mean, rtol=0.2)


def test_a_fixed_smoother_has_its_own_variance_and_little_more(draw):
    d = draw(60).assign(y=lambda d: np.sin(5 * d.u) + 0.3 * d.e)
    fit = plm.fit("y ~ s(u, df=6)", d, cov_type="iid")
    moved = (plm.fit("y ~ s(u, df=6)", d.assign(y=d.y + 1e-4 * row)) for row in np.eye(60))
    hat = np.array([each.fittedvalues - fit.fittedvalues for each in moved]).T / 1e-4
    assert hat.trace() == pytest.approx(7, abs=0.1)
    ratio = fit.predict(se=True)["se"] / np.sqrt(fit.scale * np.sum(hat**2, axis=1))
    assert ratio.median() > 1.02 and ratio.quantile(0.9) < 1.8  # the excess allows for bias


def test_an_interval_for_the_mean_includes_the_error_in_beta(data):
    fit = plm.fit("y ~ x + s(u)", data)
    table = fit.predict({"x": [-50, 0, 50], "u": 0.5}, "mean", se=True)
    assert np.diff(table["se"] ** 2, 2).item() / 2 / 50**2 == pytest.approx(fit.bse["x"] ** 2, 1e-3)
    assert_allclose(multiple(table), 1.98, atol=0.03)
    curve = fit.curve(at=0.5, se=True)["se"].item()
    assert table["se"][1] == pytest.approx(np.hypot(curve, fit.bse["Intercept"]), rel=0.05)


def test_a_curve_includes_the_error_in_beta_where_x_follows_u(draw):
    d = draw(500).assign(x=lambda d: 10 * d.u + 0.3 * d.x)
    fit = plm.fit("I(x + e) ~ x + s(u)", d)
    assert fit.average_slope().se == pytest.approx(10 * fit.bse["x"], rel=0.2)
    # At a typical x the two errors cancel.
    assert fit.predict({"x": 9, "u": 0.9}, se=True)["se"].item() < 2 * fit.bse["x"]


@pytest.mark.parametrize("alpha", [0.05, 0.2])
def test_a_simultaneous_band_has_the_level_of_its_process(data, alpha):
    fit = plm.fit("y ~ x + s(u)", data)
    loadings = fit._model.errors.loadings(
        [Piece(0, np.linspace(0, 1, 21)[None])], np.zeros((21, 2))
    )
    draws = np.random.default_rng(0).normal(size=(20_000, loadings.shape[1])) @ loadings.T
    draws /= draws.std(axis=0)
    critical = np.quantile(np.abs(draws).max(axis=1), 1 - alpha)
    whole = multiple(fit.curve(at=AT, band="simultaneous", se=True, alpha=alpha))
    assert_allclose(whole, critical + 0.1, atol=0.15)  # 21 points miss a little of the maximum
    single = multiple(fit.curve(at=AT, se=True, alpha=alpha))
    assert_allclose(single, stats.t.isf(alpha / 2, 150), atol=0.025)


def test_a_simultaneous_band_for_a_plane_is_scheffes(draw):
    fit = plm.fit("e ~ s(u, v, df=2)", draw(400), cov_type="iid")
    table = fit.curve(at=[(0.2, 0.3)], band="simultaneous", se=True)
    assert multiple(table).item() == pytest.approx(np.sqrt(2 * stats.f.ppf(0.95, 2, 397)), rel=0.04)


@pytest.mark.parametrize("derivative", [0, 1])
def test_a_band_does_not_depend_on_the_points_asked_for(data, derivative):
    fit = plm.fit("y ~ x + s(u)", data)
    whole, one = (fit.curve(None, at, "simultaneous", derivative=derivative) for at in (AT, AT[3]))
    assert_allclose(one, whole[3:4])


@pytest.mark.parametrize("sampling", ["survey weights", "clusters", "lags", "none"])
def test_simultaneous_bands_cover(draw, sampling):
    def covers(d):
        d, keywords = d.assign(w=np.exp(1.2 * d.z), id=d.t // 6), {}
        if sampling == "survey weights":
            keywords = {"weights": "w"}
        elif sampling == "clusters":
            d, keywords = d.assign(u=shared(d, "u"), e=d.e + 2 * shared(d, "z")), {"cluster": "id"}
        elif sampling == "lags":
            d = d.assign(u=d.t / len(d), e=lfilter([1], [1, -0.6], d.e))
            keywords = {"hac_lags": 8, "time": "t"}
        f = 2 * np.sin(2 * np.pi * d.u)
        fit = plm.fit("y ~ x + s(u)", d.assign(y=d.x + f + d.e), **keywords)
        band = fit.curve(at=d.u, band="simultaneous", se=True)
        f -= np.average(f, weights=d.w if "weights" in keywords else None)
        return f.between(band["lower"], band["upper"]).all(), (f - band["estimate"]) / band["se"]

    covered, errors = zip(*(covers(draw(480, seed)) for seed in range(25)), strict=True)
    assert sum(covered) >= 20
    assert 0.55 < np.std(errors) < 1.2


def test_an_effect_covers_at_the_top_of_a_bump_that_smoothing_flattens(draw):
    def errors(d):
        y = d.x + 2 * np.exp(-(((d.u - 0.7) / 0.06) ** 2)) + d.e
        effect = plm.fit("y ~ x + s(u)", d.assign(y=y), smoother="spline").effect("u", 0.2, 0.7)
        return effect.estimate - 2, effect.lower < 2 < effect.upper

    flattened, covered = np.mean([errors(draw(500, seed)) for seed in range(40)], axis=0)
    assert flattened < -0.15 and covered >= 0.85


@pytest.mark.parametrize("keywords", [{}, {"cluster": "id"}, {"family": "poisson"}], ids=str)
def test_an_effects_numbers_agree_with_each_other_and_the_band(draw, keywords):
    d = draw(300).assign(y=lambda d: np.exp(d.x / 3 + (d.u > 0.5) + d.e / 2))
    fit = plm.fit("y ~ x + s(u, by=g)", d, **keywords)
    effect = fit.effect("u", 0.45, 0.55, group="a")
    assert effect.upper - effect.estimate == pytest.approx(effect.estimate - effect.lower)
    reach = stats.t.isf(0.025, effect.df[1]) * effect.se
    assert effect.upper - effect.estimate == pytest.approx(reach)
    at_p = fit.effect("u", 0.45, 0.55, group="a", alpha=effect.pvalue)
    assert min(abs(at_p.lower), abs(at_p.upper)) < 1e-6
    band = fit.curve(at=[0.45, 0.55], group="a", se=True)
    assert effect.estimate == pytest.approx(np.diff(band["estimate"]).item())
    assert effect.se < band["se"].sum()
    assert_allclose(band["lower"] + band["upper"], 2 * band["estimate"], atol=1e-12)


def test_copies_of_a_row_in_one_cluster_add_no_precision(data):
    copies = data.loc[data.index.repeat(9)].reset_index(names="id")
    one, many = plm.fit("y ~ x + s(u)", data), plm.fit("y ~ x + s(u)", copies, cluster="id")
    assert many.bse["x"] == pytest.approx(one.bse["x"], rel=0.2)
    assert_allclose(many.curve(at=AT, se=True)["se"], one.curve(at=AT, se=True)["se"], rtol=0.3)
    assert many.edf["u"] == pytest.approx(one.edf["u"], rel=0.3)


def test_few_clusters_widen_the_multiple(data):
    fit = plm.fit("y ~ x + s(u)", data.assign(id=data.index % 6), cluster="id")
    assert multiple(fit.curve(at=0.5, se=True)).item() == pytest.approx(
        stats.t.isf(0.025, 5), rel=0.15
    )


def test_the_band_widens_in_a_gap_and_past_the_ends(data):
    fit = plm.fit("y ~ x + s(u)", data.assign(u=data.u + (data.u > 0.5)))
    edge, gap, end, beyond = fit.curve(at=[0.4, 1, 2, 3], se=True, extrapolate=True)["se"]
    assert gap > 1.5 * edge and beyond > 2 * end


def test_intervals_for_an_observation_follow_its_variance(draw):
    d = draw(4000).assign(y=lambda d: d.v + np.sin(6 * d.u) + (0.2 + 2 * d.v**2) * d.e)
    v = np.array([0.1, 0.5, 0.9])
    table = plm.fit("y ~ v + s(u)", d).predict({"v": v, "u": 0.5}, "observation")
    assert_allclose(table["upper"] - table["lower"], 2 * 1.96 * (0.2 + 2 * v**2), rtol=0.15)


def test_intervals_for_an_observation_follow_skewed_errors(draw):
    d = draw(4000).assign(y=lambda d: d.x - np.log(d.v))
    row = plm.fit("y ~ x + s(u)", d).predict({"x": 0, "u": 0.5}, "observation", alpha=0.1).iloc[0]
    assert_allclose(row[["lower", "upper"]], stats.expon.ppf([0.05, 0.95]), atol=0.2)


def test_an_observation_has_average_weight_and_the_error_of_the_mean(draw):
    d = draw(2000).assign(w=lambda d: d.w**2)
    fit = plm.fit("y ~ x + s(u)", d.assign(y=d.x + d.e * np.sqrt(d.w.mean() / d.w)), weights="w")
    table = fit.predict({"x": [0, 200], "u": 0.5}, "observation", se=True)
    assert_allclose(table["upper"] - table["lower"], 3.92 * np.hypot(1, table["se"]), rtol=0.15)


def test_survey_weights_give_the_spread_that_the_slope_has(draw):
    fits = (
        plm.fit("e ~ s(u, df=1)", draw(300, i).eval("w = w**1.5"), weights="w") for i in range(80)
    )
    slopes, errors = np.transpose(
        [((s.lower + s.upper) / 2, s.se) for s in (f.average_slope() for f in fits)]
    )
    assert np.std(slopes / errors) == pytest.approx(1, abs=0.25)


def test_serial_correlation_that_is_found_reaches_the_bands(draw):
    days = pd.date_range("2020-01-01", periods=400)
    d = draw(400).assign(u=days, y=lambda d: np.sin(d.t / 60) + lfilter([1], [1, -0.6], d.e))
    found = plm.fit("y ~ x + s(u)", d)
    lags = int(re.search(r"(\d+) lags", found.summary().facts["Covariance"])[1])
    declared = plm.fit("y ~ x + s(u)", d, hac_lags=lags, time="u")
    assert_allclose(found.predict(se=True), declared.predict(se=True), rtol=1e-5)


def test_the_band_is_wide_where_the_place_of_a_jump_is_unsure(draw):
    samples = (draw(1500, seed).query("not 0.497 < u < 0.503") for seed in range(3))
    fits = [plm.fit("I(4 * (u > 0.5) + e) ~ s(u)", d) for d in samples]
    gained = [fit for fit in fits if "jump" in fit.summary().facts["s(u)"]]
    assert gained
    for fit in gained:
        far, between = fit.curve(at=[0.3, 0.5], se=True)["se"]
        assert far < 0.2 and between > 0.5


def test_the_band_reaches_what_too_wide_a_bandwidth_missed(draw):
    d = draw(1000).assign(f=lambda d: np.sin(4 * np.pi * d.u))
    band = plm.fit("I(f + 0.3 * e) ~ s(u)", d, bandwidth=0.4).curve(at=d.u, band="simultaneous")
    assert (band["estimate"] - d.f).std() > 0.3
    assert (d.f - d.f.mean()).between(band["lower"], band["upper"]).mean() > 0.99


@pytest.mark.parametrize("rows", [1500, 2000])
def test_curves_and_predictions_reach_a_narrow_peak_under_a_link(draw, rows):
    d = draw(rows).assign(f=lambda d: 3.0 * (abs(d.u - 0.5) < 0.008) - 1)
    d["y"], top = d.v < 1 / (1 + np.exp(-d.f)), pd.DataFrame({"u": [0.5]})
    fit = plm.fit("y ~ s(u)", d, family="binomial")
    curve, mean = fit.curve(at=0.5, band="simultaneous").iloc[0], fit.predict(top, "mean").iloc[0]
    assert curve["lower"] < 2.95 < curve["upper"] and mean["lower"] < 0.88 < mean["upper"]
    assert fit.curve(at=0.2, se=True)["se"].item() < 0.2


def test_a_band_follows_a_variance_that_changes_along_the_curve(draw):
    d = draw(2000).assign(y=lambda d: np.sin(12 * d.u) + np.where(d.u < 0.5, 0.1, 1) * d.e)
    quiet, noisy = plm.fit("y ~ s(u, df=20)", d).predict({"u": [0.2, 0.8]}, se=True)["se"]
    plain = (
        plm.fit("y ~ s(u, df=20)", d, cov_type="iid").predict({"u": [0.8]}, se=True)["se"].item()
    )
    assert noisy == pytest.approx(np.sqrt(2) * plain, rel=0.12) and quiet < 0.5 * noisy


@pytest.mark.parametrize(("cycles", "peaks"), [(14, 0), (8, 4), (14, 4)])
def test_the_band_of_a_season_is_of_the_size_of_its_error(cycles, peaks):
    rng = np.random.default_rng(0)
    for _ in range(3):
        u = rng.random(5000)
        f = np.sin(2 * np.pi * cycles * u)
        f += sum(6 * np.exp(-(((u - (k + 1) / 25) / 0.002) ** 2)) for k in range(peaks))
        fit = plm.fit("y ~ s(u)", {"y": f + rng.standard_normal(5000), "u": u})
        far = fit.curve("u", u[u > 0.6], se=True)
        assert far["se"].mean() < 2 * np.std(far["estimate"] - f[u > 0.6])
