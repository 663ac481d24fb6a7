"""Jumps and peaks, as further functions in a term's basis."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.fft import dct

from plm.adaptive.scan import Jump, Model, Peak, Scan
from plm.adaptive.signal import Signal, observe
from plm.core.arrays import Floats, weigh
from plm.core.design import inverse_root
from plm.engine.equations import precisions
from plm.engine.solver import Solution
from plm.terms.term import Term, extended

STRAINED = 12  # degrees of freedom, a third of the basis: such a curve may be tracing a jump
MARGIN = 8.0  # by which features must raise twice the log likelihood, beyond their price
WITNESSES = 3  # features must still pay without so many of the rows that favour them most
FAST = 0.75  # half-cycles to a basis function, beyond which a spline follows a wave badly
TEMPER = 0.6  # power of the likelihood of a jump's place, which takes the rest of the fit as known
TANGENT = 0.3  # the prior error in a peak's centre and log width, in widths


@dataclass(frozen=True, eq=False)
class Function:
    """A feature, at about its estimated size: at some ``sites``, and as means in the bins."""

    sites: Floats
    values: Floats
    slopes: Floats
    means: Floats

    def __call__(self, at: Floats, derivative: int) -> Floats:
        if derivative:
            return np.interp(at, self.sites, self.slopes, 0, 0)
        return np.interp(at, self.sites, self.values)


@dataclass(frozen=True, eq=False)
class Features:
    """Some jumps, each averaged over its places, and some peaks, each with its two derivatives.

    ``price`` is what choosing them cost, and ``gain`` what they gained beyond that, as deviances.
    They are ``seasonal`` if one fast wave would gain more than any of them: they may only trace it.
    """

    jumps: Sequence[Function]
    peaks: Sequence[Function]
    price: float
    gain: float
    seasonal: bool

    def added_to(self, term: Term) -> Term:
        """The term with these functions too."""
        functions = [*self.jumps, *self.peaks]

        def more(points: Floats, derivative: int) -> Floats:
            return np.array([each(points[0], derivative) for each in functions]).T

        def spread(at: Floats) -> Floats:
            sides = ((each(at, 0), each.values[-1]) for each in self.jumps)
            before = term.spread(at) if term.spread else np.zeros(len(at))
            # Twice the variance, so that a band reaches a side that has one chance in eight.
            return sum((2 * np.abs(step * (size - step)) for step, size in sides), before)

        counts = {"jump": len(self.jumps), "peak": len(self.peaks) // 3}
        words = " and ".join(f"{n} {name}{'s' * (n > 1)}" for name, n in counts.items() if n)
        return replace(
            extended(term, more, np.array([each.means for each in functions]).T),
            grid=(np.unique(np.concatenate([term.grid[0], *(each.sites for each in functions)])),),
            features=term.features + sum(counts.values()),
            spread=spread,
            description=f"{term.description} with {words}",
        )


def find_features(
    solution: Solution, j: int, residuals: Floats, least: float, discount: float = 0.0
) -> Features | None:
    """The jumps and peaks that term j's partial residuals show, if it may have any.

    The noise is taken to have at least the variance ``least``. A ``discount`` lowers their price,
    waives the `MARGIN`, and asks only that they do not rest on one row.
    """
    basis, term = solution.basis, solution.basis.terms[j]
    plain = term.finer and not term.period and term.shape not in ("convex", "concave")
    if not plain or term.bins is None or term.cells.size < 2 * STRAINED:
        return None
    fitted = term.table @ solution.coef[basis.spans[j]]
    partial = residuals + term.cells.expand(fitted)
    if (weights := precisions(basis, residuals)) is not None:
        weights /= (unit := weights.mean())
    signal = observe(term.bins, partial, weights, least)
    if basis.variances is not None:
        # A run of outcomes that are all as expected has no spread, yet has the family's noise.
        signal = replace(signal, precision=np.minimum(signal.precision, unit * signal.mass))
    scan = Scan(signal, discount)
    if not (discount or solution.edf[j] >= STRAINED or scan.stands_out(fitted, MARGIN / 2)):
        return None
    without, model, smooth = scan.search(term, term.covariance(solution.variances[j]))
    if model.gain - without.gain <= (0 if discount else MARGIN):
        return None
    before, after = (
        signal.tempered - each.leave(scan.data) / scan.root for each in (without, model)
    )
    # What each row gains is linear in its partial residual.
    slopes = 2 * (after - before) * signal.precision / signal.mass
    gains = (partial - term.cells.expand((before + after) / 2)) * weigh(
        term.cells.expand(slopes), weights
    )
    witnesses = 1 if discount else WITNESSES
    gains.partition(-witnesses)
    if model.gain - without.gain < gains[-witnesses:].sum():
        return None

    jumps, peaks = [], []
    for feature, sizes in zip(model.features, _sizes(scan, smooth, model), strict=True):
        if isinstance(feature, Jump):
            jumps.append(_jump(signal, feature, sizes[0], partial, after, weights))
        else:
            peaks += _peak(signal, feature, sizes)
    fast = dct(scan.data, norm="ortho")[int(FAST * term.size) :]
    seasonal = bool(np.max(fast**2, initial=0) > model.most)
    return Features(jumps, peaks, model.price, model.gain - without.gain, seasonal)


def _sizes(scan: Scan, smooth: Model, model: Model) -> list[Floats]:
    """The coefficients of each feature's functions, none beyond the range of the signal."""
    groups = [feature.functions(scan.at) for feature in model.features]
    columns = np.vstack(groups) * scan.root
    rest, most = smooth.leave(columns), np.ptp(scan.data / scan.root)
    root = inverse_root(rest @ columns.T)
    sizes = np.clip(root @ (rest @ scan.data @ root), -most, most)
    return np.split(sizes + 1e-12 * most, np.cumsum([len(each) for each in groups[:-1]], dtype=int))


def _peak(signal: Signal, peak: Peak, sizes: Floats) -> list[Function]:
    """The peak and its derivatives, after one Gauss-Newton step for its centre and width."""
    bins, (move, widen) = signal.bins, np.clip(sizes[1:] / sizes[0], -2 * TANGENT, 2 * TANGENT)
    means: Floats = Peak(peak.centre + move * peak.width, peak.width * np.exp(widen)).functions(
        bins.progress
    )
    means *= np.linalg.norm(sizes) * np.array([[1.0], [TANGENT], [TANGENT]])
    near = np.convolve(means[0] > 1e-6 * means[0].max(), np.ones(3), "same") > 0
    slopes = np.asarray(np.gradient(means, bins.position, axis=1))
    return [
        Function(bins.position[near], v[near], s[near], v)
        for v, s in zip(means, slopes, strict=True)
    ]


def _jump(
    signal: Signal,
    jump: Jump,
    size: float,
    partial: Floats,
    fitted: Floats,
    weights: Floats | None,
) -> Function:
    """A step, averaged over the posterior of its place, which is found row by row.

    It has no slope. ``partial`` holds the rows' partial residuals, and ``fitted`` the scan's fit.
    """
    bins, count = signal.bins, len(signal.values)
    # A place with a squared z score of 80 against it is ruled out.
    reach = 2 + int(min(80 / (size**2 * signal.precision[jump.first]), count))
    first, last = max(jump.first - reach, 0), min(jump.first + reach, count) - 1
    ranks = slice(bins.starts[first], bins.starts[last] + bins.cells.counts[last])
    rows, u = bins.rows(ranks), bins.ordered[ranks]
    within = np.arange(first, last + 1).repeat(bins.cells.counts[first : last + 1])
    gaps = np.diff(u)
    target = partial[rows] - fitted[within] + size * (within >= jump.first)
    own = None if weights is None else weights[rows]
    precision = weigh(signal.precision[within] / signal.mass[within], own)
    # The log likelihood that the jump comes just after each row.
    fit = np.where(gaps > 0, (precision * size * (size / 2 - target)).cumsum()[:-1], -np.inf)
    chance = np.append(0, (gaps * np.exp(TEMPER * (fit - fit.max()))).cumsum())
    step: Floats = abs(size) * chance / chance[-1]
    means = np.bincount(within, weigh(step, own), count) / signal.mass
    means[last + 1 :] = abs(size)
    # Only the values from the last that it has surely not reached, to the first that it has passed.
    low, high = chance.searchsorted(chance[-1] * np.array([1e-9, 1 - 1e-9]))
    new = low - 1 + np.append(True, gaps[low - 1 : high] > 0).nonzero()[0]
    return Function(u[new], step[new], 0 * u[new], means)
