"""The tuning constants of the default estimator: where each is set, and what it is for."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Constant:
    """A constant, by its place in plm. The benchmark halves and doubles a ``varied`` one."""

    place: str
    role: str
    reason: str = ""
    varied: bool = True

    @property
    def value(self) -> Any:
        """Its value in the code."""
        module, name = self.place.rsplit(".", 1)
        return getattr(import_module(f"plm.{module}"), name)

    @property
    def text(self) -> str:
        """That value, in print."""
        return ", ".join(f"{each:.3g}" for each in np.atleast_1d(self.value))


def _fixed(place: str, role: str, reason: str) -> Constant:
    return Constant(place, role, reason, varied=False)


TUNING = {
    "The adjustment": (
        _fixed(
            "estimators.adjustment.FLOOR",
            "Power of n in the first size",
            "Just above the 1/5 that suits two derivatives [@stone1985]",
        ),
        Constant("estimators.adjustment.SHARE", "Most rows spent", "What first differences cost"),
        Constant("estimators.layers.LONGEST", "Layers added in one pass"),
        Constant("estimators.layers.LEVEL", "Level of a rule's tests, in all"),
        _fixed(
            "estimators.layers.WALK",
            "Cliff that a regressor must show",
            "A random walk's fall over one layer",
        ),
        _fixed("estimators.layers.CLEAR", "A clear change in a tail", "One-sided, at 5%"),
        Constant("estimators.layers.CLIFF_LEVEL", "Level of the test for a cliff"),
        Constant(
            "estimators.layers.TOLERATED_BIAS",
            "Bias left, in standard errors",
            "Coverage is then 94.3%",
        ),
        Constant(
            "estimators.layers.TOLERATED_LOSS", "Variance given away", "Intervals are 1% wider"
        ),
        _fixed(
            "estimators.layers.OWN",
            "Own variation of a function of u",
            "Following it would cost a thousandfold variance",
        ),
    ),
    "The basis": (
        Constant("terms.spline.INTERVALS", "Intervals of a curve"),
        Constant("terms.term.FINEST", "Most basis functions gained"),
        Constant("terms.spline.FREQUENCIES", "Scales of the Gaussian priors"),
        _fixed(
            "terms.spline.BANDS",
            "Frequencies of a finer basis's seasons",
            "The basis is sized so that the fastest wave found lies below 0.5",
        ),
        _fixed(
            "terms.spline.BAND_WIDTH", "Their spread", "Half their spacing, so that they adjoin"
        ),
        Constant("core.bins.WIDEST_GAP", "Widest gap that attracts knots"),
        _fixed(
            "core.bins.CROWDED",
            "Values too close to be two knots",
            "The spline would swing in the gaps beside them",
        ),
        _fixed(
            "terms.spline.STEEP",
            "Steep end of a shaped curve",
            "Monotone curves often start like a logarithm",
        ),
        _fixed("terms.cyclic.INTERVALS", "Intervals of a cycle", "The half-hours of a day"),
        _fixed(
            "terms.cyclic.HARMONICS", "Scales of a cycle's priors", "Those of a curve, in harmonics"
        ),
        _fixed(
            "terms.build.SHARED_SIZE",
            "Coefficients that groups share out",
            "Time grows as their cube",
        ),
    ),
    "The smoothing": (
        Constant("engine.reml.GAMMA", "Price of a degree of freedom", "Near the 1.4 of @wood2017"),
        _fixed(
            "engine.reml.STEPS",
            "Lengths of the REML updates",
            "A fixed number keeps the fit continuous in the data",
        ),
        Constant("engine.equations.OUTLYING", "A wild row, in standard deviations"),
        Constant("engine.equations.OUTLIER_SHARE", "Share of its excess that counts"),
        Constant("fitting.beta_error.LEAK_COST", "Fit given up to free the slopes' error"),
        Constant("fitting.curves.SANDWICH_SHARE", "Sandwich's share in the smoothing"),
        _fixed(
            "core.serial.FEWEST_PERIODS",
            "Shortest series that is checked",
            "With fewer, a trend leaves too little to tell",
        ),
        _fixed(
            "core.correlation.PERSISTENCE",
            "Range of the autocorrelation",
            "Beyond it a series is a curve",
        ),
    ),
    "Jumps and peaks": (
        Constant("adaptive.features.STRAINED", "Degrees of freedom that start a scan"),
        Constant("adaptive.features.MARGIN", "Gain that features must make"),
        Constant("adaptive.features.WITNESSES", "Rows that they must do without"),
        Constant("adaptive.features.TEMPER", "Power of a jump's likelihood"),
        Constant("adaptive.features.TANGENT", "Prior error in a peak's place and width"),
        Constant(
            "adaptive.features.FAST", "Half-cycles to a function in a wave that they may trace"
        ),
        Constant("adaptive.scan.MOST", "Most features"),
        Constant("adaptive.scan.FEWEST_ROWS", "Rows between a feature and an end"),
        Constant("adaptive.scan.PATIENCE", "Gains that a losing scan may count on"),
        _fixed(
            "adaptive.scan.STRENGTHS",
            "Strengths of the curve beneath",
            "The fit's own, and one that a missed jump has not inflated",
        ),
        Constant(
            "adaptive.signal.WINDOW", "Rows behind a local variance", "It is then right to 15%"
        ),
    ),
    "The bands": (
        Constant("inference.bands.WIDER", "Widening of the priors"),
        Constant("inference.bands.DISCOUNT", "Share taken off a feature's price"),
        Constant("inference.bands.HIDDEN", "Missed detail, over that found"),
        Constant("inference.noise.LEAST_KEPT", "Least share of a residual kept"),
        Constant("fitting.curves.MODEL_DF", "Working model's weight, in clusters"),
    ),
}


def constants() -> list[Constant]:
    """All of them."""
    return [constant for group in TUNING.values() for constant in group]
