"""95% intervals, by resampling whole speakers, texts or terms, since their utterances are not independent."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

RESAMPLES = 1000
FEWEST_CLUSTERS = 5


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def estimate(
    statistic: Callable[[np.ndarray], float], tallies: Iterable[ArrayLike], clusters: Sequence[Hashable]
) -> Estimate:
    """A statistic of the sum of `tallies`, one for each item, with its interval.

    Items of one cluster are drawn together. With too few clusters to resample, each item is drawn alone.
    """
    units = clusters if len(set(clusters)) >= FEWEST_CLUSTERS else range(len(clusters))
    sums: dict[Hashable, np.ndarray] = {}
    for unit, tally in zip(units, tallies, strict=True):
        sums[unit] = sums.get(unit, 0) + np.asarray(tally, dtype=float)
    table, count = np.stack(list(sums.values())), len(sums)
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    value = statistic(table.sum(0))
    resampled = [statistic(np.tensordot(draw, table, 1)) for draw in draws]
    # Resampling biases entropies and maxima, so the percentiles are centred on the value. No measure is negative.
    low, middle, high = np.percentile(resampled, [2.5, 50, 97.5])
    return Estimate(float(value), float(max(value + low - middle, 0)), float(value + high - middle))


def quotient(pair: np.ndarray) -> float:
    """numerator / denominator, and 0 where nothing was counted."""
    return float(pair[0] / pair[1]) if pair[1] else 0.0


def ratio(pairs: Iterable[ArrayLike], clusters: Sequence[Hashable]) -> Estimate:
    """The sum of numerators over the sum of denominators."""
    return estimate(quotient, pairs, clusters)


def mean(values: Iterable[float], clusters: Sequence[Hashable]) -> Estimate:
    return ratio(((value, 1) for value in values), clusters)
