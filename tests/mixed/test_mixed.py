"""Random effects against dense matrices, and crossed with the other features."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import block_diag

import plm
from plm.core.absorb import Effects
from plm.core.cells import Cells
from plm.core.correlation import RandomEffects
from plm.core.levels import Levels
from plm.engine.basis import Basis
from plm.estimators.gls import gls
from plm.estimators.projection import project

FORMULA = "y ~ x + s(u) + (1 | g)"


def sample(seed=0, groups=40, size=10, spread=1.0):
    rng, n = np.random.default_rng(seed), groups * size
    g, u, v = np.arange(n) % groups, rng.random(n), rng.random(n)
    x, effect = u + rng.normal(size=n), spread * rng.normal(size=groups)[g]
    y = x + np.sin(6 * u) + effect + rng.normal(size=n) / 2
    others = {"h": rng.integers(12, size=n), "k": np.where(g % 2, "a", "b"), "w": 0.5 + v}
    return pd.DataFrame({"y": y, "x": x, "u": u, "v": v, "g": g, "effect": effect, **others})


def dense_model(rng, shapes, n=300):
    """Random effects of some (levels, variables), with their D and their covariance."""
    weights = rng.uniform(0.5, 2, n) if rng.random() < 0.5 else np.ones(n)
    weights /= weights.mean()
    fine, groupings = rng.integers(120, size=n), []
    for size, q in shapes:
        codes = fine % size if rng.random() < 0.5 else rng.integers(size, size=n)
        groupings.append((Cells(codes, size), [None, *rng.normal(size=(q - 1, n))]))
    free = [np.tri(q, dtype=bool) for _, q in shapes]
    theta = rng.normal(size=sum(each.sum() for each in free))
    model = RandomEffects(Levels(groupings, weights), free, theta)
    D = np.hstack(
        [
            np.eye(cells.size)[cells.codes] * (1 if each is None else each[:, None])
            for cells, variables in groupings
            for each in variables
        ]
    )
    blocks = [
        np.kron(f @ f.T, np.eye(s)) for f, (s, _) in zip(model.factors(theta), shapes, strict=True)
    ]
    return model, D, block_diag(*blocks)


SHAPES = st.tuples(st.sampled_from([2, 4, 12, 60]), st.integers(1, 3))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.lists(SHAPES, min_size=1, max_size=3))
def test_elimination_agrees_with_the_dense_covariance(seed, shapes):
    rng = np.random.default_rng(seed)
    model, D, G = dense_model(rng, shapes)
    w, v = model.levels.weights, rng.normal(size=(len(D), 3))
    R = np.diag(1 / w) + D @ G @ D.T
    totals, precise = model.levels.total(v.T * w).T, np.linalg.solve(R, v)
    taken, log_determinant = model.profile(totals)(model.theta)
    assert_allclose(v.T * w @ v - taken, v.T @ precise, atol=1e-7)
    assert_allclose(log_determinant, np.linalg.slogdet(R * w)[1], atol=1e-7)
    assert_allclose(model.shared(totals), G @ D.T @ precise, atol=1e-7)
    assert_allclose(model.covariance(totals), totals.T @ G @ totals, rtol=1e-7)
    left = G - G @ D.T @ np.linalg.solve(R, D @ G)
    found = model.predictor.variances(model.levels.sparse())
    assert_allclose(found, np.vecdot(D @ left, D), atol=1e-7)


def test_many_levels_of_one_size_are_summed_without_loss():
    rng = np.random.default_rng(0)
    cells = Cells(np.append(np.arange(300).repeat(2), rng.integers(40, size=100)), 300)
    model = RandomEffects(Levels([(cells, [None])], None), [np.ones((1, 1), bool)], np.ones(1))
    totals = rng.normal(size=(300, 3))
    taken, log_determinant = model.profile(totals)(model.theta)
    assert_allclose(taken, totals.T @ model.shared(totals))
    assert_allclose(log_determinant, model.predictor.log_determinant)


def test_gls_beside_dummies_is_the_dense_estimate():
    rng = np.random.default_rng(1)
    model, D, G = dense_model(rng, [(12, 2), (4, 1)])
    w, runs, columns = model.levels.weights, np.arange(300) // 5, rng.normal(size=(3, 300))
    columns -= (columns @ w / 300)[:, None]
    projection = project(Basis([], w, 300, Effects({"runs": runs}, w)), [], columns, absorb=True)
    X, inverse = (
        np.hstack([columns[:2].T, np.eye(60)[runs]]),
        np.linalg.inv(np.diag(1 / w) + D @ G @ D.T),
    )
    expected = np.linalg.solve(X.T @ inverse @ X, X.T @ inverse @ columns[2])[:2]
    assert_allclose(gls(projection, model, columns, [projection] * 2).beta, expected, atol=1e-5)


def test_errors_of_predictions_are_those_of_hendersons_equations():
    data = sample(groups=12).iloc[:-17]
    fit = plm.fit("y ~ x + (1 + u | g) + (1 | h)", data.eval("y = y + h / 4"), cov_type="iid")
    by_g, by_h, ((variance,),) = fit._model.estimates.components
    g, h = np.eye(12)[data.g], np.eye(12)[data.h]
    X, D = (
        np.column_stack([np.ones(len(data)), data.x]),
        np.hstack([g, g * data[["u"]].to_numpy(), h]),
    )
    G = block_diag(np.kron(by_g, np.eye(12)), by_h * np.eye(12))
    inverse = np.linalg.inv(variance * np.eye(len(data)) + D @ G @ D.T)
    beta, blup = np.linalg.inv(X.T @ inverse @ X), G @ D.T @ inverse
    shift = np.vstack([np.eye(2), -blup @ X])
    joint = shift @ beta @ shift.T + block_diag(np.zeros((2, 2)), G - blup @ D @ G)
    tables = pd.concat(fit.random_effects.values())
    assert_allclose(tables["se"], np.sqrt(joint.diagonal()[2:]), rtol=1e-4)
    rows = np.hstack([X, D])
    assert_allclose(fit.predict(se=True)["se"] ** 2, np.vecdot(rows @ joint, rows), rtol=1e-4)
    rows[:, -12:] = 0
    new = fit.predict(data.assign(h=99), se=True)
    assert_allclose(new["se"] ** 2, np.vecdot(rows @ joint, rows) + by_h.item(), rtol=1e-4)
    assert_allclose(new["estimate"], rows @ np.append(fit.params, tables["estimate"]))


@pytest.mark.parametrize(
    "terms",
    [
        "s(u) + (1 | g)",
        "s(u) + s(v) + (1 + x | g)",
        "s(u, by=k) + (1 | g) + (1 | h)",
        "s(u) + s(v, by=w) + (1 | k/g)",
        "s(u, v) + (1 | g)",
        "s(u, period=1.047) + (1 + x || g)",
        "s(u, df=6) + s(v, shape='increasing') + offset(v / 9) + (1 | g)",
    ],
)
def test_every_kind_of_term_is_fitted_reported_and_saved(terms, tmp_path):
    data = sample(spread=3)
    fit = plm.fit(f"y ~ x + {terms}", data, weights="w")
    assert abs(fit.params["x"] - 1) < 3 * fit.bse["x"] < 0.15
    assert 0.4 < fit.variance_components["sd"].iloc[-1] < 0.6
    assert fit.summary().smooths["no effect"].iloc[0] < 0.01
    assert_allclose(fit.predict(data), fit.fittedvalues, atol=1e-6)
    margins = fit.marginal_effects()
    assert_allclose(margins.loc["x", "estimate"], fit.params["x"])
    assert margins.columns.name is None  # they are the population's, and not within groups
    fit.save(tmp_path / "fit.plm")
    again = plm.load(tmp_path / "fit.plm")
    assert_allclose(again.predict(data[:5], "observation"), fit.predict(data[:5], "observation"))
    pd.testing.assert_frame_equal(again.variance_components, fit.variance_components)


def test_the_order_of_rows_and_the_units_of_a_slope_do_not_matter():
    data = sample().eval("y = y + v * (g % 5)")
    fit = plm.fit("y ~ x + v + s(u) + (1 + v | g)", data)
    moved = data.sample(frac=1, random_state=0).eval("v = 2000 + 1e4 * v")
    other = plm.fit("y ~ x + v + s(u) + (1 + v | g)", moved)
    assert_allclose(other.fittedvalues.sort_index(), fit.fittedvalues, atol=1e-4)
    assert_allclose(other.bse["x"], fit.bse["x"], rtol=1e-3)


def test_a_new_level_gets_the_mean_and_a_wider_interval():
    data = sample()
    fit, new = plm.fit(FORMULA, data), pd.DataFrame({"x": 0, "u": 0.5, "g": [3, 77, None]})
    table, effects = fit.predict(new, "mean", se=True), fit.random_effects["g"].loc["Intercept"]
    assert_allclose(table.iloc[1], table.iloc[2])
    assert_allclose(table["estimate"][0] - table["estimate"][1], effects["estimate"][3])
    assert table["se"][0] < 0.25 < fit.variance_components["sd"].iloc[0] < table["se"][1]
    truth = data["effect"][:40].to_numpy()
    assert np.mean((effects["lower"] < truth) & (truth < effects["upper"])) >= 0.85


def test_a_variance_of_zero_is_a_result():
    data = sample(spread=0)
    data["y"] -= (data.y - data.x - np.sin(6 * data.u)).groupby(data.g).transform("mean")
    fit = plm.fit(FORMULA, data)
    assert fit.variance_components["variance"].iloc[0] == 0
    assert not fit.random_effects["g"].to_numpy().any()
    assert fit.summary().facts["(1 | g)"] == "40 levels; SD of Intercept 0"


def test_the_summary_says_when_slopes_differ_within_and_between_groups():
    data = sample()
    assert "Within and between" not in plm.fit(FORMULA, data).summary().facts
    data = data.eval("x = x + effect").eval("y = y + 2 * effect")
    note = plm.fit(FORMULA, data).summary().facts["Within and between"]
    assert float(note.split()[5]) == pytest.approx(
        plm.fit("y ~ x + s(u) | g", data).params["x"], abs=0.01
    )
    data["mean"] = data.groupby("g")["x"].transform("mean")
    assert "Within and between" not in plm.fit(f"{FORMULA} + mean", data).summary().facts


def test_a_shared_rough_curve_does_not_bias_the_slope():
    data = sample(groups=100)
    wave = np.sin(60 * data.u)
    fit = plm.fit(FORMULA, data.assign(x=data.x + 2 * wave, y=data.y + 5 * wave))
    assert abs(fit.params["x"] - 1) < 3 * fit.bse["x"] < 0.1


def test_a_constant_outcome_has_no_variances():
    fit = plm.fit(FORMULA, sample().assign(y=3.0))
    assert_allclose(fit.predict(interval="mean"), 3, atol=1e-6)
    assert_allclose(fit.variance_components["sd"], 0, atol=1e-6)


def test_a_faint_curve_is_found_among_large_effects():
    data = sample(spread=20)
    assert plm.fit(FORMULA, data).test_shape().pvalue < 1e-4


def test_compare_predicts_with_the_random_effects():
    data = sample()
    table = plm.compare(*(plm.fit(f, data) for f in ("y ~ x + s(u)", "y ~ x + (1 | g)", FORMULA)))
    assert table["cv_mse"].is_monotonic_decreasing and table["aic"].is_monotonic_decreasing
    assert table["cv_mse"].iloc[-1] < 0.35


def test_under_six_groups_the_model_is_trusted_and_the_summary_says_so():
    fit = plm.fit(FORMULA, sample(groups=4, size=50))
    assert fit.cov_type == "iid" and "4 groups are too few" in fit.summary().facts["Covariance"]
    assert fit.test_shape().pvalue < 1e-4


def test_the_sandwich_is_by_the_outermost_groups():
    data = sample().eval("region = g // 4")
    for terms, cluster, words in [
        ("(1 | region/g)", None, "10 groups"),
        ("(1 | g)", "region", "10 groups"),
        ("(1 | g) + (1 | h)", None, "12 by 40 groups"),
    ]:
        assert (
            words
            in plm.fit(f"y ~ x + {terms}", data, cluster=cluster).summary().facts["Covariance"]
        )


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        (FORMULA, {"hac_lags": 1, "time": "h"}, "hac_lags does not go"),
        (FORMULA, {"method": "difference"}, "fitted with splines"),
        (FORMULA, {"smoother": "local"}, "fitted with splines"),
        (FORMULA, {"cov_type": "iid", "cluster": "g"}, "contradicts"),
        ("y ~ x + (1 + x + I(2 * x) | g)", {}, "combination"),
    ],
)
def test_refusals_name_the_cause(formula, options, words):
    with pytest.raises(ValueError, match=words):
        plm.fit(formula, sample(), **options)


@pytest.mark.parametrize(
    ("groups", "cov_type", "words"),
    [
        (40, "robust", "allow any correlation within groups"),
        (40, "iid", "take the random effects' model to be right"),
        (5, "robust", "take the random effects' model to be right"),
    ],
)
def test_the_methods_paragraph_names_the_standard_errors(groups, cov_type, words):
    methods = plm.fit(FORMULA, sample(groups=groups), cov_type=cov_type).summary().methods
    assert words in methods and "CR2" not in methods
