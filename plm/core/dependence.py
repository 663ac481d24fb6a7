"""Which errors may be correlated: none, those in one cluster, or those close in time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from plm.core.arrays import Floats, Ints, window_sums
from plm.core.cells import Cells
from plm.core.design import Augmented, Design, inverse_root

MAX_GROUPS = 4096  # beyond this, merging groups costs a sandwich no precision that matters


@dataclass(frozen=True, eq=False)
class Dependence:
    """The dependence that standard errors and smoothing must respect.

    Attributes
    ----------
    groups
        A non-negative code for each row: its cluster, or with ``lags`` its period. ``None``
        means that the rows are independent.
    lags
        How many periods apart two errors may be correlated, with Bartlett's weights.
    others
        Further ways of clustering, each with at least as many clusters.
    """

    groups: Ints | None = None
    lags: int | None = None
    others: tuple[Ints, ...] = ()

    def take(self, rows: Ints) -> "Dependence":
        """The same structure for rows that were reordered or selected."""
        if self.groups is None:
            return self
        return replace(self, groups=self.groups[rows], others=tuple(o[rows] for o in self.others))

    @property
    def ways(self) -> Sequence["Dependence"]:
        """Each way of clustering on its own, and then their intersections."""
        return self._crossed if self.others else [self]

    @cached_property
    def _crossed(self) -> list["Dependence"]:
        ways = []
        for codes, *rest in self._subsets((self.groups, *self.others)):
            for other in rest:
                codes, pairs = pd.factorize(codes * (other.max() + 1) + other, sort=True)
                # Shuffled, since `coarse` merges neighbours, which would share a cluster.
                codes = np.random.default_rng(0).permutation(len(pairs))[codes]
            ways.append(Dependence(codes))
        return ways

    @staticmethod
    def _subsets(items: Sequence) -> list[tuple]:
        return [some for size in range(len(items)) for some in combinations(items, size + 1)]

    def combine(self, covariances: Sequence[Floats]) -> Floats:
        """One covariance from those of the `ways`, by inclusion and exclusion.

        That sum (Cameron, Gelbach and Miller, 2011) can be indefinite. So in any direction where it
        falls below the mean of the one-way covariances, it is raised to that mean.
        """
        if not self.others:
            return covariances[0]
        count, stack = 1 + len(self.others), np.array(covariances)
        signs = [(-1) ** (len(some) + 1) for some in self._subsets(range(count))]
        return at_least(
            np.tensordot(signs, stack, 1), stack[:count].mean(axis=0), stack.sum(axis=0)
        )

    def describe(self, robust: bool) -> str:
        """Name the covariance that this structure leads to, or say why there is none."""
        if self.groups is None:
            return "robust to unequal variances (HC2)" if robust else "iid errors"
        if not robust:
            raise ValueError("cov_type='iid' contradicts cluster and hac_lags. Leave one out.")
        count = np.count_nonzero(self.cells.counts)
        if self.lags is not None:
            return f"HAC, Bartlett weights, {self.lags} lags, {count:,} periods"
        counts = [count, *(np.count_nonzero(np.bincount(other)) for other in self.others)]
        return f"clustered (CR2), {' by '.join(f'{each:,}' for each in counts)} clusters"

    @cached_property
    def cells(self) -> Cells:
        """The groups, for summing over."""
        assert self.groups is not None
        return Cells(self.groups, int(self.groups.max()) + 1)

    @property
    def clustered(self) -> bool:
        """Whether the groups are clusters."""
        return self.groups is not None and self.lags is None

    @property
    def window(self) -> int:
        """The number of groups in a block."""
        return 1 + (self.lags or 0)

    @cached_property
    def count(self) -> float:
        """How many independent clusters or windows of time there are; infinite if rows are."""
        return np.inf if self.groups is None else np.count_nonzero(self.cells.counts) / self.window

    def blocks(self, scores: Floats) -> Floats:
        """Sum ``scores`` (k, n) into blocks T, so that TT' estimates Var(sum over the rows)."""
        return scores if self.groups is None else self.windows(self.cells.total(scores))

    def windows(self, totals: Floats) -> Floats:
        """`blocks`, for scores that are already summed within groups.

        A block is a cluster, or a window of ``lags + 1`` periods. Two periods j apart share
        ``lags + 1 - j`` windows, which is Bartlett's weight (Newey and West, 1987).
        """
        if not self.lags:
            return totals
        margin = np.zeros((*totals.shape[:-1], self.lags))
        padded = np.concatenate([margin, totals, margin], axis=-1)
        return window_sums(padded, self.window) / np.sqrt(self.window)

    @cached_property
    def coarse(self) -> "Dependence":
        """The structure that curves are judged by: few enough groups to hold as dense rows.

        Merged clusters are still independent. A window of lags is doubled, because Bartlett's
        weights understate a long-run variance, most of all for a curve in time itself.
        """
        if self.groups is None:
            return self
        merged = 1 + self.cells.size // MAX_GROUPS
        groups = (self.groups // merged).astype(np.int32)  # which sparse products take as they are
        return Dependence(np.asarray(groups), self.lags and (2 * self.window - 1) // merged)

    def meat(self, design: Design | Augmented, scores: Floats) -> Floats:
        """The estimated covariance of ``Z' scores``: the middle of the sandwich."""
        if self.groups is None:
            return design.gram(scores**2)
        if self.others:
            return self.combine([way.meat(design, scores) for way in self.ways])
        blocks = self.coarse.windows(design.totals(self.coarse.cells, scores).T)
        return blocks @ blocks.T


def at_least(covariance: Floats, floor: Floats, metric: Floats | None = None) -> Floats:
    """The covariance, raised to ``floor`` in each direction in which it falls below.

    Directions are at right angles in a ``metric``, by default the sum, so units do not matter.
    """
    metric = covariance + floor if metric is None else metric
    root = inverse_root(metric)
    excess, axes = np.linalg.eigh(root.T @ (covariance - floor) @ root)
    axes = metric @ root @ axes
    return floor + axes * np.maximum(excess, 0) @ axes.T


INDEPENDENT = Dependence()
