"""The coefficients: choosing the adjustment, and each method's estimate beside it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from plm.core.arrays import Bools, Floats, Ints, inner, weigh
from plm.engine.problem import Problem
from plm.estimators.adjustment import Part, grow, remaining_bias, remove, stiffest, survey
from plm.estimators.difference import difference
from plm.estimators.instruments import second_stage
from plm.estimators.integration import integration_smoother
from plm.estimators.linear import LinearFit, from_smoother, least_squares, solve
from plm.estimators.projection import Projection
from plm.estimators.robinson import robinson_smoother
from plm.fitting.workspace import Workspace
from plm.options import Options
from plm.terms.build import ordering


@dataclass(frozen=True, eq=False)
class Adjustment:
    """What was taken out of the workspace's ``adjusted`` columns, and the ``projection`` it left.

    Attributes
    ----------
    needs
        For each part, the size that the outcome alone asked for.
    steps
        The regressors that are functions of a smooth variable. If there are any, ``parts`` is only
        as flexible as their coefficients need, and ``finer`` serves the other regressors.
    """

    parts: Sequence[Part]
    projection: Projection
    needs: Ints
    steps: Bools
    finer: Sequence[Part] | None = None

    @property
    def detail(self) -> Ints:
        """For each term, the most degrees of freedom that the outcome or the adjustment took."""
        sizes = np.maximum(self.needs, [part.size for part in self.finer or self.parts]).astype(int)
        owners = [j for j, part in enumerate(self.parts) if part.term.pooled and part.term.finer]
        for j, shared in zip(owners, sizes[len(sizes) - len(owners) :], strict=True):
            sizes[j] = max(sizes[j], shared * self.parts[j].term.levels)
        return sizes


def stiff_adjustment(space: Workspace) -> Adjustment:
    """The adjustment from which the search starts."""
    columns = _columns(space)
    parts = stiffest(space.basis, len(columns) - 1)
    steps = np.any(space.steps, axis=0)[space.adjusted[:-1]]
    sizes = np.array([part.modes for part in parts], np.intp)
    return Adjustment(parts, remove(space.basis, parts, columns), sizes, steps)


def choose_adjustment(space: Workspace) -> Adjustment:
    """Grow each term's part as far as the data require."""
    basis, columns, start = space.basis, _columns(space), stiff_adjustment(space)
    layers, needs, steps = survey(start.parts, start.projection), start.needs, start.steps
    for j, each in enumerate(layers):
        if each is not None:
            needs[j], steps = each.sizes[each.for_outcome()], steps | each.functions()
    if not steps.any():
        parts, projection = grow(basis, columns, start.parts, start.projection, layers)
        return Adjustment(parts, projection, needs, steps)

    def search(
        parts: Sequence[Part], own: Floats, follow: bool
    ) -> tuple[Sequence[Part], Projection]:
        projection = remove(basis, parts, own)
        return grow(basis, own, parts, projection, survey(parts, projection), follow)

    others = columns[np.append(~steps, True)]
    finer, projection = search(start.parts, others, True)
    rest = projection.combination @ others
    by_value = np.any(space.steps[:, space.adjusted[:-1]], axis=1)
    stiff = stiffest(basis, len(columns) - 1, by_value)
    parts = search(stiff, np.vstack([columns[:-1][steps], rest]), False)[0]
    projection = remove(basis, parts, columns)
    return Adjustment(parts, projection, needs, steps, None if steps.all() else finer)


def adjust_again(space: Workspace, like: Adjustment) -> Adjustment:
    """The same adjustment, under the workspace's weights."""
    return replace(like, projection=remove(space.basis, like.parts, _columns(space)))


def _columns(space: Workspace) -> Floats:
    return space.columns[space.adjusted] if space.levels else space.columns


def estimate_slopes(
    method: str, problem: Problem, space: Workspace, adjustment: Adjustment, options: Options
) -> LinearFit:
    """The coefficients of the workspace's ``slopes``, in standard units."""
    projection, weights, steps = adjustment.projection, space.basis.weights, adjustment.steps
    if problem.instruments is not None:
        return least_squares(second_stage(projection, space.renumbered(problem.instruments)))
    if method == "difference" and space.p:
        assert (bins := space.basis.terms[0].bins) is not None
        return difference(projection, bins.ordered, steps, options.order, options.sequence)
    if method in ("robinson", "integration"):
        kind = robinson_smoother if method == "robinson" else integration_smoother
        u = np.array([ordering(smooth, space.u) for smooth in problem.smooths]).T
        sizes = np.array([part.size for part in adjustment.parts])
        smoother = kind(u, sizes, weights, options.bandwidth)
        if smoother.residual_variance * len(u) < space.p + 1:
            raise ValueError(
                f"The smoother ({smoother.description}) leaves too few of the {len(u)} rows' "
                "degrees of freedom to estimate the coefficients. It needs more rows or a wider "
                "bandwidth."
            )
        return from_smoother(smoother, space.columns, projection)
    if not steps.any():
        return replace(least_squares(projection), bias=remaining_bias(adjustment.parts, projection))
    if adjustment.finer is None:
        return least_squares(projection)
    columns, left = _columns(space), projection.residuals[:-1].copy()
    left[~steps] = remove(space.basis, adjustment.finer, columns[:-1][~steps]).residuals
    left = weigh(left, weights)
    return solve(left, inner(left, columns), projection)
