"""The design D of random effects or periods, and the equations that predict those effects.

D has a column for each level of each grouping and each thing that varies by it. The effects have
the covariance ``sigma^2 L L'``, and all that follows needs only ``M = I + L'D'WDL`` (Bates and
others, 2015). The grouping with most levels is eliminated one level at a time. What is left falls
into independent blocks: small ones if the groupings are nested, and one if they are crossed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from scipy.linalg.lapack import dtrtri
from scipy.sparse import csr_array, diags_array, eye_array
from scipy.sparse.csgraph import connected_components

from plm.core.arrays import Floats, weigh
from plm.core.cells import Cells
from plm.core.design import Augmented, Block, Design


@dataclass(frozen=True, eq=False)
class Levels:
    """The matrix D, and the rows' weights, which have mean 1.

    Each of the ``groupings`` is some cells and the variables whose effects vary by them, with
    ``None`` for an intercept. Values by level run through each variable's cells in turn.
    """

    groupings: Sequence[tuple[Cells, Sequence[Floats | None]]]
    weights: Floats | None

    @cached_property
    def parts(self) -> list[tuple[Cells, Floats | None, slice]]:
        """For each variable of each grouping: the cells, the variable, and its columns of D."""
        pairs = [(cells, each) for cells, variables in self.groupings for each in variables]
        edges = pairwise(accumulate((cells.size for cells, _ in pairs), initial=0))
        return [(*pair, slice(*edge)) for pair, edge in zip(pairs, edges, strict=True)]

    @property
    def n(self) -> int:
        """The number of rows."""
        return len(self.groupings[0][0].codes)

    @cached_property
    def mass(self) -> Floats:
        """``D'W1``."""
        return self.total(self.weights)

    def total(self, values: Floats | None) -> Floats:
        """``D' values``, along the last axis."""
        return _joined([cells.total(weigh(values, each)) for cells, each, _ in self.parts], -1)

    def totals(self, design: Design | Augmented, values: Floats | None) -> Floats:
        """``D' diag(values) design``."""
        return _joined([design.totals(c, weigh(values, each)) for c, each, _ in self.parts], 0)

    def expand(self, effects: Floats) -> Floats:
        """``D effects``, along the last axis."""
        first, *rest = (weigh(c.expand(effects[..., span]), each) for c, each, span in self.parts)
        return sum(rest, first)

    def blocks(self, table: Floats) -> list[Block]:
        """``D table``, as parts of a design."""
        return [Block(cells, table[span], slice(None), each) for cells, each, span in self.parts]

    def sparse(self, rows: slice = slice(None)) -> csr_array:
        """These rows of D. One whose code is negative has no effect of that grouping."""
        codes = np.array([cells.codes[rows] for cells, _, _ in self.parts])
        values = 1.0 * (codes >= 0)
        for own, value, (_, each, span) in zip(codes, values, self.parts, strict=True):
            own[:] = own.clip(0) + span.start
            value *= 1.0 if each is None else each[rows]
        starts, shape = np.arange(0, codes.size + 1, len(codes)), (codes.shape[1], span.stop)
        return csr_array((values.T.ravel(), codes.T.ravel(), starts), shape)

    def times(self, factors: Sequence[Floats], values: Floats) -> Floats:
        """Multiply the ``values`` (columns of D, c) of each level by its grouping's factor."""
        edges = accumulate(cells.size * len(variables) for cells, variables in self.groupings)
        pairs = zip(factors, np.split(values, [*edges][:-1]), strict=True)
        return _joined([(f @ v.reshape(len(f), -1)).reshape(v.shape) for f, v in pairs], 0)

    @cached_property
    def first_gram(self) -> Floats:
        """The blocks of ``D'WD`` for the levels of the first grouping, (q, q, levels)."""
        cells, variables = self.groupings[0]
        once = [weigh(self.weights, each) for each in variables]
        return np.array([[cells.total(weigh(a, b)) for b in variables] for a in once])

    @cached_property
    def other_grams(self) -> tuple[csr_array, csr_array]:
        """The other groupings' columns of ``D'WD``: in the first's rows, and in their own."""
        design, first = self.sparse(), self.first_gram[0].size
        others = design[:, first:]
        gram = (design.T @ (diags_array(weigh(np.ones(self.n), self.weights)) @ others)).tocsr()
        return gram[:first], gram[first:]


class Predictor:
    """A matrix F with ``F'F = L M^-1 L'``, which turns the totals ``D'Wv`` into predicted effects.

    ``factors`` holds the block of L that the levels of each grouping share.
    """

    def __init__(self, levels: Levels, factors: Sequence[Floats]) -> None:
        factor, gram = factors[0], levels.first_gram
        q, count = gram.shape[1:]
        inner = (factor.T @ (factor.T @ gram).reshape(q, -1)).reshape(gram.shape)
        self.first, self.log_determinant = factor.T[..., None].repeat(count, 2), 0.0
        for j in range(q):  # Cholesky's method, for all the levels at once
            pivot = np.sqrt(1 + inner[j, j])
            self.first[j] /= pivot
            self.log_determinant += 2 * np.log(pivot).sum()
            if j + 1 < q:
                column = inner[j + 1 :, j] / pivot
                self.first[j + 1 :] -= column[:, None] * self.first[j]
                inner[j + 1 :, j + 1 :] -= column[:, None] * column
        self.size, self.rest = q * count, None
        if len(factors) > 1:
            cross, own = levels.other_grams
            self.link = _by_level([self.first]) @ cross
            pairs = zip(factors[1:], levels.groupings[1:], strict=True)
            upper = _by_level([f.T[..., None].repeat(cells.size, 2) for f, (cells, _) in pairs])
            left = upper @ (own - self.link.T @ self.link) @ upper.T + eye_array(own.shape[0])
            inverse = _inverse_factor(left)
            self.log_determinant -= 2 * np.log(inverse.diagonal()).sum()
            self.rest = inverse @ upper

    def half(self, totals: Floats) -> Floats:
        """``F totals``."""
        first = _each_level(self.first, totals[: self.size])
        if self.rest is None:
            return first
        return np.vstack([first, self.rest @ (totals[self.size :] - self.link.T @ first)])

    def predict(self, totals: Floats) -> Floats:
        """``F'F totals``."""
        half = self.half(totals)
        if self.rest is not None:
            half[self.size :] = self.rest.T @ half[self.size :]
            half[: self.size] -= self.link @ half[self.size :]
        half[: self.size] = _each_level(self.first.swapaxes(0, 1), half[: self.size])
        return half

    def variances(self, rows: csr_array) -> Floats:
        """The variance over sigma^2 of each of ``rows @ effects``, given the data and the mean."""
        first = rows[:, : self.size] @ self._sparse_first
        found = first.multiply(first).sum(axis=1)
        if self.rest is not None:
            rest = (rows[:, self.size :] - first @ self.link) @ self.rest.T
            found += rest.multiply(rest).sum(axis=1)
        return found

    @cached_property
    def _sparse_first(self) -> csr_array:
        return _by_level([self.first.swapaxes(0, 1)])


def _joined(parts: list[Floats], axis: int) -> Floats:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis)


def _each_level(blocks: Floats, values: Floats) -> Floats:
    """Multiply each level's ``values`` (q levels, c) by its own block, (q, q, levels)."""
    own = values.reshape(*blocks.shape[1:], values.shape[1])
    return np.einsum("ijl,jlc->ilc", blocks, own).reshape(values.shape)


def _by_level(groupings: Sequence[Floats]) -> csr_array:
    """The sparse matrix that does that, for the blocks of several groupings."""
    start, parts = 0, []
    for blocks in groupings:
        i, j, level = np.indices(blocks.shape).reshape(3, -1)
        parts.append((blocks.ravel(), *(start + level + k * blocks.shape[2] for k in (i, j))))
        start += blocks[0].size
    return _assembled(parts, start)


def _inverse_factor(matrix: Any) -> csr_array:
    """The inverse of a Cholesky factor, found for all independent blocks of one size at once."""
    labels, entries = connected_components(matrix, directed=False)[1], matrix.tocoo()
    sizes, order = np.bincount(labels)[labels], np.argsort(labels, kind="stable")
    places, parts = np.empty_like(order), []
    for size in np.unique(sizes):
        members = order[sizes[order] == size].reshape(-1, size)
        places[members.ravel()] = np.arange(members.size)
        blocks, own = np.zeros((members.size, size)), sizes[entries.row] == size
        blocks[places[entries.row[own]], places[entries.col[own]] % size] = entries.data[own]
        lower = np.linalg.cholesky(blocks.reshape(-1, size, size))
        inverse = np.linalg.inv(lower) if len(lower) > 1 else dtrtri(lower[0], lower=1)[0][None]
        i, j = np.tril_indices(size)
        parts.append((inverse[:, i, j].ravel(), members[:, i].ravel(), members[:, j].ravel()))
    return _assembled(parts, len(order))


def _assembled(parts: Sequence[tuple], size: int) -> csr_array:
    values, rows, columns = map(np.concatenate, zip(*parts, strict=True))
    return csr_array((values, (rows, columns)), (size, size))
