"""The fitted rows, or some of them, with some variables given other values."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from plm.core.absorb import add_up
from plm.core.arrays import Floats, Ints, weigh
from plm.core.words import listing
from plm.formula.columns import Column
from plm.formula.expressions import Expression
from plm.formula.factors import Categories, categorise
from plm.formula.predictors import labels, repeat
from plm.formula.probe import refuse_unrepeatable
from plm.formula.problem import Sample, Specification
from plm.formula.table import Table, Value
from plm.formula.variables import inverse, read_back
from plm.results.model import Model
from plm.results.sums import Loads
from plm.terms.build import coordinates

# What can be given other values: a column of the user's table, or one expression of the formula.
Target: TypeAlias = str | Expression


@dataclass(frozen=True)
class Part:
    """Some of the linear predictor: columns of x, smooth terms, and perhaps the offsets."""

    columns: list[int]
    smooths: list[int]
    offsets: bool
    expressions: tuple[Expression, ...] = ()  # all that those are made from


@dataclass(frozen=True, eq=False)
class Scenario:
    """Rows that stand for some of the fitted ones.

    Attributes
    ----------
    columns, values
        The user's variables, and the value of each expression in the terms and offsets.
    shares
        The weight of each row in a mean.
    base
        The linear predictor less the terms and offsets: the intercept and any fixed effects.
    effects, slopes
        Each row's level of each fixed effect, and the variables of those that are slopes.
    """

    specification: Specification
    sample: Sample
    model: Model
    columns: dict[str, Column]
    values: dict[Expression, Value]
    shares: Floats
    base: Floats
    effects: dict[str, Ints]
    slopes: dict[str, Floats]

    @property
    def size(self) -> int:
        """The number of rows."""
        return len(self.shares)

    def names(self, expressions: Iterable[Expression]) -> list[str]:
        """The variables in some expressions."""
        return list(self.specification.scope.needs(expressions))

    def take(self, rows: Ints) -> "Scenario":
        """Some of the rows."""

        def some(value: Any) -> Any:
            return (
                {k: some(v) for k, v in value.items()} if isinstance(value, dict) else value[rows]
            )

        parts = self.columns, self.values, self.shares, self.base, self.effects, self.slopes
        return Scenario(self.specification, self.sample, self.model, *map(some, parts))

    def given(self, changes: Mapping[Any, Column]) -> "Scenario":
        """The same rows with other values of some targets. Expressions follow their variables."""
        columns = self.columns | {k: v for k, v in changes.items() if isinstance(k, str)}
        table, values = Table(self.specification.scope, columns, self.size), dict(self.values)
        for each in self.touched(changes):
            values[each] = changes[each] if each in changes else table.value(each)
        return replace(self, columns=columns, values=values)

    def touched(self, targets: Collection[Target]) -> list[Expression]:
        """The expressions that change with the targets."""
        return [e for e in self.values if any(t in targets for t in (e, *self.names([e])))]

    def parts(self, targets: Collection[Target]) -> tuple[Part, Part]:
        """What changes with the targets, and the rest."""
        formula, design = self.specification.formula, self.specification.design
        touched = set(self.touched(targets))
        terms = {
            label: [formula.factors[i] for i in term]
            for label, term in zip(formula.labels, formula.terms, strict=True)
        }
        calls = [[*call.variables, *filter(None, [call.by])] for call in formula.smooths]

        def part(changes: bool) -> Part:
            linear = [t for t, own in terms.items() if touched.isdisjoint(own) != changes]
            smooths = [j for j, own in enumerate(calls) if touched.isdisjoint(own) != changes]
            offsets = touched.isdisjoint(formula.offsets) != changes
            used = [*(terms[t] for t in linear), *(calls[j] for j in smooths)]
            used.append(list(formula.offsets * offsets))
            columns = [j for label in linear for j in design.terms[label]]
            return Part(columns, smooths, offsets, tuple(e for each in used for e in each))

        return part(True), part(False)

    def obstacle(self, name: str) -> str | None:
        """Why the fit cannot say what another value of a variable would give, if it cannot."""
        specification, own = self.specification, self.touched([name])
        formula, design, scope = specification.formula, specification.design, specification.scope
        smooths = zip(formula.smooths, specification.smooths, strict=True)
        absorbed = [c.by for c, s in smooths if c.by and s.levels and not s.by_coefficients]
        if name in self.names([*formula.effects, *formula.slopes, *absorbed]):
            return "a fixed effect holds it"
        if lost := [each for each in self.names(own) if each not in self.columns]:
            return f"the fit was saved by an earlier release, without {listing(lost)}. Fit it again"
        if specification.probe is None or all(map(scope.is_row_wise, own)):
            return None

        def again(columns: dict[str, Column], size: int) -> Floats:
            return repeat(formula, design, specification.smooths, Table(scope, columns, size))

        try:
            refuse_unrepeatable(specification.probe, labels(formula, design), again)
        except ValueError as error:
            return str(error).removeprefix("Cannot predict: ").rstrip(".")
        return None

    @cached_property
    def block(self) -> Floats:
        """The columns of x, those of u, and the offsets, with the rows on the last axis."""
        specification = self.specification
        named: Any = {each.label: value for each, value in self.values.items() if each.is_name}
        table = Table(specification.scope, named, self.size, None, dict(self.values))
        formula = replace(specification.formula, slopes=(), random=())
        return repeat(
            formula, replace(specification.design, random=()), specification.smooths, table
        )

    @property
    def starts(self) -> tuple[int, int]:
        """Where u and the offsets begin in the block."""
        p = len(self.specification.design.names)
        return p, p + len(self.specification.formula.smoothed)

    def points(self, j: int) -> Floats:
        """The variables of smooth term j, and then any ``by``."""
        return coordinates(self.specification.smooths[j], self.block[self.starts[0] :].T)

    def total(self, part: Part) -> Floats:
        """A part of the linear predictor."""
        estimates = self.model.estimates
        total = estimates.coef[1:][part.columns] @ self.block[part.columns]
        for j in part.smooths:
            total += estimates.curves[j](self.points(j))
        return total + self.block[self.starts[1] :].sum(axis=0) if part.offsets else total

    def blocks(self, part: Part) -> list[Loads]:
        """The loadings of a part."""
        linear = self.block[part.columns].T, self.model.errors.linear[1:][part.columns]
        return [linear, *(self.model.nodes.block(j, self.points(j)) for j in part.smooths)]

    @cached_property
    def means(self) -> Floats:
        """The predictions."""
        return self.model.mean(self.base + self.total(self.parts(())[1]))


def as_fitted(specification: Specification, sample: Sample, model: Model) -> Scenario:
    """The rows of the fit. Any that it dropped for a mean of zero keep their share."""
    formula, scope, n = specification.formula, specification.scope, len(sample.y)
    expressions = (*formula.factors, *formula.smoothed, *formula.offsets)
    names, columns, values = scope.needs(expressions), dict(sample.columns), {}
    for expression, value in read_back(
        formula, specification.design, specification.smooths, sample.rows
    ):
        values[expression] = value
        columns = inverse(expression, value, names) | columns
        if all(name in columns for name in names) and specification.probe is None:
            break
    for each in formula.effects:
        codes, levels = sample.rows.effects[each.label], specification.levels[each.label]
        columns.setdefault(each.subject, Categories(codes, levels))
    table = Table(scope, columns, n)
    for each in expressions:
        if each not in values and (lost := [v for v in scope.needs([each]) if v not in columns]):
            raise ValueError(
                f"This fit was saved by an earlier release, without {listing(lost)}, which "
                f"{each.label} needs. Fit it again."
            )
        values[each] = values[each] if each in values else table.value(each)
    effects, slopes, fit = sample.rows.effects, sample.rows.slopes, model.estimates
    base = np.full(n, fit.coef[0]) + add_up(fit.effects, effects, slopes)
    shares = weigh(np.full(n, 1 / (n + _dropped_weights(sample).sum())), sample.weights)
    values = {each: values[each] for each in expressions}
    return Scenario(specification, sample, model, columns, values, shares, base, effects, slopes)


def groups(fitted: Scenario, by: Sequence[Expression]) -> Iterator[tuple[tuple, Scenario]]:
    """The rows of each group, with their shares of its weight."""
    if not by:
        yield (), fitted
        return

    def members(columns: dict[str, Column], size: int) -> dict[tuple, Ints]:
        table = Table(fitted.specification.scope, columns, size)
        factors = [categorise(table.single(each)) for each in by]
        codes = pd.DataFrame({i: factor.codes for i, factor in enumerate(factors)})
        levels = [[*factor.levels, None] for factor in factors]
        return {
            tuple(own[code] for own, code in zip(levels, key, strict=True)): part.index.to_numpy()
            for key, part in codes.groupby(list(codes))
        }

    sample = fitted.sample
    weights = np.ones(fitted.size) if sample.weights is None else sample.weights
    idle = _dropped_weights(sample, grouped=True)
    dropped = members(sample.dropped, len(idle)) if len(idle) else {}
    for key, rows in members(fitted.columns, fitted.size).items():
        total = weights[rows].sum() + idle[dropped.get(key, [])].sum()
        yield key, replace(fitted.take(rows), shares=weights[rows] / total)


def _dropped_weights(sample: Sample, grouped: bool = False) -> Floats:
    """The weights of the rows whose level of a fixed effect has only zeros."""
    name = sample.sampling.weights
    if sample.eventless and not sample.dropped and (name or grouped):
        raise ValueError(
            f"This fit was saved by an earlier release, without the {sample.eventless:,} rows that "
            "had only zeros, which count in a mean. Fit it again."
        )
    if name is None or not sample.eventless:
        return np.ones(sample.eventless)
    return np.asarray(sample.dropped[name], float) / sample.weight_scale
