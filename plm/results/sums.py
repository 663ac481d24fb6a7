"""Weighted sums over rows, with their errors.

The error of a sum of linear predictors is formed on the columns of x, the nodes of each curve and
the levels of each effect. So no row needs loadings of its own.
"""

from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from plm.core.arrays import Floats, Ints, Ruler
from plm.inference.bands import Errors, Piece
from plm.inference.slopes import jump_pieces
from plm.inference.wald import TestResult

# A design and its loads. The loadings of some rows are the sum of ``design @ loads`` over blocks.
Loads: TypeAlias = tuple[Any, Floats]


@dataclass(frozen=True, eq=False)
class Sums:
    """Some estimates (m,), and their errors as loadings on independent standard normals.

    ``loadings`` are on those of `Errors`, and ``noise`` on others, such as the noise in each fixed
    effect.
    """

    estimate: Floats
    loadings: Floats
    noise: Floats

    @property
    def se(self) -> Floats:
        """The standard errors."""
        return np.sqrt(np.vecdot(self.loadings, self.loadings) + np.vecdot(self.noise, self.noise))

    def __getitem__(self, some: slice) -> "Sums":
        return Sums(self.estimate[some], self.loadings[some], self.noise[some])

    def __sub__(self, other: "Sums") -> "Sums":
        return Sums(
            self.estimate - other.estimate, self.loadings - other.loadings, self.noise - other.noise
        )

    def tests(self, errors: Errors, level: float, null: str = "") -> list[TestResult]:
        """Each estimate with its interval, and the test that it is zero."""
        rows = zip(self.estimate, self.loadings, np.vecdot(self.noise, self.noise), strict=True)
        return [errors.test(null, value, own, level, more) for value, own, more in rows]


@dataclass(frozen=True, eq=False)
class Nodes:
    """The errors of the curves, read by interpolation between the nodes of their grids."""

    errors: Errors
    _loads: dict[tuple[int, int], Floats] = field(default_factory=dict)

    def block(self, j: int, points: Floats, derivative: int = 0) -> Loads:
        """That of term j, or of its derivative, at some points."""
        curve, n = self.errors.curves[j], points.shape[1]
        nodes = (points[-1] * (curve.by == "factor")).astype(np.intp)[:, None]
        shares = points[-1][:, None] if curve.by == "number" else np.ones((n, 1))
        for grid, at in zip(curve.grid, points, strict=False):
            below, along = Ruler(grid, n).place(at if curve.period is None else at % curve.period)
            nodes = nodes * len(grid) + below[:, None]
            nodes, above = np.hstack([nodes, nodes + 1]), shares * along[:, None]
            shares = np.hstack([shares - above, above])
        if (j, derivative) not in self._loads:
            levels = np.arange(curve.tables.shape[1]) if curve.by == "factor" else np.ones(1)
            by, *axes = (a.ravel() for a in np.meshgrid(levels, *curve.grid, indexing="ij"))
            piece = Piece(j, np.array([*axes, by] if curve.by else axes), derivative)
            x = np.broadcast_to(0.0, (len(by), len(self.errors.linear)))
            self._loads[j, derivative] = self.errors.loadings([piece], x)
        loads = self._loads[j, derivative]
        return sparse_rows(shares, nodes, len(loads)), loads

    def slope(self, j: int, points: Floats, derivative: int, weights: Floats) -> Sums:
        """The weighted sum of term j's slopes at some points, with what any jumps add to it."""
        curve, variance = self.errors.curves[j], 0.0
        pieces = [(Piece(j, points, derivative), weights)]
        has_parts = self.errors.terms[j].spread is not None
        if has_parts and np.ptp(points[0]) and (mass := weights.sum()):
            jumps, noise = jump_pieces(j, curve, points[0], weights / mass)
            pieces += [(piece, mass * shares) for piece, shares in jumps]
            variance = mass**2 * noise
        estimate = sum(w @ curve(p.points, p.derivative) for p, w in pieces)
        loadings = sum(total(w, [self.block(j, p.points, p.derivative)]) for p, w in pieces)
        return Sums(np.array([estimate]), np.array([loadings]), np.sqrt([[variance]]))


def total(weights: Any, blocks: list[Loads]) -> Any:
    """The loadings of the sums of some rows with these ``weights``, (sums, rows)."""
    return sum(weights @ design @ loads for design, loads in blocks)


def sparse_rows(values: Floats, places: Ints, width: int) -> csr_array:
    """The sparse matrix whose row i has ``values[i]`` in the columns ``places[i]``."""
    starts = np.arange(0, values.size + 1, values.size // len(values))
    return csr_array((values.ravel(), places.ravel(), starts), (len(values), width))
