"""From a match's similarity to its score: the chance that it is right, whatever the query, the archive and the model.

The log-odds are linear in the terms of `evidence`. `benchmarks/search_calibration.py` fits the weights.
"""

from typing import NamedTuple

import numpy as np

THRESHOLD = 0.5
# By what was compared (sketches, sketches once good matches have joined the query, or tokens alone) and the query.
WEIGHTS = {
    ("sketches", "spoken"): (-5.45, 18.16, -8.4, -10.94, -1.22, 1.38, -0.19, 7.46, -8.81),
    ("sketches", "typed"): (-6.52, 24.58, 0.09, -18.09, -4.99, 3.75, -0.21, 17.26, -9.17),
    ("refined", "spoken"): (-5.68, 15.13, -5.64, -8.73, -1.59, 1.56, -0.27, 8.04, -7.6),
    ("refined", "typed"): (-7.05, 20.01, 3.22, -16.09, -3.18, 1.61, -0.28, 12.49, -7.34),
    ("tokens", "spoken"): (-9.84, 14.96, -5.26, -4.75, -1.66, 3.29, -0.53, 7.56, -2.46),
    ("tokens", "typed"): (-9.76, 16.66, -2.87, -8.89, 1.65, -1.21, -0.48, 7.81, -2.26),
}
# The least, the usual and the most. Queries and archives beyond the ends count as the ends.
FRAMES, STATES, RUNS = (8, 20, 60), (4, 12, 36), (500, 50_000, 5_000_000)
LONGEST_TAIL = 2.7  # of chance matches, in upper quartiles; that of a normal distribution is 2.4
PRIOR_MATCHES, PRIOR_SPREAD = 20, 0.15  # A few seconds of speech show little of how high chance can reach.


class Chance(NamedTuple):
    """How a query fares against speech that is not its word."""

    median: float
    high: float  # the similarity that one stretch in twenty reaches

    @classmethod
    def of(cls, similarities: np.ndarray) -> "Chance":
        """From the matches in a sample of the archive."""
        count = len(similarities)
        median, upper, high = np.quantile(similarities, [0.5, 0.75, 0.95]) if count else (0.0, 0.0, 0.0)
        spread = min(high - median, LONGEST_TAIL * (upper - median))  # or a word that is said often would hide itself
        return cls(median, median + (count * spread + PRIOR_MATCHES * PRIOR_SPREAD) / (count + PRIOR_MATCHES))


class Sizes(NamedTuple):
    frames: int  # of speech in the query
    states: int  # in the query
    runs: int  # in the archive


def evidence(similarities: np.ndarray, chance: Chance, sizes: Sizes) -> np.ndarray:
    """(matches, terms), for matches with the best first."""
    ranges = zip(sizes, (FRAMES, STATES, RUNS), strict=True)
    frames, states, runs = (np.log(np.clip(size, least, most) / usual) for size, (least, usual, most) in ranges)
    # The very best match may be the query itself, so the second shows how well its word can match.
    behind = (similarities[:2].min(initial=1) - similarities).clip(0)
    terms = 1.0, similarities, *chance, frames, states, runs, frames * (similarities - chance.high), behind
    return np.column_stack(np.broadcast_arrays(*terms))


def calibrate(similarities: np.ndarray, chance: Chance, sizes: Sizes, compared: str, kind: str) -> np.ndarray:
    return 1 / (1 + np.exp(-(evidence(similarities, chance, sizes) * WEIGHTS[compared, kind]).sum(1)))
