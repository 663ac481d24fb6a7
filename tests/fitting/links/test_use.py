import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import plm
from plm.fitting import reweighting
from plm.fitting.families import FAMILIES

TERMS = [
    "s(u)",
    "s(u) + s(v)",
    "s(u, v)",
    "s(u, by=g)",
    "s(u) + s(v, by=z)",
    "s(u, period=1)",
    "s(u, df=5)",
    "s(u) + s(v, shape='increasing')",
]
SAMPLING = [{}, {"weights": "w"}, {"cluster": "firm"}, {"time": "t", "hac_lags": 3}]


@pytest.mark.parametrize("keywords", SAMPLING, ids=str)
@pytest.mark.parametrize("terms", TERMS)
def test_every_term_recovers_the_truth(draw, family, terms, keywords):
    d = draw(family)
    fit = plm.fit(f"y ~ x + g + {terms}", d, family=family, **keywords)
    assert abs(fit.params["x"] - 0.5) < 3.5 * fit.bse["x"] < 0.35
    table, truth = fit.predict(interval="mean"), FAMILIES[family].mean(d.eta)
    assert_allclose(table["estimate"], fit.fittedvalues, rtol=1e-8)
    assert truth.between(table["lower"], table["upper"]).mean() > 0.7
    assert np.std(FAMILIES[family].link(fit.fittedvalues) - d.eta) < 0.33
    weights = d.w if "weights" in keywords else None
    assert abs(np.average(fit.resid, weights=weights)) < 1e-3


@pytest.mark.parametrize("keywords", SAMPLING, ids=str)
def test_curves_beside_fixed_effects(draw, keywords):
    d = draw("poisson")
    fit = plm.fit("y ~ x + s(u) | firm + g", d, family="poisson", **keywords)
    dummies = plm.fit("y ~ x + s(u) + C(firm) + g", d, family="poisson", **keywords)
    assert abs(fit.params["x"] - dummies.params["x"]) < 0.2 * fit.bse["x"]
    assert_allclose(fit.predict(d), dummies.fittedvalues, rtol=0.08)
    assert fit.test_shape().pvalue < 1e-4


def test_a_sharp_curve_of_counts_gains_knots(draw):
    d = draw("poisson", 3000)
    eta = 2 + 0.5 * d.z + 2 * np.exp(-(((d.u - 0.5) / 0.008) ** 2))
    d["y"] = np.random.default_rng(1).poisson(np.exp(eta))
    fit = plm.fit("y ~ z + s(u)", d, family="poisson")
    assert np.std(np.log(fit.fittedvalues) - eta) < 0.06
    curve = fit.curve(at=d.u, se=True)
    assert abs(curve["estimate"].mean()) < 1e-9 and curve["se"].median() < 0.05


def test_an_event_in_a_tiny_exposure_does_not_flatten_the_curve(draw):
    d = draw("poisson", level=-1).assign(exposure=1.0)
    fit = plm.fit("y ~ x + s(u) + offset(log(exposure))", d, family="poisson")
    d.loc[0, ["y", "exposure"]] = 1, 1e-6
    again = plm.fit("y ~ x + s(u) + offset(log(exposure))", d, family="poisson")
    assert_allclose(again.edf, fit.edf, rtol=0.1)


def test_ratios_slopes_and_plots(draw, family):
    d = draw(family)
    fit = plm.fit("y ~ x + g + z + I(z**2) + s(u)", d, family=family)
    assert_allclose(fit.curve(ratio=True).iloc[:, 1:], np.exp(fit.curve().iloc[:, 1:]))
    margins = fit.marginal_effects()["estimate"]
    assert set(margins.index) == {"x", "g[T.b]", "g[T.c]", "z", "u"}
    moved = fit.predict(d.assign(u=d.u + 1e-5), extrapolate=True) - fit.predict()
    assert_allclose(margins["u"], moved.mean() / 1e-5, atol=0.01)
    change = fit.predict(d.assign(g="c")) - fit.predict(d.assign(g="a"))
    assert_allclose(margins["g[T.c]"], change.mean())
    ax = fit.plot(ratio=True)
    assert ax.get_ylabel() == FAMILIES[family].ratio and np.nanmin(ax.lines[0].get_ydata()) > 0
    assert fit.plot_residuals("u").get_ylabel() == "Pearson residual"
    normal, seen = fit.plot_residuals("normal").collections[0].get_offsets().T
    assert np.std(seen - normal) < 0.1
    plt.close("all")


def test_saving_and_comparing(draw, family, tmp_path):
    d = draw(family)
    fit, line = (plm.fit(f"y ~ x + {term}", d, family=family) for term in ("s(u)", "u"))
    fit.save(tmp_path / "fit")
    again = plm.load(tmp_path / "fit")
    assert str(again) == str(fit) and FAMILIES[family].scale in fit.summary().methods
    assert_frame_equal(again.predict(d, "mean"), fit.predict(d, "mean"))
    table = plm.compare(fit, line)
    assert table["cv_deviance"].idxmin() == table["aic"].idxmin() == "y ~ x + s(u)"
    assert 1 < table["cv_deviance"].iloc[1] * len(d) / line.deviance < 1.03
    with pytest.raises(ValueError, match="different families"):
        plm.compare(fit, plm.fit("y ~ x", d))


@pytest.mark.parametrize(("levels", "event"), [((False, True), "True"), (("no", "yes"), "yes")])
def test_the_event_is_named(draw, levels, event):
    d = draw("binomial")
    fit = plm.fit("y ~ x + s(u)", d.assign(y=np.take(levels, d.y)), family="binomial")
    assert fit.summary().facts["Event"] == f"y is {event}"
    assert_allclose(fit.params, plm.fit("y ~ x + s(u)", d, family="binomial").params)


def test_the_unit_of_a_positive_outcome_moves_only_the_intercept(draw):
    d = draw("poisson")
    fit = plm.fit("y ~ x + s(u)", d, family="poisson")
    for unit in (1e-12, 1e12):
        scaled = plm.fit("y ~ x + s(u)", d.assign(y=d.y * unit), family="poisson")
        assert_allclose(scaled.params - [np.log(unit), 0], fit.params, atol=1e-6)
        assert_allclose(scaled.bse, fit.bse, rtol=1e-5)


def test_a_tail_without_events_and_a_wild_regressor_are_not_separation(draw, family):
    d = draw(family).assign(y=lambda d: d.y * (d.u < 0.7))
    d.loc[d.y.idxmin(), "x"] = -1e5
    fit = plm.fit("y ~ x + s(u)", d, family=family)
    assert abs(fit.params["x"] - 0.5) < 3 * fit.bse["x"] < 0.4
    assert fit.fittedvalues[d.u > 0.8].max() < 0.05


@pytest.mark.parametrize("curve", ["", " + s(u)"])
@pytest.mark.parametrize(
    ("family", "outcome", "named"),
    [
        ("binomial", lambda d: d.x > 0, "x"),
        ("binomial", lambda d: d.x + d.z > 0, "z"),
        ("binomial", lambda d: d.y | (d.g == "a"), r"g\[T.b\]"),
        ("binomial", lambda d: d.y * (d.g != "c"), r"g\[T.c\]"),
        ("poisson", lambda d: d.y * (d.g != "c"), r"g\[T.c\]"),
    ],
)
def test_separation_is_named(draw, family, outcome, named, curve):
    with pytest.raises(ValueError, match=f"Separation.*{named}"):
        plm.fit("y ~ x + z + g" + curve, draw(family).assign(y=outcome), family=family)


def test_separation_by_a_curve_or_beside_effects(draw):
    with pytest.raises(ValueError, match=r"Separation.*s\(u\)"):
        plm.fit("I(u > 0.5) ~ x + s(u)", draw("binomial"), family="binomial")
    with pytest.raises(ValueError, match=r"Separation.*every row.*s\(u\)"):
        plm.fit("I(abs(u - 0.5) < 0.2) ~ x + s(u)", draw("binomial"), family="binomial")
    d = draw("binomial").assign(y=lambda d: abs(d.u - 0.4 - 0.2 * (d.g == "a")) < 0.2)
    with pytest.raises(ValueError, match=r"Separation.*every row.*s\(u, by=g\)"):
        plm.fit("y ~ x + s(u, by=g)", d, family="binomial")
    d = draw("poisson").assign(z=lambda d: d.firm + (d.y == 0) * (d.v < 0.1))
    with pytest.raises(ValueError, match="Separation.*z"):
        plm.fit("y ~ x + z | firm", d, family="poisson")


@pytest.mark.parametrize(
    ("formula", "keywords", "message"),
    [
        ("k ~ x", {"family": "binomial"}, "from 0 to 4.*number of trials"),
        ("z ~ x", {"family": "poisson"}, "not negative"),
        ("g ~ x", {"family": "binomial"}, "two levels"),
        ("I(0 * y) ~ x", {"family": "poisson"}, "0 in every row"),
        ("y ~ x | firm", {"family": "binomial"}, "not offered in a logit"),
        ("y ~ v | x ~ z", {"family": "poisson"}, "Instruments"),
        ("y ~ x + s(u)", {"family": "poisson", "method": "difference"}, "Leave out method"),
        ("y ~ x + I(2 * x)", {"family": "poisson"}, "collinear"),
        ("y ~ x", {"family": "logit"}, "family must be one of"),
    ],
)
def test_refusals(draw, formula, keywords, message):
    with pytest.raises(ValueError, match=message):
        plm.fit(formula, draw("binomial", 200), **keywords)


def test_a_fit_that_does_not_converge_is_refused(draw, family, monkeypatch):
    monkeypatch.setattr(reweighting, "MOST_STEPS", 1)
    with pytest.raises(ValueError, match="did not converge"):
        plm.fit("y ~ x + s(u)", draw(family), family=family)


def test_a_logit_with_strong_effects_gains_no_jumps_or_peaks():
    rng = np.random.default_rng(0)
    for _ in range(12):
        u, (x, e) = rng.random(2000), rng.standard_normal((2, 2000))
        data = {"y": 2.5 * x + 1.5 * np.sin(12 * u) + e > 0, "x": x, "u": u}
        facts = plm.fit("y ~ x + s(u)", data, family="binomial").summary().facts
        assert facts["s(u)"] == "penalised spline"


def test_a_tail_without_events_does_not_sink():
    rng = np.random.default_rng(0)
    for _ in range(15):
        u = rng.random(4000)
        f = -6 * (1 - u) ** 3
        fit = plm.fit("y ~ s(u)", {"y": rng.poisson(np.exp(f - 2)), "u": u}, family="poisson")
        assert np.std(fit.curve("u", u, None)["estimate"] - f) < 1


def test_counts_along_dates_allow_for_serial_correlation():
    rng = np.random.default_rng(0)
    shocks = np.convolve(rng.standard_normal(807), np.ones(8) / 8, "valid")
    d = pd.DataFrame({"day": pd.date_range("2020", periods=800), "x": rng.random(800)})
    fit = plm.fit("y ~ x + s(day)", d.assign(y=rng.poisson(np.exp(3 + shocks))), family="poisson")
    assert fit.cov_type == "HAC" and fit.edf.item() < 12


def test_separation_by_three_effects_together_names_them():
    # a + b + c is 1 in every row with events, and 0 in some without. No two effects part those.
    cells = [(1, 0, 0), (0, 1, 0), (0, 0, 1), (0, 0, 0)]
    d, rng = pd.DataFrame(np.repeat(cells, 30, axis=0), columns=[*"abc"]), np.random.default_rng(0)
    d = d.assign(x=rng.normal(size=120), y=rng.poisson(3 * (d.a + d.b + d.c)))
    with pytest.raises(
        ValueError, match="Separation.* 30 rows .*by the fixed effects of 'a', 'b', 'c',"
    ):
        plm.fit("y ~ x | a + b + c", d, family="poisson")
