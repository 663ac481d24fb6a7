"""The differencing operator as a comparison of each row with its neighbours in u.

Away from the ends, the paper's ``A = L'L`` (eq. 15) has ones on its diagonal and the
sequence's autocovariance ``c_k`` at lag k. As these sum to zero,

    (A v)_i = sum_j K_ij (v_i - v_j),    K_ij = -c_|i-j|.

Using that form at the ends too makes A the same in both directions of u. Averaging K over all
orders within ties makes it independent of the order of the rows. Rows lie along the last axis.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plm.core.arrays import Floats, Ints, row_blocks, window_sums
from plm.core.cells import Cells, find_ties


@dataclass(frozen=True)
class Neighbours:
    """The operator A for n rows sorted by u.

    Attributes
    ----------
    lag_weights
        ``-c_1, ..., -c_m``: all ``1 / 2m`` for the optimal sequence.
    ties
        The groups of equal u, if any.
    row_factors
        Factors t that make the weight of a pair ``t_i t_j K_ij``, or ``None`` for all ones.
    """

    n: int
    lag_weights: Floats
    ties: Cells | None = None
    row_factors: Floats | None = None

    @classmethod
    def optimal(cls, n: int, order: int, ties: Cells | None = None) -> "Neighbours":
        """The operator of the optimal sequence of this order."""
        return cls(n, np.full(order, 0.5 / order), ties)

    @property
    def order(self) -> int:
        """The order m."""
        return len(self.lag_weights)

    def __call__(self, v: Floats, out: Floats | None = None) -> Floats:
        """``A v``, written to ``out`` if that is given."""
        t = self.row_factors
        if t is not None:
            return np.multiply(t, self.degrees * v - self.gather(t * v), out=out)
        means = self.gather(v, out)
        rows, shortfall = self._ends
        means[..., rows] += shortfall * v[..., rows]
        return np.subtract(v, means, out=means if out is None else out)

    def gather(self, v: Floats, spare: Floats | None = None) -> Floats:
        """``K v``, averaged over all orders within ties. It may overwrite ``spare``.

        With P the projection on group means and ``kappa`` the mean weight of a pair within a
        group, the average is ``P K P v - kappa (v - P v)``.
        """
        if self.ties is None:
            return self._convolve(v, spare)
        means = self.ties.means(v)
        between = self.ties.means(self._convolve(self.ties.expand(means), spare))
        out = self.ties.expand(between + self._within * means)
        out -= self.ties.expand(self._within) * v
        return out

    @cached_property
    def degrees(self) -> Floats:
        """``K t``: the total weight of each row's neighbours."""
        return self._reach if self.row_factors is None else self.gather(self.row_factors)

    @cached_property
    def _reach(self) -> Floats:
        """``K 1``."""
        reach, (rows, shortfall) = np.ones(self.n), self._ends
        reach[rows] -= shortfall
        return reach

    @cached_property
    def _ends(self) -> tuple[Ints, Floats]:
        """The rows near the ends, and the weight of theirs that falls beyond the data."""
        m, n, ties = self.order, self.n, self.ties
        head, tail = m, n - m
        if ties is not None:
            head = int(ties.codes.searchsorted(ties.codes[head - 1], "right"))
            tail = int(ties.codes.searchsorted(ties.codes[tail]))
        rows = np.concatenate([np.arange(head), np.arange(max(head, tail), n)])
        lost = np.append(0, self.lag_weights[::-1]).cumsum()[::-1]
        shortfall = lost.take(rows, mode="clip") + lost.take(n - 1 - rows, mode="clip")
        groups = ties and find_ties(ties.codes[rows])
        return rows, groups.expand(groups.means(shortfall)) if groups else shortfall

    @cached_property
    def _within(self) -> Floats:
        """The mean of K over the pairs in each group: of k rows, k - l pairs lie l apart."""
        assert self.ties is not None
        k = self.ties.counts
        lags = np.arange(self.order + 1)
        weights = np.concatenate(([0.0], self.lag_weights))
        reached = np.minimum(k - 1, self.order)
        total = k * weights.cumsum()[reached] - (lags * weights).cumsum()[reached]
        return 2 * total / np.maximum(k * (k - 1), 1)

    def _convolve(self, v: Floats, spare: Floats | None) -> Floats:
        """``K v`` in the given order of the rows: O(n log m) for equal weights, else by FFT."""
        m, n, weights = self.order, self.n, self.lag_weights
        if weights[0] == weights[-1] and (weights == weights[0]).all():
            out = np.empty(v.shape) if spare is None else spare
            for rows in row_blocks(n, 2) if m <= 1024 else [slice(0, n)]:
                # The block with m rows on each side, which are zero beyond the data.
                start, stop = rows.start - m, rows.stop + m
                padded = inside = v[..., max(start, 0) : stop]
                if start < 0 or stop > n:
                    padded = np.zeros((*v.shape[:-1], stop - start))
                    padded[..., max(-start, 0) : n - start] = inside
                sums = window_sums(padded, m)
                block = np.add(sums[..., : -m - 1], sums[..., m + 1 :], out=out[..., rows])
                block *= weights[0]
            return out
        size = 1 << (n + 2 * m).bit_length()
        kernel = np.fft.rfft(np.concatenate((weights[::-1], [0.0], weights)), size)
        return np.fft.irfft(np.fft.rfft(v, size) * kernel, size)[..., m : n + m]
