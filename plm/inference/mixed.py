"""The covariance of a mixed model's coefficients, and whether slopes differ between groups."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from plm.core.arrays import Floats, average, inner, weigh
from plm.core.cells import Cells
from plm.core.correlation import RandomEffects, shared_part, unshared
from plm.core.dependence import Dependence, at_least
from plm.core.design import Augmented, inverse_root
from plm.estimators.gls import gls, mean_weights
from plm.estimators.identification import independent
from plm.estimators.linear import LinearFit
from plm.estimators.projection import kept
from plm.fitting.curves import MODEL_DF
from plm.fitting.mixed import FEWEST
from plm.fitting.trip import Trip
from plm.inference.covariance import LARGE, ROUNDING, Covariance, batches, lengths
from plm.inference.sandwich import join
from plm.inference.wald import TestResult


def random_effects(trip: Trip) -> RandomEffects:
    """The fitted random effects of a mixed model's trip."""
    assert isinstance(effects := trip.smoothing.correlation, RandomEffects)
    return effects


def model_meat(trip: Trip, design: Augmented) -> Floats:
    """The covariance of ``design' W e`` if the random effects' model is right."""
    effects, weights = random_effects(trip), trip.space.basis.weights
    shared = effects.covariance(effects.levels.totals(design, weights))
    return trip.smoothing.solution.equations.variance * (design.gram(weights) + shared)


def mixed_covariance(trip: Trip, fit: LinearFit, robust: bool, units: Floats) -> Covariance:
    """The model's covariance; or if ``robust``, the sandwich wherever that is larger.

    The sandwich holds whatever the correlation within its groups. With few of them it is noisy,
    and blind to what a regressor fits exactly, so the model's is its floor.
    """
    effects, g = random_effects(trip), weigh(fit.influence, trip.space.basis.roots)
    loads = effects.loadings(effects.levels.total(g).T).T
    model = trip.smoothing.solution.equations.variance * (fit.gram + loads @ loads.T)
    model += ROUNDING**2 * np.eye(len(model))
    if not robust:
        return _modelled(fit, effects, loads, trip.dependence.cells, model, units)
    ways = [_sandwich(fit, effects, loads, way, units) for way in trip.dependence.ways]
    found = join(ways, trip.dependence)
    return replace(found, standard=at_least(found.standard, model))


def _sandwich(
    fit: LinearFit, effects: RandomEffects, loads: Floats, way: Dependence, units: Floats
) -> Covariance:
    """Each cluster's score is multiplied by ``(I - h)^(-1/2)`` (Kauermann and Carroll, 2001).

    Its leverage h is its share of the model's covariance, through its rows and the ``loads`` on the
    effects within it. The adjustment's leverage is spread evenly.
    """
    cells, projection, (k, n) = way.cells, fit.projection, fit.influence.shape
    parts = [(fit.influence, cells.codes)]
    for own, _, span in effects.levels.parts:
        if (owners := own.owners(cells.codes)) is not None:
            parts.append((loads[:, span], owners))
    influence, codes = (np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))
    sources, whole = Cells(codes, cells.size), inner(influence, influence)
    root = inverse_root(whole)
    traces = sources.total(lengths(root.T @ influence))
    inflation = 1 / kept(traces / k)
    weights = projection.basis.weights
    roots = 1.0 if weights is None else np.sqrt(weights)
    residuals = effects.within(cells, roots * fit.residuals) / roots
    scores = np.array([cells.total(row * residuals) for row in fit.influence]).T @ root
    adjusted, between = scores * np.sqrt(inflation[:, None]), 0.0
    for some, rows, real in batches(sources, large := traces > LARGE):
        q = influence.T[rows] @ root * real[..., None]
        values, axes = np.linalg.eigh(q.mT @ q)
        gains = kept(values)[..., None] ** -0.5
        adjusted[some] = (axes @ (gains * (axes.mT @ scores[some, :, None])))[..., 0]
    if large.any():
        totals = projection.basis.design.totals(cells, weights) @ projection.root
        between = float(lengths(totals.T) @ (1 / (cells.total(weights) + 1e-300)))
    adjusted = adjusted @ root.T @ whole
    standard = adjusted.T @ adjusted / kept(projection.rank / n)
    # The splines' degrees of freedom between clusters are lost to every contrast.
    common = 1 / max(way.count - between, 1) - 1 / way.count
    return Covariance(standard, units, influence, common, inflation, codes)


def _modelled(
    fit: LinearFit,
    effects: RandomEffects,
    loads: Floats,
    outer: Cells,
    model: Floats,
    units: Floats,
) -> Covariance:
    """The ``model``'s covariance, with Satterthwaite's degrees of freedom.

    The variance of some effects is known only as well as their number allows. So is that of the
    means, in the ``outer`` groups, of the errors and of any effects within them.
    """
    n, parts, count = len(fit.residuals), [], outer.size
    sources = [(loads[:, span], cells) for cells, _, span in effects.levels.parts]
    for own, cells in [*sources, (fit.influence, Cells(np.arange(n), n))]:
        if (owners := cells.owners(outer.codes)) is not None:
            within = Cells(owners, outer.size)
            means = within.total(own) / np.maximum(within.counts, 1)
            parts.append((means * np.sqrt(within.counts), np.arange(outer.size)))
            own = own - within.expand(means)
        parts.append((own, np.arange(count, count := count + cells.size)))
    influence, codes = (np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))
    traces = np.bincount(codes, lengths(inverse_root(influence @ influence.T).T @ influence))
    inflation = (np.arange(count) < count - n) / np.maximum(1 - traces, 1 / 2)
    common = 1 / max(n - fit.spent, 1)
    return Covariance(model, units, influence, common, inflation, codes)


def under_gls(
    trip: Trip, design: Augmented, gram: Floats, y: Floats
) -> tuple[Augmented, Floats, Floats, Callable[[Floats], Floats]]:
    """A centred regression in the metric of GLS: its design, Gram matrix and outcome, and R^-1."""
    effects, k = random_effects(trip), design.design.size
    levels, spline = effects.levels, design.design
    totals = levels.totals(design, levels.weights)
    means, shared = shared_part(effects, totals)
    return (
        Augmented(replace(spline, means=spline.means + means[:k]), design.x - means[k:, None]),
        gram - totals.T @ shared,
        y - mean_weights(effects) @ y,
        lambda values: weigh(unshared(effects, values), levels.weights),
    )


def mixed_settings(dependence: Dependence, robust: bool) -> dict[str, str]:
    """The method and the covariance, in words."""
    words = "the model's, which holds only if the random effects are right"
    if not robust and dependence.count < FEWEST:
        words += f". {dependence.count:.0f} groups are too few for a sandwich"
    if robust:
        counts = (f"{way.count:,.0f}" for way in dependence.ways[: 1 + len(dependence.others)])
        words = f"clustered, {' by '.join(counts)} groups, and at least the model's"
        if dependence.count < MODEL_DF:
            words += ". So few groups give wide intervals; cov_type='iid' trusts the model"
    return {"Method": "generalised least squares", "Covariance": words}


def within_and_between(
    trip: Trip, groups: Cells, robust: bool
) -> dict[int, tuple[float, TestResult]]:
    """Mundlak's (1978) test: fit again with the regressors' means in the ``groups`` as regressors.

    For each regressor that varies both within and between them, by its position: its slope within
    groups, and the test of what the slope between them adds. Both are in the user's units.
    """
    space, projection = trip.space, trip.linear.projection
    x, weights, p = space.columns[space.slopes], space.basis.weights, len(space.slopes)
    means = groups.expand(groups.total(weigh(x, weights)) / (groups.total(weights) + 1e-300))
    means -= np.array([average(row, weights) for row in means])[:, None]
    left = projection.leave(means)
    varies = np.flatnonzero(np.vecdot(left, left) > ROUNDING * len(groups.codes))
    both = np.vstack([projection.residuals[:-1], left])
    new = [j - p for j in independent(both.T, [*range(p), *(p + varies)]) if j >= p]
    if not new or trip.dependence.count <= len(new) + 2:
        return {}
    residuals = np.vstack([both[:p], left[new], projection.residuals[-1]])
    wider = replace(projection, residuals=residuals)
    columns = [*x, *means[new], space.columns[-1]]
    fit = gls(wider, random_effects(trip), columns, [wider] * (len(columns) - 1))
    scales = np.append(1.0, space.scales[-1] / space.scales[space.slopes[[*range(p), *new]]])
    covariance = mixed_covariance(trip, fit, robust, np.diag(scales))
    coef, pick = scales * np.append(0.0, fit.beta), np.eye(len(scales))[:, None]
    return {
        int(space.slopes[j]): (coef[1 + j], covariance.wald(coef, pick[i], np.zeros(1), "", 0.95))
        for i, j in enumerate(new, 1 + p)
    }
