"""``s(u, by=g)``: a curve for each level of a factor, or a coefficient that varies with u."""

from dataclasses import replace
from functools import cache

import numpy as np

from plm.core.arrays import Floats, Ints
from plm.core.cells import Cells, occupied
from plm.core.paths import Path
from plm.terms.term import Term


def by_number(term: Term, values: Floats) -> Term:
    """A centred ``term`` times a variable. That variable's own coefficient is the curve's mean."""

    def evaluate(points: Floats, coef: Floats, derivative: int) -> Floats:
        return (term.evaluate(points[:-1], coef, derivative).T * points[-1]).T

    return replace(
        term,
        table=term.table - term.means,
        means=0.0,
        evaluate=evaluate,
        on_grid=term.tables,
        by="number",
        factor=values,
        bins=None,
        path=cache(lambda: replace(term.path(), factor=values)),
    )


def by_factor(term: Term, codes: Ints, levels: int, weights: Floats | None) -> Term:
    """A copy of ``term`` for each level, centred over that level's rows.

    Each curve is a common one plus its own departure, and REML sizes both. So a small group
    borrows from the others as far as the groups are alike. With a fixed df nothing is shared.
    """
    k, width = term.size, term.cells.size
    cells, kept = occupied(Cells(codes * width + term.cells.codes, levels * width))
    level, table = kept // width, term.table[kept % width] - term.means
    members = (level == np.arange(levels)[:, None]) * cells.total(weights)
    means = members @ table / members.sum(axis=1, keepdims=True)
    blocks = np.zeros((len(kept), levels, k))
    blocks[np.arange(len(kept)), level] = table - means[level]

    def evaluate(points: Floats, coef: Floats, derivative: int) -> Floats:
        values = np.zeros((points.shape[1], *coef.shape[1:]))
        for each in np.bincount(points[-1].astype(np.intp)).nonzero()[0]:
            rows, own = points[-1] == each, coef[each * k : (each + 1) * k]
            shift = 0 if derivative else means[each] @ own
            values[rows] = term.evaluate(points[:-1, rows], own, derivative) - shift
        return values

    def on_grid(coef: Floats, derivative: int) -> Floats:
        return np.concatenate([term.tables(own, derivative) for own in coef.reshape(levels, k)])

    def separate(directions: Floats) -> Floats:
        """Each direction for each level in turn."""
        apart = np.zeros((levels, *directions.shape, levels))
        apart[np.arange(levels), ..., np.arange(levels)] = directions
        return apart.reshape(levels * k, -1)

    priors, free, shared = term.priors, separate(term.free), 0
    if term.df is None:
        slopes = term.free.T[:, :, None] * term.free.T[:, None, :]
        priors, shared = np.concatenate([priors, slopes, priors]), len(priors)
        free = np.tile(term.free, (levels, 1))
    return replace(
        term,
        cells=cells,
        table=blocks.reshape(len(kept), -1),
        evaluate=evaluate,
        means=0.0,
        make_priors=lambda: priors,
        shared=shared,
        free=free,
        make_modes=lambda: separate(term.modes),
        least=term.least * levels,
        polynomials=tuple(map(separate, term.polynomials)),
        by="factor",
        levels=levels,
        bins=None,
        path=cache(lambda: term.path().within(Cells(codes, levels))),
        pooled=term,
        offsets=-np.einsum("gh,gk->ghk", np.eye(levels), means).reshape(levels, -1),
        on_grid=on_grid,
        df=term.df and term.df * levels,
    )


def constants(groups: Cells, table: Floats) -> Term:
    """The groups' own levels, unpenalised. ``table`` holds their factor's columns at each."""
    size = table.shape[1]

    def evaluate(points: Floats, coef: Floats, derivative: int) -> Floats:
        return table[points[-1].astype(np.intp)] @ coef * (not derivative)

    path = Path(groups, np.array([0, groups.size]))
    free, priors = np.eye(size), np.empty((0, size, size))
    return Term(
        groups,
        table,
        evaluate,
        (),
        lambda: priors,
        free,
        lambda: free,
        "",
        lambda: path,
        least=size,
    )


def mean_slope(values: Floats, centre: float, scale: float) -> Term:
    """The mean of a varying coefficient, unpenalised. An unsmoothed fit may not identify it."""
    everyone = Cells(np.zeros(len(values), np.intp), 1)

    def evaluate(points: Floats, coef: Floats, derivative: int) -> Floats:
        return (points[-1][:, None] - centre) / scale @ coef * (not derivative)

    term = constants(everyone, np.ones((1, 1)))
    return replace(term, evaluate=evaluate, factor=(values - centre) / scale)
