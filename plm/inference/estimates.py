"""A fit as it is reported: coefficients with their covariance, and curves, in the user's units."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from plm.core.arrays import Floats, average
from plm.core.dependence import Dependence
from plm.core.progress import report
from plm.engine.problem import Problem
from plm.engine.solver import constrain
from plm.fitting.trip import Trip
from plm.inference.covariance import Covariance
from plm.inference.floors import covariance_of
from plm.inference.levels import centring_map, group_offsets, groups_map, levels_map
from plm.inference.settings import settings_of
from plm.options import Options
from plm.smoothers.backfitting import backfit
from plm.terms.build import coordinates
from plm.terms.curve import Curve, tabulate

CONTRADICTED = 0.002  # the level at which a summary says that the data contradict a shape


@dataclass(frozen=True, eq=False)
class Estimates:
    """What a fit is, in the user's units and order of rows.

    Attributes
    ----------
    coef
        The intercept, then beta. Each curve has (weighted) mean zero over the rows.
    fitted
        The linear predictor, which without a link is the mean.
    dependence
        The problem's, or the serial correlation that was found along a smooth term in time.
    settings
        What was chosen, in words.
    effects, absorbed
        Each fixed effect at its levels, with mean zero over the rows, and their degrees of freedom.
    same_u
        Whether each group's curve has mean zero over all the rows, and not just over its own. The
        coefficients of the ``by`` factor then compare the groups at the same values of u.
    random, components
        For each random term, its predicted effects (q, levels) and their covariance. The last of
        the latter is the errors' variance. The effects count in ``fitted`` and ``absorbed``.
    """

    coef: Floats
    covariance: Covariance
    curves: tuple[Curve, ...]
    fitted: Floats
    dependence: Dependence
    settings: dict[str, str]
    effects: dict[str, Floats] = field(default_factory=dict)
    absorbed: float = 0
    same_u: bool = False
    random: Sequence[Floats] = ()
    components: Sequence[Floats] = ()

    def predict(self, problem: Problem, x: Floats, u: Floats) -> Floats:
        """The linear predictor at new rows, less any offset and fixed effects."""
        parts = (c(coordinates(s, u)) for c, s in zip(self.curves, problem.smooths, strict=True))
        return sum(parts, self.coef[0] + x @ self.coef[1:])


def estimate(problem: Problem, options: Options, trip: Trip) -> Estimates:
    """Put a trip into the user's units, and give its coefficients their covariance."""
    space, plain = trip.space, trip.plain
    curves, plain_coef = _curves(problem, options, trip)
    beta = levels_map(trip, plain)[1:] @ plain_coef
    beta[space.slopes] = trip.linear.beta

    residuals = space.partial(beta, np.arange(space.p))
    weights = None if problem.weights is None else space.sorted(problem.weights)
    for j, smooth in enumerate(problem.smooths):
        curves[j], values = curves[j].centred(coordinates(smooth, space.u), weights)
        residuals -= values
    level = average(residuals, space.basis.weights)
    residuals -= level
    effects, scale = space.fixed_effects(beta, residuals), space.scales[-1]
    # Move each group's mean over all the rows from its curve to its coefficient.
    standard = np.append(level, beta) + groups_map(problem, trip, plain) @ plain_coef
    for j, offsets in group_offsets(problem, plain).items():
        tables = curves[j].tables.copy()
        tables[0] = (tables[0].T - offsets @ plain_coef[plain.basis.spans[j]]).T
        curves[j] = replace(curves[j], tables=tables)
    coef = space.units @ standard
    coef[0] += space.centres[-1]

    report("stage 4 of 4 (the covariance)")
    shift = groups_map(problem, trip, plain) + centring_map(problem, plain, space.p)
    covariance = covariance_of(problem, options, trip, shift)
    response = problem.y if space.response is None else space.unsorted(space.response)
    return Estimates(
        coef,
        covariance,
        tuple(replace(c, tables=c.tables * scale) for c in curves),
        response - scale * space.unsorted(residuals),
        _unsorted(problem, trip),
        settings_of(problem, options, trip),
        effects,
        space.basis.absorbed,
        same_u=True,
    )


def _unsorted(problem: Problem, trip: Trip) -> Dependence:
    if trip.serial is None:
        return problem.dependence
    assert trip.dependence.groups is not None
    return replace(trip.dependence, groups=trip.space.unsorted(trip.dependence.groups))


def _curves(problem: Problem, options: Options, trip: Trip) -> tuple[list[Curve], Floats]:
    """The curves, each up to a constant, and the coefficients of the `Trip.plain` ones."""
    solution = trip.smoothing.solution
    coef, edf, pvalue = constrain(solution)
    plain_coef = coef if solution is trip.plain else constrain(trip.plain)[0]
    if options.classical:
        wavelets, noise = options.smoother == "wavelet", trip.smoothing.noise
        return backfit(solution, trip.partial, wavelets, options.curve_bandwidth, noise), plain_coef
    curves = []
    for j, term in enumerate(solution.basis.terms[: len(problem.smooths)]):
        if term.shape and pvalue < CONTRADICTED:
            words = f"{term.description}, held {term.shape} though the data contradict that"
            term = replace(term, description=words)
        curves.append(tabulate(term, coef[solution.basis.spans[j]], float(edf[j])))
    return curves, plain_coef
