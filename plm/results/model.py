"""A fitted model on arrays, with the inference that is worked out only when it is asked for."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri, stdtrit

from plm.core.absorb import Effects, add_up
from plm.core.arrays import Floats, Ints, average, row_blocks, weigh
from plm.core.progress import task
from plm.engine.problem import Problem
from plm.fitting.trip import Trip, travel
from plm.formula.predictors import Rows
from plm.inference.bands import Errors, Piece, find_errors, pointwise
from plm.inference.estimates import Estimates
from plm.inference.scale import Scale, fit_scale
from plm.inference.shape import shape_test
from plm.inference.wald import TestResult
from plm.inference.weak import AndersonRubin, FirstStage, first_stage
from plm.options import Options
from plm.results.sums import Loads, Nodes, total
from plm.terms.build import coordinates

PRIOR_ROWS = 5  # normal errors count as this many rows beyond a quantile of the residuals


@dataclass(frozen=True, eq=False)
class Model:
    """A problem, the options that it was fitted with, and the estimates.

    It keeps the trip that ``made`` those, unless it was read from a file.
    """

    problem: Problem
    options: Options
    estimates: Estimates
    made: Trip | None = None

    def link(self, mean: Floats) -> Floats:
        """The linear predictor of a mean outcome."""
        return mean

    def mean(self, eta: Floats) -> Floats:
        """The inverse of `link`."""
        return eta

    def slope(self, mean: Floats) -> Floats:
        """The slope of the mean in the linear predictor."""
        return np.ones_like(mean)

    @property
    def means(self) -> Floats:
        """The fitted means."""
        return self.mean(self.estimates.fitted)

    @property
    def working(self) -> Problem:
        """The linear problem that the estimates solve."""
        return self.problem

    @property
    def residuals(self) -> Floats:
        """The errors of that problem."""
        return self.working.y - self.estimates.fitted

    @property
    def pearson(self) -> Floats:
        """The residuals, scaled to have one variance if the weights are precisions."""
        weights = self.problem.weights
        return weigh(self.residuals, None if weights is None else np.sqrt(weights))

    def losses(self, eta: Floats, rows: Ints | slice = slice(None)) -> Floats:
        """Each row's deviance from these linear predictors."""
        return (self.problem.y[rows] - eta) ** 2

    @cached_property
    def deviance(self) -> float:
        """The weighted sum of the fit's losses."""
        return self.rss

    @cached_property
    def scale(self) -> float:
        """The dispersion."""
        return self.variance

    @property
    def spent(self) -> float:
        """The degrees of freedom of the whole fit."""
        estimates = self.estimates
        return len(estimates.coef) + estimates.absorbed + sum(c.df for c in estimates.curves)

    @property
    def residual_df(self) -> float:
        """The degrees of freedom that the fit leaves, and at least one."""
        return max(len(self.problem.y) - self.spent, 1)

    @cached_property
    def rss(self) -> float:
        """The weighted sum of squared residuals."""
        residuals = self.residuals
        return float(weigh(residuals, self.working.weights) @ residuals)

    @property
    def variance(self) -> float:
        """The variance of an error of average weight."""
        return self.rss / self.residual_df

    @cached_property
    def rsquared(self) -> float:
        """The share of the outcome's weighted variance that the fitted values account for."""
        y, weights = self.problem.y, self.problem.weights
        centred = y - average(y, weights)
        return float(1 - self.rss / (weigh(centred, weights) @ centred)) if np.ptp(y) else np.nan

    @cached_property
    def rsquared_within(self) -> float | None:
        """In a linear fit with fixed effects, the share it explains of the variance they leave."""
        if not self.problem.effects or self.options.linked:
            return None
        left = np.array([self.problem.y])
        self.effects.remove(left)
        return 1 - self.rss / average(left[0] ** 2, self.problem.weights) / left.size

    @property
    def aic(self) -> float:
        """Akaike's criterion under normal errors, with the error variance as one parameter."""
        n, weights = len(self.problem.y), self.problem.weights
        with np.errstate(divide="ignore"):
            deviance = n * (np.log(2 * np.pi * self.rss / n) + 1)
        return float(
            deviance - (0 if weights is None else np.log(weights).sum()) + 2 * (self.spent + 1)
        )

    @cached_property
    @task("working out the bands")
    def errors(self) -> Errors:
        """The errors of the curves and coefficients."""
        errors = find_errors(self.problem, self.options, self.trip, self.estimates)
        return replace(errors, weak=self.weak)

    @cached_property
    def nodes(self) -> Nodes:
        """The errors of the curves, as sums over rows need them."""
        return Nodes(self.errors)

    @cached_property
    def effects(self) -> Effects:
        """The fixed effects, on the rows in their own order."""
        return Effects(self.problem.effects, self.working.weights, self.problem.slopes)

    @cached_property
    def slack(self) -> dict[str, Floats]:
        """Effects that sum to zero in every fitted row: random ones, less those recovered.

        They vanish at a new row only if that row is a combination of the fitted ones.
        """
        effects, rng = self.effects, np.random.default_rng(0)
        drawn = {name: rng.standard_normal(cells.size) for name, cells in effects.cells.items()}
        for name, values in effects.slopes.items():
            drawn[name] /= np.ptp(values) or 1.0
        given = effects.named(list(drawn.values()))
        sums = add_up(given, self.problem.effects, effects.slopes)
        found = effects.named(effects.remove(sums[None]))
        return {name: given[name] - found[name][:, 0] for name in given}

    @cached_property
    def ranges(self) -> list[Floats]:
        """For each term, the least and greatest values at each level: (levels, variables, 2)."""
        found = []
        for smooth in self.problem.smooths:
            points = coordinates(smooth, self.problem.u)
            values = points[: len(smooth.columns)]
            parts = [values.compress(points[-1] == i, 1) for i in range(len(smooth.levels or ()))]
            ends = [[part.min(axis=1), part.max(axis=1)] for part in parts or [values]]
            found.append(np.swapaxes(ends, 1, 2))
        return found

    @cached_property
    @task("testing the instruments")
    def first_stage(self) -> FirstStage | None:
        """The tests of the instruments, if there are any."""
        problem, fit = self.problem, self.estimates
        if problem.instruments is None:
            return None
        estimates, names = (fit.coef, fit.covariance.matrix), [*problem.names]
        return first_stage(self.trip, problem.instruments, names, estimates, self.options.robust)

    @property
    def weak(self) -> AndersonRubin | None:
        """What keeps intervals safe under weak instruments, if there are instruments."""
        return stage.weak if (stage := self.first_stage) else None

    @cached_property
    def trip(self) -> Trip:
        """The fit in standard units. That of a stored fit is made again."""
        problem = replace(self.problem, dependence=self.estimates.dependence)
        return self.made or travel(problem, self.options)

    @task("testing a curve")
    def test_shape(self, j: int, null: str) -> TestResult:
        """Test that term j has a simple shape."""
        if (j, null) not in self._shape_tests:
            smooth, robust = self.problem.smooths[j], self.options.robust
            self._shape_tests[j, null] = shape_test(self.trip, j, smooth, null, robust)
        return self._shape_tests[j, null]

    @task("standard errors of predictions")
    def mean_band(self, new: Rows, level: float) -> tuple[Floats, Floats]:
        """The standard error of the estimated mean at each row, and the half-width of its interval.

        A fixed effect is the mean of what the rest of the model leaves of its
        rows. So it has their noise, and cancels their share of the error in that rest.
        """
        x, levels, slopes = new.x, new.effects, new.slopes
        errors, at, variance = self.errors, self.functional(x, new.u), np.zeros(len(x))
        if levels:
            codes = [levels[name] for name in self.effects.cells]
            variance += self.variance * self.effects.variance(codes, slopes)
            for rows in row_blocks(len(x), errors.linear.shape[1]):
                own = {name: each[rows] for name, each in levels.items()}
                times = {name: each[rows] for name, each in slopes.items()}
                shift = add_up(self.level_loadings, own, times)
                variance[rows] += np.vecdot(shift, shift - 2 * errors.loadings(*at, rows))
        return errors.band(*at, pointwise(level), variance)

    def functional(self, x: Floats, u: Floats) -> tuple[list[Piece], Floats]:
        """What adds up to the linear predictor of some rows, less any effects and offsets."""
        pieces = [Piece(j, coordinates(smooth, u)) for j, smooth in enumerate(self.problem.smooths)]
        return pieces, np.vstack([np.ones(len(x)), x.T]).T

    def blocks(self) -> list[Loads]:
        """The loadings of the fitted rows."""
        pieces, x = self.functional(self.problem.x, self.problem.u)
        return [(x, self.errors.linear), *(self.nodes.block(p.j, p.points) for p in pieces)]

    @cached_property
    def level_loadings(self) -> dict[str, Floats]:
        """The fixed effects in the loadings of the fitted rows, about their overall mean."""
        effects, blocks = self.effects, self.blocks()
        totals = [total(weigh(dummies, effects.weights), blocks) for dummies in effects.dummies()]
        pairs = zip(effects.mass, totals, strict=True)
        squares = np.sum([(1 / m[m > 0]) @ t[m > 0] ** 2 for m, t in pairs], axis=0)
        return effects.centred(effects.solve(totals, squares))

    def observation_limits(
        self, new: Rows, mean: Floats, se: Floats, level: float
    ) -> tuple[Floats, Floats]:
        """Limits for a new outcome of average weight, about a ``mean`` with standard error ``se``.

        They come from the quantiles of the standardised residuals, so they follow skewed errors
        and a spread that changes. Where few residuals lie beyond a limit it leans on Student's t.
        """
        model, n, tail = self._scale, len(self.problem.y), (1 - level) / 2
        scale = model([mean, *new.x.T, *new.u.T, np.zeros(len(mean))])
        scale *= np.sqrt(n / self.residual_df)
        student = -stdtrit(self.residual_df, tail)
        seen = np.quantile(model.standardised, [tail, 1 - tail], method="median_unbiased")
        seen *= student / -ndtri(tail)
        share = n * tail / (n * tail + PRIOR_ROWS)
        normal = student * np.sqrt(np.mean(model.standardised**2))
        below, above = share * np.maximum(seen * [-1, 1], 0) + (1 - share) * normal
        reach = student * se
        return mean - np.hypot(below * scale, reach), mean + np.hypot(above * scale, reach)

    @cached_property
    def _scale(self) -> Scale:
        problem = self.problem
        logs = np.zeros(len(problem.y)) if problem.weights is None else np.log(problem.weights)
        return fit_scale([self.estimates.fitted, *problem.x.T, *problem.u.T, logs], self.pearson)

    @cached_property
    def _shape_tests(self) -> dict[tuple[int, str], TestResult]:
        return {}
