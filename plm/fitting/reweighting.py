"""Iteratively reweighted least squares, in which each step is the linear model's own fit.

The working response is linearised about the penalised fit, so a tail without events stays finite.
As in the linear case, beta comes from what the regression spline leaves of the regressors.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plm.core.arrays import Floats, average, blockwise, row_blocks, weigh
from plm.core.progress import report
from plm.engine.equations import EXACT, score_variances
from plm.engine.problem import Problem
from plm.engine.solver import solve
from plm.estimators.linear import LinearFit
from plm.fitting.beta_error import freed
from plm.fitting.checks import check_outcome, check_overlap, check_separation
from plm.fitting.coefficients import (
    Adjustment,
    adjust_again,
    choose_adjustment,
    estimate_slopes,
    stiff_adjustment,
)
from plm.fitting.curves import Curves, Smoothing
from plm.fitting.family import FAR, Family
from plm.fitting.workspace import Workspace, set_up, standardise
from plm.options import Options

# Steps with stiff, unpenalised curves, which are cheap and leave the start behind. More of them, or
# more choices, would sink a tail without events until it had no weight to bring it back.
STIFF_STEPS = 2
MOST_CHOICES = 6  # steps that choose the smoothing; choosing for ever could cycle
SETTLED = 0.2  # a typical step on the link's scale, after which new weights would choose alike
LONGEST = 3.0  # a row's step on that scale: Newton's method overshoots an exponential
# The fit ends after a typical step of this many standard errors; or of this size, if its square is
# as small. Newton's method leaves about that square.
TOLERANCE, LAST_STEP = 0.05, 0.005
# Separated rows move by 1 or more at every step, for ever. Few other fits take this many steps.
DRIFT, SUSPECT, MOST_STEPS = 0.5, 8, 80


@dataclass(frozen=True, eq=False)
class Reweighting:
    """A problem with its terms built once, under its own weights, and its rows in their order."""

    problem: Problem
    family: Family
    options: Options
    start: Workspace
    x: Floats
    y: Floats
    offset: Floats | None

    @classmethod
    def of(cls, problem: Problem, family: Family, options: Options) -> "Reweighting":
        """Check the problem and lay it out."""
        check_outcome(problem, family)
        start = set_up(problem)
        x = start.columns[:-1]
        if problem.effects:
            x = standardise([*problem.x.T, problem.y], start.order, problem.weights)[0][:-1]
        offset = None if problem.offset is None else start.sorted(problem.offset)
        return cls(problem, family, options, start, x, start.sorted(problem.y), offset)

    def at(self, eta: Floats) -> Workspace:
        """The linear problem about ``eta``."""
        start = self.start
        z, weights, unit = linearise(self.family, self.y, eta, start.basis.weights)
        columns, outcome = (
            np.empty_like(start.columns),
            z if self.offset is None else z - self.offset,
        )
        centres = np.append(self.x @ weights, outcome @ weights) / len(z)
        np.subtract(self.x, centres[:-1, None], out=columns[:-1])
        np.subtract(outcome, centres[-1], out=columns[-1])
        effects = start.basis.effects and start.basis.effects.reweighted(weights)
        scales = np.append(start.scales[:-1], 1.0)
        return replace(
            start,
            columns=columns,
            centres=centres * scales + np.append(start.centres[:-1], 0.0),
            scales=scales,
            basis=replace(start.basis, weights=weights, effects=effects),
            shifts=effects.remove(columns) if effects else (),
            response=z,
            unit=unit,
        )

    def dispersions(self, space: Workspace, eta: Floats) -> Floats | float:
        """The variance of each score over its working weight, in the linear problem about eta."""
        weights, prior = space.basis.weights, self.start.basis.weights
        assert weights is not None and space.response is not None
        modelled = weigh(1 / space.unit, prior)
        if self.problem.binary and np.isfinite(self.family.most):
            return modelled
        spent = len(self.x) + 1.0 + self.start.basis.absorbed
        variances = _dispersed(weights * (space.response - eta), weights, spent)
        if (trials := known_trials(self.problem, self.family)) is None:
            return np.divide(variances, weights, out=variances)
        modelled = modelled / space.sorted(trials)
        return modelled * max(variances.sum() / (weights @ modelled), 1)

    def solve(self) -> tuple[Workspace, Adjustment, LinearFit, Smoothing]:
        """The last step's linear problem, and its fit."""
        problem, family, features = self.problem, self.family, self.options.features
        eta = blockwise(lambda y: family.link((y + self.level) / 2), self.y)
        for _ in range(STIFF_STEPS):
            stiff = stiff_adjustment(space := self.at(eta)).projection
            eta += self._change(space, eta, stiff.combination @ stiff.residuals)

        names, frozen = [*problem.names, *(smooth.text for smooth in problem.smooths)], None
        for step in range(MOST_STEPS):
            report(f"reweighting step {step + 1}")
            if step == SUSPECT:
                check_separation(self.start.basis, self.x, self.y, family.most, names)
            space = self.at(eta)
            if not frozen:
                dispersions = self.dispersions(space, eta)
            basis = replace(space.basis, variances=weigh(dispersions, space.basis.weights))
            space = replace(space, basis=basis)
            adjustment = adjust_again(space, frozen[0]) if frozen else choose_adjustment(space)
            linear = estimate_slopes("spline", problem, space, adjustment, self.options)
            r = space.partial(linear.beta, space.slopes)
            if frozen:
                smoothing = _smooth_again(space, r, frozen[1])
            else:
                smoothing = Curves(basis, r, linear, adjustment.detail, features).independent
            solution = freed(smoothing, space, None)
            r -= solution.basis.design.expand(solution.coef)
            change = self._change(space, eta, r)
            typical = np.sqrt(weigh(change, basis.weights) @ change / basis.n)
            small = TOLERANCE * np.sqrt(np.mean(dispersions) / basis.n) + 1e-9
            last = typical < small or typical < LAST_STEP and typical**2 < small
            if last and max(change.max(), -change.min()) < DRIFT:
                if problem.binary and np.isfinite(family.most) and problem.smooths:
                    fitted = eta + change - (0 if self.offset is None else self.offset)
                    check_overlap(solution, fitted, self.y, names)
                return space, adjustment, linear, smoothing
            if typical < SETTLED or step + 1 >= MOST_CHOICES:
                frozen = frozen or (adjustment, smoothing)
            eta += change if step < SUSPECT else change / 2  # a slow fit may be swinging
        raise ValueError(
            f"The fit did not converge in {MOST_STEPS} steps. The terms together may nearly "
            "separate the outcomes. Use fewer, or give a curve a small df."
        )

    @cached_property
    def level(self) -> float:
        """The mean outcome."""
        return average(self.y, self.start.basis.weights)

    def _change(self, space: Workspace, eta: Floats, residuals: Floats) -> Floats:
        """The step from ``eta`` to the fit that leaves these working ``residuals``."""

        def change(z: Floats, residuals: Floats, eta: Floats) -> Floats:
            return (bounded(self.family, self.level, z - residuals) - eta).clip(-LONGEST, LONGEST)

        return blockwise(change, space.response, residuals, eta)


def _smooth_again(space: Workspace, r: Floats, like: Smoothing) -> Smoothing:
    """The curves with the terms, the variances and the noise of an earlier step."""
    old = like.solution
    basis = space.basis.with_terms(old.basis.terms)
    score = basis.score(r[None])[0]
    equations = replace(old.equations, design=basis.design, gram=basis.gram, score=score)
    solution = replace(solve(basis, equations, old.variances), detectable=old.detectable)
    return replace(like, solution=solution)


def known_trials(problem: Problem, family: Family) -> Floats | None:
    """The trials behind each proportion: as counted, or else weights that are whole numbers."""
    if problem.trials is not None or problem.binary or np.isinf(family.most):
        return problem.trials
    trials = weigh(np.full(len(problem.y), problem.weight_scale), problem.weights)
    return trials if trials.max() > 1 and np.allclose(trials, trials.round(), 0, 1e-6) else None


def _dispersed(scores: Floats, weights: Floats, spent: float) -> Floats:
    """The variances of the scores, with any overdispersion.

    One event in a tiny exposure can be most of Pearson's statistic. So in setting their level, a
    row counts for less as its variance falls below a tenth of the median.
    """
    shape = np.asarray(score_variances(scores, weights, spent))
    trust = 1 / (shape + np.median(shape[:: 1 + len(shape) // 4096]) / 10)
    level = scores**2 @ trust / (shape @ trust) / max(1 - spent / len(shape), 1e-3)
    return shape * max(level, EXACT)


def bounded(family: Family, level: float, eta: Floats) -> Floats:
    """``eta``, drawn in where a mean would round to an end of its range, given the mean outcome."""
    middle = 0.0 if family.most < np.inf else family.link(np.asarray(level))
    return eta.clip(middle - FAR, middle + FAR)


def linearise(
    family: Family, y: Floats, eta: Floats, prior: Floats | None
) -> tuple[Floats, Floats, float]:
    """The working response; the working weights, rescaled to mean 1; and the mean that they had."""
    z, weights = np.empty(len(y)), np.empty(len(y))
    for rows in row_blocks(len(y), 4):
        mean = family.mean(eta[rows])
        weights[rows] = family.variance(mean)
        z[rows] = eta[rows] + (y[rows] - mean) / weights[rows]
    weights = weigh(weights, prior)
    unit = float(weights.mean())
    weights /= unit
    return z, weights, unit
