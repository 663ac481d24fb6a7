"""Penalised least squares for all terms together, with the smoothing chosen by REML.

The data enter only through their `Equations`: a score with mean ``G coef`` and covariance M. With
``M = sigma^2 G`` this is the usual mixed model. Any other M makes the same criterion respect survey
weights and wild rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import orth
from scipy.optimize import nnls
from scipy.special import chdtrc

from plm.core.arrays import Floats
from plm.core.design import inverse_root
from plm.engine.basis import Basis
from plm.engine.equations import Equations
from plm.engine.reml import choose_variances, gain
from plm.terms.shape import constraints


@dataclass(frozen=True, eq=False)
class Solution:
    """A penalised fit.

    Attributes
    ----------
    operator
        The linear map from the score to the coefficients.
    variances
        For each term, the variance of each of its priors.
    detectable
        For each of those, the variance that would add one degree of freedom to the fit.
    """

    basis: Basis
    equations: Equations
    coef: Floats
    operator: Floats
    variances: Sequence[Floats]
    detectable: Sequence[Floats]

    @cached_property
    def edf(self) -> Floats:
        """The effective degrees of freedom of each term."""
        shares = np.vecdot(self.operator, self.equations.gram)
        return np.array([max(shares[span].sum(), 0) for span in self.basis.spans])

    def widened(self, df: float, factor: float = 1.0) -> list[Floats]:
        """The variances times ``factor``, plus what would add ``df`` to each curve."""
        pieces = zip(self.basis.terms, self.variances, self.detectable, strict=True)
        return [factor * own + df * t.levels * more / max(len(more), 1) for t, own, more in pieces]

    def prior(self, variances: Sequence[Floats] | None = None) -> Floats:
        """The covariance of the penalised coefficients, under its own or other ``variances``."""
        pieces = zip(self.basis.terms, variances or self.variances, strict=True)
        return self.basis.stack([term.covariance(each) for term, each in pieces])

    def bias(self, variances: Sequence[Floats] | None = None) -> Floats:
        """The mean square of the smoothing bias in ``coef``, over curves from the `prior`."""
        missed = np.eye(len(self.coef)) - self.operator @ self.equations.gram
        return missed @ self.prior(variances) @ missed.T


def solve(
    basis: Basis, equations: Equations, variances: Sequence[Floats] | None = None
) -> Solution:
    """Fit the terms. The ``variances`` of their priors are chosen by REML unless they are given."""
    root = equations.root
    # These have the law data = loads @ coef + unit noise.
    loads, data = root.T @ equations.gram, equations.score @ root
    free = basis.free
    seen = loads @ free
    whiten = inverse_root(seen.T @ seen)
    free, seen = free @ whiten, seen @ whiten
    rest = loads - seen @ (seen.T @ loads)
    detectable: Sequence[Floats] = ()
    if variances is None:
        variances, detectable = choose_variances(basis, loads, rest, data)

    operator = np.matmul(*gain(basis, rest, variances, root.T))
    operator += free @ (seen.T @ root.T - seen.T @ loads @ operator)
    return Solution(basis, equations, operator @ equations.score, operator, variances, detectable)


def constrain(solution: Solution) -> tuple[Floats, Floats, float]:
    """The likeliest coefficients that give each term its shape, and the terms' degrees of freedom.

    A constraint that binds takes away a degree of freedom. Last comes the p-value of the change,
    on as many degrees of freedom as were taken.
    """
    basis, operator = solution.basis, solution.operator
    shaped = [(t, span) for t, span in zip(basis.terms, basis.spans, strict=True) if t.shape]
    if not shaped:
        return solution.coef, solution.edf, 1.0
    # Under the fitted priors alone, too few directions might be open to reach the shape.
    posterior = operator @ solution.equations.meat @ operator.T + solution.bias(solution.widened(1))
    values, vectors = np.linalg.eigh(posterior)
    scales = np.sqrt(np.maximum(values, 1e-12 * values[-1] + 1e-300))
    root, whiten = vectors * scales, vectors.T / scales[:, None]
    cone = np.vstack([constraints(term) @ root[span] for term, span in shaped])
    cone /= np.linalg.norm(cone, axis=1, keepdims=True)
    # In these units the posterior is a sphere, and the answer is a projection on the cone.
    forces = nnls(-cone.T, whiten @ solution.coef, maxiter=100 * len(cone))[0]
    held, change = orth(cone[forces > 0].T), forces @ cone
    edf = replace(solution, operator=operator - root @ held @ (held.T @ whiten @ operator)).edf
    pvalue = chdtrc(max(solution.edf.sum() - edf.sum(), 1), change @ change)
    return root @ (whiten @ solution.coef + change), edf, float(pvalue)
