"""What the engine asks of a smooth term."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from plm.core.arrays import Floats
from plm.core.bins import Bins
from plm.core.cells import Cells
from plm.core.design import Strip, strips
from plm.core.paths import Path

# Points (variables, m) and coefficients (k,) or (k, r) give (m,) or (m, r). The last argument is 0
# for values, or i for the derivative in the i-th variable.
Evaluate: TypeAlias = Callable[[Floats, Floats, int], Floats]
By: TypeAlias = Literal["", "factor", "number"]
FINEST = 300  # basis functions are the most that a term gains by itself; more would be slow


@dataclass(frozen=True, eq=False)
class Term:
    """A basis of k functions, and the penalties on their coefficients.

    A penalty is given as the prior covariance that it stands for. The coefficients are the sum of
    an unpenalised part and one independent part for each of the ``priors``, whose variances the
    engine estimates.

    Attributes
    ----------
    cells, table, factor
        Row i of the design is ``factor[i] * table[cell of i]``.
    evaluate
        The functions at any points. A ``by`` variable is the points' last coordinate.
    grid
        Where a fitted curve is tabulated, along each variable.
    make_priors, make_modes
        Give `priors` and `modes`. A curve needs only the former, and an adjustment the latter.
    free
        The unpenalised directions (k, q).
    shared
        With ``levels``, the priors are those of one level's curve. Each level draws from them on
        its own, except from this many at the end, which give a curve that all have in common.
    least
        The modes come in sets of this many.
    polynomials
        The directions of degree one, and those of degree two, if the term has them.
    bins
        The bins of the term's variable, if it is one function of one variable.
    path
        Gives the rows' order along the term.
    finer
        Gives the same term with a given number of basis functions, unless the formula fixed that.
    pooled, offsets
        For curves by group: the one curve that all groups might share; and (levels, k) what each
        group's curve averages over all the rows, as it averages zero over its own.
    features, spread
        How many jumps and peaks it has gained, and its variance from not knowing the jumps' places.
    shares, means
        Once it is centred: each cell's share of the weight, and what ``evaluate`` takes off each
        column of the table. The table keeps its zeros.
    on_grid
        Gives `tables`, if the term is not one function of one variable.
    df, shape, period
        As in the formula.
    """

    cells: Cells
    table: Floats
    evaluate: Evaluate
    grid: tuple[Floats, ...]
    make_priors: Callable[[], Floats]
    free: Floats
    make_modes: Callable[[], Floats]
    description: str
    path: Callable[[], Path]
    least: int = 1
    polynomials: tuple[Floats, ...] = ()
    by: By = ""
    levels: int = 1
    shared: int = 0
    factor: Floats | None = None
    bins: Bins | None = None
    finer: Callable[[int], "Term"] | None = None
    pooled: "Term | None" = None
    offsets: Floats | None = None
    features: int = 0
    spread: Callable[[Floats], Floats] | None = None
    shares: Floats | None = None
    means: Floats | float = 0.0
    on_grid: Callable[[Floats, int], Floats] | None = None
    df: float | None = None
    shape: str | None = None
    period: float | None = None

    @property
    def size(self) -> int:
        """The number of coefficients."""
        return self.table.shape[1]

    @cached_property
    def priors(self) -> Floats:
        """The covariances (c, k, k). The first is the classical penalty on curvature."""
        return self.make_priors()

    @cached_property
    def modes(self) -> Floats:
        """Directions (k, m) from the smoothest to the roughest. The adjustment takes the first."""
        return self.make_modes()

    @cached_property
    def strips(self) -> list[Strip]:
        """The parts of the table that are not zero."""
        return strips(self.table)

    def covariance(self, variances: Floats) -> Floats:
        """That of the penalised part, when the priors have these ``variances``."""
        k, levels, own = self.size // self.levels, self.levels, len(variances) - self.shared
        flat = self.priors.reshape(-1, k * k)
        block = (variances[:own] @ flat[:own]).reshape(k, k)
        if levels == 1 and not self.shared:
            return block
        total = np.tile((variances[own:] @ flat[own:]).reshape(k, k), (levels, levels))
        np.einsum("gigj->gij", total.reshape(levels, k, levels, k))[:] += block
        return total

    def traces(self, matrices: Floats) -> Floats:
        """The trace of each prior's covariance times each of the ``matrices``: (m, c)."""
        k, levels, own = self.size // self.levels, self.levels, len(self.priors) - self.shared
        flat = self.priors.reshape(-1, k * k)
        if levels == 1:
            return (flat @ matrices.reshape(-1, k * k, 1))[..., 0]
        blocks = matrices.reshape(-1, levels, k, levels, k)
        within = np.einsum("mgigj->mij", blocks).reshape(-1, k * k)
        across = blocks.sum(axis=1).sum(axis=2).reshape(-1, k * k)
        return np.concatenate([within @ flat[:own].T, across @ flat[own:].T], axis=1)

    def centred(self, weights: Floats | None) -> "Term":
        """The same term with each function's weighted mean over the rows taken off."""
        mass = self.cells.total(weights)
        shares = mass / mass.sum()
        means, inner = shares @ self.table, self.evaluate

        def evaluate(points: Floats, coef: Floats, derivative: int) -> Floats:
            return inner(points, coef, derivative) - (0 if derivative else means @ coef)

        return replace(self, evaluate=evaluate, shares=shares, means=means)

    def tables(self, coef: Floats, derivative: int) -> Floats:
        """The function on the grid, up to a constant, for each level: (levels, *grid)."""
        if self.on_grid is not None:
            return self.on_grid(coef, derivative)
        return self.evaluate(self.grid[0][None], coef, derivative)[None]


def extended(term: Term, more: Callable[[Floats, int], Floats], table: Floats) -> Term:
    """A centred term with ``more`` functions under one further prior, given also at its cells."""
    assert term.shares is not None
    k, extra, means = term.size, table.shape[1], term.shares @ table

    def evaluate(points: Floats, coef: Floats, derivative: int) -> Floats:
        added = more(points, derivative) - (0 if derivative else means)
        return term.evaluate(points, coef[:k], derivative) + added @ coef[k:]

    def padded(directions: Floats) -> Floats:
        return np.vstack([directions, np.zeros((extra, directions.shape[1]))])

    def priors() -> Floats:
        found = np.zeros((len(term.priors) + 1, k + extra, k + extra))
        found[:-1, :k, :k], found[-1, k:, k:] = term.priors, np.eye(extra)
        return found

    return replace(
        term,
        table=np.hstack([term.table, table]),
        means=np.append(term.means, means),
        evaluate=evaluate,
        make_priors=priors,
        free=padded(term.free),
        make_modes=lambda: padded(term.modes),
    )
