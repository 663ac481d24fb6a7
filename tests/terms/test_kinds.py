"""What is particular to each kind of term, and the terms that are refused."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.interpolate import make_smoothing_spline
from scipy.optimize import brentq

import plm
from plm.terms.spline import BANDS, band_priors


def values(fit, at, *term, **keywords):
    return fit.curve(*term, at=at, band=None, **keywords)["estimate"].to_numpy()


@pytest.mark.parametrize(("df", "weighted"), [(2.5, False), (5, True), (9, False)])
def test_df_gives_the_cubic_smoothing_spline(draw, df, weighted):
    d = draw(150)
    u, w = ((d.t + d.u / 2).to_numpy() / 150) ** 1.5, d.w.to_numpy() if weighted else np.ones(150)
    # Errors of exactly the size that the weights state, so that they are read as precisions.
    d = d.assign(u=u, y=np.sin(7 * u) + 0.3 * np.sign(d.e) / np.sqrt(w))
    # Green and Silverman's (1994) penalty matrix is Q R^-1 Q'.
    h = np.diff(u)
    Q = np.diff(np.diff(np.eye(150), axis=0) / h[:, None], axis=0).T
    R = np.diag(h[:-1] + h[1:]) / 3 + (np.diag(h[1:-1], 1) + np.diag(h[1:-1], -1)) / 6
    penalty = Q @ np.linalg.solve(R, Q.T) / w[:, None]
    log = brentq(
        lambda s: np.linalg.inv(np.eye(150) + np.exp(s) * penalty).trace() - 1 - df, -20, 2
    )
    fit = plm.fit(f"y ~ s(u, df={df})", d, weights="w" if weighted else None)
    assert fit.edf["u"] == pytest.approx(df, abs=1e-3)
    assert_allclose(fit.fittedvalues, make_smoothing_spline(u, d.y, w, np.exp(log))(u), atol=0.02)


def test_one_degree_of_freedom_is_least_squares(draw):
    d = draw(80).assign(y=lambda d: np.sin(7 * d.u) + d.e)
    fit, line = plm.fit("y ~ s(u, df=1)", d, cov_type="iid"), smf.ols("y ~ u", d).fit()
    assert_allclose(fit.fittedvalues, line.fittedvalues, atol=1e-8)
    assert fit.aic == pytest.approx(line.aic + 2)  # statsmodels does not count the variance
    slope, effect = fit.average_slope(), fit.effect("u", 0.2, 0.7)
    assert_allclose([slope.lower, slope.upper], line.conf_int().loc["u"], rtol=1e-6)
    assert_allclose([effect.lower, effect.upper], line.conf_int().loc["u"] / 2, rtol=1e-6)
    assert effect.pvalue == pytest.approx(line.pvalues["u"], rel=1e-5)


@pytest.mark.parametrize("k", [3, 4, 8])
def test_k_caps_the_basis(draw, k):
    d = draw(200)
    outcomes = np.random.default_rng(1).normal(size=(k + 2, 200)).cumsum(axis=1)
    fits = [plm.fit(f"y ~ s(t, k={k})", d.assign(y=y)) for y in outcomes]
    assert max(fit.edf["t"] for fit in fits) < k - 1 + 1e-6
    assert np.linalg.matrix_rank([fit.fittedvalues for fit in fits], tol=1e-6) == k


@pytest.mark.parametrize("shape", ["increasing", "decreasing", "convex", "concave"])
@pytest.mark.parametrize("more", ["", ", by=g", ", df=6"])
def test_a_shape_holds_at_every_point_even_against_the_data(draw, shape, more):
    d = draw(300).assign(y=lambda d: d.x + np.sin(11 * d.u) + 2 * (d.u > 0.7) + 0.3 * d.e)
    fit = plm.fit(f"y ~ x + s(u, shape='{shape}'{more}) + s(v)", d)
    sign, order = (1 if shape in ("increasing", "convex") else -1), 1 + shape.startswith("con")
    for group in "abc" if "by" in more else [None]:
        keywords = {"group": group, "extrapolate": True}
        curve = values(fit, np.linspace(-0.2, 1.2, 3001), "u", **keywords)
        slope = values(fit, np.linspace(-0.2, 1.2, 3001), "u", derivative=1, **keywords)
        assert (sign * np.diff(curve, order)).min() > -1e-9
        assert (sign * np.diff(slope, order - 1)).min() > -1e-6


@pytest.mark.parametrize("shape", ["increasing", "concave"])
def test_a_shape_that_is_true_costs_nothing(draw, shape):
    for seed in range(10):
        d = draw(5000, seed).assign(y=lambda d: d.x + np.log(d.u) + d.e)
        fit = plm.fit(f"y ~ x + s(u, shape='{shape}')", d)
        assert fit.resid.var() < 1.02 * d.e.var(), seed


def test_a_shape_holds_about_a_large_jump(draw):
    for seed in range(10):
        d = draw(60, seed).assign(y=lambda d: d.x + 5 * (d.u > 0.5) + 0.1 * d.e)
        fit = plm.fit("y ~ x + s(u, shape='increasing')", d)
        assert np.diff(values(fit, np.linspace(0, 1, 2000), extrapolate=True)).min() > -1e-9, seed


def test_a_shape_that_the_data_contradict_leaves_the_nearest_that_holds(draw):
    d = draw(300).assign(y=lambda d: np.sin(np.pi * d.u) - 3 * d.u + 0.1 * d.e)
    assert_allclose(plm.fit("y ~ s(u, shape='increasing')", d).fittedvalues, d.y.mean(), atol=0.05)
    line = smf.ols("y ~ u", d).fit().fittedvalues
    assert_allclose(plm.fit("y ~ s(u, shape='convex')", d).fittedvalues, line, atol=0.05)


def test_a_flat_constrained_curve_spends_few_degrees_of_freedom(draw):
    d = draw(400).assign(y=lambda d: np.cos(4 * np.pi * d.u) - 9 * d.u + 0.1 * d.e)
    fit = plm.fit("y ~ s(u, shape='increasing')", d)
    assert np.ptp(fit.fittedvalues) < 0.05 and fit.edf["u"] < 2


def test_a_cycle_joins_smoothly_and_repeats(draw):
    d = draw(400).assign(h=lambda d: 72 * d.u - 24)
    fit = plm.fit("y ~ x + s(h, period=24)", d.assign(y=d.x + np.sin(np.pi * d.h / 12) + 0.2 * d.e))
    at = np.linspace(0, 24, 49)
    assert_allclose(values(fit, at), np.sin(np.pi * at / 12), atol=0.15)
    for keywords in ({}, {"derivative": 1}):
        first, later = (fit.curve(at=at + shift, **keywords).iloc[:, 1:] for shift in (0, 240))
        assert_allclose(later, first, atol=1e-8)
        assert_allclose(*values(fit, [1e-6, 24 - 1e-6], **keywords), atol=1e-5)


def test_a_cycle_in_timestamps_is_the_cycle_in_hours(draw):
    d = draw(300).assign(h=lambda d: (240 * d.u).round())
    d["when"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(d.h, "h")
    d["y"] = d.x + np.sin(np.pi * d.h / 12) + 0.2 * d.e
    hours, dates = (
        plm.fit(f"y ~ x + {s}", d) for s in ("s(h, period=24)", "s(when, period='day')")
    )
    assert_allclose(dates.fittedvalues, hours.fittedvalues, atol=0.01)


def test_a_surface_ignores_the_units_and_order_of_its_variables(draw):
    d = draw(400).assign(y=lambda d: d.x + np.sin(4 * d.u) * np.cos(3 * d.v) + 0.1 * d.e)
    fit = plm.fit("y ~ x + s(u, v)", d)
    moved = plm.fit("y ~ x + s(v, u)", d.assign(u=1e6 * d.u + 5, v=1e-3 * d.v))
    assert_allclose(moved.fittedvalues, fit.fittedvalues, atol=1e-3)
    assert_allclose(moved.bse, fit.bse, rtol=1e-2)
    slope = -3 * np.sin(4 * d.u) * np.sin(3 * d.v)
    assert fit.average_slope(along="v").estimate == pytest.approx(slope.mean(), abs=0.08)


@pytest.fixture
def groups(draw):
    d = draw(600)
    d["f"] = np.sin(6 * d.u) + (d.g == "b") * (1 + 2 * d.u) - 2 * (d.g == "c")
    return d.assign(y=d.x + d.f + 0.3 * d.e)


@pytest.mark.parametrize("linear", ["x", "x + C(g, Treatment('c'))", "x + C(g, Sum)"])
def test_a_gap_is_the_difference_of_two_predictions(groups, linear):
    fit, at = plm.fit(f"y ~ {linear} + s(u, by=g)", groups), np.linspace(0.1, 0.9, 9)
    for group, versus, truth in [("b", "a", 1 + 2 * at), ("c", "b", -3 - 2 * at)]:
        gap = fit.curve(at=at, band="simultaneous", group=group, versus=versus, alpha=0.01)
        first, second = (fit.predict({"x": 0, "u": at, "g": g}) for g in (group, versus))
        assert_allclose(gap["estimate"], first - second, atol=1e-9)
        assert ((gap["lower"] < truth) & (truth < gap["upper"])).all()
    assert fit.effect("u", 0.2, 0.7, group="b", versus="a").estimate == pytest.approx(1, abs=0.2)


def test_lines_by_group_are_the_interaction_of_least_squares(groups):
    fit = plm.fit("y ~ s(u, by=g, df=1)", groups, cov_type="iid")
    peer = smf.ols("y ~ u * g", groups).fit()
    assert_allclose(fit.fittedvalues, peer.fittedvalues, atol=1e-6)
    gap = fit.curve(at=0.9, group="b", versus="a", se=True)
    expected = peer.t_test([0, 1, 0, 0, 0.9, 0])
    assert gap["estimate"].item() == pytest.approx(expected.effect.item())
    assert gap["se"].item() == pytest.approx(expected.sd.item(), rel=0.1)


def test_each_group_is_centred_over_all_rows_and_has_its_own_range(groups):
    d = groups[(groups.g != "c") | (groups.u < 0.5)]
    fit = plm.fit("y ~ x + s(u, by=g)", d, weights="w")
    for group in "abc":
        curve = fit.curve(at=d.u, band=None, group=group, extrapolate=True)["estimate"]
        assert np.average(curve, weights=d.w) == pytest.approx(0, abs=1e-3)
    ends = fit.curve(band=None).groupby("g")["u"].max()
    assert_allclose(ends, d.groupby("g")["u"].max())
    assert_allclose([line.get_xdata().max() for line in fit.plot().lines], ends)
    with pytest.warns(UserWarning, match="for c"):
        assert fit.predict({"x": 0, "u": 0.8, "g": ["a", "c"]}).isna().tolist() == [False, True]


def test_equal_shapes_are_told_from_unequal_ones(groups):
    assert plm.fit("y ~ x + s(u, by=g)", groups).test_shape(null="equal").pvalue < 1e-6
    parallel = plm.fit("y ~ x + s(u, by=g)", groups[groups.g != "b"])
    assert parallel.test_shape(null="equal").pvalue > 0.01


def test_a_small_group_borrows_from_the_others(draw):
    d = draw(600).assign(f=lambda d: np.sin(9 * d.u), g=lambda d: d.g.where(d.t >= 12, "small"))
    d["y"], small = d.f + 0.5 * d.e, d.g == "small"
    together, alone = plm.fit("y ~ s(u, by=g)", d), plm.fit("y ~ s(u)", d[small])
    assert (together.fittedvalues - d.f)[small].std() < 0.6 * (alone.fittedvalues - d.f).std()


def test_a_numeric_by_gives_the_slope_in_that_variable(draw):
    d = draw(400).assign(z=lambda d: d.z + 3)
    d["y"] = np.cos(4 * d.u) + (2 + np.sin(5 * d.u)) * d.z + 0.2 * d.e
    fit, at = plm.fit("y ~ s(u) + s(u, by=z)", d), np.linspace(0.1, 0.9, 9)
    slope = fit.predict({"u": at, "z": 4}) - fit.predict({"u": at, "z": 3})
    assert_allclose(values(fit, at, "s(u, by=z)"), slope)
    assert_allclose(slope, 2 + np.sin(5 * at), atol=0.1)


@pytest.mark.parametrize(
    ("terms", "keywords", "message"),
    [
        ("s(u):g", {}, "by=g"),
        ("s(u, by=rare)", {}, "rare is 'odd'"),
        ("s(u, by=C(t))", {}, r"C\(t\)"),
        ("s(u) + s(u)", {}, r"s\(u\)"),
        ("s(u, v) + s(v, u)", {}, r"s\(v, u\)"),
        ("s(u, twin)", {}, "twin"),
        ("s(u, by=one)", {}, "one"),
        ("u:g + s(u, by=g)", {}, "u:g"),
        ("s(u) + s(v) + s(I(u + v))", {}, r"u \+ v"),
        ("s(u, v, z)", {}, r"s\(u, v, z\)"),
        ("s(u, shape='wavy')", {}, "increasing"),
        ("s(u, period=1, shape='increasing')", {}, "period"),
        ("s(u, v, shape='convex')", {}, "shape"),
        ("s(u, period=0)", {}, "period"),
        ("s(t, period=1)", {}, "within the period"),
        ("s(I(t % 4), df=6)", {}, "df=3"),
        ("s(u, k=5000)", {}, "k=5000"),
        ("s(u, v)", {"method": "difference"}, "method='spline'"),
        ("s(u, shape='convex')", {"smoother": "wavelet"}, "smoother"),
    ],
)
def test_a_refusal_names_its_cause(draw, terms, keywords, message):
    d = draw(120).assign(twin=lambda d: 2 * d.u, one=1.0)
    with pytest.raises(ValueError, match=message):
        plm.fit(f"e ~ x + {terms}", d.assign(rare=d.g.where(d.t > 1, "odd")), **keywords)


def test_a_group_must_be_named_and_exist(groups):
    fit = plm.fit("y ~ x + s(u, by=g)", groups)
    with pytest.raises(ValueError, match="'a', 'b'.*not 'd'"):
        fit.curve(group="d")
    for ambiguous in (lambda: fit.effect("u", 0.2, 0.4), lambda: fit.curve(versus="a")):
        with pytest.raises(ValueError, match="group"):
            ambiguous()
    with pytest.raises(ValueError, match="no groups"):
        plm.fit("y ~ x + s(u)", groups).test_shape(null="equal")


@pytest.mark.parametrize("keywords", [{}, {"cluster": "id"}])
def test_a_shape_that_the_data_contradict_is_flat_and_said_to_be(draw, keywords):
    d = draw(300).eval("y = x + 3 * u + e / 2")
    fit = plm.fit("y ~ x + s(u, shape='decreasing')", d, **keywords)
    assert_allclose(fit.curve(band=None)["estimate"], 0, atol=1e-6)
    assert fit.effect("u", 0.2, 0.8).pvalue == pytest.approx(1)
    assert fit.average_slope().pvalue == pytest.approx(1)
    assert "contradict" in str(fit.summary())
    agreed = plm.fit("y ~ x + s(u, shape='increasing')", d, **keywords)
    assert "contradict" not in str(agreed.summary())


def test_a_band_prior_is_a_cosine_under_a_gaussian_envelope():
    scale = np.random.default_rng(0).random(9)
    apart = scale[:, None] - scale
    expected = [np.cos(70 * band * apart) * np.exp(-((2.8 * apart) ** 2) / 2) for band in BANDS]
    assert np.allclose(band_priors(scale, 70.0), expected)
