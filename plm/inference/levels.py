"""The coefficients that come from the curves' fit: the levels of ``by`` factors, and the intercept.

Each map takes the coefficients of a penalised fit to the level and beta, in standard units.
"""

from dataclasses import replace

import numpy as np

from plm.core.arrays import Floats, inner, row_sets, weigh
from plm.engine.problem import Problem
from plm.engine.solver import Solution
from plm.estimators.linear import LinearFit
from plm.fitting.beta_error import crossed
from plm.fitting.trip import Trip


def levels_map(trip: Trip, solution: Solution) -> Floats:
    """The map from a solution's coefficients to those of the ``by`` factors, (p + 1, k)."""
    space, spans = trip.space, solution.basis.spans
    found = np.zeros((space.p + 1, len(solution.coef)))
    for positions, span in zip(space.levels, spans[len(spans) - len(space.levels) :], strict=True):
        found[1 + np.array(positions), span] = np.eye(len(positions))
    return found


def group_offsets(problem: Problem, solution: Solution) -> dict[int, Floats]:
    """The offsets of each term whose groups have coefficients."""
    pairs = enumerate(zip(problem.smooths, solution.basis.terms, strict=False))
    return {j: t.offsets for j, (s, t) in pairs if t.offsets is not None and s.by_coefficients}


def groups_map(problem: Problem, trip: Trip, solution: Solution) -> Floats:
    """What the level and beta gain when the groups' curves are centred over all the rows."""
    space = trip.space
    found = np.zeros((space.p + 1, len(solution.coef)))
    for j, offsets in group_offsets(problem, solution).items():
        smooth, own = problem.smooths[j], list(problem.smooths[j].by_coefficients)
        assert smooth.by_rows is not None
        table = (smooth.by_rows - space.centres[own]) / space.scales[own]
        table = np.column_stack([np.ones(len(table)), table])
        found[np.append(0, 1 + np.array(own)), solution.basis.spans[j]] = (
            np.linalg.pinv(table) @ offsets
        )
    return found


def centring_map(problem: Problem, solution: Solution, p: int) -> Floats:
    """What the level loses because working weights, or GLS, do not give the curves mean zero."""
    found, basis = np.zeros((p + 1, len(solution.coef))), solution.basis
    if basis.variances is not None:
        for term, span in zip(basis.terms[: len(problem.smooths)], basis.spans, strict=False):
            found[0, span] = term.means - basis.plain.means[span]
    if problem.random:
        found[0] = basis.design.means - solution.equations.design.means
    return found


def all_coefficients(trip: Trip, shift: Floats) -> LinearFit:
    """The linear fit with the ``by`` factors' coefficients, and a ``shift`` by the curves' too."""
    space, linear, plain = trip.space, trip.linear, trip.plain
    taken = (levels_map(trip, plain) + shift) @ plain.operator
    rows = np.flatnonzero(taken.any(axis=1))
    if not len(rows):
        return linear
    roots, taken = space.basis.roots, taken[rows]
    influence = np.zeros((space.p + 1, space.basis.n))
    influence[np.append(0, 1 + space.slopes)] = linear.influence
    carried = taken @ crossed(plain, space).T  # the curves are fitted beside an estimate of beta
    for some in row_sets(len(rows), space.basis.n):
        own = weigh(plain.equations.design.expand(taken[some]), roots)
        own -= np.dot(carried[some], linear.influence[1:])
        for row, values in zip(rows[some], own, strict=True):
            influence[row] += values
    return replace(linear, influence=influence, gram=inner(influence, influence))
