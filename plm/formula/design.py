"""The recipe that turns evaluated factors into columns of numbers, for fitting and prediction."""

import itertools
import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import formulaic
import numpy as np
import pandas as pd

from plm.core.arrays import Floats, Ints
from plm.core.words import listing
from plm.formula.columns import numbers
from plm.formula.expressions import Expression
from plm.formula.factors import Categories, coding
from plm.formula.parsed import Formula
from plm.formula.slips import misread, part_labelled, untidy
from plm.formula.table import Table, Value
from plm.formula.text import first_argument
from plm.formula.transforms import is_large, refuse_large

# A product of factors, each given by its position and whether it loses its reference level.
Product = tuple[tuple[int, bool], ...]


@dataclass(frozen=True)
class Dummies:
    """A term with one coefficient for each of some levels of a factor, as in an event study.

    ``names`` holds the coefficient at each of the ``levels``. It is None at the ``references``,
    whose coefficients are zero by definition, and at levels that were dropped as redundant.
    """

    variable: str
    levels: list[Any]
    names: list[str | None]
    references: list[Any]


@dataclass(frozen=True)
class Design:
    """How to build the linear part.

    Attributes
    ----------
    names
        The name of each column, without the intercept.
    pieces
        The names that are joined by colons to make those of interactions.
    terms
        The positions in ``names`` that belong to each term of the formula.
    levels
        The levels of each categorical factor, by its position in the formula.
    tables
        The value of each of a factor's columns at each level, in full or reduced coding.
    dummies
        Each term that is one factor's dummies, alone or times a number, under its label.
    redundant
        The names of the columns that fixed effects made redundant, by their places among those of
        the products. ``names`` and ``terms`` leave them out.
    random
        The design of what varies in each random term, again without the intercept.
    """

    labels: tuple[str, ...]
    products: tuple[Product, ...]
    names: tuple[str, ...]
    pieces: frozenset[str]
    terms: dict[str, range]
    levels: dict[int, list]
    tables: dict[tuple[int, bool], Floats]
    dummies: dict[str, Dummies] = field(default_factory=dict)
    redundant: dict[int, str] = field(default_factory=dict)
    random: tuple["Design", ...] = ()

    def without(self, dropped: Sequence[int]) -> "Design":
        """The whole design, less the columns at these ascending positions."""
        redundant = {j: self.names[j] for j in dropped}
        names = tuple(name for j, name in enumerate(self.names) if j not in redundant)
        terms = {
            label: range(*(end - bisect_left(dropped, end) for end in (own.start, own.stop)))
            for label, own in self.terms.items()
        }
        dummies = {
            label: replace(each, names=[name if name in names else None for name in each.names])
            for label, each in self.dummies.items()
        }
        return replace(self, names=names, terms=terms, dummies=dummies, redundant=redundant)

    def fill(self, values: Sequence[Value], out: Floats, only: Sequence[int] | None = None) -> None:
        """Write the columns, or ``only`` those at some positions, into the rows of ``out``."""
        data = [self._arrays(position, value) for position, value in enumerate(values)]

        def choices(part: tuple[int, bool]) -> list[tuple[Floats | None, Any]]:
            arrays = data[part[0]]
            if part in self.tables:
                return [(row, arrays[0]) for row in self.tables[part]]
            return [(None, array) for array in arrays[part[1] :]]

        columns = [c for each in self.products for c in _combinations([*map(choices, each)])]
        columns = [c for j, c in enumerate(columns) if j not in self.redundant]
        for target, j in zip(out, range(len(out)) if only is None else only, strict=True):
            (by_level, first), *others = columns[j]
            if by_level is None:
                target[:] = first
            else:
                by_level.take(first, out=target, mode="clip")  # the checking mode would copy
            for by_level, other in others:
                target *= other if by_level is None else by_level.take(other)

    def _arrays(self, position: int, value: Value) -> list[Floats] | list[Ints]:
        label = self.labels[position]
        if position not in self.levels:
            parts = value.values() if isinstance(value, dict) else [value]
            return [numbers(part, label, "A linear term that is not a factor") for part in parts]
        if not isinstance(value, Categories):
            raise ValueError(
                f"{label} was a factor in the fit, with levels {listing(self.levels[position])}."
            )
        codes = value.codes_among(self.levels[position], label)
        if value.has_blanks:
            raise ValueError(f"{label} is blank in rows whose columns are not. Fill or drop them.")
        return [codes]


def plan(formula: Formula, table: Table) -> Design:
    """Learn the levels and name the columns, refusing a design too large before it is built."""
    values, rows = [table.value(factor) for factor in formula.factors], table.size
    labels = tuple(factor.label for factor in formula.factors)
    factors = {
        position: _checked(value, labels[position])
        for position, value in enumerate(values)
        if isinstance(value, Categories)
    }
    # A basis whose columns sum to one spans the intercept, and loses a column as a factor does.
    spanning = tuple(map(_spans_intercept, values))

    def plain_names(position: int, reduced: bool) -> list[str]:
        value = values[position]
        return list(value)[reduced:] if isinstance(value, dict) else [labels[position]]

    def width(position: int, reduced: bool) -> int:
        if position in factors:
            return len(factors[position].levels) - (reduced or not spanning[position])
        return len(plain_names(position, reduced))

    # Lower bounds come first, because finding the products takes long when there are many.
    least = [math.prod(width(i, spanning[i]) for i in term) for term in formula.terms]
    _refuse_large(formula.labels, least, rows)
    for label, term in zip(formula.labels, formula.terms, strict=True):
        if len(term) > 1:
            _refuse_large([label], [math.prod(width(i, False) for i in term) - 1], rows)
    spans = _full_rank_products(formula.terms, spanning, formula.intercept)
    widths = [sum(math.prod(width(*part) for part in each) for each in span) for span in spans]
    _refuse_large(formula.labels, widths, rows)

    products = tuple(product for span in spans for product in span)
    parts = {part for product in products for part in product if part[0] in factors}
    coded = {part: coding(factors[part[0]], labels[part[0]], part[1]) for part in parts}
    choices: list[tuple[str, ...]] = []
    terms, dummies = {}, {}
    for label, span in zip(formula.labels, spans, strict=True):
        start = len(choices)
        for product in span:
            pieces = [coded[part][0] if part in coded else plain_names(*part) for part in product]
            choices += _combinations(pieces)
        terms[label] = range(start, len(choices))
        own = [part for product in span for part in product if part in coded]
        if len(span) == len(own) == 1:
            (position, _), listed = own[0], [":".join(choice) for choice in choices[start:]]
            factor, levels = formula.factors[position], factors[position].levels
            if found := _dummies(factor, levels, coded[own[0]][1], listed):
                dummies[label] = found
    names = tuple(":".join(choice) for choice in choices)
    if "Intercept" in names:
        raise ValueError("The model has its own 'Intercept'. Drop or rename the column so called.")
    return Design(
        labels,
        products,
        names,
        frozenset(itertools.chain(*choices)),
        terms,
        {position: factor.levels for position, factor in factors.items()},
        {part: table for part, (_, table) in coded.items()},
        dummies,
        random=tuple(plan(term, table) for term in formula.random),
    )


def _dummies(factor: Expression, levels: list, table: Floats, names: list[str]) -> Dummies | None:
    """The term's `Dummies`, if each of its columns is that of one level."""
    if not len(names) == len(table) == np.count_nonzero(table) == table.sum():
        return None
    named = dict(zip(table.argmax(axis=1).tolist(), names, strict=True))
    variable = first_argument(factor.label) if factor.label.startswith("i(") else factor.subject
    references = [level for i, level in enumerate(levels) if i not in named]
    return Dummies(variable, levels, [*map(named.get, range(len(levels)))], references)


@lru_cache(maxsize=256)
def _full_rank_products(
    terms: tuple[tuple[int, ...], ...], spanning: tuple[bool, ...], intercept: bool = True
) -> tuple[tuple[Product, ...], ...]:
    """For each term, the products that span it without repeating earlier terms.

    The answer depends only on which factors span the intercept, so formulaic works it out on a
    frame of two rows.

    >>> _full_rank_products(((0,), (0, 1)), (True, False))  # g + g:x
    ((((0, True),),), (((0, False), (1, False)),))
    """
    if intercept and all(len(term) == 1 for term in terms):  # which needs no working out
        return tuple((((i, spanning[i]),),) for (i,) in terms)
    columns = {
        f"f{index}": pd.Categorical(["a", "b"]) if is_factor else [0.0, 1.0]
        for index, is_factor in enumerate(spanning)
    }
    listed = ["1"] * intercept + [":".join(f"f{index}" for index in term) for term in terms]
    matrix = formulaic.Formula(listed).get_model_matrix(pd.DataFrame(columns, index=[0, 1]))
    return tuple(
        tuple(
            tuple((int(part.factor.expr[1:]), part.reduced) for part in scoped.factors)
            for scoped in structure.scoped_terms
        )
        for structure in matrix.model_spec.structure[intercept:]
    )


def _spans_intercept(value: Value) -> bool:
    if isinstance(value, Categories):
        return value.spans_intercept
    if not isinstance(value, dict) or len(value) < 2:
        return False
    parts = [part for part in value.values() if isinstance(part, np.ndarray)]
    return len(parts) == len(value) and np.allclose(sum(parts), 1, rtol=0, atol=1e-9)


def _combinations(choices: Sequence[Sequence]) -> Iterator[tuple]:
    """One item from each list, the first varying fastest, as R and formulaic order columns."""
    return (choice[::-1] for choice in itertools.product(*reversed(choices)))


def _checked(column: Categories, label: str) -> Categories:
    observed = column.observed()
    if column.declared:
        slip = None if column.contrasts else part_labelled(observed, label)
    else:
        slip = misread(observed, label) or untidy(observed, label)
    if slip:
        name = label if label.isidentifier() or "(" in label else f"`{label}`"
        raise ValueError(f"{slip} If it is a factor just as it stands, write C({name}).")
    if len(observed.levels) < 2:
        raise ValueError(
            f"{label} has no level but {listing(observed.levels)} in the rows used, so it has no "
            "effect to estimate. Remove it from the formula."
        )
    return observed


def _refuse_large(labels: Sequence[str], widths: Sequence[int], rows: int) -> None:
    total = 1 + sum(widths)
    if total <= rows and not is_large(total, rows):
        return
    most = max(widths, default=1)
    widest = labels[widths.index(most)] if widths else "Intercept"
    cause = f"{total:,} coefficients or more on {rows:,} rows, of which {widest} gives {most:,}"
    refuse_large(total, rows, cause)
    raise ValueError(f"Too few rows: {cause}. Merge levels, or drop terms.")
