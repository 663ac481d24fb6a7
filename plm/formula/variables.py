"""The variables of a formula at the fitted rows, as the user's table held them.

A fit keeps only those that it cannot read back from its arrays.
"""

import copy
import re
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from plm.core.arrays import Floats
from plm.formula.axes import logarithm
from plm.formula.columns import Column
from plm.formula.design import Design
from plm.formula.expressions import Expression
from plm.formula.factors import Categories
from plm.formula.parsed import Formula
from plm.formula.predictors import Rows
from plm.formula.table import Table, Value
from plm.terms.smooth import Smooth


def to_keep(formula: Formula, table: Table) -> dict[str, Column]:
    """Copies of the predictors' columns, but for numbers that x or u holds and plain effects."""
    alone = [*formula.alone.values(), *(v for call in formula.smooths for v in call.variables)]
    plain = {each.label for each in alone if each.is_name}
    others = [each for each in (*formula.effects, *formula.slopes) if not each.is_name]
    kept: dict[str, Column] = {}
    for name in table.scope.needs([*formula.factors, *formula.smoothed, *formula.offsets, *others]):
        column = table.columns[name]
        if isinstance(column, Categories):  # whose codes are already the fit's own
            kept[name] = column
        elif name not in plain or column.dtype.kind not in "iuf":
            kept[name] = copy.deepcopy(column)
    return kept


def left_out(before: Table, after: Table) -> dict[str, Column]:
    """Every column at the rows that one table has and a later one lacks."""
    if after.size == before.size or after.kept is None:
        return {}
    gone = ~(after.kept if before.kept is None else after.kept[before.kept])
    return {name: column[gone] for name, column in before.columns.items()}


def read_back(
    formula: Formula, design: Design, smooths: Sequence[Smooth], rows: Rows
) -> Iterator[tuple[Expression, Value]]:
    """The value of each expression that the arrays hold on its own, the quickest to read first."""
    alone = {i: design.terms[factor.label] for i, factor in formula.alone.items()}
    for i, span in alone.items():
        if i not in design.levels and design.names[span.start] == design.labels[i]:
            yield formula.factors[i], rows.x[:, span.start]
    for call, smooth in zip(formula.smooths, smooths, strict=True):
        for variable, axis, j in zip(call.variables, smooth.axes, smooth.columns, strict=True):
            yield variable, axis.decode(rows.u[:, j])
    for call, smooth in zip(formula.smooths, smooths, strict=True):
        if call.by is not None:
            values, levels = rows.u[:, smooth.by_column], list(smooth.levels or ())
            yield call.by, Categories(values.astype(np.intp), levels) if levels else values
    if rows.offset is not None and len(formula.offsets) == 1:
        yield formula.offsets[0], rows.offset
    for i, span in alone.items():
        own = rows.x[:, span.start : span.stop]
        if i in design.levels:
            if len(design.tables.get((i, True), ())) == len(span):  # with none dropped
                yield formula.factors[i], _levels(own, design.tables[i, True], design.levels[i])
        elif design.names[span.start] != design.labels[i]:
            basis = dict(zip(design.names[span.start : span.stop], own.T, strict=True))
            lost = {"": 1 - own.sum(axis=1)} if ((i, True),) in design.products else {}
            yield formula.factors[i], lost | basis


def inverse(expression: Expression, value: Value, names: Collection[str]) -> dict[str, Column]:
    """The column that gives an expression this value, if it is one of the ``names`` or its log."""
    base, inner = logarithm(expression.label)
    if isinstance(value, dict):
        return {}
    if expression.subject in names:
        return {expression.subject: value}
    if base and inner in names and isinstance(value, np.ndarray):
        return {str(inner): base**value}
    wrapped = re.fullmatch(r"I\(`?(.*?)`?\)", expression.label)
    return {wrapped[1]: value} if wrapped and wrapped[1] in names else {}


def _levels(columns: Floats, table: Floats, levels: list) -> Categories:
    """The level whose coding in ``table`` (columns, levels) is nearest to each row."""
    return Categories((columns @ table - (table**2).sum(axis=0) / 2).argmax(axis=1), levels)
