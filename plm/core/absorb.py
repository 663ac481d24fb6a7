"""Fixed effects and groups' own slopes, taken out of columns without forming their design D.

The grouping with most levels is eliminated exactly. What is left is a system in the other levels
(a Schur complement), which is built from cross-tabulations and so never returns to the rows.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import block_array, coo_array, csc_array, diags_array
from scipy.sparse.csgraph import connected_components

from plm.core.arrays import Floats, Ints, weigh
from plm.core.cells import Cells, tally
from plm.core.design import Block, Design
from plm.core.elimination import Equations

CONSTANT = 1e-20  # the share of its sum of squares that rounding leaves of a constant


class Effects:
    """Any number of factors, given by name as codes that use every level, and the rows' weights.

    A factor that is also named in ``slopes`` gives each level a slope in that variable, and not an
    intercept. At least one factor must give intercepts. Within each level, a variable is made
    orthogonal to the earlier ones of the same grouping; the results are the ``multipliers``.

    Values by level are (levels, c) for c columns, in a list with an entry for each factor. They
    apply to the multipliers, until `centred` or `named` puts them in the variables' own units.
    """

    def __init__(
        self,
        codes: Mapping[str, Ints | Cells],
        weights: Floats | None,
        slopes: Mapping[str, Floats] | None = None,
    ) -> None:
        self.weights, self.slopes = weights, slopes or {}
        groupings: list[dict[str, Cells]] = []
        for name in sorted(codes, key=self.slopes.__contains__):
            each = codes[name]
            cells = each if isinstance(each, Cells) else Cells(each, int(each.max()) + 1)
            for grouping in groupings if name in self.slopes else ():
                if np.array_equal((same := [*grouping.values()][0]).codes, cells.codes):
                    grouping[name] = same
                    break
            else:
                groupings.append({name: cells})
        groupings.sort(key=lambda grouping: -sum(cells.size for cells in grouping.values()))
        self.cells = {name: cells for grouping in groupings for name, cells in grouping.items()}
        self.factors, self.first = list(self.cells.values()), len(groupings[0])
        self.n = len(self.factors[0].codes)
        self.multipliers: list[Floats | None] = []
        self.mass: list[Floats] = []
        self.overlaps: list[tuple[int, int, Floats]] = []
        for name, cells in self.cells.items():
            self._add(cells, self.slopes.get(name))

    def plus(self, cells: Mapping[str, Cells]) -> "Effects":
        """These effects and some more."""
        return Effects({**self.cells, **cells}, self.weights, self.slopes)

    def reweighted(self, weights: Floats | None) -> "Effects":
        """The same effects under other positive weights, which leave their rank as it is."""
        effects = Effects(self.cells, weights, self.slopes)
        effects.rank = self.rank
        return effects

    @cached_property
    def rank(self) -> int:
        """The rank of D, beside the intercept."""
        if self.first == len(self.factors):
            return self._columns - 1
        if self._equations.rank is not None:
            return int(self._equations.rank) - 1
        # Each island of levels costs one. Three factors may lose more, so this is cautious.
        plain = [cells for name, cells in self.cells.items() if name not in self.slopes]
        return self._columns - 1 - sum(_islands(plain[0], other) for other in plain[1:])

    @property
    def redundant(self) -> int:
        """The number of levels that the others span, beyond one for each set of intercepts."""
        sizes = (cells.size - (name not in self.slopes) for name, cells in self.cells.items())
        return sum(sizes) - self.rank

    def solve(self, totals: Sequence[Floats], squares: Floats) -> list[Floats]:
        """Least squares on D, from ``D'Wv`` and the sums of ``squares`` of the columns v."""
        if self.first == len(totals):
            return [t * _inverse(m)[:, None] for t, m in zip(totals, self.mass, strict=True)]
        sides = totals[: self.first], totals[self.first :]
        first, rest = (side[0] if len(side) == 1 else np.concatenate(side) for side in sides)
        try:
            found = self._equations.solve(first, rest, squares)
        except np.linalg.LinAlgError as error:
            raise ValueError(
                f"Taking out the fixed effects of {' and '.join(self.cells)} {error}: too few rows "
                "link their levels. Drop or coarsen one of them."
            ) from None
        cuts = (np.cumsum([len(each) for each in side[:-1]], dtype=int) for side in sides)
        return [part for pair in zip(found, cuts, strict=True) for part in np.split(*pair)]

    def remove(self, columns: Floats) -> list[Floats]:
        """Take the effects out of ``columns`` (c, n) in place, and return them."""
        weighted = weigh(columns, self.weights)
        totals = [cells.total(weigh(weighted, times)).T for cells, times in self._parts]
        found = self.solve(totals, np.vecdot(weighted, columns))
        for (cells, times), values in zip(self._parts, found, strict=True):
            for column, each in zip(columns, values.T, strict=True):
                column -= weigh(cells.expand(each), times)
        return found

    def absorb(self, design: Design, gram: Floats) -> tuple[Design, Floats]:
        """The design ``Z - DA`` that the effects leave, and its Gram matrix, from Z's."""
        totals = [design.totals(cells, weigh(self.weights, times)) for cells, times in self._parts]
        blocks = list(design.blocks)
        found = self.solve(totals, gram.diagonal())
        for (cells, times), total, values in zip(self._parts, totals, found, strict=True):
            gram = gram - total.T @ values
            blocks.append(Block(cells, np.negative(values, out=values), slice(None), times))
        return replace(design, blocks=blocks), (gram + gram.T) / 2

    def dummies(self) -> list[csc_array]:
        """Each factor's part of D': a sparse matrix with a row for each level."""
        found, starts = [], np.arange(self.n + 1)
        for cells, times in self._parts:
            values = np.ones(self.n) if times is None else times
            found.append(csc_array((values, cells.codes, starts), (cells.size, self.n)))
        return found

    def named(self, found: Sequence[Floats]) -> dict[str, Floats]:
        """Values by level under their factors' names, with slopes in the variables as given."""
        values = list(found)
        for later, earlier, overlap in reversed(self.overlaps):
            values[earlier] = values[earlier] - (overlap * values[later].T).T
        return dict(zip(self.cells, values, strict=True))

    def centred(self, found: Sequence[Floats]) -> dict[str, Floats]:
        """`named`, with intercepts that give each grouping's part mean zero over the rows."""
        values, plain = self.named(found), [n for n in self.cells if n not in self.slopes]
        total = self.n if self.weights is None else self.weights.sum()
        for name in (*plain, *self.slopes):
            cells = self.cells[name]
            mean = cells.total(weigh(self.weights, self.slopes.get(name))) @ values[name] / total
            host = next((each for each in plain if self.cells[each] is cells), plain[0])
            values[host] = values[host] - mean
        return values

    def variance(self, codes: Sequence[Ints], slopes: Mapping[str, Floats] | None = None) -> Floats:
        """The variance of the sum of the effects at these levels, less that of the overall mean.

        It is in units of the errors' variance, and exact for one grouping or a balanced panel.
        """
        times: list[Any] = [(slopes or {}).get(name, 1.0) for name in self.cells]
        for later, earlier, overlap in self.overlaps:
            times[later] = times[later] - overlap[codes[later]] * times[earlier]
        first, rest = self._variances(codes, times)
        return first + self._share * rest - 1 / self.n

    @property
    def leverage(self) -> Floats:
        """Each row's leverage, without the intercept's. It sums to the rank."""
        codes = [cells.codes for cells in self.factors]
        return weigh(self.variance(codes, self.slopes), self.weights)

    def kept(self, clusters: Cells) -> float:
        """The share of a cluster's variance that is left. A level within one cluster takes none."""
        nested = 0
        for (cells, times), mass in zip(self._parts, self.mass, strict=True):
            within = ~cells.varies(clusters.codes)
            nested += int(np.count_nonzero(mass[within])) - (times is None and bool(within.all()))
        return max(self.n - self.rank, 1) / (self.n - min(nested, self.rank))

    def _add(self, cells: Cells, values: Floats | None) -> None:
        """Append a factor's multiplier and its weighted sums of squares, by Gram and Schmidt."""
        if values is None:
            mass = cells.total(self.weights)
        else:
            whole = cells.total(weigh(values**2, self.weights))
            for earlier, (other, times) in enumerate(self._parts):
                if other is cells:
                    overlap = cells.total(weigh(weigh(values, times), self.weights))
                    overlap *= _inverse(self.mass[earlier])
                    values = values - weigh(cells.expand(overlap), times)
                    self.overlaps.append((len(self.mass), earlier, overlap))
            mass = cells.total(weigh(values**2, self.weights))
            mass *= mass > CONSTANT * whole
            values = np.where(cells.expand(mass) > 0, values, 0.0)
        self.multipliers.append(values)
        self.mass.append(mass)

    @property
    def _parts(self) -> list[tuple[Cells, Floats | None]]:
        return list(zip(self.factors, self.multipliers, strict=False))

    @property
    def _columns(self) -> int:
        return sum(int(np.count_nonzero(mass)) for mass in self.mass)

    @cached_property
    def _equations(self) -> Equations:
        """``D'WD``, whose block for the first grouping is diagonal."""

        def products(ones: Sequence[tuple], others: Sequence[tuple]) -> list[list[Any]]:
            return [
                [tally(a, b, weigh(weigh(self.weights, v), w)) for b, w in others] for a, v in ones
            ]

        def joined(blocks: list[list[Any]]) -> Any:
            if all(isinstance(each, np.ndarray) for row in blocks for each in row):
                return np.block(blocks)
            return block_array([[coo_array(b).tocsr() for b in row] for row in blocks]).tocsr()

        first, rest = self._parts[: self.first], self._parts[self.first :]
        pivots, lengths = map(np.concatenate, (self.mass[: self.first], self.mass[self.first :]))
        cross = joined(products(first, rest))
        others = diags_array(lengths) if len(rest) == 1 else coo_array(joined(products(rest, rest)))
        entries = 0.0
        if not isinstance(cross, np.ndarray):
            # A level of the first grouping links each pair of the other levels that it meets.
            sizes = np.array([cells.size for cells, _ in rest])
            factor = np.arange(len(rest)).repeat(sizes)[cross.indices]
            met = csc_array((np.ones(cross.nnz), factor, cross.indptr), (len(rest), len(pivots)))
            entries = np.minimum((met := met.toarray()) @ met.T, np.outer(sizes, sizes)).sum()
        return Equations(pivots, cross, others.tocsr(), lengths, entries)

    def _variances(self, codes: Sequence[Ints], times: Sequence[Any]) -> tuple[Floats, Any]:
        """That of the first grouping's effects, and what the others would add if independent."""
        own = [_inverse(m)[c] * v**2 for m, c, v in zip(self.mass, codes, times, strict=True)]
        first = sum(own[1 : self.first], own[0])
        if self.first == len(own):
            return first, 0.0
        left = 1 - sum(mass > 0 for mass in self.mass[: self.first]) / self.factors[0].counts
        return first, left[codes[0]] * sum(own[self.first :])

    @cached_property
    def _share(self) -> float:
        """What scales the other groupings' variances, so that the leverages sum to the rank."""
        if self.first == len(self.factors):
            return 0.0
        times = [1.0 if each is None else each for each in self.multipliers]
        rest = weigh(self._variances([c.codes for c in self.factors], times)[1], self.weights)
        first = sum(np.count_nonzero(mass) for mass in self.mass[: self.first])
        return (self.rank + 1 - first) / max(rest.sum(), 1e-300)


def add_up(
    values: Mapping[str, Floats], codes: Mapping[str, Ints], slopes: Mapping[str, Floats]
) -> Any:
    """For each row, the sum of named ``values`` at its levels, each slope times its variable."""
    return sum(weigh(values[name][each].T, slopes.get(name)).T for name, each in codes.items())


def _inverse(mass: Floats) -> Floats:
    return 1 / np.where(mass > 0, mass, np.inf)


def _islands(a: Cells, b: Cells) -> int:
    """The number of sets of levels that no row joins to another."""
    size = a.size + b.size
    graph = coo_array((np.ones(len(a.codes), bool), (a.codes, b.codes + a.size)), (size, size))
    return connected_components(graph, directed=False)[0]
