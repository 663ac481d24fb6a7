"""A fitted term, held as a table that is read by linear interpolation."""

from dataclasses import dataclass, replace

import numpy as np

from plm.core.arrays import Floats, Ruler, average, row_blocks, weigh
from plm.core.cells import Cells
from plm.terms.term import By, Term


@dataclass(frozen=True, eq=False)
class Curve:
    """An estimate of one smooth term.

    Attributes
    ----------
    grid
        Increasing values of each variable, over the range of the data or over one period.
    tables
        The function, and then its derivative in each variable: (1 + variables, levels, *grid).
    df
        The effective degrees of freedom, without the constant.

    Examples
    --------
    >>> line = Curve((np.array([0.0, 1.0]),), np.array([[[1.0, 3.0]], [[2.0, 2.0]]]), 1, "")
    >>> line(np.array([[0.5, 2.0]]))
    array([2., 5.])
    """

    grid: tuple[Floats, ...]
    tables: Floats
    df: float
    description: str
    by: By = ""
    period: float | None = None

    def __call__(self, points: Floats, derivative: int = 0) -> Floats:
        """The term at ``points`` (variables, m). Past the grid it continues as a straight line."""
        values = self._read(points, derivative)
        return values * points[-1] if self.by == "number" else values

    def centred(self, points: Floats, weights: Floats | None) -> tuple["Curve", Floats]:
        """The curve with each level's mean over the ``points`` taken off, and its values there."""
        values = self._read(points, 0)
        if self.by == "factor":
            cells = Cells(points[-1].astype(np.intp), self.tables.shape[1])
            means = cells.means(values, weights)
            values -= cells.expand(means)
        else:
            means = np.array([average(values, weights)])
            values -= means
            values = weigh(values, points[-1] if self.by else None)
        tables = self.tables.copy()
        tables[0] = (tables[0].T - means).T
        return replace(self, tables=tables), values

    def _read(self, points: Floats, derivative: int) -> Floats:
        table, m = self.tables[derivative], points.shape[1]
        grid, values = self.grid, np.empty(m)
        if len(grid) == 1:  # a further node at each end sets the slope past the grid
            reach = grid[0][-1] - grid[0][0]
            grid = (np.concatenate([grid[0][:1] - reach, grid[0], grid[0][-1:] + reach]),)
            rises = self.tables[1][:, [0, -1]] * (reach * (not derivative))
            table = np.hstack([table[:, :1] - rises[:, :1], table, table[:, -1:] + rises[:, 1:]])
        rulers, flat = [Ruler(axis, m) for axis in grid], table.ravel()
        steps = flat[1:] - flat[:-1]
        for rows in row_blocks(m, 4):
            at = points[:, rows] if self.period is None else points[:1, rows] % self.period
            corner, along = rulers[0].place(at[0])
            if self.by == "factor":
                corner += points[-1, rows].astype(np.intp) * len(grid[0])
            if len(grid) == 1:
                values[rows] = flat.take(corner) + along * steps.take(corner)
                continue
            column, across = rulers[1].place(at[1])
            corner = corner * len(grid[1]) + column
            near, far = (
                flat.take(c) + across * steps.take(c) for c in (corner, corner + len(grid[1]))
            )
            values[rows] = near + along * (far - near)
        return values


def tabulate(term: Term, coef: Floats, df: float) -> Curve:
    """The function with these coefficients, up to a constant."""
    tables = [term.tables(coef, derivative) for derivative in range(1 + len(term.grid))]
    return Curve(term.grid, np.array(tables), df, term.description, term.by, term.period)
