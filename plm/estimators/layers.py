"""How far along one term the adjustment must go, judged layer by layer.

The waves that the adjustment has not yet removed are cut into layers, each with as many waves as
all before it. Taking a layer out gives new estimates, whose change from the last has far less noise
than either. Rows count as independent throughout, so that no option about the errors moves a slope.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import fdtrc, fdtri, stdtrit

from plm.core.arrays import Bools, Floats, Ints
from plm.terms.term import FINEST

LEVEL = 0.008  # of each rule's tests, shared among the layers and the regressors
WALK = 4.0  # the fall, from one layer to the next, in the mean square of a random walk or a step
CLIFF_LEVEL = 0.05  # of the test for a steeper fall. Only a walk comes near to failing it.
TOLERATED_BIAS = 0.25  # in standard errors; a 95% interval then covers 94.3%
TOLERATED_LOSS = 0.02  # of variance, which widens an interval by one per cent
CLEAR = 1.645  # standard errors: a change that goes the expected way is significant at 5%
LONGEST = 2  # layers are added at a time
OWN = 1e-3  # a regressor with a smaller share of its own variation is a function of u


@dataclass(frozen=True, eq=False)
class Layers:
    """What would be left of the columns [x, y] at each of some ``sizes``, the first the present.

    ``moments`` (sizes, p + 1, p + 1) are their sums of squares and products, on ``df`` degrees of
    freedom. The errors' variance may differ from row to row. ``variances`` is its mean where each
    regressor varies, and ``uneven`` its mean over the distinct values, over that over the rows.
    The layers are ``complete`` if the last size has a dummy for each value. ``sparse`` is each
    regressor's excess kurtosis over the number of values: about 1 / m for a dummy for m of them.
    ``ties`` is the mean number of rows at a value.
    """

    sizes: Ints
    moments: Floats
    df: Floats
    variances: Floats
    uneven: float
    complete: bool
    sparse: Floats | float = 0.0
    ties: float = 1.0

    @cached_property
    def _fits(self) -> tuple[Floats, Floats, Floats]:
        """At each size: beta, its variances over sigma^2, and sigma^2."""
        xx, xy, yy = self.moments[:, :-1, :-1], self.moments[:, :-1, -1], self.moments[:, -1, -1]
        inverse = np.linalg.inv(xx + np.diag(1e-10 * xx[0].diagonal() + 1e-100))
        beta = np.vecdot(inverse, xy[:, None])
        rss = np.maximum(yy - np.vecdot(beta, xy), 1e-10 * yy[0] + 1e-20 * self.df[0])
        df = self.df[0] - self.uneven * (self.df[0] - self.df)
        return beta, np.abs(inverse.diagonal(0, 1, 2)), rss / np.maximum(df - xy.shape[1], 1e-9)

    @property
    def _level(self) -> float:
        """The level of each test."""
        return LEVEL / max((len(self.sizes) - 1) * len(self.variances), 1)

    def functions(self) -> Bools:
        """Which regressors have no variation of their own, as a harmonic in time has none."""
        squares = self.moments.diagonal(0, 1, 2)[:, :-1] / self.df[:, None]
        return squares[-1] < OWN * squares[0]

    def for_outcome(self) -> int:
        """The step at which generalised cross-validation predicts the outcome best."""
        return int((self._fits[2] / self.df).argmin())

    def gains(self) -> Bools:
        """Which layers lower the geometric mean of beta's variances, until it is nearly least."""
        _, unit, variance = self._fits
        if not unit.size:
            return np.arange(len(self.sizes) - 1) < self.for_outcome()
        logs = np.log(variance) + np.log(unit).sum(axis=1) / unit.shape[1]
        last = (logs <= logs.min() + TOLERATED_LOSS).argmax()
        return (np.arange(1, len(logs)) <= last) & (logs[1:] < logs[0])

    def features(self) -> Bools:
        """In which layers a regressor shows a feature.

        There is no end to following a random walk. So a layer must stand out from the next by more
        than a walk's would, or else from the regressor's own noise, if the finest layer does not.
        """
        left, counts = 1 / self._fits[1], (self.df[:-1] - self.df[1:])[:, None]
        counts[:1] += self.sizes[0]  # the first also holds what is left of the earlier waves
        squares, p = (left[:-1] - left[1:]) / (counts * self.uneven), max(left.shape[1], 1)
        # A last layer that ends with a dummy for each value is set against the whole regressor.
        whole = left[:1] / self.df[0] + (0 if self.complete else np.inf)
        after, df = np.concatenate([squares[1:], whole]), np.append(counts[1:], self.df[0])
        cliffs = squares > WALK * fdtri(counts, df[:, None], 1 - CLIFF_LEVEL / p) * after
        waves = 1 / (1 / counts + self.sparse)  # a few rows cannot make many independent waves
        signals = fdtrc(waves, self.df[-1], squares * (self.df[-1] / left[-1])) < self._level
        return (cliffs | signals & ~signals[-1:]).any(axis=1)

    @cached_property
    def _hausman(self) -> tuple[Floats, Floats, Floats]:
        """The change in beta from each step to each other, its error, and the least that counts."""
        beta, unit, _ = self._fits
        # The variance where a sparse regressor varies rests on few rows.
        df = 1 / (1 / (self.df[0] - beta.shape[1]) + self.sparse / self.ties)
        errors = np.sqrt(self.variances * np.abs(unit - unit[:, None]))
        tolerated = TOLERATED_BIAS * np.sqrt(self.variances * unit[:, None])
        margins = np.maximum(stdtrit(df, 1 - self._level / 2) * errors, tolerated)
        return beta[:, None] - beta, errors, margins

    @cached_property
    def changes(self) -> Bools:
        """Whether each coefficient changes significantly from each step to each later one."""
        changes, _, margins = self._hausman
        return (np.abs(changes) > margins) & (self.sizes[:, None] < self.sizes)[..., None]

    def biases(self, before: Floats, shared: bool = True) -> Floats:
        """The bias that each layer holds for each coefficient, (layers, p), as far as it matters.

        It counts if beta differs significantly from that at any later step (Hausman's test). If a
        jump caused it, the next layer holds half as much, and if a spike did, more. So that counts
        too, until the data rule it out or the rest could be tolerated. ``before`` is the last
        removed layer's. Only a ``shared`` jump has a tail; one at a step is its coefficient.
        """
        (changes, errors, margins), significant = self._hausman, np.any(self.changes, axis=1)
        biases = np.zeros((len(changes) - 1, len(before)))
        for j in range(len(biases) if significant.any() or before.any() else 0):
            own, size = changes[j, j + 1], np.abs(before)
            along = np.sign(before) * own
            goes_on = shared & (size > margins[j, j]) & (along > size / 2 - margins[j, j + 1])
            tail = np.where(along > CLEAR * errors[j, j + 1], own, before / 2)
            biases[j] = before = np.where(goes_on, tail, significant[j] * own)
        return biases

    def step(self, before: Floats, follow: bool) -> tuple[int, Floats]:
        """How many layers to remove, and the `biases` of the last, given those ``before``.

        That is the most that any rule asks for. But a finer spline may also take up later layers.
        So it is at most `LONGEST`, unless the first that shows anything is past any spline's reach.
        """
        if len(self.sizes) < 2:
            return 0, before
        biases, shown = self.biases(before, follow), self.gains() | follow & self.features()
        step = int((shown | biases.any(axis=1)).nonzero()[0].max(initial=-1)) + 1
        if step > LONGEST:
            shown |= self.changes[:, 1:].any(axis=(0, 2))
            first = 0 if before.any() else shown.argmax()
            step = LONGEST if self.sizes[first + 1] <= FINEST else step
        return step, biases[step - 1] if step else before
