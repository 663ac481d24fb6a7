"""The adjustment: how many degrees of freedom of each term are taken out before beta is estimated.

The bias of beta is the inner product of what is missed of f and of E[x | u]. So each term starts
with a stiff regression spline, and grows while the `Layers` of what it leaves ask for more. Past
the finest spline it gains a dummy for each run of neighbouring values, which is differencing within
those runs. In the end there is a dummy for each value.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from plm.core.absorb import Effects
from plm.core.arrays import Bools, Floats
from plm.core.cells import Cells
from plm.core.design import inverse_root
from plm.engine.basis import Basis
from plm.estimators.layers import Layers
from plm.estimators.projection import Projection, mean_where, project
from plm.terms.term import FINEST, Term

FLOOR = 1 / 4  # a term starts with this power of the rows; two derivatives need 1/5 of it
SHARE = 1 / 3  # of the rows is the most that may be spent, which is what first differences cost


@dataclass(frozen=True, eq=False)
class Part:
    """One term's share of the adjustment: its first ``modes``, and dummies for any ``cells``.

    Attributes
    ----------
    units
        The number of its distinct values, if those and not the rows are the units.
    bias
        What the last layer that it removed held for each coefficient.
    """

    term: Term
    modes: int
    cells: Cells | None = None
    units: int | None = None
    bias: Floats | float = 0.0

    @property
    def size(self) -> int:
        """Its degrees of freedom."""
        dummies = 0 if self.cells is None else self.cells.size - self.term.levels
        return min(self.modes + dummies, self.most)

    @property
    def most(self) -> int:
        """The size at which it has a dummy for each value."""
        return self.term.path().cells.size - self.term.levels

    def __str__(self) -> str:
        each = " for each group" * (self.term.levels > 1)
        if self.cells is None:
            return f"{self.modes // self.term.levels:,} df{each}"
        if self.size == self.most:
            return f"a dummy{each} for each of {self.cells.size // self.term.levels:,} values"
        return f"{self.size // self.term.levels:,} df{each}, with dummies for runs of values"

    def grown(self, more: int) -> "Part":
        """The part with ``more`` degrees of freedom, as far as each group can have as many."""
        term = self.term
        size = self.size + more // term.levels * term.levels
        if size == self.size or term.finer is None:
            return self
        if size <= term.modes.shape[1]:
            return replace(self, modes=size)
        if term.factor is not None or size <= min(FINEST, self.most - 1):
            term = term.finer(size + term.levels)
            return replace(self, term=term, modes=min(size, term.modes.shape[1]))
        runs = (size - self.modes) // term.levels + 1 if size < self.most else size + 1
        return replace(self, cells=term.path().merged(runs))


def stiffest(basis: Basis, p: int, by_value: Bools | tuple[()] = ()) -> list[Part]:
    """The parts from which the search starts. One that the formula fixed has its full size.

    Curves by group get a further part, after all the others, for the curve that they share.
    """
    shared = [t.pooled for t in basis.terms if t.pooled is not None and t.finer is not None]
    terms, parts = [*basis.terms, *shared], []
    sets = sum(term.least for term in terms)
    for j, term in enumerate(terms):
        units = term.path().cells.size if j < len(by_value) and by_value[j] else None
        each = max((units or basis.n - basis.absorbed) - p - 1, 1) / sets
        size = term.least * max(min(round(each**FLOOR), int(each * SHARE)), 1)
        if term.finer is None:
            size = term.size if term.df is None else term.levels * round(term.df / term.levels)
        parts.append(Part(term, min(size, term.modes.shape[1]), None, units))
    return parts


def remove(basis: Basis, parts: Sequence[Part], columns: Floats) -> Projection:
    """Project the ``parts`` out of ``columns``, which are free of the basis's fixed effects."""
    terms, sizes = [part.term for part in parts], np.array([part.modes for part in parts], np.intp)
    basis = basis.with_terms(terms)
    if cells := {f"term {j}": p.cells for j, p in enumerate(parts) if p.cells is not None}:
        effects = (
            Effects(cells, basis.weights) if basis.effects is None else basis.effects.plus(cells)
        )
        basis = replace(basis, effects=effects)
    return project(basis, sizes, columns, absorb=bool(cells))


def layers_of(part: Part, projection: Projection, room: float) -> Layers:
    """The layers of the residuals along a part's path, as far as ``room`` more df reach."""
    basis, term, path = projection.basis, part.term, part.term.path()
    top = min(part.size + room, part.most, FINEST if term.factor is not None else np.inf)
    ranks, last = [part.size // term.levels], int(top / term.levels)
    while ranks[-1] < last:  # a last layer of under half the size joins its neighbour
        ranks.append(2 * ranks[-1] if 3 * ranks[-1] <= last else last)
    ends = path.waves_below(np.array(ranks))
    means = path.means(projection.residuals, basis.weights)
    waves, cells = path.spectrum(means), path.cells.means(projection.squares)
    if term.factor is not None:
        waves[:, 0] = 0  # the constant times the factor is a regressor, and is never removed

    moments, df, free = projection.moments, basis.n - 1 - projection.rank, basis.n - ends[0]
    uneven = max(cells.mean() / projection.squares.mean(), 1)
    variances = mean_where(projection.inverse @ means[:-1], cells)
    variances = np.maximum(variances, projection.error_variances)
    if part.units is not None:
        moments, df, free = waves @ waves.T, part.units - ends[0], part.units - ends[0]
        # A step is compared across the values, whose errors may be larger in slow waves.
        errors = (projection.combination @ waves)[ends[min(1, len(ends) - 1)] :]
        slow = np.mean(errors[: 4 * ends[0]] ** 2) if errors.size else 0.0
        uneven, variances = 1.0, np.maximum(variances, slow)
    between = waves @ waves.T if top == part.most else None
    if basis.weights is not None:
        # Weights that go with x, as a logit's do, would put its mean back into the slowest waves.
        evened = means * path.unevenness(basis.weights, ends[0])
        waves[:, : ends[0]] = path.spectrum(evened)[:, : ends[0]]
    layers = [waves[:, a:b] @ waves[:, a:b].T for a, b in pairwise([term.levels, *ends[1:]])]
    left = moments - np.cumsum([0 * moments, *layers], axis=0)
    if layers and between is not None:  # dummies take all that lies between the values
        left[-1] = moments - between
    # The rest of the adjustment has taken its share of every layer.
    df = df * (1 - (ends - ends[0]) / max(free, 1))
    usable = np.append(True, (np.diff(ends) > 0) & (df[1:] > len(moments)))
    sizes = term.levels * np.array(ranks)
    squares = means[:-1] ** 2
    sparse = np.vecdot(squares, squares) / (squares.sum(axis=1) ** 2 + 1e-300) - 3 / path.cells.size
    shape = uneven, top == part.most, sparse.clip(0), basis.n / path.cells.size
    return Layers(sizes[usable], left[usable], df[usable], variances, *shape)


def survey(parts: Sequence[Part], projection: Projection) -> list[Layers | None]:
    """The layers along each part that may still grow."""
    return [
        layers_of(part, projection, room) if part.term.finer and room >= 1 else None
        for part, room in zip(parts, _rooms(parts, projection), strict=True)
    ]


def _rooms(parts: Sequence[Part], projection: Projection) -> Floats:
    """How many more degrees of freedom each part could have, if no other grew."""
    p, basis = len(projection.residuals) - 1, projection.basis
    spent = sum(part.size for part in parts)
    by_value = sum(part.size for part in parts if part.units)
    rows = basis.n - 1 - projection.rank + spent
    return np.array(
        [
            SHARE * (q.units - p - 1) - by_value if q.units else SHARE * (rows - p) - spent
            for q in parts
        ]
    )


def grow(
    basis: Basis,
    columns: Floats,
    parts: Sequence[Part],
    projection: Projection,
    layers: Sequence[Layers | None],
    follow: bool = True,
) -> tuple[Sequence[Part], Projection]:
    """Grow the ``parts`` until none asks for more, from their ``projection`` and its ``layers``.

    Regressors that are functions of u are not to be followed, since that would absorb them.
    """
    biases = np.zeros((len(parts), len(columns) - 1))
    owners = [j for j, part in enumerate(parts) if part.term.pooled and part.term.finer]
    while True:
        more = np.zeros(len(parts))
        for j, each in enumerate(layers):
            if each is not None:
                step, biases[j] = each.step(biases[j], follow)
                more[j] = each.sizes[step] - each.sizes[0]
        if not more.any():
            return parts, projection
        # The groups' own curves wait for the one that they share, which costs less.
        more[owners] *= more[len(basis.terms) :] == 0
        more /= max((more / np.maximum(_rooms(parts, projection), 1)).sum(), 1)
        grown = [
            replace(part.grown(int(each)), bias=bias.copy())
            for part, each, bias in zip(parts, more, biases, strict=True)
        ]
        if sum(part.size for part in grown) <= sum(part.size for part in parts):
            return parts, projection
        trial = remove(projection.basis, grown, columns)
        if _loses_a_regressor(trial, projection):
            return parts, projection
        parts, projection, layers = grown, trial, survey(grown, trial)


def remaining_bias(parts: Sequence[Part], projection: Projection) -> Floats:
    """The bias that is left where a part ran out of room: as much again as its last layer held."""
    pairs = zip(parts, _rooms(parts, projection), strict=True)
    short = [part.bias for part, room in pairs if part.size < part.most and room < part.size / 10]
    return np.zeros(len(projection.residuals) - 1) + sum(short)


def _loses_a_regressor(new: Projection, old: Projection) -> bool:
    """Whether a combination of the regressors is absorbed, as one can be by dummies."""
    lengths = old.moments.diagonal()[:-1]
    before, after = (inverse_root(each.moments[:-1, :-1], lengths) for each in (old, new))
    return after.shape[1] < before.shape[1]
