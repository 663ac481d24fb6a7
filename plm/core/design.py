"""The design matrix of the smooth terms, used through its products and never formed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import combinations, pairwise
from typing import TypeAlias

import numpy as np
from scipy.linalg.lapack import dpotrf, dpstrf, dtrtri

from plm.core.arrays import Bools, Floats, Ints, row_blocks, row_sets, weigh
from plm.core.cells import Cells, tally
from plm.core.progress import report

EXACT_LEVERAGE_ROWS = 50_000
STRIP = 24  # columns; narrower strips would spend more on calls than they save
RANK_TOLERANCE = 1e-11  # a column with less of its squared length left is rounding error


# Some rows of a table, the columns in which they are not all zero, and their entries there.
Strip: TypeAlias = tuple[slice, Ints, Floats]


@dataclass(frozen=True, eq=False)
class Block:
    """Adds ``factor[i] * table[cell of i]`` to these ``columns`` of row i of a design.

    If the table is mostly zeros, its `strips` spare the largest products from multiplying those.
    """

    cells: Cells
    table: Floats
    columns: slice
    factor: Floats | None = None
    strips: Sequence[Strip] = ()

    def gram(self, weights: Floats) -> Floats:
        """``table' diag(weights) table``."""
        if not self.strips:
            return weighted_gram(self.table, weights)
        gram = np.zeros((self.table.shape[1],) * 2)
        for rows, used, part in self.strips:
            gram[used[:, None], used] += weighted_gram(part, weights[rows])
        return gram

    def times(self, matrix: Floats) -> Floats:
        """``table @ matrix``."""
        if not self.strips:
            return self.table @ matrix
        return np.concatenate([part @ matrix[used] for _, used, part in self.strips])


def strips(table: Floats) -> list[Strip]:
    """A wide, banded table, cut wherever its band has moved on by `STRIP` columns."""
    if table.shape[1] <= 2 * STRIP:
        return []
    filled = table != 0
    places = np.maximum.accumulate(filled.argmax(axis=1)) // STRIP
    edges = [0, *(places[1:] != places[:-1]).nonzero()[0] + 1, len(table)]
    used = {(a, b): filled[a:b].any(axis=0).nonzero()[0] for a, b in pairwise(edges)}
    return [(slice(a, b), own, table[a:b].take(own, axis=1)) for (a, b), own in used.items()]


@dataclass(frozen=True, eq=False)
class Design:
    """The matrix Z of n rows: the sum of the blocks, less the column ``means``.

    Data lie along the last axis of every array, so several variables can be handled at once.
    """

    blocks: Sequence[Block]
    means: Floats
    n: int

    @property
    def size(self) -> int:
        """The number of columns."""
        return len(self.means)

    def centred(self, weights: Floats | None) -> "Design":
        """The same columns with weighted mean zero, which takes the intercept out."""
        return replace(self, means=np.divide(*self._collect(weights, ())))

    def times(self, transform: Floats) -> "Design":
        """``Z transform``."""
        blocks = [
            Block(b.cells, b.times(transform[b.columns]), slice(None), b.factor)
            for b in self.blocks
        ]
        return Design(blocks, self.means @ transform, self.n)

    def reader(self, transform: Floats) -> Callable[[Ints | slice], Floats]:
        """A function that gives rows of ``Z transform``."""
        return self.times(transform).rows

    def collect(self, values: Floats) -> Floats:
        """``Z' values``."""
        sums, total = self._collect(values, values.shape[:-1])
        return sums - total[..., None] * self.means

    def expand(self, coef: Floats) -> Floats:
        """``Z coef``."""
        total, shift = None, -(coef @ self.means)[..., None]
        for block in self.blocks:
            values = coef[..., block.columns] @ block.table.T
            if block.factor is None:  # a constant is cheaper to add to bins than to rows
                values, shift = values + shift, 0 * shift
            part = weigh(block.cells.expand(values), block.factor)
            total = part if total is None else np.add(total, part, out=total)
            del part  # before the next is made
        if total is None:
            return shift.repeat(self.n, axis=-1)
        return np.add(total, shift, out=total) if shift.any() else total

    def gram(self, weights: Floats | None) -> Floats:
        """``Z' diag(weights) Z``, for weights that are not negative."""
        gram, sums = np.zeros((self.size, self.size)), np.zeros(self.size)
        for a in self.blocks:
            once = weigh(weights, a.factor)
            mass = a.cells.total(once)
            sums[a.columns] += mass @ a.table
            square = mass if a.factor is None else a.cells.total(weigh(once, a.factor))
            gram[a.columns, a.columns] += a.gram(square)
        for a, b in combinations(self.blocks, 2):
            joint = tally(a.cells, b.cells, weigh(weigh(weights, a.factor), b.factor))
            cross = a.table.T @ (joint @ b.table)
            gram[a.columns, b.columns] += cross
            gram[b.columns, a.columns] += cross.T
        total = self.n if weights is None else weights.sum()
        shift = (sums - total / 2 * self.means)[:, None] * self.means
        return gram - shift - shift.T

    def totals(self, groups: Cells, values: Floats | None) -> Floats:
        """``Z' values`` within each group, one group to a row."""
        totals = np.outer(groups.total(values), -self.means)
        for block in self.blocks:
            cells, own, owners = block.cells, weigh(values, block.factor), groups
            if cells.size >= groups.size and (found := cells.owners(groups.codes)) is not None:
                # Each cell lies within one group, so its rows are summed first.
                own, owners = cells.total(own), Cells(found, groups.size)
                cells = Cells(np.arange(cells.size), cells.size)
            joint = tally(owners, cells, own)
            totals[:, block.columns] += joint @ block.table
        return totals

    def rows(self, rows: Ints | slice) -> Floats:
        """These rows of Z."""
        rows = np.arange(*rows.indices(self.n)) if isinstance(rows, slice) else rows
        dense = np.empty((len(rows), self.size))
        dense[:] = -self.means
        for block in self.blocks:
            part = block.table.take(block.cells.at(rows), axis=0)
            if block.factor is not None:
                part *= block.factor[rows, None]
            dense[:, block.columns] += part
        return dense

    def _collect(self, values: Floats | None, shape: tuple[int, ...]) -> tuple[Floats, Floats]:
        """The products with the blocks, and the plain sum."""
        sums, total = np.zeros((*shape, self.size)), None
        for block in self.blocks:
            cells = block.cells.total(weigh(values, block.factor))
            sums[..., block.columns] += cells @ block.table
            total = cells if block.factor is None else total
        if total is None:
            total = np.array([self.n]) if values is None else values
        return sums, total.sum(axis=-1)


@dataclass(frozen=True, eq=False)
class Augmented:
    """The matrix ``[Z, X]``: a design, followed by the ordinary columns ``x`` (p, n)."""

    design: Design
    x: Floats

    def collect(self, values: Floats) -> Floats:
        """As for `Design`."""
        return np.concatenate([self.design.collect(values), values @ self.x.T], axis=-1)

    def expand(self, coef: Floats) -> Floats:
        """As for `Design`."""
        k = self.design.size
        return self.design.expand(coef[..., :k]) + coef[..., k:] @ self.x

    def gram(self, weights: Floats | None, own: Floats | None = None) -> Floats:
        """As for `Design`, whose ``own`` Gram matrix under these weights may be known."""
        k = self.design.size
        gram = np.empty((k + len(self.x),) * 2)
        gram[:k, :k] = self.design.gram(weights) if own is None else own
        for rows in row_sets(*self.x.shape):
            gram[k:][rows] = self.collect(weigh(self.x[rows], weights))
        gram[:k, k:] = gram[k:, :k].T
        return gram

    def totals(self, groups: Cells, values: Floats | None) -> Floats:
        """As for `Design`."""
        own = [groups.total(weigh(column, values)) for column in self.x]
        return np.column_stack([self.design.totals(groups, values), *own])

    def reader(self, transform: Floats) -> Callable[[Ints | slice], Floats]:
        """As for `Design`."""
        k = self.design.size
        own = self.design.reader(transform[:k])
        return lambda rows: own(rows) + self.x[:, rows].T @ transform[k:]


def weighted_gram(table: Floats, weights: Floats) -> Floats:
    """``table' diag(weights) table``, as a symmetric product. No weight may be negative."""
    gram = np.zeros((table.shape[1],) * 2)
    for rows in row_blocks(len(table), len(gram)):
        half = table[rows] * np.sqrt(weights[rows, None])
        gram += half.T @ half
    return gram


def leverages(design: Design | Augmented, root: Floats, weights: Floats | None, n: int) -> Floats:
    """The diagonal of the projection on the orthonormal columns ``Z root``.

    With very many rows each is given the mean, since hardly any can then differ from zero.
    """
    if n > EXACT_LEVERAGE_ROWS:
        return np.broadcast_to(root.shape[1] / n, n)
    if isinstance(design, Design) and len(design.blocks) == 1 and design.blocks[0].factor is None:
        table = design.blocks[0].times(root)  # the rows of a cell are alike
        table -= design.means @ root
        return weigh(design.blocks[0].cells.expand(np.vecdot(table, table)), weights)
    parts = map(design.reader(root), row_blocks(n, root.shape[1]))
    return weigh(np.concatenate([np.vecdot(part, part) for part in parts]), weights)


def inverse_root(gram: Floats, lengths: Floats | None = None) -> Floats:
    """R with ``R' gram R = I`` and as many columns as ``gram`` has rank.

    So ``R R'`` is a generalised inverse. The rank is judged against the squared ``lengths`` of
    the columns, by default the diagonal of ``gram``.
    """
    lengths = gram.diagonal() if lengths is None else lengths
    scale = np.where(lengths > 0, lengths, np.inf) ** -0.5
    scaled = gram * scale
    scaled *= scale[:, None]
    # LAPACK always keeps the first pivot.
    if not len(gram) or max(scaled.diagonal().tolist()) <= RANK_TOLERANCE:
        return np.zeros((len(gram), 0))
    # It leaves the other triangle as it finds it.
    scaled *= _triangle(len(gram))
    factor, pivots, rank, _ = dpstrf(scaled.T, tol=RANK_TOLERANCE, overwrite_a=1)
    root = np.zeros((len(gram), rank))
    root[pivots[:rank] - 1] = dtrtri(factor[:rank, :rank], overwrite_c=1)[0]
    root *= scale[:, None]
    return root


def square_root(covariance: Floats) -> Floats:
    """The symmetric square root, which does not depend on how eigenvectors are signed."""
    values, vectors = np.linalg.eigh(covariance)
    return vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T


@lru_cache(maxsize=64)
def _triangle(size: int) -> Bools:
    return np.tri(size, dtype=bool)


def cholesky(matrix: Floats) -> Floats:
    """The lower Cholesky factor, without the overhead of SciPy's checks."""
    report()
    lower, status = dpotrf(matrix, lower=1)
    if status:
        raise np.linalg.LinAlgError("A matrix that should be positive definite is not.")
    return lower
