"""What the error in beta does to the curves, and taking it out of them."""

from dataclasses import replace

import numpy as np

from plm.core.arrays import Floats, row_sets, weigh
from plm.core.design import inverse_root
from plm.engine.solver import Solution, solve
from plm.estimators.linear import LinearFit
from plm.fitting.curves import Smoothing
from plm.fitting.workspace import Workspace

LEAK_COST = 0.05  # the share of the residual sum of squares that freeing beta's error may add


def crossed(solution: Solution, space: Workspace) -> Floats:
    """``X'WB*``: how much of each slope's regressor a fit's equations take up."""
    design, weights = solution.equations.design, solution.basis.weights
    found = np.empty((len(space.slopes), design.size))
    for some in row_sets(len(found), design.n):
        x = space.columns[space.slopes[some]] if space.levels else space.columns[some]
        found[some] = design.collect(weigh(x, weights))
    return found


def freed(smoothing: Smoothing, space: Workspace, linear: LinearFit | None) -> Solution:
    """Take the error in beta out of the curves.

    That error puts a multiple of E[x | u] into ``y - x'beta``. Where the multiple shows, as a bend
    that f would not have, it is a random effect with the covariance of the ``linear`` fit.
    The fitted values keep beta, so what the curves gain they lose; hence `LEAK_COST`.
    """
    solution, correlation = smoothing.solution, smoothing.correlation
    basis, equations = solution.basis, solution.equations
    gram, meat = equations.gram, equations.meat
    # The lines are those of least squares, wild rows and all, so no fit is worse than a linear one.
    lines = basis.free @ inverse_root(basis.free.T @ gram @ basis.free)
    operator = solution.operator + lines @ (lines.T - lines.T @ gram @ solution.operator)
    if linear is None:
        return replace(solution, coef=operator @ equations.score, operator=operator)
    cross, covariance = crossed(solution, space), linear.gram[1:, 1:]
    if correlation is not None:
        totals = correlation.levels.total(weigh(linear.influence[1:], basis.roots))
        covariance = covariance + correlation.covariance(totals.T)
    covariance = equations.variance * covariance
    # The part of that error which is not a line shows only if it outweighs the noise, and what the
    # regressors' own noise puts there.
    bends = (cross - cross @ lines @ lines.T @ gram) @ equations.root
    if np.vdot(covariance @ bends, bends) > 0.5 + 2 * bends.size / basis.n:
        other = solve(basis, replace(equations, meat=meat + cross.T @ covariance @ cross))
        step = other.coef - solution.coef
        share = np.sqrt(
            LEAK_COST * basis.n * equations.variance / (abs(step @ gram @ step) + 1e-300)
        )
        operator += min(float(share), 1.0) * (other.operator - solution.operator)
    return replace(solution, coef=operator @ equations.score, operator=operator)
