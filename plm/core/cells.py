"""Rows in numbered cells, such as bins, levels or clusters, and sums over those."""

from functools import cached_property

import numpy as np
from scipy.sparse import coo_array

from plm.core.arrays import Bools, Floats, Ints, weigh

GLANCE = 4096  # rows, which are nearly always enough to show that cells are not nested
SMALL = 20_000  # entries, which are filled sooner than a sparse matrix is set up


class Cells:
    """A code from 0 to ``size - 1`` for each row. Rows lie along the last axis of every array."""

    def __init__(self, codes: Ints, size: int, counts: Ints | None = None) -> None:
        self.codes, self.size, self.n = codes, size, len(codes)
        if counts is not None:
            self.counts = counts

    @cached_property
    def counts(self) -> Ints:
        """The number of rows in each cell."""
        return np.bincount(self.codes, minlength=self.size)

    def at(self, rows: Ints) -> Ints:
        """The codes of some rows."""
        return self.codes.take(rows)

    def total(self, values: Floats | None) -> Floats:
        """The sum of ``values`` in each cell, with ``None`` for ones."""
        return self.counts.astype(float) if values is None else self._sum(values)

    def means(self, values: Floats, weights: Floats | None = None) -> Floats:
        """The weighted mean of ``values`` in each cell."""
        return self.total(weigh(values, weights)) / self.total(weights)

    def varies(self, values: Floats | Ints) -> Bools:
        """Whether the ``values`` differ within each cell."""
        last, found = np.zeros(self.size, values.dtype), np.zeros(self.size, bool)
        last[self.codes] = values
        found[self.codes[last.take(self.codes) != values]] = True
        return found

    def owners(self, codes: Ints) -> Ints | None:
        """The code that the rows of each cell share, or ``None`` if they differ in any."""
        found = np.zeros(self.size, np.intp)
        for rows in slice(GLANCE), slice(None):
            found[self.codes[rows]] = codes[rows]
            if (found.take(self.codes[rows]) != codes[rows]).any():
                return None
        return found

    def expand(self, values: Floats) -> Floats:
        """Give each row its cell's value."""
        return values.take(self.codes, axis=-1)

    def _sum(self, values: Floats) -> Floats:
        if values.ndim == 1:
            return np.bincount(self.codes, values, self.size).astype(float, copy=False)
        if len(values) > self.n:  # too many variables for a loop
            return values @ tally(Runs(np.arange(self.n), self.n), self, None)
        return np.array([self._sum(row) for row in values]).reshape(len(values), self.size)


class Runs(Cells):
    """Cells of consecutive rows, which begin at ``starts``. They are quicker, and need no codes."""

    def __init__(self, starts: Ints, n: int) -> None:
        self.starts, self.size, self.n = starts, len(starts), n
        self.counts = np.concatenate([starts[1:], [n]]) - starts

    @cached_property
    def codes(self) -> Ints:  # type: ignore[override]
        """The run of each row."""
        return np.arange(self.size).repeat(self.counts)

    def at(self, rows: Ints) -> Ints:
        return self.starts.searchsorted(rows, "right") - 1

    def expand(self, values: Floats) -> Floats:
        return values.repeat(self.counts, axis=-1)

    def _sum(self, values: Floats) -> Floats:
        return values.copy() if self.size == self.n else np.add.reduceat(values, self.starts, -1)


def is_nested(cells: Cells, codes: Ints) -> bool:
    """Whether all the rows of each cell have the same code."""
    return cells.owners(codes) is not None


def tally(a: Cells, b: Cells, values: Floats | None) -> Floats | coo_array:
    """The sum of ``values`` for each cell of a and of b: dense if that is not much larger."""
    shape = (a.size, b.size)
    if a.size * b.size <= 2 * a.n + SMALL:
        return Cells(a.codes * b.size + b.codes, a.size * b.size).total(values).reshape(shape)
    return coo_array((np.ones(a.n) if values is None else values, (a.codes, b.codes)), shape)


def find_ties(ordered: Floats | Ints) -> Runs | None:
    """The runs of equal values, or ``None`` if all differ."""
    new = ordered[1:] != ordered[:-1]
    return None if new.all() else Runs(np.append(0, new.nonzero()[0] + 1), len(ordered))


def occupied(cells: Cells) -> tuple[Cells, Ints]:
    """The cells that hold a row, numbered afresh, and the old code of each."""
    used = cells.counts.nonzero()[0]
    if len(used) == cells.size:
        return cells, used
    codes = ((cells.counts > 0).cumsum() - 1).take(cells.codes)
    return Cells(codes, len(used), cells.counts[used]), used
