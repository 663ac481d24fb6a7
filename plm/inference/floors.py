"""The covariance that a fit reports: the sandwich, raised where a model shows it to be short."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from plm.core.arrays import Floats, inner, weigh
from plm.core.dependence import at_least
from plm.engine.problem import Problem
from plm.estimators.linear import LinearFit
from plm.fitting.families import FAMILIES
from plm.fitting.reweighting import known_trials
from plm.fitting.trip import Trip
from plm.inference.covariance import Covariance
from plm.inference.levels import all_coefficients
from plm.inference.mixed import mixed_covariance
from plm.inference.sandwich import estimate_covariance
from plm.options import Options

DISPERSION_LEVEL = 0.05  # of the test that proportions vary more than their trials explain


def covariance_of(problem: Problem, options: Options, trip: Trip, shift: Floats) -> Covariance:
    """The covariance of `all_coefficients`, with the smoothing bias of the ``shift``."""
    space, smoothing, dependence = trip.space, trip.smoothing, trip.dependence
    linear = all_coefficients(trip, shift)
    if trip.mixed:
        covariance = mixed_covariance(trip, linear, options.robust, space.units)
    else:
        covariance = estimate_covariance(linear, dependence, options.robust, space.units)
    standard = covariance.standard
    if dependence.lags and (correlation := smoothing.correlation):
        # A few windows of residuals about a curve in time understate the long-run variance.
        g = weigh(linear.influence, space.basis.roots)
        model = linear.gram + correlation.covariance(correlation.levels.total(g).T)
        standard = at_least(standard, smoothing.solution.equations.variance * model)
    if (binomial := _binomial(problem, options, trip)) is not None:
        model = inner(linear.influence, linear.influence, binomial)
        if _overdispersed(linear, binomial):
            standard = at_least(standard, model)
        else:
            counts = known_trials(problem, FAMILIES[options.family])
            assert counts is not None
            trials = float(counts.sum())
            standard = model
            covariance = Covariance(model, space.units, linear.influence, 1 / trials)
    if linear.bias is not None:
        bias = np.zeros(len(standard))
        bias[1 + space.slopes] = linear.bias
        standard = standard + np.outer(bias, bias)
    if shift.any():
        standard = standard + shift @ trip.plain.bias(trip.plain.widened(1)) @ shift.T
    return replace(covariance, standard=standard)


def _binomial(problem: Problem, options: Options, trip: Trip) -> Floats | None:
    """The variances of the scaled errors of independent proportions, if their trials are known."""
    if not options.linked or trip.dependence.groups is not None:
        return None
    if (trials := known_trials(problem, FAMILIES[options.family])) is None:
        return None
    space = trip.space
    prior = 1.0 if problem.weights is None else space.sorted(problem.weights)
    return prior / space.sorted(trials) / space.unit


def _overdispersed(linear: LinearFit, variances: Floats) -> bool:
    """Whether Pearson's test rejects these ``variances`` of the scaled errors."""
    df = len(variances) - linear.spent
    return df > 0 and bool(chdtrc(df, linear.residuals**2 @ (1 / variances)) < DISPERSION_LEVEL)


def is_binomial(problem: Problem, options: Options, trip: Trip) -> bool:
    """Whether the covariance is the binomial model's own."""
    variances = _binomial(problem, options, trip)
    return variances is not None and not _overdispersed(trip.linear, variances)
