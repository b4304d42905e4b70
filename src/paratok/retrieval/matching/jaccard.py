"""The ranking of wav2tok 2.0: the Jaccard similarity of the query's bigram set and that of a stretch as long."""

import numba
import numpy as np

from paratok.retrieval.matching.candidates import Probes, stretches, votes
from paratok.retrieval.matching.shard import Shard
from paratok.retrieval.queries.pattern import Pattern


class Jaccard:
    def __init__(self, pattern: Pattern) -> None:
        self.probes, self.runs = Probes.exact(pattern), len(pattern)
        self.wanted = np.zeros((pattern.costs.shape[1],) * 2, np.uint8)
        self.wanted[pattern.codes[:-1], pattern.codes[1:]] = 1

    def __call__(self, shard: Shard, min_score: float) -> np.ndarray:
        spans = stretches(np.flatnonzero(votes(shard, self.probes)), self.runs, self.runs, len(shard.codes))
        return _slide(shard.codes, shard.lengths, spans, self.wanted, self.runs, min_score)


@numba.njit(cache=True, nogil=True)
def _slide(
    codes: np.ndarray, lengths: np.ndarray, spans: np.ndarray, wanted: np.ndarray, runs: int, min_score: float
) -> np.ndarray:
    """(start, end, score) of each stretch of that many runs, or shorter recording, that reaches min_score."""
    counts = np.zeros(wanted.shape, np.uint16)
    size, shared, other = np.count_nonzero(wanted), 0, 0
    found = [0.0][:0]  # typed for numba
    for first, last in spans:
        start = first
        for end in range(first + 1, last + 1):  # the window is the runs start:end
            if lengths[end - 1] > 0 and end - start > 1:
                pair = codes[end - 2], codes[end - 1]
                counts[pair] += 1
                if counts[pair] == 1:
                    shared, other = shared + wanted[pair], other + 1 - wanted[pair]
            if shared and lengths[end - 1] > 0:
                whole = lengths[start - 1] == 0 and lengths[end] == 0
                if (end - start == runs or whole) and shared / (size + other) >= min_score:
                    found.extend((float(start), float(end), shared / (size + other)))
            keep = 0 if lengths[end - 1] == 0 or end == last else runs - 1
            while end - start > keep:
                if start + 1 < end and lengths[start + 1] > 0:
                    pair = codes[start], codes[start + 1]
                    counts[pair] -= 1
                    if counts[pair] == 0:
                        shared, other = shared - wanted[pair], other - 1 + wanted[pair]
                start += 1
    return np.array(found).reshape(-1, 3)
