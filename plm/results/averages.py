"""Means of the predictions over a scenario's rows, with their errors by the delta method.

The rows are taken as given. To first order such a mean errs by ``sum_i q_i (error of eta_i)``, with
``q_i`` the row's share times the slope of its mean in eta.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from plm.core.arrays import Floats, Ints, Ruler
from plm.core.cells import Cells
from plm.core.progress import report
from plm.formula.columns import Column
from plm.formula.factors import Categories
from plm.inference.bands import Piece
from plm.results.scenarios import Part, Scenario, Target
from plm.results.sums import Loads, Sums, sparse_rows, total

# Rows may be merged where they differ by less than these, which moves a mean by about 1e-6 of it.
ETA_WIDTH = 1 / 64  # on the scale of the link
PARTS = 256  # of the rows, and of the range, of a variable that shares a term with those being set
AT_ONCE = 1 << 20  # rows times settings that are held in memory


def sweep(rows: Scenario, settings: Mapping[Any, Column], merge: bool = False) -> Iterator[Sums]:
    """The mean prediction as the targets take each of their values in turn, a few at a time.

    The terms that hold a target are worked out once for each cell of rows that agree in those
    terms' other variables. With ``merge``, rows that nearly agree in all count as one.
    """
    model, (own, rest) = rows.model, rows.parts(settings)
    cells, typical = _cells(rows, own, settings, merge)
    shares, others = rows.shares, rows.base + rows.total(rest)
    blocks, cell = whole_blocks(rows, rest), cells.codes
    if merge:
        steps = (others - others.min()) // ETA_WIDTH * model.options.linked
        alike = _crossed([cells.codes, steps])
        mean = sparse_rows(shares / alike.expand(alike.total(shares)), alike.codes, alike.size).T
        blocks = [(mean @ design, loads) for design, loads in blocks]
        shares, others, cell = alike.total(shares), mean @ others, cell[_some_row(alike)]
    in_cells, count = (
        sparse_rows(np.ones(len(cell)), cell, cells.size),
        len([*settings.values()][0]),
    )
    step = max(AT_ONCE // (len(cell) + len(rows.block) * cells.size + rows.size // 16), 1)
    for first in range(0, count, step):
        report()
        some = np.arange(first, min(first + step, count))
        changed = typical.take(np.tile(np.arange(cells.size), len(some)))
        changed = changed.given({t: v[some.repeat(cells.size)] for t, v in settings.items()})
        means = model.mean(others + changed.total(own).reshape(len(some), -1)[:, cell])
        weights = model.slope(means) * shares
        loadings, noise = error_of(rows, weights, blocks)
        places = np.arange(changed.size).reshape(len(some), -1)
        by_setting = sparse_rows(weights @ in_cells, places, changed.size)
        spread = model.errors.spread([Piece(j, changed.points(j)) for j in own.smooths])
        noise[:, -1] += by_setting @ np.sqrt(np.zeros(changed.size) + spread)
        yield Sums(means @ shares, loadings + total(by_setting, changed.blocks(own)), noise)


def whole_blocks(rows: Scenario, part: Part) -> list[Loads]:
    """The blocks of the fixed effects, of the intercept and of a part; and last, that of jumps.

    An effect is the mean of what the terms leave of its rows, so it cancels their error. The place
    of a jump matters where all the rows have one value of its variable, and else averages out.
    """
    model, ones = rows.model, np.ones((rows.size, 1))
    effects = [
        (-sparse_rows(rows.slopes.get(name, ones), rows.effects[name], len(loads)), loads)
        for name, loads in (model.level_loadings.items() if rows.effects else ())
    ]
    held = [Piece(j, rows.points(j)[:, :1]) for j in part.smooths if not np.ptp(rows.points(j)[0])]
    jumps = np.sqrt(np.atleast_2d(model.errors.spread(held)))
    return [*effects, (ones, model.errors.linear[:1]), *rows.blocks(part), (ones, jumps)]


def error_of(rows: Scenario, weights: Floats, blocks: list[Loads]) -> tuple[Floats, Floats]:
    """The loadings and the noise of sums with these ``weights`` (m, rows), from `whole_blocks`."""
    model, noise = rows.model, []
    for k, name in enumerate(model.effects.cells if rows.effects else ()):
        if name not in rows.slopes:  # A level's mean does not depend on its slope.
            mass, totals = model.effects.mass[k], weights @ blocks[k][0]
            departures = totals - np.outer(totals.sum(axis=1), mass / mass.sum())
            noise.append(departures * np.sqrt(model.variance / mass))
    return total(weights, blocks[:-1]), np.hstack([*noise, total(weights, blocks[-1:])])


def _cells(
    rows: Scenario, part: Part, targets: Mapping[Target, Column], merge: bool
) -> tuple[Cells, Scenario]:
    """The cells of rows that agree in a part's other variables, and a typical row of each."""
    follow = [each for each in rows.touched(targets) if each not in targets]
    others: dict[Target, Any] = {n: rows.columns[n] for n in rows.names(follow) if n not in targets}
    others |= {e: rows.values[e] for e in part.expressions if e not in rows.touched(targets)}
    keys, binned = [np.zeros(rows.size)], {}
    for target, value in others.items():
        for column in value.values() if isinstance(value, dict) else [value]:
            plain = column.codes if isinstance(column, Categories) else column
            codes = pd.factorize(plain, use_na_sentinel=False)[0]
            is_number = isinstance(value, np.ndarray) and np.isfinite(value).all()
            if merge and is_number and codes.max() > PARTS:
                binned[target] = value = value.astype(float)
                edges = np.r_[
                    np.sort(value)[:: len(value) // PARTS],
                    np.linspace(value.min(), value.max(), PARTS),
                ]
                codes = Ruler(np.unique(edges), len(value)).place(value)[0]
            keys.append(codes)
    cells = _crossed(keys)
    typical = rows.take(_some_row(cells))
    means = {target: cells.means(value, rows.shares) for target, value in binned.items()}
    return cells, typical.given(means)


def _crossed(keys: Sequence[Any]) -> Cells:
    """The cells of rows that agree in all of some whole numbers."""
    codes = np.zeros(len(keys[0]), np.intp)
    for key in keys:
        if width := int(np.ptp(key)):
            codes = pd.factorize(codes * (width + 1) + (key - key.min()).astype(np.intp))[0]
    return Cells(codes, int(codes.max()) + 1)


def _some_row(cells: Cells) -> Ints:
    rows = np.empty(cells.size, np.intp)
    rows[cells.codes] = np.arange(len(cells.codes))
    return rows
