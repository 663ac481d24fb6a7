"""The layers, against least squares on their waves written out; and the rules that read them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from plm.estimators.adjustment import layers_of, remove, stiffest
from plm.estimators.layers import Layers
from plm.fitting.workspace import set_up
from plm.formula.problem import prepare, problem_of
from plm.formula.sampling import Sampling
from plm.studies.literal import blur


def last(wanted):
    return np.flatnonzero(wanted).max(initial=-1) + 1


def path(sizes, slopes, n=10**4, **more):
    """Layers of a regressor without features, whose slope takes these values as they go."""
    df = n - 1.0 - np.array(sizes)
    left = [d * np.array([[1, b], [b, 1 + b * b]]) for d, b in zip(df, slopes, strict=True)]
    return Layers(np.array(sizes), np.array(left), df, np.ones(1), 1.0, False, **more)


def first_layers(d, weights=None):
    """The layers beside the stiffest adjustment, with that projection and the workspace."""
    space = set_up(problem_of(*prepare("y ~ x + z + s(u)", d, Sampling(weights), {})))
    (part,) = stiffest(space.basis, 2)
    projection = remove(space.basis, [part], space.columns)
    return layers_of(part, projection, len(d) / 3), projection, space


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("digits", [2, 9], ids=["tied", "distinct"])
def test_each_size_is_least_squares_beside_that_many_waves(draw, digits, weights):
    d = draw(400).assign(u=lambda d: d.u.round(digits), x=lambda d: d.x + np.sin(40 * d.u))
    layers, projection, space = first_layers(d.eval("y = x + sin(40 * u) + e"), weights)
    w = np.ones(400) if weights is None else space.basis.weights
    place = np.unique(space.u[:, 0], return_inverse=True)[1]
    scale = np.sqrt(w / np.bincount(place, w)[place])
    columns = (np.sqrt(w) * projection.residuals).T
    assert len(layers.sizes) > 3 and (layers.sizes[1:-1] == 2 * layers.sizes[:-2]).all()
    for step, size in enumerate(layers.sizes):
        turns = np.arange(int(size < place.max()), size + 1 if step else 0)
        waves = scale[:, None] * np.cos(np.pi * np.outer(place + 0.5, turns) / (place.max() + 1))
        left = columns - waves @ np.linalg.pinv(waves) @ columns
        expected = left.T @ left
        if weights and size < place.max():  # the slowest waves are scaled by the weight nearby
            slow, mass, counts = layers.sizes[0], np.bincount(place, w), 1.0 * np.bincount(place)
            nearby = counts * np.divide(
                *blur(np.array([mass, counts]), len(mass) // (2 * slow + 2))
            )
            plain = waves[:, :slow] / np.linalg.norm(waves[:, :slow], axis=0)
            smooth = plain * np.sqrt(mass / nearby)[place, None]
            expected += columns.T @ (plain @ plain.T - smooth @ smooth.T) @ columns
        assert_allclose(layers.moments[step], expected, atol=1e-8)
        beta, unit, _ = (each[step] for each in layers._fits)
        assert_allclose(beta, np.linalg.solve(expected[:2, :2], expected[:2, 2]), atol=1e-7)
        assert_allclose(unit, np.linalg.inv(expected[:2, :2]).diagonal(), rtol=1e-7)
        assert layers.df[step] == pytest.approx(400 - 1 - size)


@pytest.mark.parametrize(
    ("in_x", "in_y", "asks"),
    [(0, 0, set()), (1, 0, {"regressors"}), (0, 1, {"precision"}), (1, 1, {"regressors", "bias"})],
)
def test_each_rule_asks_for_the_layer_of_a_wave_that_concerns_it(draw, in_x, in_y, asks):
    d = draw(1000).assign(u=lambda d: (d.t + 0.5) / 1000)
    wave = np.cos(20 * np.pi * d.u)
    layers = first_layers(d.assign(x=d.x + in_x * wave, y=in_y * wave + d.e))[0]
    past = int(layers.sizes.searchsorted(20))
    steps = {
        "regressors": last(layers.features()),
        "precision": last(layers.gains()) * (not in_x),
        # A wave in y alone also moves beta, by as much of it as x has by chance.
        "bias": last(layers.biases(np.zeros(2)).any(axis=1)) * (in_x or not in_y),
    }
    assert {rule for rule, step in steps.items() if step >= past} == asks
    assert max(steps.values()) <= past + 1


def test_a_regressor_without_variation_of_its_own_is_a_function_of_u(draw):
    d = draw(1000).assign(u=lambda d: d.t / 1000, x=lambda d: np.sin(90 * d.u), y=lambda d: d.e)
    assert first_layers(d)[0].functions().tolist() == [True, False]


def test_a_bias_alone_is_reason_to_grow():
    # The layer holds a fiftieth of x and little of y, but takes beta from 0.25 to 0.2.
    left = np.array([[[1000, 250], [250, 1075.0]], [[980, 196], [196, 1039.2]]])
    layers = Layers(np.array([5, 25]), left, np.array([994.0, 974.0]), np.ones(1), 1.0, False)
    assert_allclose(layers.biases(np.zeros(1)), [[0.05]])
    assert not layers.gains().any() and not layers.features().any()
    assert layers.step(np.zeros(1), True)[0] == 1


def test_weights_that_go_with_a_regressor_do_not_look_like_a_feature(draw):
    d = draw(10_000)
    d = d.assign(w=1 + 4 * (d.x > 3 * d.u), x=d.x - 3 * d.u, y=d.x + d.e)
    assert not first_layers(d, "w")[0].features().any()


def test_a_change_that_is_significant_but_tolerable_is_no_reason_to_grow():
    # The slope's error is 0.01, and that of the change 0.0003.
    assert path([10, 20], [0.002, 0]).step(np.zeros(1), True)[0] == 0
    assert path([10, 20], [0.003, 0]).step(np.zeros(1), True)[0] == 1


def test_a_change_for_a_dummy_on_a_few_rows_needs_more_evidence():
    assert path([10, 1000], [0.013, 0]).changes.any()
    assert not path([10, 1000], [0.013, 0], sparse=1 / 4).changes.any()


@pytest.mark.parametrize(("change", "bias"), [(0.012, 0.012), (0.004, 0.003), (-0.013, 0.0)])
def test_a_tail_is_half_the_last_bias_unless_the_layer_shows_otherwise(change, bias):
    layers = path([1000, 3000], [change, 0])  # the change has an error of 0.0056
    assert_allclose(layers.biases(np.array([0.006])), [[bias]])


def test_detail_past_any_splines_reach_is_removed_at_once():
    sizes = [20, 40, 80, 160, 320, 640, 1280]
    assert path(sizes, [0.03] * 6 + [0]).step(np.zeros(1), True)[0] == 6
    assert path(sizes, [0.06] + [0.03] * 5 + [0]).step(np.zeros(1), True)[0] == 2
