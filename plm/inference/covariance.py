"""An estimated covariance of the coefficients, and the tests that allow for its own noise.

Degrees of freedom match the variance of the estimate to that of a Wishart matrix, with the terms of
the sandwich taken to be independent. A joint test has the scaling of Hotelling's T^2, as in
Pustejovsky and Tipton (2018).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plm.core.arrays import Bools, Floats, Ints, row_blocks, row_sets
from plm.core.cells import Cells
from plm.core.design import inverse_root, square_root
from plm.inference.wald import (
    TestResult,
    f_test,
    independent_restrictions,
    sandwich,
    t_test,
    wald_statistic,
)

ROUNDING = 1e-10  # in standard units, no standard error is smaller
LARGE = 0.02  # a cluster with less leverage needs only a scalar correction


@dataclass(frozen=True)
class Covariance:
    """An estimated covariance, with what is needed to judge its own noise.

    Attributes
    ----------
    standard
        The covariance in standard units, where it is well conditioned.
    units
        The linear map from standard units to the coefficients.
    influence
        The map (k, n) from errors of weight 1 to errors of the estimates in standard units.
    common
        The part of ``1 / df`` that is the same for every contrast.
    inflation
        For each row or cluster, the factor by which leverage adds to the noise of its term.
        ``None`` for the iid covariance, which has no such terms.
    correlation
        The estimated correlation of errors within a cluster (Imbens and Kolesar, 2016).
    windows
        The effective number of independent stretches of time, under HAC.
    plain
        The iid covariance, where ``standard`` is the robust one. If the latter is larger, the
        most influential rows are also the noisiest, and the estimate rests on fewer of them.
    """

    standard: Floats
    units: Floats
    influence: Floats
    common: float
    inflation: Floats | None = None
    clusters: Ints | None = None
    correlation: float = 0.0
    windows: float = np.inf
    plain: Floats | None = None

    @property
    def matrix(self) -> Floats:
        """The covariance of the coefficients."""
        return self.units @ self.standard @ self.units.T

    @cached_property
    def df(self) -> Floats:
        """The degrees of freedom of each t statistic."""
        return self.degrees(self.units)

    def degrees(self, contrasts: Floats) -> Floats:
        """Satterthwaite's degrees of freedom for ``contrasts`` (m, k) in standard units."""
        noise, total = np.zeros((2, len(contrasts)))
        if self.inflation is not None:
            for some, terms, parts in self._parts(contrasts, len(self.inflation)):
                noise[some] += parts**2 @ self.inflation[terms]
                total[some] += parts.sum(axis=1)
        noise /= total**2 + 1e-300
        if self.plain is not None:
            own, plain = (
                np.vecdot(contrasts @ each, contrasts) for each in (self.standard, self.plain)
            )
            noise *= np.maximum(own / (plain + 1e-300), 1)
        return np.maximum(1 / (self.common + noise + 1e-12), 1)

    def _parts(self, contrasts: Floats, count: int) -> Iterator[tuple[slice, slice, Floats]]:
        """Some contrasts, some of the ``count`` rows or clusters, and their parts of a variance."""
        if self.clusters is None:
            for rows in row_blocks(count, len(contrasts)):
                yield slice(None), rows, (contrasts @ self.influence[:, rows]) ** 2
            return
        cells, rho = Cells(self.clusters, count), self.correlation
        for some in row_sets(len(contrasts), len(self.clusters)):
            g = contrasts[some] @ self.influence
            yield some, slice(None), (1 - rho) * cells.total(g * g) + rho * cells.total(g) ** 2

    @cached_property
    def condensed(self) -> "Covariance":
        """A stand-in with nearly the same `degrees`, which it gives quickly for many contrasts.

        Each row or cluster of large leverage keeps its share, and the others become one.
        """
        if self.inflation is None:
            return self
        g, rho, k = self.influence, self.correlation, len(self.influence)
        codes = np.arange(g.shape[1]) if self.clusters is None else self.clusters
        cells = Cells(codes, len(self.inflation))
        sums = np.sqrt(rho) * cells.total(g) if rho else np.zeros((k, cells.size))
        whole = (1 - rho) * g @ g.T + sums @ sums.T
        root = inverse_root(whole).T
        traces = (1 - rho) * cells.total(lengths(root @ g)) + lengths(root @ sums)
        large, roots, units = traces > LARGE, [], []
        for some, rows, real in batches(cells, large):
            own = np.sqrt(1 - rho) * g.T[rows] * real[..., None]
            roots += [*np.linalg.qr(np.concatenate([own, sums.T[some, None]], axis=1), "r")]
            units += [*some]
        roots.append(square_root(whole - sum((each.T @ each for each in roots), 0 * whole)))
        rest = traces[~large]
        inflation = np.append(
            self.inflation[units], rest**2 @ self.inflation[~large] / (rest.sum() ** 2 + 1e-300)
        )
        clusters = np.arange(len(roots)).repeat([len(each) for each in roots])
        influence = np.vstack(roots).T
        return replace(
            self, influence=influence, inflation=inflation, clusters=clusters, correlation=0
        )

    def wald(self, coef: Floats, C: Floats, c: Floats, null: str, level: float) -> TestResult:
        """The F test of ``C coef = c``. One restriction also gets its confidence interval."""
        kept = independent_restrictions(C, c, np.diag(self.units))
        gap, contrasts = C[kept] @ coef - c[kept], C[kept] @ self.units
        # Restate the restrictions as orthonormal ones, which keeps their covariance invertible.
        basis, triangle = np.linalg.qr(contrasts.T)
        gap, middle, q = np.linalg.solve(triangle.T, gap), basis.T @ self.standard @ basis, len(gap)
        scatter, pieces = self._noise(basis)
        if self.plain is not None:
            scatter *= max(np.trace(np.linalg.solve(basis.T @ self.plain @ basis, middle)) / q, 1)
        shrink = 1 - (q - 1) / pieces
        df = max(shrink / (self.common + scatter / (q * (q + 1))), 1)
        if q == 1:
            se = abs(triangle.item()) * np.sqrt(max(middle.item(), ROUNDING**2))
            return t_test(null, float(C[kept[0]] @ coef), float(se), df, level, c[kept[0]])
        if shrink <= 0 or np.linalg.matrix_rank(middle, hermitian=True) < q:
            raise ValueError(
                f"{q} restrictions are too many to test jointly: their covariance rests on too "
                "few independent clusters, periods or rows. Test fewer at a time."
            )
        return f_test(null, float(wald_statistic(gap, middle, np.eye(q))) * shrink, (q, df))

    def _noise(self, contrasts: Floats) -> tuple[float, float]:
        """How noisy the estimated covariance of ``contrasts`` is, once scaled to have mean I.

        Returns the summed variances of its entries, and its effective number of terms.
        """
        if self.inflation is None:
            return 0.0, np.inf
        g = contrasts.T @ self.influence
        if self.clusters is None:
            traces = lengths(inverse_root(g @ g.T).T @ g)
            squares = traces**2
        else:
            rho, cells = self.correlation, Cells(self.clusters, len(self.inflation))
            sums = cells.total(g)
            root = inverse_root((1 - rho) * g @ g.T + rho * sums @ sums.T).T
            g, sums = np.sqrt(1 - rho) * root @ g, np.sqrt(rho) * root @ sums
            traces = cells.total(lengths(g)) + lengths(sums)
            squares = traces**2
            for some, rows, real in batches(cells, traces > LARGE / 10 * len(g)):
                own = np.concatenate([g.T[rows] * real[..., None], sums.T[some, None]], axis=1)
                squares[some] = (sandwich(own) ** 2).sum(axis=(1, 2))
        pieces = min(len(g) ** 2 / float(traces @ traces), self.windows)
        return float((traces**2 + squares) @ self.inflation), float(pieces)


def batches(cells: Cells, wanted: Bools) -> Iterator[tuple[Ints, Ints, Bools]]:
    """Wanted clusters of like size, some at a time, and their rows, (clusters, size).

    The shorter ones are padded, so the third array says which of those rows count.
    """
    if not wanted.any():
        return
    order, starts = np.argsort(cells.codes), cells.counts.cumsum() - cells.counts
    classes = np.log(cells.counts + 4) // 0.25  # sizes within a class differ by about a quarter
    wanted = wanted & (cells.counts > 0)
    for each in sorted(set(classes[wanted].tolist())):
        alike = (wanted & (classes == each)).nonzero()[0]
        steps = np.arange(cells.counts[alike].max())
        batch = max(8192 // len(steps), 1)
        for some in (alike[i : i + batch] for i in range(0, len(alike), batch)):
            rows = order.take(starts[some, None] + steps, mode="clip")
            yield some, rows, steps < cells.counts[some, None]


def lengths(g: Floats) -> Floats:
    """The squared length of each column."""
    return np.einsum("ij,ij->j", g, g)
