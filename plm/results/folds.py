"""Cross-validation: which rows are left out together, and what each model predicts for them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from plm.core.arrays import Bools, Floats, Ints, sort_with_order
from plm.core.cells import Cells, occupied
from plm.core.design import inverse_root
from plm.core.progress import report, task
from plm.engine.problem import Problem
from plm.estimators.identification import independent
from plm.formula.panels import eventless
from plm.results.generalised import model_of
from plm.results.mixed import at_rows
from plm.results.model import Model

STRETCH = 5  # windows of lags in a stretch of time that is left out together
TRACE = 1e-12  # above rounding, and below the gaps between rows that differ
SETTLED = 1e-10  # the share of the loss by which a sweep over new levels may still lower it


def units(models: Sequence[Model]) -> Cells:
    """What is left out together: stretches of time in turn, or shuffled clusters or rows."""
    # A mixed model is judged on new rows of its groups, unless it was also given clusters.
    dependences = ((m.problem if m.problem.random else m.estimates).dependence for m in models)
    dependence = next((each for each in dependences if each.groups is not None), None)
    if dependence and dependence.lags is not None:
        size = dependence.cells.size
        length = max(min(STRETCH * dependence.window, size // 20), 1) if dependence.lags else 1
        return occupied(Cells(dependence.cells.codes // length, size))[0]
    key = np.sum([_key(model.problem) for model in models], axis=0)
    cells = occupied(dependence.cells)[0] if dependence else Cells(np.arange(len(key)), len(key))
    codes = np.empty(cells.size, np.intp)
    codes[sort_with_order(cells.total(key))[1]] = np.random.default_rng(0).permutation(cells.size)
    return Cells(codes[cells.codes], cells.size)


def _key(problem: Problem) -> Floats:
    """A number that tells rows apart, whatever their order, their units and their levels' names.

    It is made from the outcome and its least-squares fit, which no recoding changes. A trace of
    each column breaks any ties that are left.
    """
    y = problem.y - problem.y.mean()
    means = [Cells(c, int(c.max()) + 1).means(y)[c] for c in problem.effects.values()]
    smoothed = [problem.u[:, j] for smooth in problem.smooths for j in smooth.columns]
    others = [each for each in (problem.weights, problem.offset) if each is not None]
    columns = np.array([y, *problem.x.T, *smoothed, *means, *others])
    columns -= columns.mean(axis=1, keepdims=True)
    columns /= np.where((sizes := np.ptp(columns, axis=1)) > 0, sizes, 1)[:, None]
    root = inverse_root(columns[1:] @ columns[1:].T)
    fitted = root @ (root.T @ (columns[1:] @ columns[0])) @ columns[1:]
    trace = np.random.default_rng(0).random(len(columns)) @ columns
    return (fitted + np.pi * columns[0]) ** 2 + TRACE * trace


def informative(models: Sequence[Model], places: Sequence[Ints]) -> Bools:
    """Of the same rows, at these places in each model, those that no model of counts must drop."""
    idle = np.zeros(len(places[0]), bool)
    for model, rows in zip(models, places, strict=True):
        if model.options.linked:
            effects = {name: codes[rows] for name, codes in model.problem.effects.items()}
            slopes = {name: values[rows] for name, values in model.problem.slopes.items()}
            idle |= eventless(effects, slopes, model.problem.y[rows])
    return ~idle


def subset(whole: Problem, rows: Ints) -> tuple[Problem, list[int], dict[str, Ints]]:
    """The problem on some rows, and the regressors and the levels of each effect that it keeps.

    It loses those that the rows cannot determine, such as an absent level.
    """
    problem, effects, levels = replace(whole, effects={}).take(rows), {}, {}
    for name, codes in whole.effects.items():
        cells, levels[name] = occupied(Cells(codes[rows], int(codes.max()) + 1))
        effects[name] = cells.codes
    kept = independent(problem.x, range(len(problem.names)))
    if len(kept) < len(problem.names):
        problem = replace(problem, x=problem.x[:, kept], names=[problem.names[j] for j in kept])
    return replace(problem, effects=effects), kept, levels


@task("cross-validating")
def held_out(models: Sequence[Model], fold: Ints) -> Floats:
    """Each model's linear predictor at each row when its fold is left out, (models, n)."""
    etas = np.empty((len(models), len(fold)))
    for each in range(count := fold.max() + 1):
        report(f"fold {each + 1} of {count}")
        out, rest = np.flatnonzero(fold == each), np.flatnonzero(fold != each)
        rest = rest[informative(models, [rest] * len(models))]
        new = _new_levels(models, rest, out)
        for model, eta in zip(models, etas, strict=True):
            eta[out] = _levelled(model, out, _predict(model, rest, out), new)
    return etas


def _predict(model: Model, rest: Ints, out: Ints) -> Floats:
    """The linear predictor of some rows from a fit to the ``rest``. A new level has no effect."""
    whole = model.problem
    problem, kept, levels = subset(whole, rest)
    try:
        fit = model_of(problem, model.options).estimates
    except ValueError as error:
        raise ValueError(f"Cannot cross-validate. With one fold left out: {error}") from error
    x, u = (columns.T.take(out, axis=1) for columns in (whole.x, whole.u))
    eta = fit.predict(problem, x[kept].T, u.T)
    eta += at_rows(fit.random, [term.take(out) for term in whole.random])
    for name, codes in whole.effects.items():
        values = np.bincount(levels[name], fit.effects[name], codes.max() + 1)[codes[out]]
        eta += values * whole.slopes[name][out] if name in whole.slopes else values
    return eta if whole.offset is None else eta + whole.offset[out]


def _new_levels(models: Sequence[Model], rest: Ints, out: Ints) -> list[tuple[Ints, Cells]]:
    """For any model's effects, the places in ``out`` of levels that the ``rest`` lack, by level."""
    found = []
    for codes in {n: c for model in models for n, c in model.problem.effects.items()}.values():
        size, own = int(codes.max()) + 1, codes[out]
        places = np.flatnonzero(np.bincount(codes[rest], minlength=size)[own] == 0)
        if len(places):
            found.append((places, occupied(Cells(own[places], size))[0]))
    return found


def _levelled(model: Model, out: Ints, eta: Floats, new: Sequence[tuple[Ints, Cells]]) -> Floats:
    """Fit an effect for each new level to the rows that were left out, one factor after another.

    Otherwise a model would gain by any bias that helps it to guess those effects.
    """
    problem, linked, before = model.problem, model.options.linked, np.inf
    y, weights = problem.y[out], np.ones(len(out))
    weights = weights if problem.weights is None else problem.weights[out]
    while new and before - (loss := weights @ model.losses(eta, out)) > SETTLED * abs(loss):
        before = float(loss)
        for places, cells in new:
            seen, own, w = y[places], eta[places], weights[places]
            if linked:  # Only counts have fixed effects.
                shift = np.log(cells.means(seen, w) / cells.means(np.exp(own), w))
            else:
                shift = cells.means(seen - own, w)
            eta[places] += cells.expand(shift)
    return eta
