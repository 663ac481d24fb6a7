"""Is a curve constant, linear, quadratic, or alike in every group? A likelihood-ratio test.

The ratio ``n/2 log(RSS0 / RSS1)`` compares the null with a spline. It increases with the
share ``1 - RSS1 / RSS0``, which under equal variances and normal errors has a beta distribution:
that is the F test. Otherwise we match a beta distribution to the mean and variance that the
share has when the signs of the null residuals are flipped at random, by row or by block. These
are the moments of a wild bootstrap, found without drawing one. With random effects, the sums of
squares are those of generalised least squares.

No one spline has power against both a gentle bend and a fast wiggle, so a few nested sizes are
tried, and the smallest p-value is corrected for the search.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import block_diag
from scipy.special import ndtri

from plm.core.absorb import Effects
from plm.core.arrays import Floats, weigh
from plm.core.cells import Cells, occupied
from plm.core.dependence import Dependence, at_least
from plm.core.design import Augmented, inverse_root, leverages
from plm.engine.basis import Basis
from plm.fitting.trip import Trip
from plm.inference.crossings import exceedance
from plm.inference.mixed import under_gls
from plm.inference.wald import TestResult, f_test
from plm.terms.smooth import Smooth
from plm.terms.term import Term

DEGREES = {"constant": 0, "linear": 1, "quadratic": 2}
SIZES = (3, 10, 32, 128)  # sets of modes in the alternatives, each about three times the last
ROWS_PER_COEFFICIENT = 10
BLOCKS_PER_COEFFICIENT = 2
LEAST_BLOCKS = 20  # a time series is cut into at least this many stretches
DECISIVE = 1e-20  # a p-value that leaves no need for the finest alternative, which is the slowest
EXACT = 1e-20  # a share of y's variance that is rounding error


def shape_test(trip: Trip, j: int, smooth: Smooth, null: str, robust: bool) -> TestResult:
    """Test that term j has the shape ``null``, with the other terms as regression splines.

    The statistic is ``(RSS0 - RSS1) / RSS1`` on the scale of an F distribution, at the spline
    size that speaks most against the null.
    """
    space = trip.space
    basis, term, groups = space.basis, space.basis.terms[j], _stretches(trip.dependence)
    room = min(
        (basis.n - len(space.slopes) - basis.absorbed) / ROWS_PER_COEFFICIENT,
        groups.size / BLOCKS_PER_COEFFICIENT if groups else basis.n,
    )
    result = _test(trip, basis, j, smooth, null, robust, room)
    finest = term.modes.shape[1] < SIZES[-1] < min(room, term.cells.size)
    if term.finer and term.bins and finest and result.pvalue > DECISIVE:
        terms = [*basis.terms[:j], term.finer(SIZES[-1] + 1), *basis.terms[j + 1 :]]
        return _test(trip, basis.with_terms(terms), j, smooth, null, robust, room)
    return result


def _test(
    trip: Trip, basis: Basis, j: int, smooth: Smooth, null: str, robust: bool, room: float
) -> TestResult:
    """The test against those splines of up to ``room`` coefficients that the ``basis`` holds."""
    space, dependence, adjustment = trip.space, trip.dependence, trip.adjustment
    p = len(space.slopes)
    term, weights, n = basis.terms[j], basis.weights, basis.n
    words = f"{smooth.text} is {'the same in every group' if null == 'equal' else null}"
    columns = space.columns[np.append(space.slopes, -1)]
    if len(space.adjusted) > p + 1:  # the second stage of an instrumented fit
        columns += (
            trip.linear.projection.residuals - adjustment.projection.residuals[[*range(p), -1]]
        )
    sizes = adjustment.needs[: len(basis.terms)]
    design, y = Augmented(basis.design, columns[:-1]), columns[-1]
    gram = design.gram(weights, basis.gram)
    precise: Callable[[Floats], Floats] = partial(weigh, weights=weights)
    if trip.mixed:
        design, gram, y, precise = under_gls(trip, design, gram, y)
        weights = np.abs(precise(np.ones(n)))

    def placed(directions: Floats, others: bool) -> Floats:
        """Directions of term j, with or without the other terms and regressors, on [Z, X]."""
        blocks = [t.modes[:, : q * others] for t, q in zip(basis.terms, sizes, strict=True)]
        blocks[j] = directions
        return block_diag(basis.stack(blocks), np.eye(p, p * others))

    allowed = _null_space(term, null, words, int(2 * room))
    base = _orthonormal(gram, placed(allowed, True), np.empty((len(gram), 0)))
    left = n - 1 - basis.absorbed - base.shape[1]
    counts = sorted({min(size * term.least, term.modes.shape[1]) for size in SIZES})
    counts = [c for c in counts if c == counts[0] or c <= room + DEGREES.get(null, 0)]
    added = [_orthonormal(gram, placed(term.modes[:, :count], False), base) for count in counts]
    added = [each for each in added if 0 < each.shape[1] < left]
    if not added:
        raise ValueError(f"Cannot test that {words}: there are too few rows or distinct values.")

    residuals = y.copy()
    for _ in range(2):  # the second pass removes the first one's rounding error
        residuals -= design.expand(base @ (design.collect(precise(residuals)) @ base))
    scores = precise(residuals)
    rss, ranks = float(scores @ residuals), np.array([each.shape[1] for each in added], dtype=float)
    if rss <= EXACT * n:
        return f_test(words, 0.0, (ranks[0], left - ranks[0]))
    scores = scores / np.sqrt(rss)
    if not robust:
        dfs = [(rank, left - rank) for rank in ranks]
    elif dependence.groups is None:
        dfs = _row_df(design, scores, weights, base, added, basis.effects)
    else:
        ways = [
            _block_scores(design, scores, weights, base, added, blocks, basis.effects)
            for way in dependence.ways
            if (blocks := _stretches(way))
        ]
        dfs = [
            _match(
                at_least(dependence.combine([t.T @ t for t in each]), model / rss),
                np.concatenate([np.vecdot(t, t) for t in each[: 1 + len(dependence.others)]]),
            )
            for model, *each in zip(_modelled(trip, design, added), *ways, strict=True)
        ]
    total, results = design.collect(scores), []
    for each, df in zip(added, dfs, strict=True):
        share = min(np.sum((total @ each) ** 2), 1 - 1e-15)
        results.append(f_test(words, share / (1 - share) * df[1] / df[0], df))
    best = min(results, key=lambda result: result.pvalue)
    if len(results) == 1:
        return best
    # Nested chi-squares have correlation sqrt(k / k'); their upper tails agree more than that.
    pvalue = min(exceedance(-ndtri(best.pvalue), (ranks[:-1] / ranks[1:]) ** 0.35), 1.0)
    return replace(best, pvalue=pvalue, distribution=f"best of {len(results)} splines, F")


def _modelled(trip: Trip, design: Augmented, added: list[Floats]) -> list[Floats]:
    """The covariance of each spline's score under the working model for errors in time, if any.

    Stretches of residuals understate it in a short series.
    """
    correlation, variance = trip.smoothing.correlation, trip.smoothing.solution.equations.variance
    if correlation is None or not trip.dependence.lags:
        return [np.zeros((each.shape[1],) * 2) for each in added]
    shared = correlation.covariance(correlation.levels.totals(design, trip.space.basis.weights))
    return [variance * (np.eye(each.shape[1]) + each.T @ shared @ each) for each in added]


def _null_space(term: Term, null: str, words: str, most: int) -> Floats:
    """The directions that the null allows: polynomials, or up to ``most`` modes that all share."""
    if null == "equal":
        if term.by != "factor":
            raise ValueError(f"Cannot test that {words}: it has no groups. Add by= to the term.")
        shared = term.modes.reshape(term.size, -1, term.levels).sum(axis=2)
        return shared[:, : max(most, SIZES[0] * term.least // term.levels)]
    if DEGREES[null] > len(term.polynomials):
        raise ValueError(f"Cannot test that {words}: the term does not hold that shape.")
    return np.hstack([term.modes[:, :0], *term.polynomials[: DEGREES[null]]])


def _stretches(dependence: Dependence) -> Cells | None:
    """Blocks to flip the signs of: clusters, or stretches of time far longer than the lags."""
    if dependence.groups is None:
        return None
    size, window = dependence.cells.size, dependence.window
    length = int(np.clip(size // LEAST_BLOCKS, window, 5 * window)) if dependence.lags else 1
    return occupied(Dependence(dependence.groups // length).coarse.cells)[0]


def _orthonormal(gram: Floats, directions: Floats, against: Floats) -> Floats:
    """An orthonormal basis for what ``directions`` add to the orthonormal basis ``against``."""
    rest = directions - against @ (against.T @ gram @ directions)
    return rest @ inverse_root(rest.T @ gram @ rest, np.vecdot(directions.T @ gram, directions.T))


def _row_df(
    design: Augmented,
    scores: Floats,
    weights: Floats | None,
    base: Floats,
    added: list[Floats],
    effects: Effects | None,
) -> list[tuple[float, float]]:
    """Degrees of freedom when each row's sign is flipped, with residuals scaled by leverage."""
    n = len(scores)
    kept = 1 - 1 / n - (effects.leverage if effects else 0)
    squares = scores**2 / np.maximum(kept - leverages(design, base, weights, n), 1e-8)
    meat, plain = design.gram(squares), squares if weights is None else squares / weights
    return [_match(b.T @ meat @ b, plain * leverages(design, b, weights, n)) for b in added]


def _block_scores(
    design: Augmented,
    scores: Floats,
    weights: Floats | None,
    base: Floats,
    added: list[Floats],
    groups: Cells,
    effects: Effects | None,
) -> list[Floats]:
    """For each spline, the scores of the blocks whose signs are flipped.

    The null model uses up degrees of freedom between blocks and within them. Each loss counts
    as far as the spline varies in that stratum.
    """
    n, count = len(scores), groups.size
    mass = weigh(np.ones(n), weights)
    between = design.totals(groups, mass) / np.sqrt(groups.total(mass))[:, None]
    used = np.sum((between @ base) ** 2)
    lost_between, lost_within = (used + 1) / count, (base.shape[1] - used) / max(n - count, 1)
    totals = design.totals(groups, scores) / np.sqrt(effects.kept(groups) if effects else 1)
    blocks = []
    for basis in added:
        part = np.sum((between @ basis) ** 2) / basis.shape[1]
        kept = max(1 - part * lost_between - (1 - part) * lost_within, 1 / count)
        blocks.append(totals @ basis / np.sqrt(kept))
    return blocks


def _match(meat: Floats, own: Floats) -> tuple[float, float]:
    """The F degrees of freedom for ``|sum of +-t_g|^2``, from ``sum t_g t_g'`` and each |t_g|^2."""
    mean = float(np.clip(meat.trace(), 1e-12, 1 - 1e-6))
    variance = max(2 * float(np.sum(meat**2) - own @ own), 1e-3 * mean**2 / len(meat))
    size = max(mean * (1 - mean) / variance - 1, 0.5)
    return 2 * mean * size, 2 * (1 - mean) * size
