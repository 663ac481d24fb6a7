"""A formula's random terms as the errors' covariance, and the coefficients under it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from plm.core.arrays import Floats, Ints
from plm.core.cells import Cells, is_nested
from plm.core.correlation import RandomEffects
from plm.core.dependence import Dependence
from plm.core.design import RANK_TOLERANCE, square_root
from plm.core.levels import Levels
from plm.engine.dependent import choose_beside
from plm.engine.problem import Problem, RandomTerm
from plm.estimators.adjustment import remaining_bias, remove
from plm.estimators.gls import gls
from plm.estimators.linear import LinearFit
from plm.fitting.coefficients import Adjustment
from plm.fitting.workspace import Workspace
from plm.options import Options

FEWEST = 6  # groups, for a sandwich. Fewer have over a 5% chance of all agreeing in sign


@dataclass(frozen=True, eq=False)
class Layout:
    """How some random terms lie in the `Levels` of the fit.

    There the grouping with most effects comes first. Each term's variables are made orthonormal,
    which changes no model, and spares the search for the variances their units and origins.
    """

    terms: Sequence[RandomTerm]

    @cached_property
    def groupings(self) -> list[tuple[int, list[int]]]:
        """For each grouping, its number of levels and the positions of its terms."""
        found: dict[str, list[int]] = {}
        for j, term in enumerate(self.terms):
            found.setdefault(term.group_label, []).append(j)
        pairs = [(int(self.terms[own[0]].codes.max()) + 1, own) for own in found.values()]
        return sorted(pairs, key=lambda p: -p[0] * sum(len(self.terms[j].names) for j in p[1]))

    @cached_property
    def transforms(self) -> list[Floats]:
        """For each term, the matrix T whose ``T columns`` are orthonormal."""
        found = []
        for term in self.terms:
            upper = np.linalg.qr(term.columns.T, "r") / np.sqrt(len(term.codes))
            if (flat := upper.diagonal() ** 2 <= RANK_TOLERANCE**2 * (upper**2).sum(axis=0)).any():
                raise ValueError(
                    f"Cannot fit {term.label}: {term.names[flat.argmax()]} is constant, or a "
                    "combination of the term's other variables. Remove it."
                )
            found.append(np.tril(np.linalg.inv(upper.T * np.sign(upper.diagonal()))))
            if term.names[0] == "Intercept":
                found[-1][0, 0] = 1.0  # but for rounding
        return found

    def levels(self, terms: Sequence[RandomTerm], weights: Floats | None = None) -> Levels:
        """The design for the same ``terms`` at any rows."""
        groupings = []
        for size, own in self.groupings:
            rows = (row for j in own for row in self.transforms[j] @ terms[j].columns)
            variables = [None if (row == 1).all() else row for row in rows]
            groupings.append((Cells(terms[own[0]].codes, size), variables))
        return Levels(groupings, weights)

    def effects(self, levels: Levels, covariances: Sequence[Floats] = ()) -> RandomEffects:
        """The model with these ``covariances`` over sigma^2, or with effects as large as errors."""
        roots = [np.eye(len(each)) for each in self.transforms]
        for j, covariance in enumerate(covariances):
            inverse = np.linalg.inv(self.transforms[j])
            roots[j] = np.linalg.qr(square_root(inverse.T @ covariance @ inverse))[1].T
        free, entries = [], []
        for _, own in self.groupings:
            free.append(block_diag(*(np.tri(len(roots[j]), dtype=bool) for j in own)))
            entries.extend(block_diag(*(roots[j] for j in own))[free[-1]])
        return RandomEffects(levels, free, np.arcsinh(entries), reported=True)

    def covariances(self, effects: RandomEffects) -> list[Floats]:
        """Each term's covariance over sigma^2, in the units of its variables."""
        found = {}
        for (_, own), factor in zip(self.groupings, effects.factors(effects.theta), strict=True):
            for j in own:
                q = len(self.transforms[j])
                root, factor = self.transforms[j].T @ factor[:q, :q], factor[q:, q:]
                found[j] = root @ root.T
        return [found[j] for j in range(len(found))]

    def by_term(self, values: Floats) -> list[Floats]:
        """Effects for the columns of D, as each term's (q, levels) in its variables' units."""
        found = {}
        for size, own in self.groupings:
            for j in own:
                part, values = np.split(values, [size * len(self.transforms[j])])
                found[j] = self.transforms[j].T @ part.reshape(-1, size)
        return [found[j] for j in range(len(found))]


def mixed_options(problem: Problem, options: Options) -> Options:
    """Refuse what does not go with random effects, and trust the model if groups are too few."""
    dependence = problem.dependence
    dependence.describe(options.robust)
    if dependence.lags is not None:
        raise ValueError(
            "hac_lags does not go with random effects, whose standard errors already allow for "
            "serial correlation within a group. For shocks that a period's rows share, add "
            "(1 | period) or pass cluster=."
        )
    ordered = options.order is not None or options.sequence is not None
    if ordered or options.classical or options.method not in (None, "spline"):
        raise ValueError(
            "Random effects are fitted with splines. Leave out method, order, sequence, smoother "
            "and bandwidth."
        )
    few = dependence.groups is None and outermost(problem).count < FEWEST
    return replace(options, cov_type="iid") if few else options


def outermost(problem: Problem) -> Dependence:
    """The problem's dependence, with each random grouping that lies within no other as clusters."""
    given = problem.dependence
    if not problem.random:
        return given
    ways = [] if given.groups is None else [given.groups, *given.others]
    ways += {term.group_label: term.codes for term in problem.random}.values()
    kept: list[Ints] = []
    for cells in sorted((Dependence(codes).cells for codes in ways), key=_occupied):
        if not any(is_nested(cells, codes) for codes in kept):
            kept.append(cells.codes)
    return Dependence(kept[0], others=tuple(kept[1:]))


def _occupied(cells: Cells) -> int:
    return int(np.count_nonzero(cells.counts))


def mixed_slopes(
    problem: Problem, space: Workspace, adjustment: Adjustment
) -> tuple[LinearFit, RandomEffects]:
    """GLS beside the adjustment, and the random effects that REML finds beside its splines.

    A regressor that is a function of a smooth variable has a stiffer adjustment than the others.
    """
    layout, projection, steps = Layout(problem.random), adjustment.projection, adjustment.steps
    terms = [term if space.order is None else term.take(space.order) for term in problem.random]
    levels = layout.levels(terms, space.basis.weights)
    columns, basis = [space.columns[j] for j in space.adjusted], projection.basis
    splines = basis if basis.effects is None else replace(basis, effects=None)
    modes = splines.leading(part.modes for part in adjustment.parts)
    effects = choose_beside(splines, modes, columns, layout.effects(levels))
    beside = [projection] * len(steps)
    if adjustment.finer is not None:
        finer = remove(space.basis, adjustment.finer, space.columns[-1:])
        beside = [projection if step else finer for step in steps]
    bias = None if steps.any() else remaining_bias(adjustment.parts, projection)
    return replace(gls(projection, effects, columns, beside), bias=bias), effects
