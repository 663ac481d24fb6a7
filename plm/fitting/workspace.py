"""A problem made ready for fitting: sorted, in standard units, and free of any fixed effects."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from plm.core.absorb import Effects
from plm.core.arrays import Bools, Floats, Ints, average, sort_with_order
from plm.core.cells import Cells
from plm.core.dependence import Dependence
from plm.core.progress import report
from plm.engine.basis import Basis
from plm.engine.problem import Instruments, Problem
from plm.estimators.adjustment import stiffest
from plm.estimators.identification import (
    check_absorbed,
    check_regressors,
    check_size,
    check_terms,
    find_steps,
)
from plm.estimators.instruments import check_stages
from plm.terms.build import build, coordinates, ordering
from plm.terms.by import constants, mean_slope

Scalar = TypeVar("Scalar", bound=np.generic)


@dataclass(frozen=True, eq=False)
class Workspace:
    """What the estimators, the curves and inference all start from.

    Attributes
    ----------
    order
        The problem's rows in the order used here, or ``None`` for their own. One curve's rows are
        sorted along it, unless there are fixed effects.
    u, dependence
        The problem's, in that order.
    columns
        The regressors, any instruments, and the outcome, (c, n).
    centres, scales
        The means and standard deviations that those had.
    basis
        A term for each smooth term, and then one for the coefficients of each ``by`` variable.
    levels
        For each of the latter, the positions of its coefficients among the ``p`` regressors. Those
        come from the curves' fit, and not from the adjustment.
    steps
        For each term, which of the columns before the outcome are steps in its variable.
    shifts
        For each fixed effect, what it took out of the columns, (levels, c).
    response, unit
        Under a link, the working response; and the mean that the working weights had.
    """

    order: Ints | None
    u: Floats
    dependence: Dependence
    columns: Floats
    centres: Floats
    scales: Floats
    basis: Basis
    p: int
    levels: Sequence[Sequence[int]]
    steps: Bools
    shifts: Sequence[Floats] = ()
    response: Floats | None = None
    unit: float = 1.0

    @cached_property
    def adjusted(self) -> Ints:
        """The positions of the columns that the adjustment is taken out of."""
        return np.delete(np.arange(len(self.columns)), [j for each in self.levels for j in each])

    @property
    def slopes(self) -> Ints:
        """The positions of the regressors among those."""
        return self.adjusted[self.adjusted < self.p]

    @property
    def units(self) -> Floats:
        """The map from the mean of y and beta, in standard units, to the user's coefficients."""
        units = np.diag(self.scales[-1] / np.append(1.0, self.scales[: self.p]))
        units[0, 1:] = -self.centres[: self.p] * units.diagonal()[1:]
        return units

    def renumbered(self, instruments: Instruments) -> Instruments:
        """The instruments, with the endogenous regressors' positions among the `adjusted`."""
        places = self.adjusted.searchsorted(instruments.endogenous)
        return replace(instruments, endogenous=tuple(places.tolist()))

    def sorted(self, values: Floats) -> Floats:
        """The problem's rows, in the order used here."""
        return values if self.order is None else values.take(self.order, axis=-1)

    def unsorted(self, values: NDArray[Scalar]) -> NDArray[Scalar]:
        """The inverse of `sorted`."""
        if self.order is None:
            return values
        out = np.empty_like(values)
        out[self.order] = values
        return out

    def partial(self, beta: Floats, positions: Ints) -> Floats:
        """The outcome less the regressors at these ``positions``, times ``beta``."""
        return self._combination(beta, positions) @ self.columns

    def fixed_effects(self, beta: Floats, residuals: Floats) -> dict[str, Floats]:
        """Take the rest of the effects out of ``residuals``. Return all, in the user's units."""
        if (effects := self.basis.effects) is None:
            return {}
        combination = self._combination(beta, np.arange(self.p))
        parts = zip(self.shifts, effects.remove(residuals[None]), strict=True)
        return effects.centred([self.scales[-1] * (a @ combination + b[:, 0]) for a, b in parts])

    def _combination(self, beta: Floats, positions: Ints) -> Floats:
        combination = np.zeros(len(self.columns))
        combination[positions], combination[-1] = -beta, 1.0
        return combination


def set_up(problem: Problem) -> Workspace:
    """Build the terms, take out any fixed effects, and refuse what cannot be estimated."""
    u, weights, dependence, order = problem.u, problem.weights, problem.dependence, None
    # Fixed effects keep the rows in their own order, in which a level's usually lie together.
    along = len(problem.smooths) == 1 and not problem.effects
    key = ordering(problem.smooths[0], u) if along else None
    if key is not None:
        ordered, order = sort_with_order(key)
        u = u[order] if problem.smooths[0].period else ordered[:, None]
        weights, dependence = None if weights is None else weights[order], dependence.take(order)
    y = problem.y if problem.offset is None else problem.y - problem.offset
    instruments, p, smooths = problem.instruments, len(problem.names), problem.smooths
    z, excluded = (instruments.z, instruments.names) if instruments else ((), ())
    names = [*problem.names, *excluded]
    columns, centres, scales = standardise([*problem.x.T, *z, y], order, problem.weights)
    effects = Effects(problem.effects, weights, problem.slopes) if problem.effects else None

    terms, factors = [build(smooth, u, weights) for smooth in smooths], {}
    for smooth in smooths:
        own = list(smooth.by_coefficients)
        if own and smooth.by_rows is not None:
            groups = Cells(coordinates(smooth, u)[-1].astype(np.intp), len(smooth.by_rows))
            factors[tuple(own)] = constants(groups, (smooth.by_rows - centres[own]) / scales[own])
        elif own and not (instruments and own[0] in instruments.endogenous):
            by = coordinates(smooth, u)[-1]
            factors[tuple(own)] = mean_slope(by, centres[own[0]], scales[own[0]])
    basis = Basis([*terms, *factors.values()], weights, len(u), effects)
    steps = np.zeros((len(basis.terms), len(names)), bool)
    for term, found in zip(terms, steps, strict=False):
        if (bins := (term.pooled or term).bins) is not None and bins.cells.size > 2:
            found[:] = find_steps(columns[:-1], bins)
    shifts = []
    if effects is not None:
        check_size(len(u), len(names), len(smooths), effects.rank)
        shifts = effects.remove(columns)
        check_absorbed(basis, smooths, np.vecdot(columns, columns)[:-1] / len(u), names)
    check_terms(basis, smooths, u)
    by_value, stepped = np.any(steps, axis=1), np.any(steps, axis=0)
    sizes = [part.modes for part in stiffest(basis, len(names), by_value)[: len(terms)]]
    if instruments is None:
        check_regressors(basis, sizes, columns[:-1], stepped, names, smooths)
    else:
        check_stages(basis, sizes, columns[:-1], stepped, names, smooths, instruments)
    return Workspace(
        order, u, dependence, columns, centres, scales, basis, p, [*factors], steps, shifts
    )


def standardise(
    variables: Sequence[Floats], order: Ints | None, weights: Floats | None
) -> tuple[Floats, Floats, Floats]:
    """The variables as rows of mean 0 and variance 1, with their means and deviations.

    The rows come out in this ``order``. A constant becomes a row of zeros.
    """
    count, n = len(variables), len(variables[0])
    out, centres, scales = np.empty((count, n)), np.empty(count), np.empty(count)
    # One at a time, so that each is still in cache when it is gathered and scaled.
    for j, (variable, row) in enumerate(zip(variables, out, strict=True)):
        report()
        centres[j] = average(variable, weights)
        if order is not None:
            variable = variable.take(order, out=row, mode="clip")  # the checking mode would copy
        np.subtract(variable, centres[j], out=row)
        scale = math.sqrt(row @ row / n)
        varies = scale > 1e-14 * abs(centres[j])
        scales[j] = scale if varies else 1.0
        row *= varies / scales[j]
    return out, centres, scales
