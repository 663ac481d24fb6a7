"""The curves: one penalised fit of all terms to ``y - x'beta``."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plm.adaptive.growth import Growth
from plm.core.arrays import Bools, Floats, Ints, weigh
from plm.core.cells import is_nested
from plm.core.correlation import Correlation, sandwich_meat, unshared, working_model
from plm.core.dependence import Dependence
from plm.engine.basis import Basis
from plm.engine.dependent import deviance, solve_dependent
from plm.engine.equations import Equations, independent_equations, wild_rows
from plm.engine.solver import Solution, solve
from plm.estimators.adjustment import stiffest
from plm.estimators.linear import LinearFit

OVERSTATED = 0.9  # a smaller ratio of variances would visibly change the smoothing
MODEL_DF = 10.0  # the weight of a working model beside the sandwich, in clusters
SANDWICH_SHARE = 0.5  # of the sandwich's weight in the bands, which it has in the smoothing too


@dataclass(frozen=True, eq=False)
class Smoothing:
    """The fitted terms, and what they leave of ``y - x'beta``.

    Attributes
    ----------
    correlation
        The working model for the errors, unless that is independence.
    price
        What choosing the terms' features cost, as a deviance.
    modelled
        The working model's own equations, if the solution's have part of a sandwich in them.
    """

    solution: Solution
    residuals: Floats
    correlation: Correlation | None = None
    price: float = 0.0
    modelled: Equations | None = None

    @property
    def precise(self) -> Floats:
        """The residuals less what their groups share. ``W precise`` is ``R^-1`` times them."""
        if self.correlation is None:
            return self.residuals
        return unshared(self.correlation, self.residuals)

    @property
    def noise(self) -> Floats:
        """For each term, the variance of independent errors that would blur it as much as these.

        It is zero without a working correlation.
        """
        basis, equations = self.solution.basis, self.solution.equations
        if self.correlation is None:
            return np.zeros(len(basis.terms))
        plain, own = basis.gram.diagonal(), equations.gram.diagonal()
        return equations.variance * np.array([plain[s].sum() / own[s].sum() for s in basis.spans])


@dataclass(frozen=True, eq=False)
class Curves:
    """The fits of a ``basis`` to ``r = y - x'beta``.

    Attributes
    ----------
    pilot
        The fit of beta, whose residuals give the first estimate of the noise.
    needs
        How many degrees of freedom the outcome seemed to need of each term.
    features
        Whether the terms may gain jumps and peaks.
    random, x
        A mixed model's random effects; and its regressors, for which REML then allows.
    """

    basis: Basis
    r: Floats
    pilot: LinearFit
    needs: Ints
    features: bool
    random: Correlation | None = None
    x: Sequence[Floats] = ()

    @cached_property
    def independent(self) -> Smoothing:
        """The curves, as if the rows were independent."""
        basis, pilot = self.basis, self.pilot
        residuals = pilot.residuals if basis.roots is None else pilot.residuals / basis.roots
        return self._grown(self._fit(basis, residuals, pilot.spent), self._refit)

    def dependent(self, dependence: Dependence, independent: Smoothing | None = None) -> Smoothing:
        """The curves under a working model for the ``dependence``.

        The search starts from stiff curves and strongly correlated errors. A rough curve can pass
        for such errors, so the ``independent`` fit is a second start, if that is far likelier.
        """
        basis, r = self.basis, self.r
        ways = [way for way in dependence.ways if not _absorbed(basis, way)]
        if not self.random and (not ways or not basis.terms and dependence.clustered):
            return self._with_sandwich(independent or self.independent, dependence)
        start = self.random or working_model(ways[0], basis.weights)

        stiff = [part.modes for part in stiffest(basis, 0)[: len(basis.terms)]]

        def fit(basis: Basis, like: Solution | None = None) -> Smoothing:
            starts = [like or basis.leading(stiff)]
            if not (like or dependence.clustered) and basis.terms:
                # Beside a stiff curve, a wave passes for errors that persist.
                share = len(start.levels.mass) // (4 * len(basis.terms))
                starts.append(basis.leading([max(share, each) for each in stiff]))
            fits = [solve_dependent(basis, r, start, each, self.x) for each in starts]
            if len(fits) > 1:
                fits.sort(key=lambda each: deviance(each[0], r, each[1]))
            solution, correlation = fits[0]
            return Smoothing(solution, r - basis.design.expand(solution.coef), correlation)

        best = self._grown(fit(basis), lambda basis, _: fit(basis))
        if any(self._rough & (self.needs[: len(stiff)] > stiff)):
            rival = independent or self.independent
            assert (correlation := best.correlation) is not None
            own = deviance(best.solution, r, correlation) + best.price
            other = deviance(rival.solution, r, correlation.none) + rival.price
            if own - other > 2 * np.log(basis.n):
                best = fit(rival.solution.basis, rival.solution)
        return self._with_sandwich(best, dependence)

    @property
    def _rough(self) -> Bools:
        """Which terms may need a finer basis."""
        return 2 * self.needs[: len(self.basis.terms)] > [term.size for term in self.basis.terms]

    def _fit(self, basis: Basis, residuals: Floats, spent: float) -> Smoothing:
        """Fit independent rows, and again if the given ``residuals`` overstated the noise."""
        for _ in range(2):
            equations = independent_equations(basis, self.r, residuals, spent)
            solution = solve(basis, equations)
            residuals, spent = self.r - basis.design.expand(solution.coef), self._spent(solution)
            rss = weigh(residuals, basis.weights) @ residuals
            if basis.variances is not None or rss > OVERSTATED * equations.variance * (
                basis.n - spent
            ):
                break
        return Smoothing(solution, residuals)

    def _refit(self, basis: Basis, last: Smoothing) -> Smoothing:
        return self._fit(basis, last.residuals, self._spent(last.solution))

    def _spent(self, solution: Solution) -> float:
        return 1 + len(self.pilot.beta) + self.basis.absorbed + solution.edf.sum()

    def _grown(
        self, smoothing: Smoothing, refit: Callable[[Basis, Smoothing], Smoothing]
    ) -> Smoothing:
        """The fit after each term has gained a finer basis, features, both or neither."""
        pairs = zip(self.basis.terms, self._rough, strict=True)
        states = [Growth(term, rough, self.features) for term, rough in pairs]
        for _ in range(2):
            solution, residuals, precise = (
                smoothing.solution,
                smoothing.residuals,
                smoothing.precise,
            )
            states = [
                state.next(solution, j, residuals, precise, least)
                for j, (state, least) in enumerate(zip(states, smoothing.noise, strict=True))
            ]
            if (terms := [state.term for state in states]) == list(solution.basis.terms):
                break
            smoothing = refit(replace(self.basis, terms=terms), smoothing)
        return replace(smoothing, price=sum(s.features.price for s in states if s.features))

    def _with_sandwich(self, smoothing: Smoothing, dependence: Dependence) -> Smoothing:
        """Fit again with a meat that is partly the clusters' own, as their shapes may differ."""
        basis, modelled = smoothing.solution.basis, smoothing.solution.equations
        if not dependence.clustered or not basis.terms:
            return smoothing
        design, weights = modelled.design, basis.weights
        share = SANDWICH_SHARE * dependence.count / (dependence.count + MODEL_DF)
        scores = weigh(smoothing.residuals, weights)
        meat = share * sandwich_meat(smoothing.correlation, dependence, design, scores)
        meat += (1 - share) * modelled.meat
        if smoothing.correlation is not None:
            meat += wild_rows(
                design, weigh(smoothing.precise, weights), weigh(modelled.variance, weights)
            )
        solution = solve(basis, replace(modelled, meat=meat))
        residuals = self.r - basis.design.expand(solution.coef)
        return replace(smoothing, solution=solution, residuals=residuals, modelled=modelled)


def _absorbed(basis: Basis, way: Dependence) -> bool:
    """Whether fixed effects leave nothing for the groups to share."""
    factors = basis.effects.factors if basis.effects else ()
    return any(is_nested(cells, way.cells.codes) for cells in factors)
