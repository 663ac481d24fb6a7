"""``s(a, b)``: a surface, as a tensor product of splines."""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from plm.core.arrays import Floats
from plm.core.bins import Bins, gather
from plm.core.cells import Cells, occupied
from plm.core.paths import Path
from plm.terms.spline import (
    FREQUENCIES,
    b_splines,
    beam_modes,
    cubic_prior,
    gaussian_priors,
    greville,
    powers,
    subdivide,
    table,
)
from plm.terms.term import Term

BINS = 48  # along each variable; a cell stands at the mean of its rows
SUBDIVISIONS = 8


def surface_intervals(n: int) -> int:
    """Intervals along each variable: of order n^(1/6), as suits two derivatives in the plane."""
    return int(np.clip(1.8 * n ** (1 / 6), 4, 12))


class Plane(NamedTuple):
    """The bins of two variables, the cells in which they cross, and each cell's mean point."""

    margins: list[Bins]
    cells: Cells
    position: Floats


def gather_plane(points: Floats) -> Plane:
    """Bin the ``points`` (2, n)."""
    margins = [gather(values, BINS) for values in points]
    first, second = (bins.cells for bins in margins)
    cells = occupied(Cells(first.codes * second.size + second.codes, first.size * second.size))[0]
    return Plane(margins, cells, cells.means(points))


def surface(binned: Plane, intervals: int) -> Term:
    """A function of two variables, with its own smoothness along each, whatever their units."""
    margins, cells, position = binned
    breaks = [bins.breaks(intervals) for bins in margins]
    splines, sizes = [b_splines(each) for each in breaks], [len(each) + 2 for each in breaks]
    grid = tuple(subdivide(each, SUBDIVISIONS) for each in breaks)

    def basis(at: Floats | tuple[Floats, ...], derivative: int) -> tuple[Floats, Floats]:
        a, b = (splines[i](at[i][None], np.eye(sizes[i]), int(derivative == i + 1)) for i in (0, 1))
        return a, b

    def evaluate(at: Floats, coef: Floats, derivative: int) -> Floats:
        a, b = basis(at, derivative)
        return _by_row(a, b) @ coef if coef.ndim > 1 else np.vecdot(a @ coef.reshape(sizes), b)

    def on_grid(coef: Floats, derivative: int) -> Floats:
        a, b = basis(grid, derivative)
        return (a @ coef.reshape(sizes) @ b.T)[None]

    (a, aa), (b, bb) = map(powers, breaks)
    along = [np.column_stack([np.ones_like(v), v, beam_modes(len(v))]) for v in (a, b)]
    left, right = np.hstack([a, a**0, aa, a, a**0]), np.hstack([b**0, b, b**0, b, bb])
    plane, quadratic = np.hsplit(_by_row(left.T, right.T).T, [2])
    # Priors are stationary halfway between each variable and its knots' even scale.
    even = [np.interp(greville(each), each, np.linspace(0, 1, len(each))) for each in breaks]
    scales = [(line[:, 0] + progress) / 2 for line, progress in zip((a, b), even, strict=True)]
    return Term(
        cells,
        _by_row(*map(table, breaks, position)),
        evaluate,
        grid,
        lambda: _priors(*scales),
        plane,
        lambda: _modes(*along),
        "tensor-product spline",
        cache(lambda: Path.across(*margins)),
        least=3,
        polynomials=(plane, quadratic),
        on_grid=on_grid,
    )


def _by_row(a: Floats, b: Floats) -> Floats:
    """The Kronecker product of each row of a with the same row of b."""
    return np.einsum("ia,ib->iab", a, b).reshape(len(a), -1)


def _modes(first: Floats, second: Floats) -> Floats:
    """Products of the variables' modes on a hyperbolic cross, which favours each variable alone.

    Mirror images come as their sum and difference, so that neither variable goes first.
    """
    i, j = np.indices((len(first), len(second))).reshape(2, -1)
    products = np.einsum("ai,bj->abij", first, second).reshape(len(i), len(i))
    paired = np.flatnonzero(np.maximum(i, j) < min(len(first), len(second)))
    mirrored = products[:, j[paired] * len(second) + i[paired]]
    products[:, paired] += np.where(i <= j, 1, -1)[paired] * mirrored
    return products[:, np.lexsort([i > j, np.maximum(i, j), (i + 2) * (j + 2)])[1:]]


def _priors(a: Floats, b: Floats) -> Floats:
    """A thin-plate spline, a curve in each variable alone, and smooth surfaces of each aspect."""
    size = len(a) * len(b)
    squares = ((a[:, None] - a) ** 2)[:, None, :, None] + ((b[:, None] - b) ** 2)[:, None]
    plate = (squares * np.log(squares + 1e-300)).reshape(size, size)
    plane = np.linalg.qr(np.array([np.ones(size), np.repeat(a, len(b)), np.tile(b, len(a))]).T)[0]
    plate -= plane @ (plane.T @ plate)
    plate -= plate @ plane @ plane.T
    flat_a, flat_b = np.ones((len(a), len(a))), np.ones((len(b), len(b)))
    pairs = [
        (cubic_prior(a, flat_a[0] / len(a)), flat_b),
        (flat_a, cubic_prior(b, flat_b[0] / len(b))),
    ]
    pairs += product(gaussian_priors(a, FREQUENCIES), gaussian_priors(b, FREQUENCIES))
    priors = np.empty((1 + len(pairs), size, size))
    priors[0] = plate
    for prior, (left, right) in zip(priors[1:], pairs, strict=True):
        # Rows as long as the matrix are far quicker to multiply than those of one factor.
        wide = prior.reshape(len(a), len(b), size)
        np.multiply(left.repeat(len(b), axis=1)[:, None], np.tile(right, len(a)), out=wide)
    return priors
