"""Refusing, by name, the data for which a family has no finite fit."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import coo_array, hstack

from plm.core.arrays import Floats
from plm.core.words import listing
from plm.engine.basis import Basis
from plm.engine.problem import Problem
from plm.engine.solver import Solution
from plm.fitting.family import Family
from plm.terms.term import Term


def check_outcome(problem: Problem, family: Family) -> None:
    """Refuse an outcome outside its range or always at one end, and what is not offered."""
    low, high = problem.y.min(), problem.y.max()
    if low < 0 or high > family.most:
        raise ValueError(
            f"The outcome runs from {low:g} to {high:g}, but this family ({family.name}) needs "
            f"{family.allowed}."
        )
    if high == 0 or low == family.most:
        raise ValueError(f"The outcome is {low:g} in every row used, so there is nothing to fit.")
    if problem.instruments is not None:
        raise ValueError("Instruments are offered only with family='gaussian'.")
    if problem.effects and np.isfinite(family.most):
        raise ValueError(
            "Absorbed fixed effects are not offered in a logit, where small groups bias the "
            "coefficients. If every group is large, write it as C(group). Or leave family out, "
            "for a linear probability model."
        )


def check_overlap(fit: Solution, eta: Floats, y: Floats, names: Sequence[str]) -> None:
    """Refuse a fit that could rank every event above every other row: only its penalty holds it.

    Either it does so, or the outcome changes along a curve's variable no more often than that curve
    has degrees of freedom.
    """
    drop = np.ptp(eta) + 1  # takes every event below every other row
    lowered = eta - drop * y
    curves = zip(fit.basis.terms, fit.edf, strict=True)
    traced = any(_changes(term, y) <= round(df) for term, df in curves)
    if traced or lowered.min() + drop > lowered.max() + 1e-12 * drop:
        raise ValueError(
            f"Separation: the outcome of every row is predicted perfectly by {listing(names)}, so "
            "the odds would be infinite. Remove a term, or give a curve a small df."
        )


def _changes(term: Term, y: Floats) -> float:
    """How often y changes along a term's curves. It is infinite unless y is a function of those."""
    if (bins := (term.pooled or term).bins) is None:
        return np.inf
    rows, u = bins.rows(slice(None)), bins.ordered
    y, curve = y[rows], np.zeros(len(y), np.int8)
    if term.pooled:
        curve[:] = term.path().edges.searchsorted(term.path().cells.codes[rows], "right")
        order = curve.argsort(kind="stable")
        y, u, curve = y[order], u[order], curve[order]
    changes = (y[1:] != y[:-1]) & (curve[1:] == curve[:-1])
    return np.inf if (changes & (u[1:] == u[:-1])).any() else float(np.count_nonzero(changes))


def check_separation(basis: Basis, x: Floats, y: Floats, most: float, names: Sequence[str]) -> None:
    """Refuse an unpenalised direction that moves some rows towards their outcomes, and none away.

    The likelihood then has no maximum. A linear programme finds one, if there is any. ``names``
    are those of the regressors ``x`` (p, n), and then of the terms.
    """
    lines = basis.plain.expand(basis.stack([term.free for term in basis.terms]).T)
    counts = [1] * len(x) + [term.free.shape[1] for term in basis.terms]
    columns = np.vstack([x, lines / (lines.std(axis=1, keepdims=True) + 1e-300), np.ones(basis.n)])
    levels = [part.T for part in basis.effects.dummies()] if basis.effects else []
    design, sides = hstack([coo_array(columns.T), *levels]).tocsr(), (y == most) - 1.0 * (y == 0)
    towards = LinearConstraint(
        design, np.where(sides < 0, -np.inf, 0), np.where(sides > 0, np.inf, 0)
    )
    direction = milp(-(sides @ design), bounds=Bounds(-1, 1), constraints=towards).x
    if direction is None or not (moved := np.count_nonzero(sides * (design @ direction) > 1e-4)):
        return
    own, shifts = np.split(direction, [len(columns)])
    least = 1e-3 * np.abs(direction).max()
    culprits = dict.fromkeys(np.repeat(names, counts)[np.abs(own[:-1]) > least].tolist())
    cause = listing(culprits)
    if not culprits and basis.effects:
        parts = np.split(shifts, np.cumsum([part.shape[1] for part in levels]))
        pairs = zip(basis.effects.cells, parts, strict=False)
        cause = f"the fixed effects of {listing(n for n, part in pairs if np.ptp(part) > least)}"
    raise ValueError(
        f"Separation: the outcome of {moved:,} rows is predicted perfectly by {cause}, "
        "so a coefficient would be infinite. Remove a term, merge levels, or drop those rows."
    )
