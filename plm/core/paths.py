"""The rows in order along a smooth term, and the periodogram of any column along that path."""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise

import numpy as np
from scipy.fft import dct, prev_fast_len

from plm.core.arrays import Floats, Ints, weigh
from plm.core.bins import Bins, blur
from plm.core.cells import Cells, Runs, occupied

MOST_CELLS = 1 << 15  # with more distinct values, neighbours share a cell
SIDE = 1 << 8  # squares along each side of a surface


@dataclass(frozen=True, eq=False)
class Path:
    """A cell for each distinct value of a term's variables, numbered so that neighbours adjoin.

    With curves by group, each group has a stretch of the path, and ``edges`` are their ends.
    A ``factor`` multiplies each row's value of the term.
    """

    cells: Cells
    edges: Ints
    factor: Floats | None = None

    @classmethod
    def along(cls, bins: Bins) -> "Path":
        """The path along one variable."""
        count = values = bins.ties.size if bins.ties else len(bins.ordered)
        if values > MOST_CELLS:  # cells of nearly one size, as many as are quick to transform
            count = prev_fast_len(values // (1 + values // MOST_CELLS), real=True)
        starts = np.arange(count) * values // count
        starts = bins.ties.starts[starts] if bins.ties else starts
        cells = bins.scattered(Runs(starts, len(bins.ordered)))
        return cls(cells, np.array([0, cells.size]))

    @classmethod
    def across(cls, first: Bins, second: Bins) -> "Path":
        """Hilbert's curve through the plane of two variables, in even steps of their progress."""
        x, y = _columns(first), _columns(second)
        cells = occupied(Cells(_hilbert(SIDE).take(x * SIDE + y), SIDE**2))[0]
        return cls(cells, np.array([0, cells.size]))

    def within(self, groups: Cells) -> "Path":
        """The same path, walked in each group in turn."""
        size = self.cells.size
        cells, used = occupied(Cells(groups.codes * size + self.cells.codes, groups.size * size))
        return Path(cells, used.searchsorted(np.arange(groups.size + 1) * size))

    @cached_property
    def ranks(self) -> Ints:
        """Each cell's place in its stretch."""
        return np.arange(self.cells.size) - self.edges[:-1].repeat(np.diff(self.edges))

    def merged(self, count: int) -> Cells:
        """The cells merged into ``count`` runs in each stretch, of as near one length as can be."""
        lengths = np.diff(self.edges)
        stretch = np.arange(len(lengths)).repeat(lengths)
        run = stretch * count + (2 * self.ranks + 1) * count // (2 * lengths[stretch])
        cells = occupied(Cells(run, len(lengths) * count))[0]
        return Cells(cells.codes.take(self.cells.codes), cells.size)

    def means(self, columns: Floats, weights: Floats | None) -> Floats:
        """The cells' means of some ``columns``, each scaled to have the variance of one row."""
        weights = weigh(weights, self.factor)
        mass = self.cells.total(weigh(weights, self.factor))
        return self.cells.total(weigh(columns, weights)) / np.sqrt(mass + 1e-300)

    def spectrum(self, means: Floats) -> Floats:
        """The cosine transform of some `means`, (c, cells), with the slowest wave first.

        It is orthonormal, so independent noise stays independent and keeps its variance.
        """
        waves = [dct(means[:, start:end], norm="ortho") for start, end in pairwise(self.edges)]
        return waves[0] if len(waves) == 1 else np.hstack(waves)[:, self._by_rank]

    def unevenness(self, weights: Floats, waves: int) -> Floats:
        """What rescales `means` by the weight nearby, so that the first ``waves`` are smooth."""
        mass = self.cells.total(weights)
        nearby = self.cells.counts * self._blurred(mass, self.cells.size // (2 * waves))
        return np.sqrt(mass / np.maximum(nearby, 1e-12 * mass.max()))

    def local_means(self, values: Floats, rows: int) -> Floats:
        """For each row, the mean of ``values`` over about so many ``rows`` near it on the path."""
        reach = int(rows / 2 * self.cells.size / len(values))
        return self.cells.expand(self._blurred(self.cells.total(values), reach))

    def _blurred(self, totals: Floats, reach: int) -> Floats:
        """The mean for each row, over each cell and its neighbours, of the cells' ``totals``."""
        both = np.array([totals, self.cells.counts])
        means = [np.divide(*blur(both[:, a:b], reach)) for a, b in pairwise(self.edges)]
        return np.concatenate(means)

    def waves_below(self, ranks: Ints) -> Ints:
        """How many of the `spectrum`'s waves have at most so many half-cycles in their stretch."""
        return np.minimum(ranks[:, None] + 1, np.diff(self.edges)).sum(axis=1)

    @cached_property
    def _by_rank(self) -> Ints:
        return self.ranks.argsort(kind="stable")


def _columns(bins: Bins) -> Ints:
    """Which of `SIDE` even steps of the bins' progress holds each row."""
    starts = bins.ordered.searchsorted(np.interp(np.arange(SIDE) / SIDE, bins.progress, bins.sites))
    return bins.scattered(Runs(starts, len(bins.ordered))).codes


@cache
def _hilbert(side: int) -> Ints:
    """The distance of each square along Hilbert's curve, which visits the quadrants in turn."""
    if side == 1:
        return np.zeros((1, 1), np.intp)
    part = _hilbert(side // 2)
    first, last = part.T, part.T[::-1, ::-1] + 3 * part.size
    return np.block([[first, part + part.size], [last, part + 2 * part.size]])
