"""Serial correlation that was not declared, along a smooth variable that is a time."""

import numpy as np

from plm.core.arrays import Floats, Ints
from plm.core.cells import Runs

FEWEST_PERIODS = 30  # with fewer, a trend leaves too little to tell


def is_series(ordered: Floats, ties: Runs | None) -> bool:
    """Whether most of these sorted values are evenly spaced, and have equally many rows.

    So a series or a panel is known by its values, whatever their type. Months count as even.
    """
    starts = ties.starts[:1000] if ties else np.arange(min(len(ordered), 1000))
    if len(starts) < FEWEST_PERIODS:
        return False
    gaps, counts = np.diff(ordered[starts]), np.diff(starts)
    gap, count = (np.sort(each)[len(each) // 2] for each in (gaps, counts))
    usual = (np.abs(gaps - gap) < gap / 8) & (counts == count)
    return bool(2 * usual.sum() > len(usual))


def is_serial(periods: Ints, scores: Floats, spent: float) -> bool:
    """Whether the periods' totals of residuals are correlated by two standard errors.

    The fit ``spent`` so many degrees of freedom on a trend, which leaves independent errors with
    a correlation of about minus that share of the periods.
    """
    totals = np.bincount(periods, scores) / np.sqrt(np.bincount(periods))
    count = len(totals)
    correlation = totals[1:] @ totals[:-1] / (totals @ totals + 1e-300)
    return count >= FEWEST_PERIODS and bool(correlation + spent / count > 2 / np.sqrt(count))


def andrews_lags(rho: float, periods: int) -> int:
    """Andrews's (1991) rule for Bartlett's weights and an AR(1) series, up to a tenth of it."""
    lags = 1.1447 * (periods * (2 * rho / (1 - rho**2)) ** 2) ** (1 / 3)
    return min(int(lags), periods // 10)
