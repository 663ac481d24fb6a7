"""Working models for dependent errors: random effects, or an autoregression over periods.

Each has the covariance ``sigma^2 R``, with ``R^-1 v = W (v - D a)``. Here D holds the `Levels` of
the groups or periods, and ``a``, the part of v that is taken to be shared, follows from the totals
``D'Wv`` alone. So generalised least squares needs no matrix with a row for each row of the data.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy.linalg import solve_banded

from plm.core.arrays import Bools, Floats, weigh
from plm.core.cells import Cells, is_nested, occupied
from plm.core.dependence import Dependence
from plm.core.design import Augmented, Design, weighted_gram
from plm.core.levels import Levels, Predictor

LOG_RATIOS = (-10.0, 12.0)  # of a shared variance to the rows' own: from none, to all there is
LARGEST = 9.0  # random effects of sinh(9) = 4,000 times the errors' size leave half the digits
ALIKE = 100  # levels, beyond which one pass to gather them saves time
PERSISTENCE = (0.0, 0.98)  # past which a series cannot be told from a curve
MOST_PERIODS = 1 << 13  # with more, neighbours are merged: no curve resolves so many

# For each value of the parameters: what R^-1 takes from V'WV, and the log determinant of R.
Profile: TypeAlias = Callable[[Floats], tuple[Floats, float]]


@dataclass(frozen=True, eq=False)
class RandomEffects:
    """Each level of a grouping has effects with the covariance ``sigma^2 L L'``.

    Attributes
    ----------
    free
        For each grouping, the entries of L that need not be zero.
    theta
        The inverse sinh of those entries, which is like a logarithm that passes through zero.
    reported
        Whether the variances are results, and so must be found to several digits.
    """

    levels: Levels
    free: Sequence[Bools]
    theta: Floats
    reported: bool = False

    @property
    def bounds(self) -> tuple[tuple[float, float], ...]:
        """The range of each parameter. The sign of a column of L does not matter."""
        return ((0.0, LARGEST),) * len(self.theta)

    @property
    def none(self) -> "RandomEffects":
        """The same model with independent errors."""
        return replace(self, theta=0 * self.theta)

    @cached_property
    def predictor(self) -> Predictor:
        """The equations for the effects."""
        return Predictor(self.levels, self.factors(self.theta))

    def factors(self, theta: Floats) -> list[Floats]:
        """Each grouping's L."""
        found, entries = [np.zeros(free.shape) for free in self.free], np.sinh(theta)
        for factor, free in zip(found, self.free, strict=True):
            count = np.count_nonzero(free)
            factor[free], entries = entries[:count], entries[count:]
        return found

    def shared(self, totals: Floats) -> Floats:
        """The best linear predictions of the effects, from ``totals`` (columns of D, c)."""
        return self.predictor.predict(totals)

    def profile(self, totals: Floats) -> Profile:
        """The `Profile` for the columns V that have these ``totals``."""

        def at(theta: Floats) -> tuple[Floats, float]:
            predictor = Predictor(self.levels, self.factors(theta))
            half = predictor.half(totals)
            return half.T @ half, predictor.log_determinant

        return at if len(self.theta) > 1 else _one_variance(self.levels.first_gram[0, 0], totals)

    def within(self, clusters: Cells, scores: Floats) -> Floats:
        """Weighted residuals, less the predicted effects of the groups that cross the clusters.

        GLS cancels those effects over all the rows, but not within one cluster. Left in, they
        would swamp its score.
        """
        levels = self.levels
        effects = self.shared(levels.total(scores)[:, None])[:, 0]
        for cells, _, span in levels.parts:
            effects[span] *= not is_nested(cells, clusters.codes)
        return scores - weigh(levels.expand(effects), levels.weights)

    def loadings(self, totals: Floats) -> Floats:
        """The loadings of ``g'e / sigma`` on the standardised effects, given the totals of g."""
        return self.levels.times([factor.T for factor in self.factors(self.theta)], totals)

    def covariance(self, totals: Floats) -> Floats:
        """What dependence adds to the covariance of ``g'e / sigma``, given the totals of g."""
        loadings = self.loadings(totals)
        return loadings.T @ loadings

    def __str__(self) -> str:
        return f"random intercepts, correlation {np.tanh(self.theta[0]) ** 2:.2f}"


@dataclass(frozen=True, eq=False)
class Autoregressive:
    """The periods' means follow an AR(1) process, and rows vary independently about them.

    ``theta`` holds its coefficient. If periods have several rows, it also holds the log variance
    of their standardised means over sigma^2.
    """

    levels: Levels
    theta: Floats
    bounds: tuple[tuple[float, float], ...]

    @property
    def none(self) -> "Autoregressive":
        """The same model with independent errors."""
        return replace(self, theta=0 * self.theta)

    def shared(self, totals: Floats) -> Floats:
        """What R^-1 takes from each period's rows, given ``totals`` (periods, c)."""
        (rho, innovation), root = _autoregression(self.theta), np.sqrt(self.levels.mass)[:, None]
        series = totals / root
        precise = (1 + rho**2) * series
        precise[[0, -1]] = series[[0, -1]]
        precise[1:] -= rho * series[:-1]
        precise[:-1] -= rho * series[1:]
        return (series - precise / innovation) / root

    def profile(self, totals: Floats) -> Profile:
        """The `Profile` for the columns V that have these ``totals``."""
        series = totals / np.sqrt(self.levels.mass)[:, None]
        whole, lagged = series.T @ series, series[1:].T @ series[:-1]
        inner, lagged = whole - series[[0, -1]].T @ series[[0, -1]], lagged + lagged.T

        def at(theta: Floats) -> tuple[Floats, float]:
            rho, innovation = _autoregression(theta)
            taken = whole - (whole + rho**2 * inner - rho * lagged) / innovation
            return taken, float(len(series) * np.log(innovation) - np.log1p(-(rho**2)))

        return at

    def covariance(self, totals: Floats) -> Floats:
        """What dependence adds to the covariance of ``g'e / sigma``, given the totals of g."""
        rho, innovation = _autoregression(self.theta)
        series = totals / np.sqrt(self.levels.mass)[:, None]
        # How much of each innovation reaches the sum. The first has the stationary variance.
        reach = solve_banded((0, 1), np.array([[-rho], [1.0]]).repeat(len(series), 1), series)
        reach[0] /= np.sqrt(1 - rho**2)
        return innovation * reach.T @ reach - series.T @ series

    def __str__(self) -> str:
        return f"AR(1), correlation {self.theta[0]:.2f}"


Correlation: TypeAlias = RandomEffects | Autoregressive


def _one_variance(mass: Floats, totals: Floats) -> Profile:
    """The `Profile` for one effect of each level, in closed form.

    Levels of equal ``mass`` count alike, so where they are many their products are summed once.
    """
    (values, counts), c = np.unique_counts(mass), totals.shape[1]
    common = values[counts > ALIKE]
    products = np.reshape([own.T @ own for own in (totals[mass == m] for m in common)], (-1, c * c))
    rare = ~np.isin(mass, common) if len(common) else slice(None)
    mass, totals = mass[rare], totals[rare]

    def at(theta: Floats) -> tuple[Floats, float]:
        ratio = math.sinh(theta[0]) ** 2
        taken = weighted_gram(totals, ratio / (1 + ratio * mass))
        taken += (ratio / (1 + ratio * common) @ products).reshape(c, c)
        return taken, float(counts @ np.log1p(ratio * values))

    return at


def _autoregression(theta: Floats) -> tuple[float, float]:
    """The coefficient, and the variance of an innovation over sigma^2."""
    return theta[0], np.exp(theta[1:].sum()) * (1 - theta[0] ** 2)


def working_model(dependence: Dependence, weights: Floats | None) -> Correlation:
    """The model for one way of clustering, or for time, before its parameters are chosen."""
    if dependence.clustered:
        levels = Levels([(occupied(dependence.cells)[0], [None])], weights)
        return RandomEffects(levels, [np.ones((1, 1), bool)], np.ones(1))
    merged = 1 + dependence.cells.size // MOST_PERIODS
    cells = occupied(Dependence(dependence.cells.codes // merged).cells)[0]
    bounds = (PERSISTENCE, LOG_RATIOS)[: 1 + (cells.size < len(cells.codes))]
    return Autoregressive(Levels([(cells, [None])], weights), np.zeros(len(bounds)), bounds)


def decorrelate(correlation: Correlation, design: Design, totals: Floats) -> tuple[Design, Floats]:
    """The design B* with ``W B* = R^-1 (B - its GLS mean)``, and what that takes from ``B'WB``.

    ``totals`` are those of the centred design B.
    """
    means, shared = shared_part(correlation, totals)
    taken = totals.T @ shared
    blocks = [*design.blocks, *correlation.levels.blocks(np.negative(shared, out=shared))]
    return replace(design, blocks=blocks, means=design.means + means), (taken + taken.T) / 2


def shared_part(correlation: Correlation, totals: Floats) -> tuple[Floats, Floats]:
    """The GLS means of the centred columns that have these totals, and ``shared`` for the rest."""
    mass = correlation.levels.mass
    of_ones = correlation.shared(mass[:, None])[:, 0]
    means = -(of_ones @ totals) / (correlation.levels.n - mass @ of_ones)
    return means, correlation.shared(totals - np.outer(mass, means))


def sandwich_meat(
    correlation: Correlation | None,
    dependence: Dependence,
    design: Design | Augmented,
    scores: Floats,
) -> Floats:
    """`Dependence.meat`, with each way's ``scores`` free of the random effects that cross it."""
    if not (isinstance(correlation, RandomEffects) and correlation.reported and dependence.others):
        return dependence.meat(design, scores)
    ways = dependence.ways
    return dependence.combine([w.meat(design, correlation.within(w.cells, scores)) for w in ways])


def unshared(correlation: Correlation, values: Floats) -> Floats:
    """One variable less what its groups share. W times that is ``R^-1 values``."""
    levels = correlation.levels
    totals = levels.total(weigh(values, levels.weights))
    return values - levels.expand(correlation.shared(totals[:, None])[:, 0])
