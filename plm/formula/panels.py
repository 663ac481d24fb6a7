"""The data for fixed and random effects, and what fixed effects make redundant."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, compress

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from plm.core.absorb import Effects
from plm.core.arrays import Bools, Floats, Ints
from plm.core.cells import Cells, is_nested
from plm.engine.problem import RandomTerm
from plm.formula.design import Design, plan
from plm.formula.expressions import Expression
from plm.formula.factors import Categories
from plm.formula.parsed import Formula
from plm.formula.sampling import check_identifiers, grouped
from plm.formula.table import Table

REDUNDANT = 1e-10  # the share of a column's variance, below which what is left is rounding error


def without_redundant(formula: Formula, table: Table, codes: Mapping[str, Ints]) -> Design:
    """The design, less the columns of factors that the fixed effects and earlier ones span.

    As in fixest, the later columns go. Nothing else is dropped: a number, a whole term or the
    effect of a ``by`` factor has a meaning of its own, so the fit refuses it by name.
    """
    design = plan(formula, table)
    if not (codes and design.levels):
        return design
    groups = {call.by.subject for call in formula.smooths if call.by is not None}
    terms = [
        design.terms[label]
        for label, term in zip(formula.labels, formula.terms, strict=True)
        if len(design.terms[label]) > 1
        and any(position in design.levels for position in term)
        and not (len(term) == 1 and formula.factors[term[0]].subject in groups)
    ]
    if not terms:
        return design
    places = [j for term in terms for j in term]
    x = np.empty((len(places), table.size))
    design.fill([table.value(factor) for factor in formula.factors], x, places)
    with np.errstate(all="ignore"):
        totals = table.size * x.var(axis=1)
    slopes = _slopes(formula, table)
    if not all(np.isfinite(each).all() for each in (totals, *slopes.values())):
        return design  # The cause is reported by name afterwards.
    Effects(codes, None, slopes).remove(x)
    gram, spanned = x @ x.T, set()
    for j, place in enumerate(places):
        if gram[j, j] <= REDUNDANT * totals[j] or not totals[j]:
            spanned.add(place)
        else:
            gram[j + 1 :, j + 1 :] -= np.outer(gram[j, j + 1 :], gram[j, j + 1 :] / gram[j, j])
    partly = (term for term in terms if not spanned.issuperset(term))
    return design.without([j for term in partly for j in term if j in spanned])


def read_groups(expressions: Iterable[Expression], table: Table) -> dict[str, Categories]:
    """The levels of each fixed or random effect, all of which occur."""
    found = {}
    for each in expressions:
        for name in each.names if each.names[0].text == "_crossed" else ():
            if name.role == "levels":  # Their combinations would hide a slip in one of them.
                check_identifiers(table.columns[name.text], name.text, "levels")
        found[each.label] = grouped(table.single(each), each.label, "levels")
        filled(found[each.label].codes, each.label)
    return found


def filled(codes: Ints, label: str) -> Ints:
    """The codes of a grouping, unless one is blank."""
    if codes.min(initial=0) < 0:
        raise ValueError(f"The effect of {label} is undefined in some rows. Fill or drop them.")
    return codes


def check_random(terms: Sequence[RandomTerm], linked: bool) -> None:
    """Refuse random effects whose variances the data cannot show, or that have a link."""
    for term in terms:
        (q, n), levels, group = term.columns.shape, term.codes.max() + 1, term.group_label
        if linked:
            raise ValueError(
                f"The random effect {term.label} needs a continuous outcome, and not a binary one "
                f"or a count. Remove it and pass cluster={group!r}, for correlation within groups. "
                f"Or give each level a fixed effect: C({group}), or for counts '| {group}'."
            )
        if levels == 1:
            raise ValueError(
                f"Cannot fit {term.label}: {group} has one level in the rows used, so there is no "
                "variance between levels to estimate. Remove the term."
            )
        if levels == n:
            raise ValueError(
                f"Cannot fit {term.label}: {group} has one row for each level, so its effects "
                "cannot be told from the errors. Remove the term, or use a coarser grouping."
            )
        if q * levels >= n:
            raise ValueError(
                f"Cannot fit {term.label}: its {q * levels:,} effects on {n:,} rows cannot be told "
                f"from the errors. Let less vary, as in (1 | {group})."
            )


def eventless(effects: Mapping[str, Ints], slopes: Mapping[str, Floats], y: Floats) -> Bools:
    """The zero counts that fixed effects can fit exactly, and so say nothing of the rest.

    Their effects would run to minus infinity. They are the levels that have only zeros, and the
    rows that two effects, or a level's intercept and slope, separate from all the events.
    """
    plain = {name: codes for name, codes in effects.items() if name not in slopes}
    lines = [(effects[n], v) for n, v in slopes.items() if n.rpartition("[[")[0] in plain]
    idle, events = np.zeros(len(y), bool), y != 0
    while not (events.all() or idle.all()):
        left, seen = ~idle, events[~idle]
        own = [codes[left] for codes in plain.values()]
        found = [np.bincount(codes, seen)[codes] == 0 for codes in own]
        found += [_one_way(a, b, seen) for a, b in combinations(own, 2)]
        found += [_beside_events(codes[left], values[left], seen) for codes, values in lines]
        if not np.any(found):
            break
        idle[left] = np.any(found, axis=0)
    return idle


def _one_way(a: Ints, b: Ints, events: Bools) -> Bools:
    """The rows at which the sum of two effects can fall, while it rises at none.

    Every row bounds that sum above, and an event bounds it below too. Draw each bound as an arrow
    between the two levels: a row is held in place only if a cycle of arrows passes through it.
    """
    b = b + a.max() + 1
    ends = np.append(a, b[events]), np.append(b, a[events])
    arrows = coo_array((np.ones(len(ends[0]), bool), ends), (b.max() + 1,) * 2)
    part = connected_components(arrows, connection="strong")[1]
    return part[a] != part[b]


def _beside_events(codes: Ints, values: Floats, events: Bools) -> Bools:
    """The other rows of levels whose events are all at their least, or their greatest, value."""
    found = np.zeros(len(codes), bool)
    for signed in values, -values:
        ends = np.full(codes.max() + 1, np.inf)
        np.minimum.at(ends, codes, signed)
        beyond = signed > ends[codes]
        found |= beyond & (np.bincount(codes, beyond & events)[codes] == 0)
    return found


def without_eventless(
    formula: Formula, table: Table, effects: Mapping[str, Categories], y: Floats
) -> tuple[Table, dict[str, list]]:
    """The table less the `eventless` rows, and the levels lost. The family refuses all zeros."""
    slopes = _slopes(formula, table)
    plain = {name: column for name, column in effects.items() if name not in slopes}
    idle = eventless({name: column.codes for name, column in effects.items()}, slopes, y)
    if idle.all() or not idle.any():
        return table, {}
    levels = {n: [*compress(c.levels, np.bincount(c.codes, ~idle) == 0)] for n, c in plain.items()}
    return table.without(idle), levels


def without_absorbed_groups(formula: Formula, effects: Mapping[str, Ints], table: Table) -> Formula:
    """Leave out the own effect of a ``by`` factor where a fixed effect already holds it."""
    for by in (call.by for call in formula.smooths if call.by is not None and effects):
        groups, sloped = table.groups(by), {slope.label for slope in formula.slopes}
        cells = (Cells(codes, codes.max() + 1) for n, codes in effects.items() if n not in sloped)
        if groups is not None and any(is_nested(each, groups.codes) for each in cells):
            own = [(i,) for i, f in enumerate(formula.factors) if f.subject == by.subject]
            formula = replace(formula, terms=tuple(t for t in formula.terms if t not in own))
    return formula


def _slopes(formula: Formula, table: Table) -> dict[str, Floats]:
    return {each.label: table.numbers(each, "The variable of a slope") for each in formula.slopes}
