"""Whether a term such as ``I(x - x.mean())`` would mean something else in new data.

A few of the fitted rows are kept, as columns and as the block that they gave. Before a prediction
they are encoded again, in other company.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from plm.core.arrays import Floats
from plm.formula.columns import Column
from plm.formula.factors import Categories
from plm.formula.parsed import Formula
from plm.formula.table import Table

Probe = tuple[dict[str, Column], Floats]

_ROWS = 8  # spread over the sample, beside those at which a column is extreme


def take_probe(formula: Formula, table: Table, block: Floats) -> Probe | None:
    """Rows that would betray a use of other rows: some of every kind, the extremes and a blank."""
    scope = table.scope
    unsure = [each for each in formula.predictors if not scope.is_row_wise(each)]
    if not unsure:
        return None
    rows = set(range(0, table.size, max(1, table.size // _ROWS)))
    for column in [*(table.columns[name] for name in scope.needs(unsure)), *block][: 2 * _ROWS]:
        values = pd.Series(column.codes if isinstance(column, Categories) else column, copy=False)
        rows.add(int(values.isna().argmax()))
        if values.count():
            rows |= {int(values.argmin()), int(values.argmax())}
    few = np.array(sorted(rows))
    columns = {name: table.columns[name][few] for name in scope.needs(formula.predictors)}
    return columns, block[:, few]


def refuse_unrepeatable(
    probe: Probe, labels: Sequence[str], encode: Callable[[dict[str, Column], int], Floats]
) -> None:
    """Refuse to predict unless ``encode(columns, size)`` gives the probe its old values."""
    columns, expected = probe
    advice = (
        "depends on the other rows, so it would mean something else in new data. Make it a "
        "column before fitting, or use center(), scale(), poly() or bs(), which remember the fit."
    )
    tolerance = 1e-9 * np.abs(expected).max(axis=1, keepdims=True)
    everything = np.arange(expected.shape[1])
    # The rows together, and then each with only itself for company.
    for rows in (everything, *np.column_stack([everything, everything])):
        try:
            again = encode({n: c[rows] for n, c in columns.items()}, len(rows))
        except ValueError as error:
            if str(error).startswith("Cannot predict"):
                raise
            raise ValueError(f"Cannot predict: a term in the formula {advice}") from error
        same = (np.abs(again - expected[:, rows]) <= tolerance).all(axis=1)
        if not same.all():
            raise ValueError(f"Cannot predict: {labels[same.argmin()]} {advice}")
