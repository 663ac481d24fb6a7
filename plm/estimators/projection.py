"""The projection H on the adjustment, which is taken out of the regressors and the outcome."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plm.core.arrays import Floats, blockwise, inner, row_blocks, row_sets, weigh
from plm.core.design import inverse_root, leverages
from plm.engine.basis import Basis

LEAST = 0.02  # with less than this share of its variance left, a residual says nothing
# A mean leverage below this stands for each row's. All of it adds a quarter per cent to an error.
SLIGHT = 0.005


@dataclass(frozen=True, eq=False)
class Projection:
    """The columns [x, y], regressed on the first few modes of each term, and on any dummies.

    Attributes
    ----------
    basis, root
        ``B root`` is an orthonormal basis of those modes. The dummies are the basis's effects.
    residuals
        What H leaves of each column, (p + 1, n).
    """

    basis: Basis
    root: Floats
    residuals: Floats

    @property
    def rank(self) -> int:
        """The degrees of freedom of H, with the dummies but without the intercept."""
        return self.root.shape[1] + self.basis.absorbed

    @cached_property
    def moments(self) -> Floats:
        """The Gram matrix of the residuals."""
        return inner(self.residuals, self.residuals, self.basis.weights)

    @cached_property
    def leverage(self) -> Floats | float:
        """The diagonal of H, without the intercept."""
        basis = self.basis
        own: Floats | float = self.root.shape[1] / basis.n
        if own > SLIGHT:
            own = leverages(basis.design, self.root, basis.weights, basis.n)
        return own if basis.effects is None else own + basis.effects.leverage

    @cached_property
    def slopes(self) -> Floats:
        """The regressors' coefficients in least squares of the outcome on them and H."""
        return self.inverse @ self.moments[-1, :-1]

    @cached_property
    def combination(self) -> Floats:
        """What makes ``y - x'beta`` of the columns, with those slopes."""
        return np.concatenate([-self.slopes, [1.0]])

    @cached_property
    def errors(self) -> Floats:
        """The residuals of that fit, scaled to weight 1."""
        return weigh(self.combination @ self.residuals, self.basis.roots)

    @cached_property
    def influence(self) -> Floats:
        """The map from errors of weight 1 to those of the mean of y and of the `slopes`."""
        return influence(self.inverse, self.residuals[:-1], self.basis)

    @cached_property
    def own_leverage(self) -> Floats:
        """What the regressors add to `leverage`."""
        both = np.einsum("ij,ij->j", self.influence[1:], self.residuals[:-1])
        return weigh(both, self.basis.roots)

    @cached_property
    def squares(self) -> Floats:
        """Estimates of each error's variance at weight 1, as if its row had no say in beta."""
        n = self.basis.n
        inflation = n / max(n - self.rank - len(self.residuals), 1)
        return blockwise(
            lambda e, h: np.square(e / kept(h)) * inflation + 1e-24, self.errors, self.own_leverage
        )

    @cached_property
    def error_variances(self) -> Floats:
        """For each coefficient, the mean of `squares` over the rows that bear on it."""
        return mean_where(self.influence[1:], self.squares)

    @cached_property
    def inverse(self) -> Floats:
        """A generalised inverse of the regressors' `moments`."""
        root = inverse_root(self.moments[:-1, :-1])
        return root @ root.T

    def leave(self, columns: Floats) -> Floats:
        """``(I - H) columns``, for other centred ``columns`` (c, n)."""
        return _leave(self.basis, self.root, columns, True)


def influence(inverse: Floats, instruments: Floats, basis: Basis) -> Floats:
    """G, for the mean of y and for ``beta = inverse @ instruments @ (weights * y)``."""
    found = np.empty((len(instruments) + 1, basis.n))
    found[0] = 1 / basis.n
    np.dot(inverse, instruments, out=found[1:])
    return found if basis.roots is None else np.multiply(found, basis.roots, out=found)


def mean_where(influence: Floats, squares: Floats) -> Floats:
    """The means of ``squares``, weighted by the square of each coefficient's ``influence``."""
    total, mass = np.zeros((2, len(influence)))
    for rows in row_blocks(len(squares), len(influence)):
        own = influence[:, rows]
        total, mass = total + (own * own) @ squares[rows], mass + np.vecdot(own, own)
    return total / (mass + 1e-300)


def kept(leverage: Floats | float) -> Floats:
    """The share of each error's variance that its residual has kept."""
    return np.maximum(1 - leverage, LEAST)


def project(
    basis: Basis, sizes: Iterable[int], columns: Floats, absorb: bool = False
) -> Projection:
    """Regress the centred ``columns`` on so many modes of each term.

    Unless asked to ``absorb`` the basis's effects, it takes the columns to be free of them.
    """
    root = basis.leading(sizes)
    return Projection(basis, root, _leave(basis, root, columns, absorb))


def _leave(basis: Basis, root: Floats, columns: Floats, absorb: bool) -> Floats:
    if absorb and basis.effects is not None:
        left = columns = columns.copy()
        basis.effects.remove(columns)
    else:
        left = np.empty_like(columns)
    coef = basis.score(columns) @ root @ root.T
    for rows in row_sets(*left.shape):
        np.subtract(columns[rows], basis.design.expand(coef[rows]), out=left[rows])
    return left
