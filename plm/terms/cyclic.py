"""``s(u, period=...)``: a curve that repeats."""

from functools import cache

import numpy as np
from scipy.interpolate import BSpline

from plm.core.arrays import Floats
from plm.core.bins import Bins
from plm.core.paths import Path
from plm.terms.spline import subdivide
from plm.terms.term import Term

INTERVALS = 48  # the half-hours of a day, and about the weeks of a year
HARMONICS = np.array([0.6, 1.6, 4.0])  # at which each Gaussian spectrum has fallen by e^(-1/2)


def phase(u: Floats, period: float) -> Floats:
    """The place in the cycle. Rounding makes the same hour of different days exactly tied."""
    return np.round(u / period % 1, 9) % 1 * period


def cyclic(bins: Bins, period: float, intervals: int = INTERVALS) -> Term:
    """Evenly spaced periodic B-splines on the ``bins`` of the phase, under stationary priors."""
    knots = np.arange(-3, intervals + 4) * (period / intervals)
    wrapped = np.arange(intervals + 3) % intervals

    def evaluate(points: Floats, coef: Floats, derivative: int) -> Floats:
        return BSpline.construct_fast(knots, coef[wrapped], 3)(points[0] % period, derivative)

    harmonics = np.arange(2, intervals + 1) // 2
    angles = np.outer(np.arange(intervals), harmonics) * (2 * np.pi / intervals)
    waves = np.cos(angles - np.arange(intervals - 1) % 2 * np.pi / 2)
    gaussians = np.exp(-np.minimum(np.outer(HARMONICS**-2, harmonics**2) / 2, 50))
    spectra = np.vstack([harmonics**-4.0, harmonics**-2.0, gaussians])
    return Term(
        bins.cells,
        evaluate(bins.position[None], np.eye(intervals), 0),
        evaluate,
        (subdivide(np.linspace(0, period, intervals + 1)),),
        lambda: waves * spectra[:, None, :] @ waves.T,
        np.empty((intervals, 0)),
        lambda: waves[:, : bins.cells.size // 2 * 2],
        "cyclic spline",
        cache(lambda: Path.along(bins)),
        least=2,
        bins=bins,
        period=period,
    )
