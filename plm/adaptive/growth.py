"""A fitted term's next gain: a finer basis, or jumps and peaks."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plm.adaptive.features import Features, find_features
from plm.core.arrays import Floats, weigh
from plm.engine.solver import Solution
from plm.terms.term import FINEST, Term

PRICE = 2 * np.log(FINEST)  # of choosing one wave from all, as for a jump or a peak


@dataclass(frozen=True, eq=False)
class Growth:
    """A term's ``smooth`` basis and any ``features``, and which of the two it may still gain."""

    smooth: Term
    may_refine: bool
    may_scan: bool
    features: Features | None = None

    @cached_property
    def term(self) -> Term:
        """The basis with its features."""
        return self.features.added_to(self.smooth) if self.features else self.smooth

    def next(
        self, solution: Solution, j: int, residuals: Floats, precise: Floats, least: float
    ) -> "Growth":
        """The term after one more gain, if there is any, given its fit as term j.

        ``W precise`` is ``R^-1`` times the ``residuals``. Dependent errors blur the term as much as
        independent ones of the variance ``least`` would.
        """
        smooth, size, gain = self.smooth, 0, 0.0
        if self.may_refine and smooth.finer and smooth.size < smooth.cells.size:
            df = max(int(solution.edf[j]) - (self.term.size - smooth.size), 1)
            waves = _wave_gains(smooth, residuals, precise, solution.basis.weights)
            gains = _joint_gains(waves, df)
            size, gain = min(2 * (df + int(gains.argmax())), FINEST), gains.max()
            if gain > PRICE:  # a finer basis also brings priors for faster waves
                size = max(size, smooth.size + smooth.levels)
        found = find_features(solution, j, residuals, least) if self.may_scan else None
        if found and (size <= smooth.size or (found.gain > gain and not found.seasonal)):
            return replace(self, features=found, may_scan=False)
        if smooth.finer and size > smooth.size:
            return replace(self, smooth=smooth.finer(size), may_refine=False)
        return self


def _wave_gains(term: Term, residuals: Floats, precise: Floats, weights: Floats | None) -> Floats:
    """By how much each wave along the term would lower Mallows's Cp, from the slowest up."""
    path, n = term.path(), len(residuals)
    waves = path.spectrum(path.means(residuals[None], weights))
    other = waves if precise is residuals else path.spectrum(path.means(precise[None], weights))
    squares = (waves * other)[0, term.levels :][: n // 2]
    variance = (weigh(residuals, weights) @ precise - squares.sum()) / (n - len(squares))
    variance = max(variance, 1e-5 * np.mean(residuals**2), 1e-300)  # copies of a row leave none
    return squares[:FINEST] / variance - 2


def _joint_gains(waves: Floats, df: int) -> Floats:
    """What is gained as 0, 1, 2, ... more ``waves`` join a term's ``df``.

    Each also counts any slower wave that stands out, since a coarse basis follows it only in part.
    A band of waves, as a season makes, may join without those below it, at the price of its ends.
    """
    whole = np.append(0, waves[df:].cumsum())
    band = whole - np.minimum.accumulate(whole) - 2 * PRICE
    return waves[:df].clip(0).sum() + np.maximum(whole, band)
