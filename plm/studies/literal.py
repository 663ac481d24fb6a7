"""The default estimator as the book defines it, in dense matrices, for one smooth curve.

Rows are independent, unweighted and sorted by u, whose values are distinct. The curve gains no
jumps, peaks or finer basis, and the slopes' error makes no bend in it.
Only the tuning constants come from the package.
"""

from collections.abc import Collection

import numpy as np
from scipy import stats
from scipy.fft import dct
from scipy.interpolate import BSpline
from scipy.linalg import orth, sqrtm
from scipy.ndimage import uniform_filter1d

from plm.adaptive.signal import WINDOW
from plm.core.arrays import Floats
from plm.core.bins import WIDEST_GAP
from plm.engine.equations import OUTLIER_SHARE, OUTLYING
from plm.engine.reml import GAMMA, STEPS
from plm.estimators.adjustment import FLOOR, SHARE
from plm.estimators.layers import (
    CLEAR,
    CLIFF_LEVEL,
    LEVEL,
    LONGEST,
    TOLERATED_BIAS,
    TOLERATED_LOSS,
    WALK,
)
from plm.estimators.projection import LEAST
from plm.inference.bands import WIDER
from plm.inference.noise import LEAST_KEPT
from plm.terms.spline import FREQUENCIES, INTERVALS

RULES = ("precision", "regressors", "change", "tail")


def blur(v: Floats, reach: int) -> Floats:
    """A running mean, taken twice."""
    return uniform_filter1d(uniform_filter1d(v, 2 * reach + 1), 2 * reach + 1)


def splines(u: Floats, intervals: int) -> tuple[Floats, Floats]:
    """The centred cubic B-splines B, and the place at which each is centred."""
    gaps = np.diff(u)
    typical = np.exp(blur(np.log(gaps), len(gaps) // 12))
    steps = np.minimum(gaps / typical, WIDEST_GAP) * typical ** (1 / 3)
    progress = np.append(0, steps.cumsum()) / steps.sum()
    knots = np.interp(np.arange(-3, intervals + 4) / intervals, progress, u)
    B = BSpline(knots, np.eye(intervals + 3), 3)(u)
    return B - B.mean(axis=0), (knots[1:-3] + knots[2:-2] + knots[3:-1]) / 3


def leave(u: Floats, size: int, columns: Floats) -> tuple[Floats, Floats]:
    """(I - H) columns and the diagonal of H, for an adjustment of this size."""
    B, places = splines(u, max(INTERVALS, size - 2))
    bends = np.diff(np.eye(len(places)), 2, axis=0)
    modes = np.linalg.eigh(bends.T @ bends)[1][:, 2 : size + 1]
    Q = np.linalg.qr(np.column_stack([np.ones(len(u)), u, B @ modes]))[0]
    return columns - Q @ (Q.T @ columns), (Q**2).sum(axis=1)


def adjust(y: Floats, X: Floats, u: Floats, rules: Collection[str] = RULES) -> int:
    """The size K of the adjustment, under these rules."""
    n, p = X.shape
    K, top = round((n - p - 1) ** FLOOR), int(SHARE * (n - 1 - p))
    tail = np.zeros(p)
    while top > K:
        sizes = [K]
        while sizes[-1] < top:
            sizes.append(2 * sizes[-1] if 3 * sizes[-1] <= top else top)
        left = leave(u, K, np.column_stack([X, y]))[0]
        waves, df = dct(left, axis=0, norm="ortho"), n - 1 - np.array(sizes)
        rest = [left, *(waves[size + 1 :] for size in sizes[1:])]
        beta = np.array([np.linalg.lstsq(r[:, :p], r[:, p])[0] for r in rest])
        unit = np.array([np.linalg.inv(r[:, :p].T @ r[:, :p]).diagonal() for r in rest])
        rss = np.array([np.linalg.lstsq(r[:, :p], r[:, p])[1][0] for r in rest])
        asks = dict.fromkeys(RULES, 0)

        logs = np.log(rss / (df - p)) + np.log(unit).mean(axis=1)
        asks["precision"] = int(np.argmax(logs <= logs.min() + TOLERATED_LOSS))

        counts, level = np.diff([0, *sizes[1:]])[:, None], LEVEL / p / (len(sizes) - 1)
        squares = -np.diff(1 / unit, axis=0) / counts
        sparse = stats.kurtosis(left[:, :p]).clip(0) / n
        free = 1 / (1 / counts + sparse)
        above = squares * unit[-1] * df[-1] > stats.f.isf(level, free, df[-1])
        shown = above & ~above[-1]
        cliff = WALK * stats.f.ppf(1 - CLIFF_LEVEL / p, counts[:-1], counts[1:])
        shown[:-1] |= squares[:-1] > cliff * squares[1:]
        asks["regressors"] = np.flatnonzero(shown.any(axis=1)).max(initial=-1) + 1

        G = np.linalg.pinv(left[:, :p]).T
        e = (left[:, p] - left[:, :p] @ beta[0]) / (1 - (G * left[:, :p]).sum(axis=1))
        noise = e**2 @ G**2 / unit[0] * n / (df[0] - p)
        z, tails = stats.t.isf(level / 2, 1 / (1 / (df[0] - p) + sparse)), [tail]
        for j in range(len(sizes) - 1):
            change = beta[j] - beta[j + 1 :]
            tolerated = TOLERATED_BIAS * np.sqrt(noise * unit[j])
            error = np.sqrt(noise * (unit[j + 1 :] - unit[j]))
            margin = np.maximum(z * error, tolerated)
            real, along = abs(change) > margin, np.sign(tail) * change[0]
            likely = (abs(tail) > tolerated) & (along > abs(tail) / 2 - margin[0])
            more = np.where(along > CLEAR * error[0], change[0], tail / 2)
            tails.append(tail := np.where(likely, more, real.any(axis=0) * change[0]))
            asks["change"] = j + 1 if real.any() else asks["change"]
            asks["tail"] = j + 1 if tail.any() else asks["tail"]

        step = min(max((asks[rule] for rule in rules), default=0), LONGEST)
        if step == 0:
            break
        K, tail = sizes[step], tails[step]
    return K


def slopes(y: Floats, X: Floats, u: Floats, K: int) -> tuple[Floats, Floats, Floats, Floats]:
    """The slopes; the weights G of the mean and the slopes; residuals; and HC2."""
    left, leverage = leave(u, K, np.column_stack([X, y]))
    W = left[:, :-1]
    G = np.column_stack([np.full(len(y), 1 / len(y)), W @ np.linalg.inv(W.T @ X)])
    beta = G[:, 1:].T @ y
    e = left[:, -1] - W @ beta
    leverage += (G[:, 1:] * W).sum(axis=1)
    return beta, G, e, G.T * (e**2 / np.maximum(1 - leverage, LEAST)) @ G


def priors(u: Floats, places: Floats) -> list[Floats]:
    """The six covariances whose sum is the prior for the B-splines' coefficients."""
    t, middles = (places - u[0]) / np.ptp(u), (places[1:] + places[:-1]) / 2
    shares = np.interp(middles, u, (np.arange(len(u)) + 0.5) / len(u))
    mass = np.diff([0, *shares, 1])
    ranks = np.append(0, np.exp(blur(np.log(mass[1:] + mass[:-1]), 1)).cumsum())
    ranks /= ranks[-1]
    half = (t + ranks) / 2
    lines = np.column_stack([np.ones(len(t)), half])
    off = np.eye(len(t)) - lines @ np.linalg.solve(lines.T * mass @ lines, lines.T * mass)
    median = np.interp(0.5, ranks, t)
    near = min(median, 1 - median)
    shift = near**2 / max(1 - 2 * near, 1e-3)
    shift = min(shift, u[0] / np.ptp(u)) if median < 0.5 and u[0] > 0 else shift
    logged = np.log1p((t if median < 0.5 else 1 - t) / shift)
    return [
        off @ abs(half[:, None] - half) ** 3 @ off.T,
        1 - abs(ranks[:, None] - ranks),
        np.outer(logged, logged),
        *(np.exp(-((rate * (t[:, None] - t)) ** 2) / 2) for rate in FREQUENCIES),
    ]


def curve(y: Floats, X: Floats, u: Floats, K: int) -> tuple[Floats, Floats]:
    """The curve at each row, and its standard error."""
    (n, p), (beta, G, e, hc2) = X.shape, slopes(y, X, u, K)
    (B, places), r = splines(u, INTERVALS), y - y.mean() - (X - X.mean(axis=0)) @ beta
    Q, line = orth(B, 1e-9), (u - u.mean())[:, None] / u.std()
    kernels = [Q.T @ B @ prior @ B.T @ Q for prior in priors(u, places)]
    variance = e @ e / (n - 1 - p - K)
    wild = OUTLIER_SHARE * np.maximum(e**2 - OUTLYING**2 * variance, 0)
    M, free, data = Q.T * (variance + wild) @ Q, Q.T @ line, Q.T @ r

    def precision(tau: Floats) -> Floats:
        inverse = np.linalg.inv(M + np.tensordot(tau, kernels, 1))
        return inverse - inverse @ free @ free.T @ inverse / (free.T @ inverse @ free)

    def moments(tau: Floats) -> Floats:
        P = precision(tau)
        return np.array([[data @ P @ k @ P @ data, np.trace(P @ k)] for k in kernels]).T

    paid, spent = moments(np.zeros(6))
    tau = np.maximum(paid / spent, 1) / spent / 6
    for step in STEPS:
        paid, spent = moments(tau)
        tau = tau * (paid / (GAMMA * spent)) ** step
    f = Q @ (data - M @ precision(tau) @ data)
    f += line @ line.T @ (r - f) / n

    wider = WIDER * (tau + 1 / spent / 6)
    S = Q @ (np.eye(len(M)) - M @ precision(wider)) @ Q.T
    S += line @ (line.T - line.T @ S) / n
    missed = Q - S @ Q
    bias = missed @ np.tensordot(wider, kernels, 1) @ missed.T
    e = r - S @ r
    kept = np.maximum(1 - (S**2).sum(axis=1), LEAST_KEPT)
    local = blur(e**2, WINDOW // 2) * n / (n - 1 - p - S.trace())
    omega = ((e / kept) ** 2 * n / (n - 1 - p) + local) / 2
    whitened = G @ np.linalg.inv(root := sqrtm(hc2))
    shared = S * omega @ whitened @ np.linalg.inv(sqrtm(whitened.T * omega @ whitened))
    carried = shared - S @ X @ root[1:]
    noise = S**2 @ omega - (shared**2).sum(axis=1) + (carried**2).sum(axis=1)
    return f, np.sqrt((S @ r - f) ** 2 + noise + bias.diagonal())
