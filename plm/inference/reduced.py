"""The reduced form: the residual e and the endogenous regressors d, regressed on the instruments.

Everything exogenous is allowed for, and covariances are of the fit's own kind. A *mix* is a vector
a that stands for the column ``a'[e, d]``, in standard units.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.linalg import null_space

from plm.core.arrays import Floats
from plm.core.dependence import Dependence
from plm.engine.problem import Instruments
from plm.estimators.instruments import combined, exogenous
from plm.estimators.linear import LinearFit, least_squares
from plm.estimators.projection import Projection, kept
from plm.fitting.trip import Trip
from plm.inference.covariance import Covariance
from plm.inference.sandwich import join, one_way_covariances
from plm.inference.wald import TestResult, f_test, t_test, wald_statistic


@dataclass(frozen=True, eq=False)
class ReducedForm:
    """The instruments' coefficients for every mix, and their covariance.

    Attributes
    ----------
    coefs
        For e and each d, (1 + k, q).
    spreads
        Their covariances with each other under each way of clustering, (1 + k, 1 + k, ways, q, q).
    explained, noise
        The sums of squares and products of [e, d] that the instruments explain, and what those
        would be on average if the instruments were useless.
    """

    coefs: Floats
    spreads: Floats
    dependence: Dependence
    explained: Floats
    noise: Floats

    def ranked(self, mixes: Floats) -> Floats:
        """Uncorrelated mixes that span these (..., r, 1 + k), from the best explained to the least.

        Under equal variances the last is the residual of limited-information maximum likelihood.
        """
        mixes = np.linalg.qr(mixes.mT)[0].mT
        values, axes = np.linalg.eigh(mixes @ (self.explained + self.noise) @ mixes.mT)
        mixes = (
            axes / np.sqrt(np.maximum(values, 1e-16 * values[..., -1:]))[..., None, :]
        ).mT @ mixes
        return np.linalg.eigh(mixes @ self.noise @ mixes.mT)[1].mT @ mixes

    def distance(self, mixes: Floats) -> Floats:
        """How far the last mix's coefficients lie from any combination of the others', (m,).

        It is Wald's statistic, in the covariance of the last of the ``mixes`` (m, r, 1 + k).
        """
        last = mixes[:, -1]
        ways = np.tensordot(last[:, :, None] * last[:, None], self.spreads, 2)
        covariances = np.array([self.dependence.combine(each) for each in ways])
        # A mix that the instruments fit exactly has only rounding error, which may be negative.
        rounding = 1e-13 * np.abs(self.spreads).max() * np.vecdot(last, last)
        covariances += rounding[:, None, None] * np.eye(self.coefs.shape[1])
        coefs = mixes @ self.coefs
        products = coefs @ np.linalg.solve(covariances, coefs.mT)
        cross = products[:, :-1, -1:]
        fitted = cross.mT @ np.linalg.solve(products[:, :-1, :-1], cross)
        return np.maximum(products[:, -1, -1] - fitted[:, 0, 0], 0)


@dataclass(frozen=True, eq=False)
class Regressions:
    """Regressions of mixes on everything exogenous. e is the residual from the fit's ``coef``."""

    trip: Trip
    instruments: Instruments
    coef: Floats
    robust: bool

    @cached_property
    def reduced(self) -> ReducedForm:
        """A covariance is quadratic in the mix, so the sums of pairs of columns give all others."""
        q, size, dependence = len(self._own), len(self._columns), self.trip.dependence
        unit, coefs = np.eye(size), np.empty((size, q))
        spreads = np.empty((size, size, len(dependence.ways), q, q))
        for i in range(size):
            coef, _, spreads[i, i] = self._regress(unit[i])
            coefs[i] = coef[-q:]
        for i, j in combinations(range(size), 2):
            both = self._regress(unit[i] + unit[j])[2]
            spreads[i, j] = spreads[j, i] = (both - spreads[i, i] - spreads[j, j]) / 2
        inverse = np.linalg.inv(self._given @ self._projection.moments @ self._given.T)
        gram = np.linalg.inv(inverse[-q:, -q:])  # of what the rest leaves of the instruments
        noise = np.einsum("ijab,ab->ij", spreads[:, :, 0], gram)
        return ReducedForm(coefs, spreads, dependence, coefs @ gram @ coefs.T, noise)

    def apart(self, mix: Floats, others: Floats, null: str) -> TestResult:
        """The F test that a mix's coefficients are a combination of those of some others."""
        coef, covariance, _ = self._regress(mix / np.linalg.norm(mix))
        test = self._wald(coef, covariance, self._across(others) @ self._own)
        return f_test(null, test.statistic, test.df)

    def score_test(self, mix: Floats, others: Floats, null: str) -> TestResult:
        """`apart`, with a sandwich of the errors that the null implies, as in Hansen's J.

        The regression's own residuals fall just where an instrument seems to matter, so Wald's form
        rejects too often with many. The reference is Hotelling's, for the mean of the scores.
        """
        linear, dependence = self._fit(mix), self.trip.dependence
        basis, own = linear.projection.basis, self._own
        influence, coef = own @ linear.influence, linear.beta[-len(own) :]
        errors = linear.residuals + np.linalg.solve(own @ linear.gram @ own.T, coef) @ influence
        if dependence.clustered:
            share = 1.0 if basis.effects is None else basis.effects.kept(dependence.cells)
            errors /= np.sqrt(share * (1 - linear.projection.root.shape[1] / basis.n))
        else:
            errors /= np.sqrt(kept(linear.projection.leverage))
        errors /= np.sqrt(
            1 - (own.shape[1] - len(own)) / basis.n
        )  # the exogenous regressors' share
        rows = self._across(others)
        blocks = [way.blocks(rows @ influence * errors) for way in dependence.ways]
        covariance, r = dependence.combine([each @ each.T for each in blocks]), len(rows)
        count = min(dependence.count, basis.n)
        share = min(
            r * float(wald_statistic(rows @ coef, covariance, np.eye(r))) / count, 1 - 1e-12
        )
        left = max(count - r, 1)
        return f_test(null, share / (1 - share) * left / r, (r, left))

    def with_slope(self, test: TestResult) -> TestResult:
        """The test of a sole instrument, with its coefficient in the user's units."""
        space, (j,) = self.trip.space, self.instruments.endogenous
        scale = space.scales[j] / space.scales[space.p]
        slope = float(self.reduced.coefs[1, 0] * scale)
        return t_test(test.null, slope, abs(slope) / test.statistic**0.5, test.df[1], 0.95)

    def reference(self, others: Floats) -> tuple[float, float, float]:
        """The factor that makes e's `distance` from some mixes an F statistic, and its two df."""
        covariance, rows = self._of_residual, self._across(others) @ self._own
        ones = np.ones(rows.shape[1])
        probe = self._wald(ones, covariance, rows)
        wald = len(rows) * float(wald_statistic(ones, covariance.standard, rows))
        return probe.statistic / wald, *probe.df

    def _across(self, others: Floats) -> Floats:
        """The contrasts of the instruments' coefficients that are zero for some mixes."""
        return null_space(others @ self.reduced.coefs).T

    def _fit(self, mix: Floats) -> LinearFit:
        both = np.vstack([self._given, mix @ self._columns])
        return least_squares(combined(self._projection, both))

    def _regress(self, mix: Floats) -> tuple[Floats, Covariance, Floats]:
        """The coefficients, their covariance, and that of the instruments' under each way."""
        linear, dependence = self._fit(mix), self.trip.dependence
        ways = one_way_covariances(linear, dependence, self.robust, np.eye(len(linear.gram)))
        own = self._own @ np.array([way.standard for way in ways]) @ self._own.T
        return np.append(0.0, linear.beta), join(ways, dependence), own

    def _wald(self, coef: Floats, covariance: Covariance, rows: Floats) -> TestResult:
        try:
            return covariance.wald(coef, rows, np.zeros(len(rows)), "", 0.95)
        except ValueError as error:
            raise ValueError(
                f"{len(self._own)} instruments are too many to judge on so few clusters or "
                "periods. Use fewer."
            ) from error

    @cached_property
    def _of_residual(self) -> Covariance:
        return self._regress(np.eye(len(self._columns))[0])[1]

    @property
    def _projection(self) -> Projection:
        return self.trip.adjustment.projection

    @property
    def _renumbered(self) -> Instruments:
        return self.trip.space.renumbered(self.instruments)

    @cached_property
    def _given(self) -> Floats:
        """The exogenous regressors and the instruments, as combinations of [x, z, y]."""
        return np.eye(len(self._projection.moments))[exogenous(self._projection, self._renumbered)]

    @cached_property
    def _columns(self) -> Floats:
        """Likewise e and each d."""
        beta = (self.coef / self.trip.space.units.diagonal())[1 + self.trip.space.slopes]
        residual = np.concatenate([-beta, np.zeros(len(self._own)), [1.0]])
        return np.vstack([residual, np.eye(len(residual))[list(self._renumbered.endogenous)]])

    @cached_property
    def _own(self) -> Floats:
        """What picks the instruments' coefficients from those of a regression."""
        return np.eye(len(self._given) + 1)[-len(self.instruments.names) :]
