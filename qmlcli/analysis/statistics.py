"""Intervals and tests. docs/compare.md gives the method behind each."""

import math
from collections.abc import Sequence
from statistics import fmean, median
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, stdtr, stdtrit

from qmlcli.support.arrays import Array

LEVEL = 0.05


class Estimate(NamedTuple):
    mean: float
    low: float | None = None
    high: float | None = None


def resampled_error(values: Sequence[float], overlap: float) -> float:
    """The standard error of a mean over splits (Nadeau and Bengio, 2003).

    Splits that share training rows err together. `overlap` is their test rows over their training rows, and 0 for
    independent data.
    """
    mean, count = fmean(values), len(values)
    return math.sqrt(sum((value - mean) ** 2 for value in values) / (count - 1) * (1 / count + overlap))


def t_interval(mean: float, error: float, count: int) -> tuple[float, float]:
    half_width = float(stdtrit(count - 1, 1 - LEVEL / 2)) * error
    return mean - half_width, mean + half_width


def t_test(differences: Sequence[float], overlap: float = 0.0, fallback_error: float = 0.0) -> float:
    """The two-sided p-value of a paired test. `fallback_error` serves where all differences are the same."""
    mean, error = fmean(differences), resampled_error(differences, overlap)
    error = error if error > 1e-9 * abs(mean) else fallback_error
    return 2 * float(stdtr(len(differences) - 1, -abs(mean) / error)) if error else float(mean == 0)


def mcnemar(first_is_right: Array, second_is_right: Array) -> float:
    """The exact two-sided p-value."""
    wins, losses = (
        np.count_nonzero(first_is_right > second_is_right),
        np.count_nonzero(first_is_right < second_is_right),
    )
    return min(1.0, 2 * float(bdtr(min(wins, losses), wins + losses, 0.5)))


def combined(p_values: Sequence[float]) -> float:
    """Twice the median is a valid p-value however the tests depend on one another (Rüger, 1978)."""
    return p_values[0] if len(set(p_values)) == 1 else min(1.0, 2 * median(p_values))


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return stepped.clip(max=1)[order.argsort()].tolist()
