"""Paired tests: whether one method beats another on the same items by more than chance."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

LEVEL = 0.05


class Comparison(NamedTuple):
    """One method against another."""

    wins: int
    """Items on which the first has the smaller loss."""
    losses: int
    p: float
    """Two-sided, and corrected for the number of methods compared."""

    @property
    def significant(self) -> bool:
        """Whether chance is an unlikely cause."""
        return self.p < LEVEL


def sign_test(wins: int, losses: int) -> float:
    """The exact two-sided p-value of so uneven a split of fair coin tosses."""
    tosses, counts = wins + losses, np.arange(min(wins, losses))
    log_ways = np.concatenate([[0], np.log((tosses - counts) / (counts + 1)).cumsum()])
    return min(1.0, 2 * float(np.exp(log_ways - tosses * np.log(2)).sum()))


def holm(p: NDArray[np.float64]) -> NDArray[np.float64]:
    """p-values raised so that the chance of any false finding among them stays at the level (Holm, 1979)."""
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def compare(losses: Mapping[str, NDArray[np.float64] | NDArray[np.bool_]], first: str) -> dict[str, Comparison]:
    """Sign tests of one method against each other one, given every method's loss on the same items in one order.

    Ties are left out. Where the loss is a miss, this is McNemar's exact test.
    """
    counts = {
        method: (int((losses[first] < loss).sum()), int((losses[first] > loss).sum()))
        for method, loss in losses.items()
        if method != first
    }
    adjusted = holm(np.array([sign_test(*pair) for pair in counts.values()]))
    return {method: Comparison(*pair, float(p)) for (method, pair), p in zip(counts.items(), adjusted, strict=True)}
