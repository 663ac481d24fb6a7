"""The one scan for jumps and peaks, which serves both the fit and its bands.

Every step and every box of bins is a candidate. The one that stands out most from the smooth curve
joins the model, at the price of choosing it, and the scan is repeated. The model with the highest
marginal likelihood is kept.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from plm.adaptive.signal import Signal
from plm.core.arrays import Floats, Ints
from plm.core.cells import Runs
from plm.core.design import Block, Design, inverse_root
from plm.terms.term import Term

MOST = 30  # features; a curve with more is as well served by a finer basis
FEWEST_ROWS = 10  # between a feature and an end; fewer are more likely outliers
STRENGTHS = (1.0, 1e-2)  # of the smooth curve's prior, which a missed feature has inflated
PATIENCE = 6  # a search ends once so many more gains like its last could not put it ahead
BOX = 2.8  # standard deviations: the box of this width catches most of a Gaussian peak's signal


class Jump(NamedTuple):
    """A step up to this bin."""

    first: int

    def functions(self, at: Floats) -> Floats:
        """The step, at the bins."""
        return (np.arange(len(at)) >= self.first)[None].astype(np.float64)


class Peak(NamedTuple):
    """A Gaussian peak or dip, on the scale of the bins' progress."""

    centre: float
    width: float

    def functions(self, at: Floats) -> Floats:
        """The peak, and its derivatives in its centre and its log width."""
        z = (at - self.centre) / self.width
        bell = np.exp(np.maximum(-0.5 * z * z, -50))
        return np.array([bell, z * bell, z * z * bell])


@dataclass(frozen=True, eq=False)
class Model:
    """A model for the standardised signal, with its coefficients integrated out.

    Attributes
    ----------
    hat
        Rows whose outer products sum to the matrix that gives the fit.
    gain
        Twice its log marginal likelihood, less the ``price`` of its ``features``.
    most
        The most that one step of the search gained, before its price.
    """

    hat: Floats
    gain: float
    features: tuple[Jump | Peak, ...] = ()
    price: float = 0.0
    most: float = 0.0

    def leave(self, vectors: Floats) -> Floats:
        """What the model's fit leaves of some ``vectors``."""
        return vectors - vectors @ self.hat.T @ self.hat


class Reading(NamedTuple):
    """What a candidate may be: its features, what they would add to a model, and their price.

    Their standardised ``columns`` have these ``loads`` on the model's hat, and ``root`` makes what
    the model leaves of them orthonormal.
    """

    features: tuple[Jump | Peak, ...]
    gain: float
    price: float
    columns: Floats
    loads: Floats
    root: Floats


class Scan:
    """The candidates for one signal. Vectors over the bins are scaled to have unit noise.

    A feature costs twice the log of the number like it that the bins could hold, less the share
    ``discount`` of that.
    """

    def __init__(self, signal: Signal, discount: float = 0.0) -> None:
        bins = signal.bins
        self.at, self.root, self.discount = bins.progress, np.sqrt(signal.precision), discount
        self.data = self.root * signal.tempered
        self.starts, self.ends, prices = _candidates(len(self.at))
        self.inner = np.minimum(bins.starts, len(bins.ordered) - bins.starts) >= FEWEST_ROWS
        self.prices = np.where(self.inner[self.starts] | self.inner[self.ends], prices, np.inf)
        self.whole = self.products(self.root)

    def products(self, vector: Floats) -> Floats:
        """The product of each candidate with a vector."""
        sums = self._sums(vector)
        return sums.take(self.ends) - sums.take(self.starts)

    def stands_out(self, fitted: Floats, margin: float) -> bool:
        """Whether a candidate would pay its price on the residuals, which is quick to see."""
        scores = self.products(self.data - self.root * fitted)
        return bool((scores**2 > (self.prices + margin) * self.whole).any())

    def search(self, term: Term, prior: Floats) -> tuple[Model, Model, Model]:
        """The best model without features, the best of all, and the latter's smooth part alone."""
        functions, ratios = _demmler_reinsch(term, prior, self.root)
        ratios = np.outer(STRENGTHS, ratios)
        kept = 1 - 1 / (1 + ratios)
        gains = kept @ (functions @ self.data) ** 2
        gains -= np.log1p(ratios, np.zeros_like(ratios), where=ratios < np.inf).sum(axis=1)
        models = [
            Model(functions * np.sqrt(k[:, None]), g) for k, g in zip(kept, gains, strict=True)
        ]
        # How much of each candidate's squared length the smooth curve would take up.
        sums = np.ascontiguousarray(self._sums(functions).T)
        taken = [
            np.square(sums[ends] - sums[starts]) @ kept.T
            for starts, ends, _ in _boxes(len(self.at))
        ]
        best = beneath = plain = models[gains.argmax()]
        for smooth, information in zip(models, self.whole - np.concatenate(taken).T, strict=True):
            if found := self._forward(smooth, information, term, best.gain):
                best, beneath = found, smooth
        return plain, best, beneath

    def _sums(self, vectors: Floats) -> Floats:
        """The products with the steps that end before each bin, and past the last."""
        sums = np.zeros((*vectors.shape[:-1], len(self.root) + 1))
        (vectors * self.root).cumsum(axis=-1, out=sums[..., 1:])
        return sums

    def _forward(self, model: Model, information: Floats, term: Term, rival: float) -> Model | None:
        """The best model on the way as candidates join, if its gain beats the ``rival``'s."""
        best, residuals, spent = None, model.leave(self.data), 1e-6 * self.whole
        hat = np.empty((len(model.hat) + 3 * MOST, len(self.at)))  # a peak adds three rows
        hat[: len(model.hat)] = model.hat
        while len(model.features) < MOST:
            information[information <= spent] = np.inf
            chosen = int((self.products(residuals) ** 2 / information - self.prices).argmax())
            readings = [
                self._reading(model, residuals, *each) for each in self._kinds(chosen, term)
            ]
            if not readings:
                break
            new = max(readings, key=lambda reading: reading.gain)
            gain = model.gain + new.gain
            if gain <= rival and gain + PATIENCE * (new.gain + 2) <= rival:
                break
            directions = new.root.T @ (new.columns - new.loads @ model.hat)
            residuals, information[chosen] = residuals - directions @ self.data @ directions, 0
            for direction in directions:
                information -= self.products(direction) ** 2
            end = len(model.hat) + len(directions)
            hat[len(model.hat) : end] = directions
            features, most = model.features + new.features, max(model.most, new.gain + new.price)
            model = Model(hat[:end], gain, features, model.price + new.price, most)
            if gain > rival:
                best, rival = model, gain
        return best

    def _kinds(self, chosen: int, term: Term) -> Iterator[tuple[tuple[Jump | Peak, ...], float]]:
        """What a candidate may be, with the price. A box is two jumps, or else a peak."""
        start, end, at = int(self.starts[chosen]), int(self.ends[chosen]), self.at
        if jumps := tuple(Jump(first) for first in (start, end) if self.inner[first]):
            yield jumps, len(jumps) * 2 * math.log(len(at) / 2)
        if start and term.shape is None:
            low, high = (at[start - 1] + at[start]) / 2, (at[end - 1] + at[end]) / 2
            yield (Peak((low + high) / 2, (high - low) / BOX),), self.prices[chosen]

    def _reading(
        self, model: Model, residuals: Floats, features: tuple[Jump | Peak, ...], price: float
    ) -> Reading:
        """What these features would add to the model that leaves these ``residuals``."""
        columns = np.concatenate([each.functions(self.at) for each in features]) * self.root
        loads, gram = columns @ model.hat.T, columns @ columns.T
        root = inverse_root(gram - loads @ loads.T, 1e5 * gram.diagonal())
        # The likelihood is integrated over sizes whose prior is as wide as suits them best.
        df, scores = max(root.shape[1], 1), columns @ residuals @ root
        square = max(scores @ scores, df)
        gain = square - df - len(features) * math.log(square / df)
        # The order in which they were chosen does not matter, so each is cheaper than the last.
        counts, least = range(len(features)), self.discount * price / len(features)
        price -= sum(max(2 * math.log(len(model.features) + 1 + i), least) for i in counts)
        return Reading(features, gain - price, price, columns, loads, root)


@lru_cache(maxsize=8)
def _boxes(count: int) -> list[tuple[slice, slice, float]]:
    """All steps, and boxes of 2, 3, 4, 6, ... bins: first bins, bins past them, and their price."""
    found = [(slice(1), slice(1, count), 2 * np.log(count / 2))]
    for width in np.rint(2 ** np.arange(1, np.log2(count / 6), 0.5)).astype(np.intp):
        stride, price = max(width // 6, 1), 2 * np.log(count / width * np.log2(count))
        found.append((slice(1, count - width, stride), slice(1 + width, count, stride), price))
    return found


@lru_cache(maxsize=8)
def _candidates(count: int) -> tuple[Ints, Ints, Floats]:
    """The `_boxes`, one by one."""
    bins = np.arange(count)
    each = (np.broadcast_arrays(bins[a], bins[b], price) for a, b, price in _boxes(count))
    starts, ends, prices = map(np.concatenate, zip(*each, strict=True))
    return starts, ends, prices


def _demmler_reinsch(term: Term, prior: Floats, root: Floats) -> tuple[Floats, Floats]:
    """Orthonormal functions at the bins that make the prior diagonal, and their ratios to noise."""
    bins = Runs(np.arange(len(root)), len(root))
    block = Block(bins, term.table, slice(None), None, term.strips)
    design = Design([block], np.zeros(term.size), bins.n).centred(root**2)
    gram, directions = design.gram(root**2), prior @ inverse_root(prior)
    free = term.free @ inverse_root(term.free.T @ gram @ term.free)
    directions -= free @ (free.T @ gram @ directions)
    values, vectors = np.linalg.eigh(directions.T @ gram @ directions)
    seen = values > 1e-3 + 1e-13 * values.max(initial=0)  # the rest would add nothing to the df
    coef = np.hstack([free, directions @ (vectors[:, seen] / np.sqrt(values[seen]))])
    functions = np.vstack(
        [
            np.full(bins.n, (root @ root) ** -0.5),
            block.times(coef).T - (design.means @ coef)[:, None],
        ]
    )
    return functions * root, np.append([np.inf] * (1 + free.shape[1]), values[seen])
