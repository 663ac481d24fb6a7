"""The covariance of the coefficients: one sandwich, on residuals scaled up for their leverage.

By row it is HC2 (MacKinnon and White, 1985), by cluster CR2 (Bell and McCaffrey, 2002), and in time
the sum of Newey and West (1987) over HC2's scores.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from plm.core.arrays import Bools, Floats, Ints, blockwise, inner, weigh
from plm.core.cells import Cells
from plm.core.dependence import Dependence
from plm.core.design import Augmented, inverse_root
from plm.estimators.linear import LinearFit
from plm.estimators.projection import LEAST, Projection, kept
from plm.inference.covariance import LARGE, ROUNDING, Covariance, batches, lengths


def estimate_covariance(
    fit: LinearFit, dependence: Dependence, robust: bool, units: Floats
) -> Covariance:
    """The covariance of ``units @ (mean of y, beta)``."""
    return join(one_way_covariances(fit, dependence, robust, units), dependence)


def one_way_covariances(
    fit: LinearFit, dependence: Dependence, robust: bool, units: Floats
) -> list[Covariance]:
    """The covariance under each of the dependence's ways."""
    return [_one_way(fit, way, robust, units) for way in dependence.ways]


def join(ways: list[Covariance], dependence: Dependence) -> Covariance:
    """Their combination, with the degrees of freedom of the way that has fewest clusters."""
    return replace(ways[0], standard=dependence.combine([way.standard for way in ways]))


def _one_way(fit: LinearFit, dependence: Dependence, robust: bool, units: Floats) -> Covariance:
    k, n = fit.influence.shape
    room = max(n - fit.spent, 0.5)
    plain = fit.variance * fit.gram
    result = Covariance(plain, units, fit.influence, 1 / room)
    if dependence.clustered:
        result = _by_cluster(fit, dependence, result)
    elif robust:
        result = _by_row(fit, dependence, result)
    standard = result.standard + ROUNDING**2 * np.eye(k)
    if fit.projection.basis.effects is not None and dependence.groups is not None:
        # Residuals sum to zero within a level, so the sandwich cannot see the error in their mean.
        standard[0, 0] = max(standard[0, 0], plain[0, 0])
    return replace(result, standard=standard)


def _by_row(fit: LinearFit, dependence: Dependence, plain: Covariance) -> Covariance:
    """HC2, or with lags Newey and West's sum over HC2 scores."""
    influence, n, left = fit.influence, len(fit.residuals), blockwise(kept, fit.leverage)
    squares = blockwise(lambda e, share: e * e / share, fit.residuals, left)
    unseen = _unseen(fit, left == LEAST)
    # The adjustment's share of the leverage costs every contrast alike.
    share = max(1 - fit.projection.rank / n, LEAST)
    inflation = np.divide(kept(fit.projection.leverage), left, out=left)
    result = replace(plain, common=(1 / share - 1) / n, inflation=inflation)
    if dependence.groups is None:
        standard = inner(influence, influence, squares) + unseen
        return replace(
            result, standard=standard, plain=plain.standard if fit.variance > ROUNDING**2 else None
        )
    share, adjusted = min(1 / dependence.count, 1), np.copysign(np.sqrt(squares), fit.residuals)
    blocks = np.array([dependence.blocks(row * adjusted) for row in influence])
    # The scores sum to zero, which shrinks the sum over a window.
    standard = blocks @ blocks.T / (1 - share + share**2 / 3) + unseen
    windows = 3 / (share * (2 + dependence.window**-2))
    return replace(result, standard=standard, common=result.common + 1 / windows, windows=windows)


def _unseen(fit: LinearFit, exact: Bools) -> Floats:
    """What rows add that are fitted exactly, as a level's only one is, at the pooled variance."""
    influence = fit.influence.compress(exact, axis=1)
    return fit.variance * influence @ influence.T


def _by_cluster(fit: LinearFit, dependence: Dependence, plain: Covariance) -> Covariance:
    """CR2: each cluster's residuals are multiplied by ``(I - H_gg)^(-1/2)``.

    H is the projection on the intercept, the regressors and the regression spline. Dummies that
    are nested in the clusters need no correction, and others get a common factor.
    """
    (k, n), cells, residuals, projection = (
        fit.influence.shape,
        dependence.cells,
        fit.residuals,
        fit.projection,
    )
    whiten = inverse_root(fit.gram).T
    traces = cells.total(blockwise(lambda g: lengths(whiten @ g), fit.influence))
    inflation = 1 / kept(traces / k)
    adjusted = residuals * cells.expand(np.sqrt(inflation))

    rank, between, exact = projection.root.shape[1], 0.0, np.zeros(n, bool)
    large = traces + cells.counts * rank / n > LARGE
    for rows, real, q in _hat_roots(projection, cells, large) if large.any() else ():
        adjusted[rows[real]] = _inflate(q, residuals[rows])[real]
        exact[rows[real]] = np.vecdot(q, q)[real] > 1 - LEAST
        between += float(np.sum((real[:, None] @ q)[:, 0, :rank].T ** 2 / real.sum(axis=1)))
    scores = np.array([cells.total(row * adjusted) for row in fit.influence])
    if projection.basis.effects is not None:
        scores /= np.sqrt(projection.basis.effects.kept(cells))

    square, pairs = float(residuals @ residuals), float(cells.counts @ (cells.counts - 1.0))
    shared = np.sum(cells.total(residuals) ** 2) - square
    return replace(
        plain,
        standard=scores @ scores.T + _unseen(fit, exact),
        # The spline's degrees of freedom between clusters are lost to every contrast.
        common=1 / max(dependence.count - between, 1) - 1 / dependence.count,
        inflation=inflation,
        clusters=cells.codes,
        correlation=float(np.clip(shared / pairs * n / square, 0, 0.99)) if pairs * square else 0.0,
    )


def _hat_roots(
    projection: Projection, cells: Cells, wanted: Bools
) -> Iterator[tuple[Ints, Bools, Floats]]:
    """`batches` of rows, with q such that ``H_gg = qq'``. The spline's columns come first."""
    basis = projection.basis
    root = block_diag(projection.root, inverse_root(projection.moments[:-1, :-1]), np.zeros((0, 1)))
    read = Augmented(basis.design, projection.residuals[:-1]).reader(root)
    for _, rows, real in batches(cells, wanted):
        q = read(rows.ravel()).reshape(*rows.shape, -1)
        q[..., -1] = basis.n**-0.5  # the intercept
        q *= weigh(real, None if basis.roots is None else basis.roots[rows])[..., None]
        yield rows, real, q


def _inflate(q: Floats, residuals: Floats) -> Floats:
    """``(I - q q')^(-1/2) residuals`` for each of a batch.

    While the leverages are small, the binomial series is several times as quick. Otherwise it takes
    the smaller of two eigenproblems.
    """
    if (largest := np.einsum("gik,gik->g", q, q).max()) < 0.5:
        term, total = residuals[..., None], residuals.copy()
        for power in range(1, 1 + int(np.log(ROUNDING) / np.log(largest))):
            term = q @ (q.mT @ term) * (1 - 0.5 / power)
            total += term[..., 0]
        return total
    wide = q.shape[1] <= q.shape[2]
    values, vectors = np.linalg.eigh(q @ q.mT if wide else q.mT @ q)
    gains = kept(values) ** -0.5 - 1
    if not wide:
        vectors, gains = q @ vectors, gains / np.maximum(values, 1e-12)
    return residuals + (vectors @ (gains[..., None] * (vectors.mT @ residuals[..., None])))[..., 0]
