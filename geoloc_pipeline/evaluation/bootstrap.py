"""Rows of the metrics table, with percentile bootstrap intervals."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 1000
BLOCK_VALUES = 2_000_000

Statistic = Callable[[NDArray[np.float64]], NDArray[np.float64]]
"""Reduces the last axis."""


class Score(NamedTuple):
    """The last four columns of the metrics table."""

    value: float | None
    low: float | None
    high: float | None
    n: int


def mean(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """The mean; of booleans, a share."""
    return np.asarray(values.mean(axis=-1))


def median(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """The median."""
    return np.asarray(np.median(values, axis=-1))


def score(values: NDArray[np.generic], statistic: Statistic = mean) -> Score:
    """A statistic of one value per item, with its 95% interval. Seeded, and independent of the items' order."""
    sample, n = np.sort(values.astype(np.float64)), len(values)
    if n == 0:
        return Score(None, None, None, 0)
    rng = np.random.default_rng(0)
    if statistic is mean and values.dtype == np.bool_:
        draws = rng.binomial(n, sample.mean(), RESAMPLES) / n
    elif statistic is median:
        # The middle of n uniform draws follows a beta distribution, so no resample need be built.
        draws = sample[(rng.beta((n + 1) / 2, (n + 1) / 2, RESAMPLES) * n).astype(int)]
    else:
        blocks = np.array_split(np.arange(RESAMPLES), min(RESAMPLES, -(-RESAMPLES * n // BLOCK_VALUES)))
        draws = np.concatenate([statistic(sample[rng.integers(0, n, (len(b), n), np.int32)]) for b in blocks])
    low, high = np.quantile(draws, [0.025, 0.975])
    return Score(float(statistic(sample)), float(low), float(high), n)
