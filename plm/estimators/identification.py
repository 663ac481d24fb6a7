"""Refusing, by name, the coefficients and curves that the data cannot determine.

Regressors lie along the first axis here, centred and of unit variance.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np

from plm.core.arrays import Bools, Floats, inner
from plm.core.bins import Bins
from plm.core.design import inverse_root
from plm.engine.basis import Basis
from plm.terms.smooth import Smooth

SINGULAR = 1e-10  # the share of a variance below which a direction counts as empty
# A regressor is a smooth function of u if splines leave less of its spread than this in a typical
# row. Its standard error would be hundreds of times that of a regressor with its own variation.
SMOOTH = 3e-3
_GLANCE = 256  # rows: enough to clear nearly every suspect without reading them all


def check_size(
    rows: int, regressors: int, terms: int, absorbed: int = 0, known_variance: bool = False
) -> None:
    """Each curve costs at least the terms of a cubic, and an unknown error variance needs a row."""
    needed = 1 + regressors + 3 * terms + absorbed + (not known_variance)
    if rows < needed:
        beside = f", beside {absorbed:,} fixed effects," * bool(absorbed)
        raise ValueError(
            f"Too few rows: {regressors} linear and {terms} smooth terms{beside} need at least "
            f"{needed} complete rows, and there are {rows}."
        )


def independent(X: Floats, order: Iterable[int]) -> list[int]:
    """The columns of X (n, p), in this order, that add to a constant and to those before them."""
    centred = X - X.mean(axis=0)
    gram, kept = centred.T @ centred, []
    spreads = gram.diagonal().copy()
    for j in order:
        if np.ptp(X[:, j]) and gram[j, j] > 100 * SINGULAR * spreads[j]:
            kept.append(j)
            gram -= np.outer(gram[j], gram[j] / gram[j, j])
    return kept


def find_steps(x: Floats, bins: Bins) -> Bools:
    """Which of the regressors (p, n) are functions of u, but need not be smooth ones.

    A step in u is one, and so is anything that is the same for the rows that share a value of u.
    Its coefficient is identified by the smoothness of f alone, as in a regression discontinuity.
    """
    n = len(bins.ordered)
    few = slice(max(n - _GLANCE, 0) // 2, (n + _GLANCE) // 2)
    steps = _changes(x[:, bins.rows(few)]).mean(axis=1) < 1 / 2
    for j in np.flatnonzero(steps):
        steps[j] = _is_step(x[j], bins)
    return steps


def _changes(x: Floats) -> Bools:
    return np.abs(np.diff(x)) > 1e-12


def _is_step(x: Floats, bins: Bins) -> bool:
    """Whether x is mostly constant within ties, and changes value less often than rows that vary.

    Either most rows are tied with another, or x changes at no more than sqrt(n) places, and
    at far fewer than its rarer values would need if they were scattered.
    """
    n, ties = len(x), bins.ties
    tied, first = ties is not None and ties.size < n / 2, bins.rows(slice(32 * math.isqrt(n)))
    if not tied and _changes(x[first]).sum() > np.sqrt(n):
        return False
    x = x[bins.rows(slice(None))]
    if ties is not None:
        varies = np.abs(x - ties.expand(ties.means(x))) > 1e-12
        if max(varies.mean(), x[varies] @ x[varies] / (x @ x + 1e-300)) > 1 / 2:
            return False
        if tied:
            return True
    rare = np.count_nonzero(np.abs(x - np.median(x)) > 1e-12)
    return bool(_changes(x).sum() <= min(np.sqrt(n), rare / 2))


def check_regressors(
    basis: Basis,
    sizes: Sequence[int],
    x: Floats,
    steps: Bools,
    names: Sequence[str],
    smooths: Sequence[Smooth],
) -> None:
    """Refuse regressors that are constant, collinear, or smooth functions of the terms.

    ``sizes`` are the fewest modes of each smooth term that will be taken out of them.
    """
    if not len(x):
        return
    totals, cross = inner(x, x, basis.weights), basis.score(x)
    root = basis.leading(sizes)
    values, vectors = np.linalg.eigh((totals - cross @ root @ root.T @ cross.T) / basis.n)
    direction: Floats | None = vectors[:, 0]
    if values[0] >= SINGULAR:
        root = basis.leading(_flexible(basis, len(smooths), len(x)))
        direction = _smooth_direction(basis, root, x, totals, cross @ root, steps)
    if direction is None:
        return
    for name, variance in zip(names, totals.diagonal(), strict=True):
        if variance == 0:
            raise ValueError(f"{name} is constant, so the intercept absorbs it. Remove it.")
    values, vectors = np.linalg.eigh(totals / basis.n)
    if values[0] < SINGULAR:
        raise ValueError(
            f"{_involved(vectors[:, 0], names)} are collinear: one of them is a combination of "
            f"the others and the {'fixed effects' if basis.effects else 'intercept'}. Remove one."
        )
    culprits = _owners(basis, direction @ cross @ root @ root.T, smooths)
    involved = _involved(direction, names)
    one = involved in names
    raise ValueError(
        f"{involved if one else f'A combination of {involved}'} is a function of "
        f"{' and '.join(s.label for s in culprits)}, so {' + '.join(s.text for s in culprits)} "
        "absorbs it and its coefficient cannot be estimated. "
        f"Remove {'it' if one else 'one of them'}."
    )


def _owners(basis: Basis, coef: Floats, smooths: Sequence[Smooth]) -> list[Smooth]:
    """The terms that have a part in the function with these coefficients."""
    shares = np.array([coef[span] @ basis.gram[span, span] @ coef[span] for span in basis.spans])
    return [s for s, share in zip(smooths, shares, strict=False) if share >= 0.01 * shares.max()]


def _smooth_direction(
    basis: Basis, root: Floats, x: Floats, totals: Floats, loads: Floats, steps: Bools
) -> Floats | None:
    """A combination of regressors that flexible splines reproduce in nearly every row."""

    def is_dummy(j: int) -> bool:
        return len(np.unique(x[j].round(6))) <= 2

    # Splines reproduce a step across a gap in u, or a season of dummies. Neither is smooth.
    kept = [j for j in range(len(x)) if not (steps[j] and is_dummy(j))]
    if not kept or not root.size:
        return None
    values, vectors = np.linalg.eigh((totals - loads @ loads.T)[kept][:, kept])
    direction = np.zeros(len(x))
    direction[kept] = vectors[:, 0]
    if values[0] > SMOOTH * (direction @ totals @ direction):
        return None
    if all(is_dummy(j) for j in kept if abs(direction[j]) > 0.01 * np.abs(direction).max()):
        return None
    column = direction @ x
    misses = column - basis.design.expand(root @ (direction @ loads))
    spread = np.median(np.abs(column - np.median(column)))
    return direction if np.median(np.abs(misses)) < SMOOTH * spread else None


def _flexible(basis: Basis, smooths: int, p: int) -> list[int]:
    """As many modes of each smooth term as leave most rows and values of u free."""
    terms, count = basis.terms[:smooths], max(smooths, 1)
    room = (basis.n - basis.absorbed - p) // (4 * count)
    values = max((t.cells.size for t in terms), default=0)
    least = 10 if count == 1 else min(10, values // (2 * count))
    sizes = (min(max(t.cells.size // (2 * count), least), room) for t in terms)
    # A curve times a regressor can mimic that regressor without making it a function of u.
    return [max(q, 0) * (t.by != "number") for t, q in zip(terms, sizes, strict=True)]


def _involved(direction: Floats, names: Sequence[str]) -> str:
    size = np.abs(direction)
    *first, last = (name for name, s in zip(names, size, strict=True) if s > 1e-2 * size.max())
    if len(first) > 8:
        first = [*first[:7], f"{len(first) - 7} more"]
    return f"{', '.join(first)} and {last}" if first else last


def check_absorbed(
    basis: Basis, smooths: Sequence[Smooth], shares: Floats, names: Sequence[str]
) -> None:
    """Refuse curves that fixed effects absorb, and regressors of which they left no ``shares``."""
    assert basis.effects is not None
    effects = f"The fixed effects of {' and '.join(basis.effects.cells)} absorb"
    for name, share in zip(names, shares, strict=True):
        if share < SINGULAR:
            raise ValueError(f"{effects} {name}: it does not vary apart from them. Remove it.")
    plain = basis.plain_gram
    for smooth, term, span in zip(smooths, basis.terms, basis.spans, strict=False):
        lines = np.hstack([term.modes[:, : term.least], *term.polynomials[:1]])
        lines = lines @ inverse_root(lines.T @ plain[span, span] @ lines)
        if np.linalg.eigvalsh(lines.T @ basis.gram[span, span] @ lines)[0] < SMOOTH**2:
            raise ValueError(
                f"{effects} the trend of {smooth.text}: {smooth.label} does not vary apart from "
                "them. Remove the term or an effect."
            )


def check_terms(basis: Basis, smooths: Sequence[Smooth], u: Floats) -> None:
    """Refuse smooth terms whose curves cannot be told apart."""
    for smooth in smooths:
        if len(smooth.columns) == 2 and _is_monotone(*(u[:, j] for j in smooth.columns)):
            one, other = (axis.label for axis in smooth.axes)
            raise ValueError(
                f"{smooth.text} has no surface to fit: {other} rises or falls exactly with "
                f"{one}. Write s({one})."
            )
    if len(smooths) < 2:
        return
    for first, second in combinations(smooths, 2):
        _check_pair(first, second, u)
    sizes = _flexible(basis, len(smooths), 0)
    for j, term in enumerate(basis.terms[: len(smooths)]):
        if term.by or not term.free.size:
            continue
        root, span = basis.leading([*sizes[:j], 0, *sizes[j + 1 :]]), basis.spans[j]
        for line in term.free.T:
            coef = root @ (line @ basis.gram[span] @ root)
            total = line @ basis.gram[span, span] @ line
            left = max(total - coef @ basis.gram[:, span] @ line, 1e-13 * total)
            if left > SMOOTH**2 * total:
                continue
            # Spread is judged by quartiles, or one wild row that two terms share would tie them.
            spread = np.ptp(np.quantile(term.table @ line, [0.25, 0.75]))
            if left < SMOOTH**2 * basis.n * spread**2:
                by = " and ".join(s.label for s in _owners(basis, coef, smooths))
                raise ValueError(
                    f"The smooth term {smooths[j].label} is a function of {by}, so their curves "
                    "cannot be told apart. Drop one of these terms."
                )


def _check_pair(first: Smooth, second: Smooth, u: Floats) -> None:
    """Refuse two terms that share a curve: in one variable, or in two that move together."""
    multipliers = [None if s.levels is not None else s.by for s in (first, second)]
    if multipliers[0] != multipliers[1] or first.period and second.period:
        return
    for i, j in ((i, j) for i in first.columns for j in second.columns):
        a, b = u[:, i], u[:, j]
        period = first.period or second.period
        if period and np.ptp(a if first.period else b) > period:
            continue
        if _is_monotone(a, b):
            raise ValueError(
                f"The smooth terms {first.text} and {second.text} duplicate each other: each can "
                "draw the same curve, so they cannot be told apart. Keep one."
            )


def _is_monotone(a: Floats, b: Floats) -> bool:
    """Whether each of a and b is a function of the other that never falls, or never rises."""
    if len(a) > _GLANCE and not _is_monotone(a[:_GLANCE], b[:_GLANCE]):
        return False
    order = np.argsort(a)
    changes, tied = np.diff(b[order]), np.diff(a[order]) == 0
    return bool(((changes == 0) == tied).all() and (changes.min() >= 0 or changes.max() <= 0))
