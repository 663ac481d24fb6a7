"""A curve together with the linear terms that belong to it: its groups' levels, and its steps."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from plm.core.absorb import add_up
from plm.core.arrays import Bools, Floats, Ints, average
from plm.core.cells import is_nested
from plm.formula.expressions import Expression
from plm.formula.problem import Specification
from plm.results.curves import TermView

_ROUNDING = 1e-9  # of a column's range
_GLANCE = 1000  # rows, which are enough to rule out nearly every other column
_MOST_BREAKS = 2  # in one column: the dummy of an interval has two


@dataclass(frozen=True, eq=False)
class Profile:
    """Some columns of x at each distinct value ``at`` of a smooth variable: (columns, values).

    ``rows`` has one row of the fit for each value.
    """

    at: Floats
    rows: Ints
    x: Floats

    @cached_property
    def steps(self) -> Bools:
        """For each pair of neighbouring values, whether a step lies between them."""
        changes = np.diff(self.x) != 0
        return changes[changes.sum(axis=1) <= _MOST_BREAKS].any(axis=0)

    def nearest(self, points: Floats) -> Ints:
        """The position of the value that is nearest to each point."""
        return np.searchsorted((self.at[1:] + self.at[:-1]) / 2, points, side="right")

    def __call__(self, points: Floats, derivative: int) -> Floats:
        """The columns, or their slopes, as lines between the values. A step is taken half-way."""
        if len(self.at) == 1:
            return np.repeat(self.x * (not derivative), len(points), axis=1)
        last, nearest = len(self.at) - 2, self.nearest(points)
        # The line runs from the nearest value towards the point, or beside a step, away from it.
        pair = np.clip(nearest - (points < self.at[nearest]), 0, last)
        pair = np.where(self.steps[pair], np.clip(2 * nearest - 1 - pair, 0, last), pair)
        slopes = (self.x[:, pair + 1] - self.x[:, pair]) / np.diff(self.at)[pair]
        slopes[:, self.steps[pair]] = 0
        return slopes if derivative else self.x[:, nearest] + slopes * (points - self.at[nearest])


@dataclass(frozen=True, eq=False)
class Total(TermView):
    """A view of a term with what the linear terms add, centred over the rows as the curve is.

    Attributes
    ----------
    profiles
        For each level of ``by``, or else once, the columns that belong to the curve.
    spread
        The multiple of each coefficient for a unit of each such column, (columns, coefficients).
    centre
        The mean of those multiples over the rows.
    heights
        For each level, the mean of the fixed effects that absorbed its coefficient.
    factors
        The factors that are functions of the smooth variable.
    """

    profiles: list[Profile]
    spread: Floats
    centre: Floats
    heights: Floats
    factors: list[Expression]

    @classmethod
    def of(cls, specification: Specification, view: TermView, **more: Any) -> Self:
        """Find the linear terms that belong to a whole term."""
        problem, formula = view.model.problem, specification.formula
        levels = [np.arange(len(problem.y))[each.rows] for each in view.each()]
        at = position(view, view.values)
        own = _own_columns(specification, view, at, levels)
        profiles = []
        for rows in levels:
            rows = rows if own else rows[:1]
            distinct, first = np.unique(at[rows], return_index=True)
            profiles.append(
                Profile(distinct, rows[first], problem.x.T[own].take(rows[first], axis=1))
            )
        spread = _spread(view, own)
        centre = np.array([average(problem.x[:, j], problem.weights) for j in own]) @ spread
        factors = [
            formula.factors[term[0]]
            for term, label in zip(formula.terms, formula.labels, strict=True)
            if len(term) == 1 and specification.design.terms[label].start in own
        ]
        parts = profiles, spread, centre, _heights(view, levels), factors
        return cls(view.model, view.j, *parts, unlogged=view.unlogged, **more)

    @property
    def steps(self) -> Floats:
        profiles = [self.profiles[i] for i in (self.level or 0, self.versus) if i is not None]
        return np.vstack([np.column_stack([p.at[:-1], p.at[1:]])[p.steps] for p in profiles])

    def estimate(self, points: Floats, derivative: int = 0) -> Floats:
        has_height = self.level is not None and self.versus is None and not derivative
        height = self.heights[self.level] if has_height else 0.0
        return super().estimate(points, derivative) + height

    def _functional(self, points: Floats, derivative: int) -> tuple[Any, Floats]:
        at = position(self, points)
        x = self.profiles[self.level or 0](at, derivative).T @ self.spread
        if self.versus is not None:
            x -= self.profiles[self.versus](at, derivative).T @ self.spread
        elif not derivative:
            x -= self.centre
        return super()._functional(points, derivative)[0], x


def position(view: TermView, points: Floats) -> Floats:
    """Where points lie along a curve. A surface has no steps, so all its points count as one."""
    return view.phase(points[0]) if len(points) == 1 else np.zeros(points.shape[1])


def _own_columns(
    specification: Specification, view: TermView, at: Floats, levels: list[Ints]
) -> list[int]:
    """The columns of x that, within each level, are functions of the smooth variable.

    In a series every column is one, so that is not enough. A column belongs to the curve if the
    data show it to be a broken line, as a step, a kink and a group's dummy are. It also belongs if
    the formula makes it of such columns and the variable, unless it is a cycle, as a weekday is.
    """
    formula, x = specification.formula, view.model.problem.x
    terms = [specification.design.terms[label] for label in formula.labels]

    def ordered(stride: int) -> list[Ints]:
        return [rows[::stride][np.argsort(at[rows[::stride]])] for rows in levels]

    few = ordered(1 + len(x) // _GLANCE)
    lines = [j for j in range(x.shape[1]) if all(_corners(at[r], x[r, j]) for r in few)]
    variables = {name.text for each in formula.smooths[view.j].variables for name in each.names}
    uses = [set(specification.scope.needs([factor])) for factor in formula.factors]
    known = {i for i, names in enumerate(uses) if names <= variables}
    if not lines and not known:
        return []
    every = ordered(1)
    lines = [j for j in lines if all(_corners(at[r], x[r, j], alone=False) for r in every)]
    own: list[int] = []
    for term, columns in zip(formula.terms, terms, strict=True):  # main effects come first
        made = set(term) <= known and all(
            _turns_once(at[r], x[r, j]) for j in columns for r in every
        )
        if made or set(columns) <= set(lines):
            own += columns
            known |= set(term) if len(term) == 1 else set()
    return own


def _at_distinct(at: Floats, column: Floats) -> tuple[Floats, Floats, Ints] | None:
    """The distinct values of the sorted ``at``, the column there, and their counts of rows.

    There is no answer if the column varies within a value.
    """
    first = np.flatnonzero(np.diff(at, prepend=-np.inf))
    counts = np.diff(first, append=len(at))
    varies = np.abs(column - np.repeat(column[first], counts)) > _ROUNDING * np.ptp(column)
    return None if varies.any() else (at[first], column[first], counts)


def _corners(at: Floats, column: Floats, alone: bool = True) -> bool:
    """Whether the column is a broken line in ``at``, on which one row may stand ``alone``."""
    if (found := _at_distinct(at, column)) is None:
        return False
    u, x, counts = found
    if not np.ptp(x):
        return True
    chord = x[:-2] + (x[2:] - x[:-2]) * (u[1:-1] - u[:-2]) / (u[2:] - u[:-2])
    bent = np.abs(x[1:-1] - chord) > _ROUNDING * np.ptp(x)  # on both sides of each break
    edges = np.pad(bent, 2, constant_values=True)
    lone = edges[:-2] & edges[1:-1] & edges[2:] & (counts == 1)
    return bool(bent.sum() <= 2 * _MOST_BREAKS and (alone or not lone.any()))


def _turns_once(at: Floats, column: Floats) -> bool:
    """Whether the column is a function of ``at`` that changes direction at most once."""
    if (found := _at_distinct(at, column)) is None:
        return False
    rises = np.diff(found[1])
    upward = rises[np.abs(rises) > _ROUNDING * np.ptp(column)] > 0
    return int(np.diff(upward).sum()) <= 1


def _spread(view: TermView, own: list[int]) -> Floats:
    """Each column counts for itself, and for its product with another at that other's mean."""
    problem = view.model.problem
    pieces = [Counter(name.split(":")) for name in problem.names]
    places = {frozenset(each.items()): j for j, each in enumerate(pieces)}
    spread = np.zeros((len(own), 1 + len(pieces)))
    for j, whole in enumerate(pieces):
        inside = [i for i, column in enumerate(own) if pieces[column] <= whole]
        if not inside:
            continue
        i = max(inside, key=lambda i: pieces[own[i]].total())
        if j in own:
            spread[i, 1 + j] = 1.0
        elif (other := places.get(frozenset((whole - pieces[own[i]]).items()))) is not None:
            spread[i, 1 + j] = average(problem.x[:, other], problem.weights)
    return spread


def _heights(view: TermView, levels: list[Ints]) -> Floats:
    """Each level's mean of the fixed effects that are nested in the levels."""
    model = view.model
    if view.smooth.levels is None or view.smooth.by_coefficients or not model.problem.effects:
        return np.zeros(len(levels))
    codes, weights = model.problem.u[:, view.smooth.by_column], model.problem.weights
    nested = {
        name: cells.codes
        for name, cells in model.effects.cells.items()
        if is_nested(cells, codes.astype(np.intp))
    }
    absorbed = np.zeros(len(codes)) + add_up(model.estimates.effects, nested, model.problem.slopes)
    means = [average(absorbed[r], None if weights is None else weights[r]) for r in levels]
    return np.array(means) - average(absorbed, weights)
