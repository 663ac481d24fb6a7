"""Telling a series by its values, and finding serial correlation along it."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from plm.core.cells import find_ties
from plm.core.serial import andrews_lags, is_serial, is_series

RNG = np.random.default_rng(0)
MONTHS = (pd.date_range("2000", periods=60, freq="MS") - pd.Timestamp("2000")).days
VALUES = {
    "years": (np.arange(1900, 2000), True),
    "months": (MONTHS, True),
    "working days": (np.flatnonzero(np.arange(140) % 7 < 5), True),
    "a panel": (np.arange(40).repeat(7), True),
    "too few periods": (np.arange(20), False),
    "scattered": (RNG.random(200), False),
    "ages in a survey": (RNG.integers(18, 80, 2000), False),
}


@pytest.mark.parametrize("name", VALUES)
def test_a_series_is_known_by_its_values(name):
    values, expected = VALUES[name]
    ordered = np.sort(np.asarray(values, float))
    assert is_series(ordered, find_ties(ordered)) == expected


@pytest.mark.parametrize(("rho", "least", "most"), [(0, 0.005, 0.05), (0.4, 0.9, 1)])
def test_the_residuals_of_a_trend_are_tested_at_the_right_size(rho, least, most):
    t, noise = np.arange(100), np.random.default_rng(0).normal(size=(1000, 100))
    trend, errors = (
        np.cos(np.pi * np.outer(t + 0.5, range(6)) / 100),
        lfilter([1], [1, -rho], noise),
    )
    residuals = errors - errors @ trend @ np.linalg.pinv(trend)
    assert least < np.mean([is_serial(t, each, 6) for each in residuals]) <= most


def test_the_lags_are_andrews():
    alpha = 4 * 0.5**2 / ((1 - 0.5) ** 2 * (1 + 0.5) ** 2)  # for Bartlett's weights and AR(1)
    assert andrews_lags(0.5, 1000) == int(1.1447 * (alpha * 1000) ** (1 / 3)) == 13
    assert andrews_lags(0.98, 100) == 10
