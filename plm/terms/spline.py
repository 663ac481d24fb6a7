"""``s(u)``: cubic B-splines in one variable, under priors of several shapes."""

from collections.abc import Callable
from functools import cache, lru_cache, partial

import numpy as np
from scipy.interpolate import BSpline

from plm.core.arrays import Floats
from plm.core.bins import Bins, blur
from plm.core.paths import Path
from plm.terms.term import Evaluate, Term

INTERVALS = 30  # a curve that needs more gains them, on evidence
# Reciprocal length scales, over the range of u: about a bend, a wave, and three waves.
FREQUENCIES = np.array([1.5, 4.0, 10.0])
# Frequencies, as shares of half a cycle to an interval. A finer basis has two intervals for each
# half-cycle that stood out, or a few more, so a season lies in one of these adjoining bands.
BANDS, BAND_WIDTH = np.array([0.30, 0.38, 0.46]), 0.04
STEEP = 0.05  # the share of the range within which a curve may turn steep at either end
SUBDIVISIONS = 16  # of an interval, in a table: straight joins are then right to four digits


def spline(bins: Bins, intervals: int, steep: bool = False) -> Term:
    """A curve that may be analytic, merely smooth, logarithmic, or rough where rows are dense.

    Curvature is measured halfway between u and its ranks, which keeps a sparse tail stiff. A
    ``steep`` curve may also be logarithmic at either end, as monotone and convex ones often are.
    """
    breaks = bins.breaks(intervals)
    priors = partial(_priors, bins, greville(breaks), intervals, steep)
    return _on_breaks(bins, breaks, priors, "penalised spline")


def _priors(bins: Bins, sites: Floats, intervals: int, steep: bool) -> Floats:
    unit = (sites - sites[0]) / (sites[-1] - sites[0])
    edges = np.concatenate(
        [[0], np.interp((sites[1:] + sites[:-1]) / 2, bins.sites, bins.ranks), [1]]
    )
    mass = edges[1:] - edges[:-1]
    ranks = np.append(0, np.exp(blur(np.log(mass[1:] + mass[:-1] + 1e-12), 1)).cumsum())
    ranks /= ranks[-1]
    logged = _log_scale(unit, float(np.interp(0.5, ranks, unit)), sites[0] / (sites[-1] - sites[0]))
    others = [
        cubic_prior((unit + ranks) / 2, mass),
        brownian_prior(ranks),
        np.outer(logged, logged),
    ]
    if steep:
        others += [np.outer(end, end) for end in np.log1p(np.array([unit, 1 - unit]) / STEEP)]
    if intervals > INTERVALS:  # the data asked for a finer basis, perhaps for shocks or a season
        others += [np.eye(len(unit)), *band_priors(unit, np.pi * intervals)]
    waves = gaussian_priors(unit, FREQUENCIES * (intervals / 12 if intervals > INTERVALS else 1))
    return np.concatenate([others, waves])


def smoothing_spline(bins: Bins, intervals: int) -> Term:
    """The classical curve, with one penalty on its second derivative in u."""
    breaks = bins.breaks(intervals)
    sites = greville(breaks)
    unit = (sites - sites[0]) / (sites[-1] - sites[0])
    prior = cubic_prior(unit, np.full(len(unit), 1 / len(unit)))
    return _on_breaks(bins, breaks, lambda: prior[None], "smoothing spline")


def _on_breaks(bins: Bins, breaks: Floats, priors: Callable[[], Floats], description: str) -> Term:
    """The spline with these breakpoints. Its straight line is free, and is its first mode."""
    evaluate, (line, square) = b_splines(breaks), powers(breaks)
    return Term(
        bins.cells,
        table(breaks, bins.position),
        evaluate,
        (subdivide(breaks),),
        priors,
        line,
        lambda: np.hstack([line, beam_modes(len(line))[:, : bins.cells.size - 2]]),
        description,
        cache(lambda: Path.along(bins)),
        polynomials=(line, square),
        bins=bins,
    )


def greville(breaks: Floats) -> Floats:
    """Where each B-spline is centred. These are the coefficients of the function u itself."""
    knots = _knots(breaks)
    return (knots[1:-3] + knots[2:-2] + knots[3:-1]) / 3


def powers(breaks: Floats) -> tuple[Floats, Floats]:
    """The coefficients (k, 1) of u and of its square, for u rescaled to [0, 1]."""
    knots = _knots((breaks - breaks[0]) / (breaks[-1] - breaks[0]))[:, None]
    a, b, c = knots[1:-3], knots[2:-2], knots[3:-1]
    return (a + b + c) / 3, (a * b + b * c + c * a) / 3


def b_splines(breaks: Floats) -> Evaluate:
    """Cubic splines on these breakpoints, continued past both ends as straight lines."""
    knots = _knots(breaks)

    def evaluate(points: Floats, coef: Floats, derivative: int) -> Floats:
        function = BSpline.construct_fast(knots, np.ascontiguousarray(coef), 3)
        inside = np.minimum(np.maximum(points[0], knots[0]), knots[-1])
        values = function(inside, derivative)
        if not derivative and (beyond := points[0] - inside).any():
            values += (function(inside, 1).T * beyond).T
        return values

    return evaluate


def table(breaks: Floats, at: Floats) -> Floats:
    """The B-splines at some points within the breakpoints, a point to a row.

    Only four neighbours are not zero at any point. So the sum of every fourth gives them all.
    """
    size = len(breaks) + 2
    fourths = BSpline.construct_fast(_knots(breaks), np.eye(4).take(np.arange(size) % 4, 0), 3)(at)
    first = breaks[1:-1].searchsorted(at, "right")[:, None]
    found = np.zeros((len(at), size))
    found[np.arange(len(at))[:, None], first + ((np.arange(4) - first) & 3)] = fourths
    return found


def subdivide(breaks: Floats, parts: int = SUBDIVISIONS) -> Floats:
    """The breakpoints, with evenly spaced points between each two."""
    count = len(breaks)
    points = np.interp(np.arange((count - 1) * parts + 1) / parts, np.arange(count), breaks)
    return points[np.append(True, points[1:] > points[:-1])]


@lru_cache(maxsize=64)
def beam_modes(size: int) -> Floats:
    """The eigenvectors of the second-difference penalty (Eilers and Marx, 1996), past the lines."""
    bends = np.diff(np.eye(size), 2, axis=0)
    modes = np.linalg.eigh(bends.T @ bends)[1][:, 2:]
    return modes * np.sign(modes[0])


def cubic_prior(scale: Floats, mass: Floats) -> Floats:
    """The covariance whose posterior mean is the cubic smoothing spline on this ``scale``.

    It is ``|s - t|^3``, once straight lines are projected out under the weights ``mass``.
    """
    run = scale - mass @ scale
    lines, loads = (
        np.array([np.ones_like(run), run]),
        np.array([mass, run * mass / (mass @ run**2)]),
    )
    distance = np.abs(scale[:, None] - scale)
    prior = distance * distance * distance
    prior -= lines.T @ (loads @ prior)
    return prior - prior @ loads.T @ lines


def brownian_prior(scale: Floats) -> Floats:
    """Brownian motion along ``scale``, from both ends: a penalty on the first derivative."""
    return 1 - np.abs(scale[:, None] - scale)


def gaussian_priors(scale: Floats, frequencies: Floats) -> Floats:
    """Squared-exponential covariances, which suit curves with many derivatives."""
    exponent = np.multiply.outer(frequencies**2 / -2, (scale[:, None] - scale) ** 2)
    return np.exp(np.maximum(exponent, -50))  # smaller numbers would only slow the arithmetic


def band_priors(scale: Floats, fastest: float) -> Floats:
    """Waves near each of the `BANDS`, whose height and phase drift slowly along ``scale``."""
    angles = np.multiply.outer(fastest * BANDS, scale)
    cosines = np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    return cosines @ cosines.mT * gaussian_priors(scale, np.array([fastest * BAND_WIDTH]))


def _knots(breaks: Floats) -> Floats:
    return np.concatenate([breaks[:1].repeat(3), breaks, breaks[-1:].repeat(3)])


def _log_scale(unit: Floats, median: float, start: float) -> Floats:
    """The shifted logarithm that puts the median in the middle, or log u if that bends more."""
    near = max(min(median, 1 - median), 1e-12)
    shift = near**2 / max(1 - 2 * near, 1e-3)
    if median < 0.5 and start > 0:
        shift = min(shift, start)
    return np.log1p((unit if median < 0.5 else 1 - unit) / shift) / np.log1p(1 / shift)
