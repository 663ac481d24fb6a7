"""The estimating equations of the curves, and the covariance of their noise."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plm.core.arrays import Floats, row_blocks, weigh
from plm.core.correlation import Correlation, decorrelate, shared_part
from plm.core.design import Design, inverse_root, weighted_gram
from plm.engine.basis import Basis

OUTLYING = 3.0  # standard deviations
OUTLIER_SHARE = 0.3  # of a square's excess over that, which counts as the row's own variance
EXACT = 1e-24  # stands for the variance of data without noise
ROUNDS = 4  # of scoring, each of which may go 95% of the way to either kind of weight


@dataclass(frozen=True, eq=False)
class Equations:
    """The ``score`` ``b = B*'Wr`` has mean ``gram @ coef`` and covariance ``meat``.

    Attributes
    ----------
    design
        B*, which is the basis B itself unless the errors are correlated.
    variance
        The errors' variance, sigma^2.
    """

    design: Design
    gram: Floats
    score: Floats
    meat: Floats
    variance: float

    @cached_property
    def root(self) -> Floats:
        """What makes the score's noise independent, and of variance 1."""
        return inverse_root(self.meat)


def independent_equations(basis: Basis, r: Floats, residuals: Floats, spent: float) -> Equations:
    """Least squares for ``r``, given the ``residuals`` of a fit that ``spent`` so many df.

    A wild row keeps part of its own square as its variance. That changes nothing where rows are
    dense, but stops a curve from chasing it in a sparse tail.
    """
    scores = weigh(residuals, basis.weights)
    known = basis.variances
    variances = score_variances(scores, basis.weights, spent) if known is None else known
    meat = variances * basis.gram if isinstance(variances, float) else basis.design.gram(variances)
    meat += wild_rows(basis.design, scores, variances)
    variance = float(scores @ residuals) / max(basis.n - spent, 0.5) + EXACT
    return Equations(basis.design, basis.gram, basis.score(r[None])[0], meat, variance)


def wild_rows(design: Design, scores: Floats, variances: Floats | float) -> Floats:
    """What the rows whose ``scores`` lie far beyond their ``variances`` add to the meat."""
    excess, meat = np.square(scores), np.zeros((design.size,) * 2)
    excess -= OUTLYING**2 * variances
    wild = (excess > 0).nonzero()[0]
    for some in row_blocks(len(wild), len(meat)):
        meat += weighted_gram(design.rows(wild[some]), OUTLIER_SHARE * excess[wild[some]])
    return meat


def correlated_equations(
    basis: Basis, r: Floats, totals: Floats, correlation: Correlation, variance: float
) -> Equations:
    """Generalised least squares for ``r``. ``totals`` are the basis's, by cluster or period."""
    design, taken = decorrelate(correlation, basis.design, totals)
    own = correlation.levels.total(weigh(r, basis.weights))[:, None]
    score = basis.score(r[None])[0] - totals.T @ shared_part(correlation, own)[1][:, 0]
    gram = basis.gram - taken
    return Equations(design, gram, score, variance * gram, variance)


def score_variances(scores: Floats, weights: Floats | None, spent: float) -> Floats | float:
    """The variance of each row's weighted residual, as ``a w + b w^2``.

    Precision weights give b = 0, and survey weights a = 0. The residuals say which, by
    Fisher scoring. They come from a fit of ``spent`` degrees of freedom.
    """
    n = len(scores)
    shrinkage = max(1 - spent / n, 0.5 / n)
    if weights is None:
        return float(scores @ scores) / n / shrinkage + EXACT
    squares, share = scores * scores / weights, 0.5  # of the variance that grows with w^2
    for _ in range(ROUNDS):
        step = _scoring_step(squares, weights, share)
        share = min(max(share + step, share / 20), 1 - (1 - share) / 20)
    shape = share * weights + (1 - share)
    squares /= shape
    shape *= weights
    shape *= squares.mean() / shrinkage + EXACT
    return shape


def _scoring_step(squares: Floats, weights: Floats, share: float) -> float:
    """The slope of the standardised ``squares`` on the derivative of their log variance."""
    sums = np.zeros(4)
    for rows in row_blocks(len(squares), 4):
        inverse = 1 / (share * weights[rows] + (1 - share))
        ratios, slopes = squares[rows] * inverse, (weights[rows] - 1) * inverse
        sums += ratios.sum(), slopes.sum(), slopes @ ratios, slopes @ slopes
    ratio, slope, product, square = sums / len(squares)
    return float((product - slope * ratio) / (ratio * max(square - slope**2, 0) + 1e-300))


def precisions(basis: Basis, residuals: Floats) -> Floats | None:
    """The reciprocals of the errors' variances, if they differ. Survey weights are not these."""
    if (weights := basis.weights) is None:
        return None
    known = basis.variances
    variances = score_variances(weights * residuals, weights, 0) if known is None else known
    return weights * weights / variances
