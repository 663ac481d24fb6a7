import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from panel_data import panel

import plm
from plm.core import elimination
from plm.core.dependence import Dependence

REFERENCE = json.loads(Path(__file__).with_name("references.json").read_text())
DATA = panel()


def both(fit):
    return [*fit.params[1:], *fit.bse[1:]]


@pytest.mark.parametrize("dense", [0, 1000])
def test_three_weighted_effects_match_fixest(dense, monkeypatch):
    monkeypatch.setattr(elimination, "DENSE_LEVELS", dense)
    fit = plm.fit("y ~ x + d | firm + year + shop", DATA, weights="w", cov_type="iid")
    assert_allclose(both(fit), REFERENCE["three"], rtol=1e-8)
    assert_allclose(fit.predict(DATA[:5]), REFERENCE["three_fitted"], rtol=1e-7)


def test_instruments_match_fixest_and_linearmodels():
    fit = plm.fit("y ~ x | firm + year | d ~ z1 + z2", DATA, cov_type="iid")
    assert_allclose([*both(fit), fit.first_stage["d"].statistic], REFERENCE["iv"], rtol=1e-8)
    fit = plm.fit("y ~ x | d ~ z1 + z2", DATA, cov_type="iid", weights="w")
    assert_allclose([*fit.params, *fit.bse], REFERENCE["weighted_iv"], rtol=1e-8)
    fit = plm.fit("y ~ x | d ~ z1 + z2", DATA, cov_type="iid")
    assert_allclose(fit.overidentification.statistic, REFERENCE["basmann"], rtol=1e-8)


def test_sandwiches_match_fixest_but_for_small_sample_corrections():
    assert_allclose(
        plm.fit("y ~ x + d | firm + year", DATA).bse[1:], REFERENCE["hetero"], rtol=0.03
    )
    for name, cluster in ("firm", "firm"), ("twoway", ["firm", "year"]):
        fit = plm.fit("y ~ x | firm + year", DATA, cluster=cluster)
        assert_allclose(fit.bse["x"], REFERENCE[name], rtol=0.05)


@pytest.mark.parametrize("keywords", [{"cov_type": "iid"}, {"weights": "w"}])
def test_one_effect_is_its_dummies(keywords, monkeypatch):
    monkeypatch.setattr("plm.estimators.projection.SLIGHT", 0)  # each row's own leverage
    absorbed = plm.fit("y ~ x + s(u, k=4) | year", DATA, **keywords)
    dummies = plm.fit("y ~ x + C(year) + s(u, k=4)", DATA, method="spline", **keywords)
    assert_allclose(both(absorbed), [dummies.params["x"], dummies.bse["x"]], rtol=1e-8)
    assert_allclose(absorbed.test_shape().statistic, dummies.test_shape().statistic, rtol=1e-6)
    one, other = (fit.predict(DATA[:50], se=True) for fit in (absorbed, dummies))
    # Dummies are fixed before the curve is smoothed, while absorbed effects follow it.
    assert (abs(one["estimate"] - other["estimate"]) < 0.2 * other["se"]).all()
    if "cov_type" in keywords:
        assert_allclose(one["se"], other["se"], rtol=0.03)


@pytest.mark.parametrize(
    "term",
    ["s(u)", "s(u) + s(v)", "s(u, v)", "s(u, by=x)", "s(u, period=1)", "s(u, shape='concave')"],
)
def test_every_kind_of_term_agrees_with_dummies(term):
    absorbed = plm.fit(f"y ~ x + d + {term} | firm + year", DATA)
    dummies = plm.fit(f"y ~ x + d + C(firm) + C(year) + {term}", DATA, method="spline")
    assert abs(absorbed.params["d"] - dummies.params["d"]) < 0.3 * dummies.bse["d"]
    assert np.std(absorbed.fittedvalues - dummies.fittedvalues) < 0.1
    assert_allclose(absorbed.predict(DATA), absorbed.fittedvalues, atol=1e-8)
    assert_allclose(absorbed.resid.groupby(DATA.firm).sum(), 0, atol=1e-8)


def test_a_jump_is_found_under_effects():
    data = DATA.assign(y=DATA.v + 3 * (DATA.u > 0.5) + DATA.firm)
    fit = plm.fit("y ~ x + s(u) | firm", data)
    assert fit.effect("u", 0.5, 0.51).estimate == pytest.approx(3, abs=0.2)


def test_curves_by_a_group_that_the_effects_hold():
    fit = plm.fit("y ~ x + d + s(u, by=big) | firm", DATA, cluster=["firm", "year"])
    assert list(fit.params.index) == ["Intercept", "x", "d"]
    assert fit.test_shape(null="equal").pvalue > 0.01
    gap = fit.curve(group=True, versus=False, band="simultaneous")
    assert (gap.lower < 0).all() and (gap.upper > 0).all()


@pytest.mark.parametrize("cluster", [None, "firm"])
@pytest.mark.parametrize("instrument", ["z1", "v"])
def test_anderson_rubin_inverts_the_reduced_form(instrument, cluster):
    fit = plm.fit(f"y ~ x + s(u, k=4) | year | d ~ {instrument}", DATA, cluster=cluster)

    def pvalue(b):
        formula = f"y ~ x + {instrument} + s(u, k=4) | year"
        data = DATA.assign(y=DATA.y - b * DATA.d)
        return plm.fit(formula, data, cluster=cluster).pvalues[instrument]

    limits = fit.conf_int().loc["d"]
    for value, found in (0, fit.pvalues["d"]), (0.5, fit.test("2 * d = 1").pvalue):
        far = 1e6 * np.sign(value - fit.params["d"])  # an interval that holds this holds the value
        assert found == pytest.approx(max(pvalue(value), pvalue(far)), abs=2e-3)
    if instrument == "v":
        assert list(limits) == [-np.inf, np.inf]
    else:
        assert_allclose([pvalue(b) for b in limits], 0.05, atol=2e-3)


def test_a_whole_model_is_saved(tmp_path):
    data = DATA.assign(firm="f" + DATA.firm.astype(str))[
        ["y", "x", "u", "d", "z1", "z2", "firm", "year"]
    ]
    fit = plm.fit("y ~ . + s(u) | firm + year | d ~ z1 + z2", data, cluster=["firm", "year"])
    assert list(fit.params.index) == ["Intercept", "x", "d"]
    fit.save(tmp_path / "fit")
    new = data.drop(columns=["y", "z1", "z2"])[:5]
    for again in plm.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fit)):
        assert repr(again) == repr(fit)
        pd.testing.assert_frame_equal(again.predict(new, "mean"), fit.predict(new, "mean"))
        pd.testing.assert_series_equal(again.fixed_effects["firm"], fit.fixed_effects["firm"])


@pytest.mark.parametrize("dense", [0, 1000])
def test_a_disconnected_panel_with_a_singleton(dense, monkeypatch):
    monkeypatch.setattr(elimination, "DENSE_LEVELS", dense)
    data = DATA.assign(year=DATA.year + 100 * DATA.big)
    data.loc[0, "firm"] = 999
    fit = plm.fit("y ~ x + s(u) | firm + year", data, cluster="firm")
    for words in "nested in clusters", "112 df", "1 redundant", "1 singleton":
        assert words in fit.summary().facts["Fixed effects"]
    row = {"x": 0, "u": 0.5, "firm": 1}
    assert np.isfinite(fit.predict(row | {"year": 3})).all()
    with pytest.raises(ValueError, match="no fitted rows link"):
        fit.predict(row | {"year": 103})
    with pytest.raises(ValueError, match="year has the level 55"):
        fit.predict(row | {"year": 55})


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ big + s(u) | firm", "firm absorb big"),
        ("y ~ x + s(I(firm + year)) | firm + year", "absorb the trend"),
        ("y ~ x + I(x + firm) | firm", "collinear"),
        ("y ~ s(u) | x + d ~ z1", "Too few instruments: 1 for the 2"),
        ("y ~ x | d ~ x", "Too few instruments: 0"),
        ("y ~ x | firm | d ~ big", "absorb big"),
        ("y ~ s(u) | d ~ I(2 * u)", "is a function of u"),
        ("y ~ s(d) | d ~ z1", "d is endogenous"),
        ("y ~ x | d ~ z1 | firm", "and then any instruments"),
        ("y ~ x |", "and then any instruments"),
        ("y ~ x | s(u)", "Only variables"),
        ("y ~ x | firm[[year]]", "always has an intercept"),
        ("y ~ x | firm[u:v]", "inside I"),
        ("y ~ x + year | firm[year]", "absorb year"),
        ("y ~ x + C(big) | firm", "absorb C.big"),
        ("y ~ i(year, ref=99) | firm", "ref=99 is not one"),
        ("y ~ i(year, bin=2) | firm", "i.. takes a factor"),
        ("y ~ x + s(u) | v", "Too few rows"),
    ],
)
def test_refusals_name_the_cause(formula, message):
    with pytest.raises(ValueError, match=message):
        plm.fit(formula, DATA)


def test_what_is_not_offered_is_refused(monkeypatch):
    with pytest.raises(ValueError, match="no fixed effects or instruments"):
        plm.fit("y ~ x + s(u) | firm", DATA, method="difference")
    monkeypatch.setattr(elimination, "DENSE_LEVELS", 0)
    monkeypatch.setattr(elimination, "MOST_STEPS", 2)
    with pytest.raises(ValueError, match="firm and year did not converge"):
        plm.fit("y ~ x | firm + year", DATA)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.integers(2, 3))
def test_a_multiway_covariance_is_never_indefinite(seed, ways):
    rng = np.random.default_rng(seed)
    first, *others = rng.integers(0, 4, (ways, 40))
    dependence, scores = Dependence(first, others=tuple(others)), rng.normal(size=(6, 40))
    parts = [way.blocks(scores) @ way.blocks(scores).T for way in dependence.ways]
    assert np.linalg.eigvalsh(dependence.combine(parts))[0] > -1e-9
