"""Generalised least squares beside the adjustment H.

The instruments are ``W = R^-1 (X - HA)``, where HA is the GLS fit of X on H. So ``W'H = 0``
whatever R is, and a curve that H holds cannot bias beta.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from plm.core.arrays import Floats, average, inner, weigh
from plm.core.correlation import Correlation, unshared
from plm.estimators.linear import LinearFit
from plm.estimators.projection import Projection

TOLERANCE = 1e-6  # an error in the instruments costs only its square in precision
MOST_STEPS = 200  # after which the instruments are as valid, but not quite the best


def gls(
    projection: Projection,
    correlation: Correlation,
    columns: Sequence[Floats],
    beside: Sequence[Projection],
) -> LinearFit:
    """The fit of the last of the ``columns`` on the others, each ``beside`` its own adjustment.

    The first row of the influence is for the GLS mean of ``y - x'beta``. The residuals are
    those from the ``projection``'s adjustment, and keep the random effects.
    """
    weights, influence = projection.basis.weights, np.empty_like(projection.residuals)
    for row, column, own in zip(influence[1:], columns, beside, strict=False):
        precise = unshared(correlation, _residuals(own, correlation, _leave(own, column)))
        row[:] = weigh(_leave(own, precise), weights)
    moments = np.array([influence[1:] @ column for column in columns]).T
    inverse = np.linalg.inv(moments[:, :-1])
    beta, influence[1:] = inverse @ moments[:, -1], inverse @ influence[1:]
    mean = mean_weights(correlation)
    influence[0] = mean - np.array([column @ mean for column in columns[:-1]]) @ influence[1:]
    residuals = _residuals(projection, correlation, np.append(-beta, 1.0) @ projection.residuals)
    if (roots := projection.basis.roots) is not None:
        influence /= roots
        residuals *= roots
    return LinearFit(beta, influence, inner(influence, influence), residuals, projection)


def mean_weights(correlation: Correlation) -> Floats:
    """The weights of the rows in a GLS mean, which sum to one."""
    levels = correlation.levels
    weights = weigh(unshared(correlation, np.ones(levels.n)), levels.weights)
    return weights / weights.sum()


def _residuals(projection: Projection, correlation: Correlation, column: Floats) -> Floats:
    """What GLS on H and a constant leaves of a ``column``.

    H may hold very many dummies, so this is by conjugate gradients, with least squares on H as
    the preconditioner.
    """
    roots, n = projection.basis.roots, len(column)
    root = 1.0 if roots is None else roots  # which makes the equations symmetric

    def on_h(values: Floats) -> Floats:
        return root * (values - _leave(projection, values))

    def times(fit: Floats) -> Floats:
        return on_h(unshared(correlation, fit / root))

    precise = unshared(correlation, column)
    small = TOLERANCE * np.linalg.norm(root * precise)
    equations = LinearOperator((n, n), times, dtype=float)
    return column - cg(equations, on_h(precise), rtol=0, atol=small, maxiter=MOST_STEPS)[0] / root


def _leave(projection: Projection, values: Floats) -> Floats:
    return projection.leave(values[None] - average(values, projection.basis.weights))[0]
