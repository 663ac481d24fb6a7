"""From a call of ``s()`` to its term."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from plm.core.arrays import Floats
from plm.core.bins import bin_count, gather
from plm.core.cells import Cells
from plm.terms import cyclic, spline
from plm.terms.by import by_factor, by_number
from plm.terms.smooth import Smooth
from plm.terms.surface import Plane, gather_plane, surface, surface_intervals
from plm.terms.term import Term

MAX_LEVELS = 60
MAX_SIZE = 2000  # coefficients of one term; the solver's time grows as their cube
FEWEST_ROWS = 4  # of a group: its level, a slope, a bend, and one to spare
FEWER = 3  # times as few bins serve curves by group, which gain no detail
SHARED_SIZE = 120  # the coefficients that the curves of a factor's levels share out


def coordinates(smooth: Smooth, u: Floats) -> Floats:
    """The term's variables and then any ``by``, (variables, n), from the columns of ``u``."""
    columns = [*smooth.columns, *([] if smooth.by_column is None else [smooth.by_column])]
    return u.T[columns[0], None] if len(columns) == 1 else u.T[columns]


def ordering(smooth: Smooth, u: Floats) -> Floats | None:
    """The values along which neighbouring rows have nearly the same value of the term, if any."""
    if len(smooth.columns) > 1 or smooth.by is not None:
        return None
    values = u[:, smooth.columns[0]]
    return values if smooth.period is None else cyclic.phase(values, smooth.period)


def build(smooth: Smooth, u: Floats, weights: Floats | None) -> Term:
    """The term, centred over the rows."""
    points = coordinates(smooth, u)
    values = points[: len(smooth.columns)]
    if smooth.period is not None:
        values = cyclic.phase(values, smooth.period)
    for axis, column in zip(smooth.axes, values, strict=True):
        if column.min() == column.max():
            where = "" if smooth.period is None else " within the period"
            raise ValueError(
                f"{smooth.text} needs at least 2 distinct values of {axis.label}{where}, but has 1."
            )
    levels = len(smooth.levels or [0])
    if smooth.levels is not None:
        codes = points[-1].astype(np.intp)
        _check_groups(smooth, values, Cells(codes, levels))
    count = bin_count(len(u), min(levels, FEWER))
    bins = gather(values[0], count) if len(values) == 1 else gather_plane(values)
    size = _usual_size(smooth, len(u))
    size = smooth.k or (max(int(2 * smooth.df) + 4, size) if smooth.df else size)
    if levels * size > MAX_SIZE:
        raise ValueError(
            f"{smooth.text} would have more than {MAX_SIZE:,} coefficients. Give it a smaller k."
        )

    def make(size: int) -> Term:
        if isinstance(bins, Plane):
            term = surface(bins, max(int(np.sqrt(size)) - 3, 1))
        elif smooth.period is not None:
            term = cyclic.cyclic(bins, smooth.period, size)
        elif smooth.df is None:
            term = spline.spline(bins, max(size - 3, 1), steep=smooth.shape is not None)
        else:
            term = spline.smoothing_spline(bins, max(size - 3, 1))
        if term.size > size:
            term = _within_modes(term, size - 1)
        if smooth.df is not None:
            term = _with_df(term, smooth)
        return replace(term.centred(weights), shape=smooth.shape)

    def with_by(term: Term) -> Term:
        if smooth.levels is None:
            return by_number(term, points[-1])
        return by_factor(term, codes, levels, weights)

    term = make(size) if smooth.k or smooth.df else _growing(make(size), make)
    if smooth.by is None:
        return term
    if (finer := term.finer) is None:
        return with_by(term)
    return _growing(with_by(term), lambda total: with_by(finer(total // levels)))


def _growing(term: Term, make: Callable[[int], Term]) -> Term:
    """The term, with the finer ones that ``make`` gives. All walk the rows along the same path."""
    path = term.path
    return replace(term, finer=lambda size: _growing(replace(make(size), path=path), make))


def _usual_size(smooth: Smooth, n: int) -> int:
    """The number of basis functions of each curve, unless the formula says."""
    levels = len(smooth.levels or [0])
    if len(smooth.columns) > 1:
        whole = (surface_intervals(n) + 3) ** 2
        return whole if levels == 1 else min(whole, max(2 * SHARED_SIZE // levels, 36))
    usual = spline.INTERVALS + 3 if smooth.period is None else cyclic.INTERVALS
    return min(usual, max(SHARED_SIZE // levels, 10))


def _within_modes(term: Term, count: int) -> Term:
    """The term confined to its first modes, for a k below the size of the smallest spline."""
    modes = term.modes[:, :count]
    return replace(
        term,
        make_modes=lambda: modes,
        make_priors=lambda: (modes @ modes.T)[None],
        polynomials=term.polynomials[:1],
    )


def _with_df(term: Term, smooth: Smooth) -> Term:
    """The term under its classical penalty alone, whose strength then gives it ``smooth.df``."""
    least, most = term.free.shape[1], min(term.modes.shape[1], term.cells.size - 1)
    assert smooth.df is not None
    if not least <= smooth.df <= most:
        raise ValueError(
            f"{smooth.text} can have from {max(least, 1)} to {most} degrees of freedom on these "
            f"data. Write df={int(np.clip(smooth.df, least, most))}, or leave df out."
        )
    priors = term.priors[: int(smooth.df > least)]
    return replace(term, make_priors=lambda: priors, df=smooth.df)


def _check_groups(smooth: Smooth, values: Floats, groups: Cells) -> None:
    assert smooth.levels is not None
    if len(smooth.levels) > MAX_LEVELS:
        raise ValueError(
            f"{smooth.text} would have {len(smooth.levels):,} curves, and the limit is "
            f"{MAX_LEVELS}. Merge levels of {smooth.by}, or leave by= out."
        )
    varies = np.all([groups.varies(column) for column in values], axis=0)
    for level, count, varying in zip(smooth.levels, groups.counts, varies, strict=True):
        if count < FEWEST_ROWS or not varying:
            raise ValueError(
                f"{smooth.text} has too little data where {smooth.by} is {level!r}: a curve needs "
                f"{FEWEST_ROWS} rows in which {smooth.label} varies, and that level has "
                f"{count} rows. Merge it with another level, or drop it."
            )
