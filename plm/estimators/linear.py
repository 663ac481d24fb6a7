"""The estimate ``beta = (W'X)^-1 W'y`` that every method gives, with what its covariance needs."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from plm.core.arrays import Floats, inner, row_sets, weigh
from plm.estimators.projection import Projection, influence
from plm.estimators.robinson import Smoother


@dataclass(frozen=True)
class LinearFit:
    """Some coefficients, as a linear function of the rows' errors.

    Attributes
    ----------
    influence
        G, (p + 1, n). The errors of the mean of y and of beta are G times the rows' errors, each
        scaled to weight 1.
    gram
        ``GG'``: the covariance under independent errors of variance 1.
    residuals
        Estimates of those scaled errors: what the ``projection`` leaves of ``y - x'beta``.
    settings
        What was chosen, in words.
    bias
        An estimate of any bias that the adjustment had no room to remove. Intervals allow for it.
    """

    beta: Floats
    influence: Floats
    gram: Floats
    residuals: Floats
    projection: Projection
    settings: dict[str, str] = field(default_factory=dict)
    bias: Floats | None = None

    @property
    def spent(self) -> int:
        """The degrees of freedom that the residuals have lost."""
        return self.projection.rank + len(self.projection.residuals)

    @cached_property
    def variance(self) -> float:
        """The pooled variance of the errors."""
        return float(self.residuals @ self.residuals / max(len(self.residuals) - self.spent, 0.5))

    @property
    def leverage(self) -> Floats:
        """The share of each error's variance that its residual has lost."""
        projection = self.projection
        mean = weigh(1 / projection.basis.n, projection.basis.weights)
        return projection.own_leverage + (projection.leverage + mean)


def solve(instruments: Floats, moments: Floats, projection: Projection) -> LinearFit:
    """The fit with these ``instruments`` W' (p, n), and ``moments`` ``W'[X, y]``."""
    basis, inverse = projection.basis, np.linalg.inv(moments[:, :-1]).astype(float)
    beta = inverse @ moments[:, -1]
    if basis.weights is not None:
        instruments = instruments / basis.weights
    g = influence(inverse, instruments, basis)
    residuals = weigh(np.append(-beta, 1.0) @ projection.residuals, basis.roots)
    return LinearFit(beta, g, inner(g, g), residuals, projection)


def least_squares(projection: Projection) -> LinearFit:
    """Least squares on what the adjustment leaves: ``W = (I - H) X``."""
    gram = np.zeros(projection.moments.shape)
    gram[0, 0], gram[1:, 1:] = 1 / projection.basis.n, projection.inverse
    return LinearFit(projection.slopes, projection.influence, gram, projection.errors, projection)


def from_smoother(smoother: Smoother, columns: Floats, projection: Projection) -> LinearFit:
    """Least squares on what a linear smoother leaves of ``columns``: ``W = (I - S)'(I - S) X``."""
    instruments = np.empty_like(columns[:-1])
    for some in row_sets(*instruments.shape):
        x = np.ascontiguousarray(columns[:-1][some].T)
        left = np.ascontiguousarray(weigh((x - smoother.apply(x)).T, projection.basis.weights).T)
        instruments[some] = (left - smoother.transpose(left)).T
    fit = solve(instruments, inner(instruments, columns), projection)
    return replace(fit, settings={"Kernel": smoother.description})
