"""The errors of the curves, and so of every band, effect, margin and prediction.

The error of a reported curve is its mean square about the truth under a wider model than the one
that was fitted: one whose priors are wider, and whose jumps and peaks come at a lower price. It has
three parts: the distance from that model's fit; that fit's noise, from the sandwich, jointly with
the coefficients'; and its smoothing bias, averaged over its priors (Nychka, 1988).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from scipy.ndimage import median_filter
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri, stdtrit

from plm.adaptive.features import find_features
from plm.core.arrays import Floats, row_blocks
from plm.core.bins import blur
from plm.core.design import square_root
from plm.engine.equations import correlated_equations, independent_equations
from plm.engine.problem import Problem
from plm.engine.solver import Solution, solve
from plm.fitting.beta_error import crossed, freed
from plm.fitting.trip import Trip
from plm.inference.covariance import Covariance
from plm.inference.crossings import exceedance
from plm.inference.estimates import Estimates
from plm.inference.floors import covariance_of
from plm.inference.levels import all_coefficients, centring_map, groups_map
from plm.inference.noise import joint_noise
from plm.inference.wald import TestResult, t_test
from plm.inference.weak import AndersonRubin
from plm.options import Options
from plm.terms.curve import Curve
from plm.terms.term import Term

HIDDEN = 4  # times the detail that was found is the most that is missed, over as wide a stretch
WIDER = 4.0  # the priors' variances grow by this factor, and by what would add as many df
DISCOUNT = 1 / 3  # of the price of a jump or peak
DRAWS = 4000  # for the maximum over a surface, whose quantile is then right to one per cent


@dataclass(frozen=True, eq=False)
class Piece:
    """``sign`` times the j-th term, or its derivative, at ``points`` (variables, m)."""

    j: int
    points: Floats
    derivative: int = 0
    sign: float = 1.0


@dataclass(frozen=True, eq=False)
class Errors:
    """The joint error of the curves and coefficients, as loadings on independent standard normals.

    The first of those normals are the coefficients' own, and the last stands for the distance.

    Attributes
    ----------
    terms, loads, linear
        The wider model's terms, and the loadings of their coefficients; and those of the intercept
        and beta.
    constants
        For each term, the loadings of what is taken from each group's curve to centre it.
    curves
        The curves that are reported.
    covariance, df
        The coefficients' covariance, and the degrees of freedom of the rest of a variance.
    weak
        What is known of any endogenous regressors, whose errors may be far from normal.
    """

    terms: Sequence[Term]
    loads: Sequence[Floats]
    linear: Floats
    constants: Sequence[Floats | None]
    curves: Sequence[Curve]
    covariance: Covariance
    df: float
    weak: AndersonRubin | None = None

    def loadings(self, pieces: Sequence[Piece], x: Floats, rows: slice = slice(None)) -> Floats:
        """For these ``rows``, the loadings of the sum of the pieces and ``x @ coef``."""
        total = x[rows] @ self.linear
        for piece in pieces:
            j, at, order = piece.j, piece.points[:, rows], piece.derivative
            own = self.terms[j].evaluate(at, self.loads[j], order)
            if (constants := self.constants[j]) is not None and not order:
                own -= constants[at[-1].astype(np.intp)]
            own[:, -1] -= self.curves[j](at, order)
            total += piece.sign * own
        return total

    def spread(self, pieces: Sequence[Piece]) -> Floats | float:
        """The variance of the sum of the pieces from not knowing the places of any jumps."""
        spreads = ((self.terms[p.j].spread, p.points[0]) for p in pieces if not p.derivative)
        return sum(spread(at) for spread, at in spreads if spread is not None)

    def degrees(self, loadings: Floats, variance: Floats, exact: bool = False) -> Floats:
        """Satterthwaite's degrees of freedom for each row of ``loadings``, of this whole variance.

        The part that moves with the coefficients has the degrees of freedom of that contrast.
        """
        own = loadings[:, : len(self.linear)]
        share = np.vecdot(own, own) / (variance + 1e-300)
        covariance = self.covariance if exact else self.covariance.condensed
        df = covariance.degrees(own @ self._inverse_root)
        return np.minimum(1 / (share**2 / df + (1 - share) ** 2 / self.df), np.maximum(df, self.df))

    def band(
        self, pieces: Sequence[Piece], x: Floats, normal: float, more: Floats | float = 0.0
    ) -> tuple[Floats, Floats]:
        """The standard error at each row, with ``more`` variance, and the half-width of a band.

        ``normal`` is the multiple of a standard error that the band would have if that were known.
        """
        variance, reach = np.zeros(len(x)) + self.spread(pieces) + more, np.empty(len(x))
        for rows in row_blocks(len(x), self.linear.shape[1]):
            loadings = self.loadings(pieces, x, rows)
            variance[rows] = np.maximum(variance[rows] + np.vecdot(loadings, loadings), 0)
            reach[rows] = self.reach(loadings, variance[rows], normal)
        return np.sqrt(variance), reach

    def reach(self, loadings: Floats, variance: Floats, normal: float) -> Floats:
        """The half-width of a band at each row of ``loadings``, of this whole ``variance``."""
        se, multiple = np.sqrt(variance), _student(self.degrees(loadings, variance), normal)
        if weak := self.weak:
            se = weak.widened(se, loadings @ (weak.axes @ self.linear).T, multiple)
        return multiple * se

    def test(
        self, null: str, estimate: float, loadings: Floats, level: float, more: float = 0.0
    ) -> TestResult:
        """The interval and the test for one estimate with these loadings, and ``more`` variance."""
        variance = np.array([loadings @ loadings + more])
        df = self.degrees(loadings[None], variance, exact=True).item()
        with np.errstate(divide="ignore"):  # an offset's effect is known exactly
            result = t_test(null, estimate, np.sqrt(variance[0]), df, level)
        if (weak := self.weak) and variance[0]:
            return weak.carry(result, weak.axes @ self.linear @ loadings)
        return result

    @cached_property
    def _inverse_root(self) -> Floats:
        root = square_root(self.covariance.standard)
        return np.asarray(np.linalg.pinv(root, hermitian=True), np.float64)


def pointwise(level: float) -> float:
    """The normal multiple that covers one value."""
    return float(ndtri((1 + level) / 2))


def simultaneous(loadings: Floats, level: float, chain: bool) -> float:
    """The normal multiple that covers all these rows. A ``chain`` runs along one variable."""
    loadings = loadings / (np.linalg.norm(loadings, axis=1, keepdims=True) + 1e-300)
    if chain:
        # The band is two-sided, so a change of sign between neighbours costs nothing.
        links = np.abs(np.vecdot(loadings[1:], loadings[:-1]))
        return brentq(lambda c: exceedance(c, links) - (1 - level) / 2, 0, 40)
    draws = np.random.default_rng(0).standard_normal((loadings.shape[1], DRAWS))
    return float(np.quantile(np.abs(loadings @ draws).max(axis=0), level))


def _student(df: Floats, normal: float) -> Floats:
    """The quantiles of t that match a ``normal`` one. Many are read from a table."""
    if len(df) <= 256:
        return -stdtrit(df, ndtr(-normal))
    return np.exp(np.interp(1 / df, *_quantiles(normal)))


@lru_cache(maxsize=16)
def _quantiles(normal: float) -> tuple[Floats, Floats]:
    """Values of 1 / df, closest near zero, and the logarithms of those quantiles."""
    nodes = np.linspace(1e-6, 1, 1024) ** 2
    return nodes, np.log(-stdtrit(1 / nodes, ndtr(-normal)))


def find_errors(problem: Problem, options: Options, trip: Trip, fit: Estimates) -> Errors:
    """Fit the wider model, and work out the error of the reported ``fit`` under it."""
    space, scale, smooths = trip.space, trip.space.scales[-1], len(problem.smooths)
    wide = _wider_fit(trip)
    nothing = np.zeros((space.p + 1, len(trip.plain.coef)))
    linear, covariance = (
        all_coefficients(trip, nothing),
        covariance_of(problem, options, trip, nothing),
    )
    own = square_root(covariance.standard)
    shared, rest = joint_noise(trip, wide, linear, own, options.robust)
    # The curves are fitted to y - x'beta, so they carry the error in beta.
    shared -= crossed(wide, space).T @ own[1 + space.slopes]
    curves = square_root(wide.operator @ rest @ wide.operator.T + wide.bias())
    loads = np.column_stack([wide.operator @ shared, curves, wide.coef])

    shift = centring_map(problem, wide, space.p) + fit.same_u * groups_map(problem, trip, wide)
    coefficients = np.hstack([own, np.zeros((len(own), len(curves) + 1))]) + shift @ loads
    reported = centring_map(problem, trip.plain, space.p) + fit.same_u * groups_map(
        problem, trip, trip.plain
    )
    coefficients[:, -1] -= reported @ trip.plain.coef
    terms, spans = wide.basis.terms[:smooths], wide.basis.spans[:smooths]
    constants = [
        scale * term.offsets @ loads[span]
        if term.offsets is not None and fit.same_u and smooth.by_coefficients
        else None
        for smooth, term, span in zip(problem.smooths, terms, spans, strict=True)
    ]
    rows = (space.basis.n - linear.spent) / (1 + options.robust)
    return Errors(
        [_with_spread(trip, j, term) for j, term in enumerate(terms)],
        [scale * loads[span] for span in spans],
        space.units @ coefficients,
        constants,
        fit.curves,
        covariance,
        max(min(rows, trip.dependence.count - 1 if options.robust else rows), 1.0),
    )


def _wider_fit(trip: Trip) -> Solution:
    """The curves under wider priors, with any further jumps and peaks that come near to paying."""
    smoothing, r = trip.smoothing, trip.partial
    solution, correlation = smoothing.solution, smoothing.correlation
    basis, equations = solution.basis, smoothing.modelled or solution.equations
    residuals = r - basis.design.expand(solution.coef)
    terms, variances = list(basis.terms), solution.widened(WIDER, WIDER)
    for j, least in enumerate(smoothing.noise):
        if found := find_features(solution, j, residuals, least, DISCOUNT):
            terms[j], variances[j] = found.added_to(terms[j]), np.append(variances[j], 1.0)
    if terms != list(basis.terms):
        basis = replace(basis, terms=terms)
        if correlation is None:
            equations = independent_equations(
                basis, r, residuals, 1 + basis.absorbed + solution.edf.sum()
            )
        else:
            totals = correlation.levels.totals(basis.design, basis.weights)
            equations = correlated_equations(basis, r, totals, correlation, equations.variance)
    return freed(replace(smoothing, solution=solve(basis, equations, variances)), trip.space, None)


def _with_spread(trip: Trip, j: int, term: Term) -> Term:
    """The wider model's term j, with all its `spread` in the user's units.

    Where a curve has gained several jumps or peaks there are likely to be more, too faint to show.
    Their variance is taken from the detail nearby, which counts up to the variance of the noise.
    Detail is what a running median leaves of those features, so a lone step or a season has none.
    """
    solution, scale = trip.smoothing.solution, trip.space.scales[-1]
    basis, own, bins, places = solution.basis, solution.basis.terms[j], term.bins, term.spread
    if bins is None or places is None:
        return term
    # The last prior picks out the features' coefficients.
    features = own.table @ (own.priors[-1] @ solution.coef[basis.spans[j]])
    reach, times = math.isqrt(len(features)), np.clip(own.features - 1, 0, HIDDEN)
    detail = features - median_filter(features, 2 * reach + 1, mode="nearest")
    noise = solution.equations.variance / bins.cells.total(basis.weights)
    hidden = times * blur(np.minimum(detail**2, noise), HIDDEN * reach)

    def spread(at: Floats) -> Floats:
        return scale**2 * (np.interp(at, bins.position, np.maximum(hidden, 0)) + places(at))

    return replace(term, spread=spread)
