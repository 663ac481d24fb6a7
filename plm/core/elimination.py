"""Large, sparse normal equations, such as those of the firms that workers move between.

Unknowns that share no equation are eliminated together and exactly, those with fewest neighbours
first (multiple minimum degree). That removes the chains and trees of weakly linked
levels, on which iteration is slow. The core that is left is small enough to factorise, or linked
well enough for conjugate gradients.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import csr_array, diags_array

from plm.core.arrays import Floats, Ints
from plm.core.design import RANK_TOLERANCE, inverse_root
from plm.core.progress import report

SMALL = 200  # unknowns, whose factorisation is quicker than one more round of elimination
DENSE_LEVELS = 1000  # up to here, factorising takes less time than iterating
LEAST_SHARE = 0.05  # of the unknowns that a round must remove, so that all rounds take linear time
TOLERANCE = 1e-9  # of a column's length, that the levels may still explain
MOST_STEPS = 10_000

# From a right side D'v, which it may overwrite, and the sums of squares of v, to a solution.
Solver = Callable[[Floats, Floats], Floats]


class Equations:
    """The system ``[[diag(pivots), cross], [cross', rest]]``, which may be singular.

    ``lengths`` are the squared lengths of the columns behind ``rest``, by which rank is judged.
    ``entries`` bounds the number that are left when the pivots are eliminated. ``rank`` is None if
    the core is left to iteration.
    """

    def __init__(self, pivots: Floats, cross: Any, rest: Any, lengths: Floats, entries: float):
        self.cross, self.inverse = cross, 1 / np.where(pivots > 0, pivots, np.inf)[:, None]
        inverse, dense = self.inverse, isinstance(cross, np.ndarray)
        # A step of iteration can pass over `cross` twice, and need not form what is far larger.
        if len(lengths) > DENSE_LEVELS and (dense or entries > 4 * (cross.nnz + rest.nnz)):
            diagonal = rest.diagonal() - (cross**2).T @ inverse[:, 0]
            self.solve_rest, rank = _iterative(
                lambda v: rest @ v - cross.T @ (inverse * (cross @ v)), diagonal, lengths
            )
        elif dense:
            self.solve_rest, rank = _direct(rest.toarray() - cross.T @ (inverse * cross), lengths)
        else:
            schur = rest - cross.T @ (diags_array(inverse[:, 0]) @ cross)
            self.solve_rest, rank = _sparse(schur.tocsr(), lengths)
        self.rank = None if rank is None else rank + int(np.count_nonzero(inverse))

    def solve(self, first: Floats, second: Floats, squares: Floats) -> tuple[Floats, Floats]:
        """A solution in two parts. The right side is ``D'v``, and v has these sums of squares."""
        first = self.inverse * first
        rest = self.solve_rest(second - self.cross.T @ first, squares)
        explained = self.cross @ rest
        first -= np.multiply(explained, self.inverse, out=explained)
        return first, rest


def _sparse(matrix: csr_array, lengths: Floats) -> tuple[Solver, int | None]:
    """A solver and the rank, through a smaller system if enough unknowns can be eliminated."""
    size = len(lengths)
    if size <= SMALL or len(chosen := _unconnected(matrix)) < LEAST_SHARE * size:
        if size <= DENSE_LEVELS:
            return _direct(matrix.toarray(), lengths)
        return _iterative(matrix.dot, matrix.diagonal(), lengths)
    others = np.delete(np.arange(size), chosen)
    pivots, cross = matrix.diagonal()[chosen], matrix[chosen][:, others]
    pivots *= pivots > RANK_TOLERANCE * lengths[chosen]
    rest, links = matrix[others][:, others], np.diff(cross.indptr).astype(float)
    inner = Equations(pivots, cross, rest, lengths[others], rest.nnz + links @ links)

    def solve(right: Floats, squares: Floats) -> Floats:
        right[chosen], right[others] = inner.solve(right[chosen], right[others], squares)
        return right

    return solve, inner.rank


def _direct(matrix: Floats, lengths: Floats) -> tuple[Solver, int | None]:
    root = inverse_root(matrix, lengths)
    return lambda right, _: root @ (root.T @ right), root.shape[1]


def _iterative(
    times: Callable[[Floats], Floats], diagonal: Floats, lengths: Floats
) -> tuple[Solver, int | None]:
    """Conjugate gradients for all columns at once, scaled by the system's diagonal."""
    scale = 1 / np.where(diagonal > TOLERANCE * lengths, diagonal, np.inf)[:, None]

    def solve(left: Floats, squares: Floats) -> Floats:
        solution, direction = np.zeros_like(left), np.zeros_like(left)
        before = np.full(left.shape[1], np.inf)
        for _ in range(MOST_STEPS):
            report()
            size = np.einsum("ij,ij->j", left, scaled := scale * left)
            moving = size > TOLERANCE**2 * np.abs(squares)
            if not moving.any():
                return solution
            direction = scaled + size / before * direction
            image = times(direction)
            step = size / np.where(moving, np.einsum("ij,ij->j", direction, image), np.inf)
            solution += step * direction
            left -= step * image
            before = np.where(moving, size, np.inf)
        raise np.linalg.LinAlgError(f"did not converge in {MOST_STEPS:,} steps")

    return solve, None


def _unconnected(matrix: csr_array) -> Ints:
    """Unknowns of which no two share an equation: each has fewer neighbours than those do."""
    size, degrees = matrix.shape[0], np.diff(matrix.indptr)
    order = degrees * size + np.random.default_rng(0).permutation(size)  # which breaks ties
    rows = np.arange(size).repeat(degrees)
    beaten = np.zeros(size, bool)
    later = order[rows] > order[matrix.indices]
    # Rounding can leave an entry on one side of the diagonal only, so both are marked from it.
    beaten[np.where(later, rows, matrix.indices)[rows != matrix.indices]] = True
    return np.flatnonzero(~beaten)
