"""Some terms side by side, and their cross-products."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, chain, pairwise, repeat

import numpy as np

from plm.core.absorb import Effects
from plm.core.arrays import Floats, row_sets, weigh
from plm.core.design import Block, Design, inverse_root
from plm.terms.term import Term


@dataclass(frozen=True, eq=False)
class Basis:
    """Some terms side by side, with the weights of the rows, and less any fixed ``effects``.

    A family gives the ``variances`` of the rows' weighted errors, which are otherwise estimated.
    """

    terms: Sequence[Term]
    weights: Floats | None
    n: int
    effects: Effects | None = None
    variances: Floats | None = None

    @property
    def absorbed(self) -> int:
        """The degrees of freedom of the fixed effects, beside the intercept."""
        return 0 if self.effects is None else self.effects.rank

    def with_terms(self, terms: Sequence[Term]) -> "Basis":
        """The same rows under these terms. If they are its own, its products still hold."""
        return self if list(terms) == list(self.terms) else replace(self, terms=terms)

    @cached_property
    def roots(self) -> Floats | None:
        """The square roots of the weights, which scale each row's error to weight 1."""
        return None if self.weights is None else np.sqrt(self.weights)

    @cached_property
    def spans(self) -> list[slice]:
        """The coefficients of each term."""
        edges = accumulate((term.size for term in self.terms), initial=0)
        return [slice(*pair) for pair in pairwise(edges)]

    @cached_property
    def plain(self) -> Design:
        """The terms' columns, with only the intercept taken out."""
        pairs = zip(self.terms, self.spans, strict=True)
        blocks = [Block(t.cells, t.table, span, t.factor, t.strips) for t, span in pairs]
        size = sum(term.size for term in self.terms)
        return Design(blocks, np.zeros(size), self.n).centred(self.weights)

    @property
    def design(self) -> Design:
        """Z, with the intercept and any fixed effects taken out."""
        return self.plain if self.effects is None else self._within[0]

    @cached_property
    def plain_gram(self) -> Floats:
        """The Gram matrix of the `plain` columns."""
        return self.plain.gram(self.weights)

    @property
    def gram(self) -> Floats:
        """``G = Z'WZ``."""
        return self.plain_gram if self.effects is None else self._within[1]

    @cached_property
    def _within(self) -> tuple[Design, Floats]:
        assert self.effects is not None
        return self.effects.absorb(self.plain, self.plain_gram)

    def score(self, columns: Floats) -> Floats:
        """``Z'W v`` for each of the ``columns`` (c, n), which are free of any fixed effects."""
        scores = np.empty((len(columns), self.design.size))
        for rows in row_sets(*columns.shape):
            scores[rows] = self.plain.collect(weigh(columns[rows], self.weights))
        return scores

    @cached_property
    def free(self) -> Floats:
        """The directions that no prior penalises."""
        return self.stack([term.free for term in self.terms])

    def leading(self, sizes: Iterable[int]) -> Floats:
        """Coefficients of an orthonormal basis for so many of the first modes of each term."""
        pairs = zip(self.terms, chain(sizes, repeat(0)), strict=False)
        modes = self.stack([term.modes[:, :size] for term, size in pairs])
        # A mode that the effects absorb leaves only rounding error, which is small beside this.
        lengths = np.vecdot(modes.T @ self.plain_gram, modes.T) if self.effects else None
        return modes @ inverse_root(modes.T @ self.gram @ modes, lengths)

    def stack(self, directions: Sequence[Floats]) -> Floats:
        """The block-diagonal matrix of some directions for each term."""
        if len(directions) == 1:
            return directions[0]
        out, start = np.zeros((self.plain.size, sum(d.shape[1] for d in directions))), 0
        for span, block in zip(self.spans, directions, strict=True):
            out[span, start : start + block.shape[1]] = block
            start += block.shape[1]
        return out
