"""From a match's similarity to its score: the chance that it is right, whatever the query, the archive and the model.

The log-odds are linear in the terms of `evidence`. `benchmarks/search_calibration.py` fits the weights.
"""

from typing import NamedTuple

import numpy as np

THRESHOLD = 0.5
# By what was compared (sketches, sketches once good matches have joined the query, or tokens alone) and the query.
WEIGHTS = {
    ("sketches", "marked"): (-10.9, 23.9, -3.8, -13.3, -0.2, 1.5, -1.1, 0.7, -5.5, -4.7, -6.7, 4.2, 3.1, 1.3),
    # These two choose the matches that join the query. They assume that the word is there, which ranks better.
    ("sketches", "spoken"): (-5.14, 17.81, -10.09, -10.55, -1.45, 1.37, -0.28, 9.98, -8.75, 0, 0, 0, 0, 0),
    ("sketches", "typed"): (-6.4, 24.66, -0.55, -18.18, -5.04, 3.77, -0.21, 17.47, -9.22, 0, 0, 0, 0, 0),
    ("refined", "spoken"): (-9.6, 17.4, 1.8, -9.8, -0.7, 1.5, -0.8, 2.9, -7.4, -4.7, 1.1, 1.6, 2.4, 1.7),
    ("refined", "typed"): (-11.8, 24.0, -4.9, -9.8, 1.1, -0.1, -1.0, 3.0, 0.8, -3.6, -5.2, 0.8, 1.4, 0.4),
    ("tokens", "marked"): (-7.6, 12.6, -4.3, 4.9, -0.8, 3.4, -0.6, 1.3, -0.7, -7.6, 7.7, -0.9, 0.9, 1.2),
    ("tokens", "spoken"): (-7.4, 10.1, 0.2, 5.7, -0.5, 2.5, -0.3, 2.6, -6.0, -7.4, 8.7, -2.0, 1.1, 2.4),
    ("tokens", "typed"): (-6.4, 10.5, -11.0, 3.4, 2.2, 0.2, -1.0, 3.4, 3.1, -6.4, 7.2, 0.5, 0.8, -0.4),
}
# The least, the usual and the most. Queries and archives beyond the ends count as the ends.
FRAMES, STATES, RUNS = (8, 20, 60), (4, 12, 36), (500, 50_000, 5_000_000)
# The weights are fitted on archives of up to the usual size. Beyond it, a word's own uses multiply along with its
# chance matches, so size counts for only this share.
LARGE_SHARE = 0.25
LONGEST_TAIL = 2.7  # of chance matches, in upper quartiles; that of a normal distribution is 2.4
# Chance matches span less than this similarity. If more lie beyond that than in its last stretch, they are the word.
CHANCE_SPAN, LAST_STRETCH = 0.52, 0.15
DEPTH, GAP_RANKS = 100, 6  # The best matches that a score depends on, and the fewest ranks that a gap is measured over.
OUTSTANDING = 0.1, 0.3  # above the last of those, a match begins to stand out, and does so fully
# A few seconds of speech show little of what chance can reach, so what is usual counts as this many matches.
PRIOR_MATCHES, PRIOR_MEDIAN, PRIOR_SPREAD = 10, 0.2, 0.15


class Chance(NamedTuple):
    """How a query fares against speech that is not its word."""

    median: float
    high: float  # the similarity that one stretch in twenty reaches

    @classmethod
    def of(cls, similarities: np.ndarray) -> Chance:
        """From the matches in a sample of the archive."""
        count = len(similarities := without_the_word(similarities))
        median, upper, high = np.quantile(similarities, [0.5, 0.75, 0.95]) if count else (0.0, 0.0, 0.0)
        spread = min(high - median, LONGEST_TAIL * (upper - median))  # or a word that is said often would hide itself
        share = count / (count + PRIOR_MATCHES)
        median = share * median + (1 - share) * PRIOR_MEDIAN
        return cls(median, median + share * spread + (1 - share) * PRIOR_SPREAD)


def without_the_word(similarities: np.ndarray) -> np.ndarray:
    """Where a word is said in every sentence, as when it is elicited, its own matches form a second hump."""
    beyond = similarities - (np.quantile(similarities, 0.05) if len(similarities) else 0) - CHANCE_SPAN
    is_hump = (beyond > 0).sum() > ((beyond > -LAST_STRETCH) & (beyond <= 0)).sum()
    return similarities[beyond <= 0] if is_hump else similarities


class Sizes(NamedTuple):
    frames: int  # of speech in the query
    states: int  # in the query
    runs: int  # in the archive
    token_weight: float  # in the similarity; tokens and sketches differ in how close chance comes


def evidence(similarities: np.ndarray, chance: Chance, sizes: Sizes) -> np.ndarray:
    """(matches, terms), for at least the `DEPTH` best matches if there are so many, with the best first."""
    ranges = zip(sizes[:3], (FRAMES, STATES, RUNS), strict=True)
    frames, states, runs = (np.log(np.clip(size, least, most) / usual) for size, (least, usual, most) in ranges)
    runs = min(runs, LARGE_SHARE * runs)
    # The very best match may be the query itself, so the second shows how well its word can match.
    behind = (similarities[:2].min(initial=1) - similarities).clip(0)
    lead, weight = similarities - chance.high, sizes.token_weight
    terms = 1.0, similarities, *chance, frames, states, runs, frames * lead, behind, weight, weight * lead
    return np.column_stack(np.broadcast_arrays(*terms, *signs_of_a_frequent_word(similarities, behind)))


def signs_of_a_frequent_word(similarities: np.ndarray, behind: np.ndarray) -> tuple[np.ndarray, ...]:
    """Chance matches crowd ever closer as they get worse. A frequent word's stand out together, before a gap."""
    best, ranks = similarities[:DEPTH], np.arange(len(similarities))
    floor, later = best.min(initial=1), best.take(2 * ranks + GAP_RANKS, mode="clip")
    outstanding = np.interp(best - floor, OUTSTANDING, (0, 1)).sum()
    return floor, (similarities - later).clip(0) * np.log1p(ranks), behind * np.log1p(outstanding)


def calibrate(similarities: np.ndarray, chance: Chance, sizes: Sizes, compared: str, kind: str) -> np.ndarray:
    """No match scores more than a better one."""
    odds = np.minimum.accumulate((evidence(similarities, chance, sizes) * WEIGHTS[compared, kind]).sum(1))
    return 1 / (1 + np.exp(-odds))
