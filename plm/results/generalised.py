"""A fitted model with a link. Its inference is that of the linear problem about the fit."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

from plm.core.arrays import Floats, Ints, weigh
from plm.core.progress import task
from plm.engine.problem import Problem
from plm.fitting.families import FAMILIES, Family
from plm.fitting.family import FAR
from plm.fitting.mixed import outermost
from plm.fitting.reweighting import bounded, linearise
from plm.fitting.trip import travel
from plm.inference.estimates import Estimates, estimate
from plm.options import Options
from plm.results.mixed import Mixed, with_predictions
from plm.results.model import Model


def model_of(problem: Problem, options: Options, estimates: Estimates | None = None) -> Model:
    """The model of the options' family, fitted now unless the estimates are given."""
    kind = Mixed if problem.random else Generalised if options.family in FAMILIES else Model
    if estimates is not None:
        return kind(problem, options, estimates)
    with task("fitting"):
        grouped = replace(problem, dependence=outermost(problem))
        trip = travel(grouped, options)
        estimates = estimate(grouped, options, trip)
        if problem.random:
            estimates = with_predictions(problem, trip, estimates)
        return kind(problem, options, estimates, trip)


def linked(model: Model, what: str) -> "Generalised":
    """The model, if it has the link that ``what`` needs."""
    if not isinstance(model, Generalised):
        raise ValueError(f"{what} needs a fit with family='binomial' or family='poisson'.")
    return model


class Generalised(Model):
    """A `Model` whose ``estimates.fitted`` is the linear predictor."""

    @property
    def family(self) -> Family:
        """The outcome's family."""
        return FAMILIES[self.options.family]

    def link(self, mean: Floats) -> Floats:
        return self.family.link(mean)

    def mean(self, eta: Floats) -> Floats:
        return self.family.mean(eta)

    def slope(self, mean: Floats) -> Floats:
        return self.family.variance(mean)

    @cached_property
    def working(self) -> Problem:
        z, weights, _ = linearise(self.family, self.problem.y, self._eta, self.problem.weights)
        return replace(self.problem, y=z, weights=weights)

    def losses(self, eta: Floats, rows: Ints | slice = slice(None)) -> Floats:
        return self.family.deviance(self.problem.y[rows], eta)

    @cached_property
    def deviance(self) -> float:
        return float(self._weights @ self.losses(self.estimates.fitted))

    @property
    def pearson(self) -> Floats:
        """The residuals over their standard deviations, without overdispersion."""
        mean = self.family.mean(self._eta)
        return (self.problem.y - mean) * np.sqrt(self._weights / self.family.variance(mean))

    @cached_property
    def scale(self) -> float:
        return float(np.sum(self.pearson**2)) / self.residual_df

    @cached_property
    def rsquared(self) -> float:
        """The share of the deviance of an intercept and any offset that the fit removes."""
        problem, family, weights = self.problem, self.family, self._weights
        eta, offset = family.link(weights @ problem.y / weights.sum()), problem.offset
        if offset is not None:
            ends = eta - offset.max() - FAR, eta - offset.min() + FAR
            eta = offset + brentq(lambda a: weights @ (problem.y - family.mean(offset + a)), *ends)
        null = weights @ self.losses(np.full(len(weights), eta))
        return float(1 - self.deviance / null) if null > 0 else np.nan

    @property
    def aic(self) -> float:
        saturated = self.family.saturated(self.problem.y, self._weights).sum()
        return float(self.deviance - 2 * saturated + 2 * self.spent)

    def quantile_residuals(self) -> Floats:
        """Residuals that are standard normal if the family is right, drawn within each step."""
        if np.isinf(self.family.most) and (self.problem.y % 1).any():
            raise ValueError("A quantile plot needs counts, but the outcome has fractions.")
        below, above = self.family.steps(self.problem.y, self.means, self._weights)
        # Simulated data often come from seed 0, and these draws must be independent of them.
        shares = below + (above - below) * np.random.default_rng(0).spawn(1)[0].random(len(below))
        return ndtri(np.clip(shares, 1e-15, 1 - 1e-15))

    @property
    def _eta(self) -> Floats:
        return bounded(self.family, self.problem.y.mean(), self.estimates.fitted)

    @property
    def _weights(self) -> Floats:
        """The weights that the likelihood counts: of mean 1, but a proportion's are its trials.

        Survey weights on ``cbind(successes, failures)`` leave the total of the trials as it is.
        """
        problem = self.problem
        scale = 1.0
        if problem.trials is not None:
            scale = float(problem.trials.mean())
        elif np.isfinite(self.family.most) and (problem.y % 1).any():
            scale = problem.weight_scale
        return weigh(np.full(len(problem.y), scale), problem.weights)
