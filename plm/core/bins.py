"""Rows gathered into narrow bins, so that a basis of any size costs one pass over the data."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import uniform_filter1d

from plm.core.arrays import Floats, Ints, sort_with_order
from plm.core.cells import Cells, Runs, find_ties

# Up to this many distinct values, each has its own bin. Beyond it the number of bins grows as the
# fourth root of n, so the squared error of binning stays a few per cent of any curve's variance.
UNBINNED = 768
WIDEST = 256  # no bin spans more than one such part of the range
CROWDED = 5.0  # two values are no breakpoints if both gaps beside them are this many times theirs
WIDEST_GAP = 25.0  # in typical spacings: a wider gap attracts no more knots than this


@dataclass(frozen=True, eq=False)
class Bins:
    """Runs of neighbouring values of one variable. Tied rows share a bin.

    Attributes
    ----------
    ordered, order
        The values in ascending order, and the rows that hold them (``None`` if already so).
    starts
        Where each bin begins in ``ordered``.
    position
        The mean value in each bin.
    ties
        The runs of equal values in ``ordered``, or ``None`` if all differ.
    """

    cells: Cells
    ordered: Floats
    order: Ints | None
    starts: Ints
    position: Floats
    ties: Runs | None

    def rows(self, ranks: slice) -> Ints | slice:
        """The rows at these places in the ascending order."""
        return ranks if self.order is None else self.order[ranks]

    def scattered(self, cells: Runs) -> Cells:
        """Cells of the ascending values, as cells of the rows."""
        return _scattered(cells, self.order)

    @cached_property
    def sites(self) -> Floats:
        """``position``, with its ends moved out to those of the data."""
        return np.concatenate([self.ordered[:1], self.position[1:-1], self.ordered[-1:]])

    @cached_property
    def progress(self) -> Floats:
        """A smooth rescaling of the bins to [0, 1], on which knots are evenly spaced.

        Its slope is the density of the bins to the power 2/3. A sparse tail then gets more knots
        than quantiles would give it, yet data lie between any two.
        """
        gaps = self.sites[1:] - self.sites[:-1]
        typical = np.exp(blur(np.log(gaps), len(gaps) // 12))
        steps = (np.minimum(gaps / typical, WIDEST_GAP) * np.cbrt(typical)).cumsum()
        return np.append(0.0, steps / steps[-1])

    @cached_property
    def ranks(self) -> Floats:
        """The share of rows below the middle of each bin."""
        return (self.starts + self.cells.counts / 2) / len(self.ordered)

    def breaks(self, intervals: int) -> Floats:
        """The ends of ``intervals`` even steps of progress, or the bins if they are few."""
        if len(self.sites) <= intervals + 1:
            # A spline that could part two values far closer than the next would swing in the gaps.
            gaps = np.diff(self.sites)
            padded = np.concatenate([gaps[:1], gaps, gaps[-1:]])
            close = gaps * CROWDED < np.minimum(padded[:-2], padded[2:])
            return self.sites[~np.append(close, False) & ~np.append(False, close)]
        return np.interp(np.arange(intervals + 1) / intervals, self.progress, self.sites)


def bin_count(n: int, fewer: int = 1) -> int:
    """How many bins suit n rows of a curve that may be rough, or so many times ``fewer``."""
    return n if n <= UNBINNED else int(UNBINNED * (n / UNBINNED) ** 0.25 / fewer)


def gather(u: Floats, most: int | None = None) -> Bins:
    """Bin ``u``: equal counts, but narrower bins where rows are sparse and towards both ends.

    >>> gather(np.array([0.2, 0.0, 0.2, 1.0, 0.2])).cells.codes
    array([1, 0, 1, 2, 1])
    """
    n = len(u)
    ordered, order = (u, None) if (u[1:] >= u[:-1]).all() else sort_with_order(u)
    count, ties = most or bin_count(n), find_ties(ordered)
    if (ties.size if ties else n) <= count:
        starts = ties.starts if ties else np.arange(n)
    else:
        tail = (n / count) ** (np.arange(8) / 7)
        ranks = np.concatenate([tail, np.arange(1, count) * (n / count), n - tail])
        ranks = np.rint(ranks).astype(np.intp)
        # A cut that would split tied rows is made on both sides of them.
        cut = np.zeros(n + 1, bool)
        cut[ordered.searchsorted(ordered[ranks])] = cut[0] = True
        cut[ordered.searchsorted(ordered[ranks - 1], "right")] = cut[n] = True
        starts = cut.nonzero()[0]
        parts = min(WIDEST, count // 2)
        width = (ordered[-1] - ordered[0]) / parts
        even = ordered.searchsorted(ordered[0] + width * np.arange(1, parts))
        wide = ordered[starts[1:] - 1] - ordered[starts[:-1]] > width
        cut[even[wide[starts.searchsorted(even, "right") - 1]]] = True
        starts = cut[:n].nonzero()[0]
    cells = Runs(starts, n)
    first, last = ordered[starts], ordered[starts + cells.counts - 1]
    position = np.minimum(np.maximum(cells.means(ordered), first), last)  # for rounding
    return Bins(_scattered(cells, order), ordered, order, starts, position, ties)


def _scattered(runs: Runs, order: Ints | None) -> Cells:
    if order is None:
        return runs
    codes = np.empty(runs.n, np.min_scalar_type(runs.size))  # small enough to stay in the cache
    codes[order] = np.arange(runs.size, dtype=codes.dtype).repeat(runs.counts)
    return Cells(codes.astype(np.intp), runs.size, runs.counts)


def running_mean(values: Floats, reach: int) -> Floats:
    """The mean of each value and ``reach`` neighbours on each side, reflected at the ends."""
    return uniform_filter1d(values, 2 * reach + 1)


def blur(values: Floats, reach: int) -> Floats:
    """A running mean taken twice, which leaves no corners."""
    return running_mean(running_mean(values, reach), reach)
