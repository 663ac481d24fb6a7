"""The right side of a formula as one block of numbers: x, u, offsets, and what varies by group.

`learn` makes the block for a fit, and the recipe from which `repeat` makes it for new data.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from plm.core.arrays import Bools, Floats, Ints
from plm.engine.problem import RandomTerm
from plm.formula.axes import DAY, Axis, measure
from plm.formula.design import Design
from plm.formula.expressions import Expression
from plm.formula.factors import categorise
from plm.formula.parsed import Formula
from plm.formula.smooths import SmoothCall
from plm.formula.table import Table, narrowed
from plm.formula.times import refuse_packed
from plm.terms.smooth import Smooth

MOST_CODES = 12  # whole values, such as the months, that a column may use as labels
_DAYS_IN = {"hour": 1 / 24, "day": 1.0, "week": 7.0, "month": 365.25 / 12, "year": 365.25}


@dataclass(frozen=True)
class Rows:
    """The usable rows of a frame, as arrays that share no memory with it."""

    x: Floats
    u: Floats
    index: pd.Index  # Of the whole frame.
    kept: Bools | None  # None if every row is usable.
    offset: Floats | None = None  # The sum of the formula's offsets.
    effects: dict[str, Ints] = field(default_factory=dict)  # Each row's place among the levels.
    slopes: dict[str, Floats] = field(default_factory=dict)  # The variables of absorbed slopes.
    random: tuple[RandomTerm, ...] = ()
    eventless: Bools | None = None  # New rows of the frame at levels that had only zero counts.

    def labels(self) -> pd.Index:
        return self.index if self.kept is None else self.index[self.kept]

    def only(self, some: Bools) -> "Rows":
        """The same frame, with fewer of its rows usable."""
        return replace(
            self,
            x=self.x[some],
            u=self.u[some],
            kept=narrowed(self.kept, some),
            offset=None if self.offset is None else self.offset[some],
            effects={name: codes[some] for name, codes in self.effects.items()},
            slopes={name: values[some] for name, values in self.slopes.items()},
            random=tuple(term.take(some) for term in self.random),
        )


def learn(
    formula: Formula, design: Design, table: Table, options: Sequence[dict[str, Any]]
) -> tuple[Floats, tuple[Smooth, ...]]:
    """The block, and its smooth terms. ``options`` holds the keywords of each smooth term."""
    block, u = _linear_part(formula, design, table)
    smooths, places = [], iter(range(len(u)))
    spots = [tuple(next(places) for _ in call.variables) for call in formula.smooths]
    for call, chosen, spot in zip(formula.smooths, options, spots, strict=True):
        axes, cyclic = [], chosen["period"] is not None
        for variable, j in zip(call.variables, spot, strict=True):
            axis, u[j] = measure(table.single(variable), variable.label, cyclic)
            axes.append(axis)
            if variable.is_name and not axis.is_time:
                escape = f" If they are plain numbers, write s(I({variable.written}))."
                refuse_packed(u[j], variable.label, escape)
        if cyclic:
            chosen["period"] = _period(call, axes[0], chosen["period"], u[spot[0]])
        if call.by is not None:
            j = next(places)
            chosen |= {"by_column": j, **_main_effect(call, call.by, formula, design, table)}
            u[j] = _by(call.by, chosen.get("levels"), table)
            if "levels" not in chosen and call.by.is_name:
                _refuse_codes(call, call.by, formula.smooths, u[j])
        label = ", ".join(axis.label for axis in axes)
        smooths.append(Smooth(label, call.text, tuple(axes), spot, **chosen))
    return block, tuple(smooths)


def repeat(formula: Formula, design: Design, smooths: Sequence[Smooth], table: Table) -> Floats:
    """The block for new data."""
    if not table.size:
        return np.empty((len(labels(formula, design)), 0))
    block, u = _linear_part(formula, design, table)
    for call, smooth in zip(formula.smooths, smooths, strict=True):
        for variable, axis, j in zip(call.variables, smooth.axes, smooth.columns, strict=True):
            u[j] = axis.encode(table.single(variable))
        if call.by is not None:
            u[smooth.by_column] = _by(call.by, smooth.levels, table)
    return block


def labels(formula: Formula, design: Design) -> list[str]:
    """What each row of the block is called."""
    others = [each.label for each in (*formula.smoothed, *formula.offsets, *formula.slopes)]
    return [*design.names, *others, *(name for each in design.random for name in each.names)]


def checked_rows(
    formula: Formula, design: Design, block: Floats, table: Table, codes: Mapping[str, Ints]
) -> Rows:
    """The block in its parts, once it is known to be finite. ``codes`` has every grouping's."""
    x, u, offsets, slopes, *varying = _parts(formula, design, block)
    random = []
    for term, group, own, columns in zip(
        formula.random, formula.groups, design.random, varying, strict=True
    ):
        names = ("Intercept",) * term.intercept + own.names
        columns = np.vstack([np.ones((int(term.intercept), block.shape[1])), columns])
        random.append(RandomTerm(term.text, group.label, names, codes[group.label], columns))
    table.refuse_infinite(block, labels(formula, design))
    return Rows(
        x.T,
        u.T,
        table.index,
        table.kept,
        offsets.sum(axis=0) if formula.offsets else None,
        {effect.label: codes[effect.label] for effect in formula.effects},
        {slope.label: values for slope, values in zip(formula.slopes, slopes, strict=True)},
        tuple(random),
    )


def _parts(formula: Formula, design: Design, block: Floats) -> list[Floats]:
    """The rows of x, u, the offsets, the absorbed slopes, and each random term's slopes."""
    parts = design.names, formula.smoothed, formula.offsets, formula.slopes
    ends = accumulate(map(len, (*parts, *(each.names for each in design.random))), initial=0)
    return [block[start:stop] for start, stop in pairwise(ends)]


def _linear_part(formula: Formula, design: Design, table: Table) -> tuple[Floats, Floats]:
    """A block that holds all but u, and the rows of it that are left for u."""
    block = np.empty((len(labels(formula, design)), table.size))
    x, u, offsets, slopes, *varying = _parts(formula, design, block)
    for each, own, out in zip(
        (formula, *formula.random), (design, *design.random), (x, *varying), strict=True
    ):
        own.fill([table.value(factor) for factor in each.factors], out)
    for j, offset in enumerate(formula.offsets):
        offsets[j] = table.numbers(offset, "An offset")
    for j, slope in enumerate(formula.slopes):
        slopes[j] = table.numbers(slope, "The variable of a slope")
    return block, u


def _period(call: SmoothCall, axis: Axis, given: Any, values: Floats) -> float:
    """The length of a cycle on the axis."""

    def refuse(cause: str) -> ValueError:
        example = "'24h'" if axis.is_time else "24"
        return call.refusal(cause, ", with the length of your cycle", period=example)

    if isinstance(given, Real) and not isinstance(given, bool | np.timedelta64):
        length = float(given)
        if axis.is_time and length > 1 >= np.ptp(values):
            raise refuse("a bare number counts days, and the data span at most one")
    elif not axis.is_time:
        raise refuse(f"{axis.label} holds numbers, so its period is a number too")
    elif str(given).lower() in _DAYS_IN:
        length = _DAYS_IN[given.lower()]
    else:
        bare = re.fullmatch(r"[\d. ]*", str(given))  # pandas would count nanoseconds
        length = np.nan if bare else pd.to_timedelta([given], errors="coerce")[0] / DAY
    if not 0 < length < np.inf:
        kinds = "duration, or 'day', 'week' or 'year'" if axis.is_time else "number"
        raise refuse(f"the period must be a positive {kinds}")
    return length


def _by(by: Expression, levels: tuple | None, table: Table) -> Floats | Ints:
    if levels is None:
        return table.numbers(by, "A by= variable")
    return categorise(table.single(by)).codes_among(list(levels), by.label)


def _refuse_codes(
    call: SmoothCall, by: Expression, calls: Sequence[SmoothCall], values: Floats
) -> None:
    """Refuse a ``by`` column of a few whole numbers, which may be the codes of groups."""
    if len(pd.unique(values[: 50 * MOST_CODES])) > MOST_CODES:  # clears nearly every measurement
        return
    distinct = pd.unique(values)
    # Beside a common curve, a number with two values does give each a curve of its own.
    common = any(other.by is None and other.variables == call.variables for other in calls)
    if 1 + common < len(distinct) <= MOST_CODES and (distinct == distinct.round()).all():
        slope = call.rewritten(by=f"I({by.written})")
        raise call.refusal(
            f"{by.label} has only {len(distinct)} whole values, which may stand for groups",
            f" for a curve in each, or {slope} for a slope in {by.label} that varies",
            by=f"C({by.written})",
        )


def _main_effect(
    call: SmoothCall, by: Expression, formula: Formula, design: Design, table: Table
) -> dict[str, Any]:
    """The fields of `Smooth` that tie a ``by`` variable to its own term."""
    places = (*formula.alone, *range(len(formula.factors)))  # A fixed effect may hold its term.
    main = next(i for i in places if formula.factors[i].subject == by.subject)
    own = tuple(design.terms.get(design.labels[main], ()))
    fields, groups = {"by": by.label, "by_coefficients": own}, table.groups(by)
    if groups is None and main not in design.levels:
        return fields
    if groups is None or main not in design.levels and len(groups.levels) > 2:
        effect = formula.factors[main].written
        written = f"I({effect})" if formula.factors[main].is_name and groups else effect
        raise ValueError(
            f"Cannot fit {call.text} beside {effect}: one is a factor and the other a number. "
            f"Write {call.rewritten(by=written)}, or remove {effect}."
        )
    levels = design.levels.get(main, groups.levels)
    if not own:
        rows = np.empty((len(levels), 0))
    elif main in design.levels:
        rows = design.tables[main, True].T
    else:
        rows = np.array(levels, float)[:, None]
    return fields | {"levels": tuple(levels), "by_rows": rows}
