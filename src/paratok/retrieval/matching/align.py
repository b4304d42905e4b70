"""Ranking by alignment: subsequence DTW of a pattern's states against a shard's runs."""

import numba
import numpy as np

from paratok.retrieval.matching.candidates import Probes, best_blocks, stretches, votes
from paratok.retrieval.matching.shard import BLOCK, LONGEST_RUN, Shard
from paratok.retrieval.queries.pattern import Pattern

# What a step costs beyond its codes' mismatch, when it is not one state for one run.
STAY = 0.15  # a further run for the same state
SQUEEZE = 0.25  # a further state for the same run
# A further run counts by the square of its length, up to a limit: a flicker between two codes is no evidence.
USUAL_RUN, HEAVIEST_RUN = 0.06, 2.5  # seconds; times a usual run


class Aligner:
    def __init__(self, pattern: Pattern, frame_rate: float) -> None:
        self.probes = Probes.near(pattern)
        self.costs = np.ascontiguousarray(pattern.costs.T)
        self.weights = pattern.weights
        lengths = np.arange(LONGEST_RUN + 1) / (USUAL_RUN * frame_rate)
        self.extras = (np.minimum(lengths**2, HEAVIEST_RUN) / len(pattern)).astype(np.float32)  # by a run's frames

    def __call__(self, shard: Shard, spans: np.ndarray) -> np.ndarray:
        return _align(shard.codes, shard.lengths, spans, self.costs, self.weights, self.extras)

    def stretches(self, shard: Shard, candidates: int | None) -> np.ndarray:
        """The runs around that many of the shard's most promising blocks, or all of them if None."""
        states = len(self.weights)
        if candidates is None or candidates >= shard.blocks or states < 2:
            return np.array([[0, len(shard.codes)]])
        blocks = best_blocks(votes(shard, self.probes), candidates)
        return stretches(blocks, BLOCK // 2 + states // 4, BLOCK // 2 + states + states // 4, len(shard.codes))


@numba.njit(cache=True, nogil=True)
def _align(
    codes: np.ndarray,
    lengths: np.ndarray,
    spans: np.ndarray,
    costs: np.ndarray,
    weights: np.ndarray,
    extras: np.ndarray,
) -> np.ndarray:
    """(start, end, score) of the best alignment that ends at each run."""
    states = len(weights)
    far = np.float32(np.inf)
    totals, origins = np.empty(states, np.float32), np.zeros(states, np.int64)
    found, count = np.empty(((spans[:, 1] - spans[:, 0]).sum(), 3)), 0
    for start, end in spans:
        totals[:] = far
        for run in range(start, end):
            if lengths[run] == 0:
                totals[:] = far
                continue
            cost, extra = costs[codes[run]], extras[lengths[run]]
            diagonal, diagonal_origin, above, above_origin = np.float32(0), run, far, run
            for state in range(states):
                total, origin = diagonal + weights[state] * cost[state], diagonal_origin
                diagonal, diagonal_origin = totals[state], origins[state]
                stay = diagonal + extra * (np.float32(STAY) + cost[state])
                squeeze = above + weights[state] * (np.float32(SQUEEZE) + cost[state])
                origin, total = diagonal_origin if stay < total else origin, min(stay, total)
                origin, total = above_origin if squeeze < total else origin, min(squeeze, total)
                totals[state], origins[state] = above, above_origin = total, origin
            found[count, 0], found[count, 1], found[count, 2] = above_origin, run + 1, 1 - above
            count += 1
    return found[:count]
