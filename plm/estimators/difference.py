"""The paper's estimator on top of the adjustment: ``W = (I - H)' A (I - H) X``.

A is the paper's operator, averaged over ties. Rows must be sorted by u.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from plm.core.arrays import Bools, Floats, inner, weigh
from plm.core.cells import Cells, find_ties
from plm.estimators import sequences
from plm.estimators.linear import LinearFit, solve
from plm.estimators.neighbours import Neighbours
from plm.estimators.projection import Projection

HIGHEST = 64  # an order within 0.8% of the efficiency bound


def usual_order(n: int) -> int:
    """The largest power of two up to 2 sqrt(n), n / 4 and `HIGHEST`."""
    return min(1 << int(np.log2(max(min(2 * np.sqrt(n), n / 4), 1))), HIGHEST)


def difference(
    projection: Projection,
    u: Floats,
    steps: Bools,
    order: int | None = None,
    sequence: str | ArrayLike | None = None,
) -> LinearFit:
    """Estimate beta from what H leaves of the columns. The ``steps`` in u are not differenced.

    A ``sequence`` given as numbers needs its ``order`` too.
    """
    left, weights = projection.residuals, projection.basis.weights
    n, ties, m = len(u), find_ties(u), order or usual_order(len(u))
    sequence = "optimal" if sequence is None else sequence
    factors = None if weights is None else weights / np.sqrt(_local_mean(weights, max(m, 8), ties))
    differenced = Neighbours(n, _lag_weights(sequence, m), ties, factors)(left[:-1])
    differenced[steps] = weigh(left[:-1][steps], weights)
    # The transpose of I - H is W (I - H) W^-1.
    scaled = differenced if weights is None else differenced / weights
    fit = solve(weigh(projection.leave(scaled), weights), inner(differenced, left), projection)
    name = sequence if isinstance(sequence, str) else "your own"
    how = "as suits the rows" if order is None else "as given"
    words = f"{m}, {how}; {name} sequence" + (", averaged over ties" if ties else "")
    return replace(fit, settings={"Order": words})


def _lag_weights(sequence: str | ArrayLike, order: int) -> Floats:
    if not isinstance(sequence, str):
        return -sequences.autocovariances(sequences.validate(sequence))
    if sequence == "optimal":
        return np.full(order, 0.5 / order)
    return -sequences.autocovariances(sequences.spike(order))


def _local_mean(weights: Floats, order: int, ties: Cells | None) -> Floats:
    """The mean weight near each row. Dividing by it gives a row its own weight in A."""
    n = len(weights)
    window = Neighbours.optimal(n, min(order, n - 1), ties)
    return (window.gather(weights) + weights / (2 * order)) / (window.degrees + 1 / (2 * order))
