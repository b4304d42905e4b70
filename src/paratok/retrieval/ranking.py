"""From a pattern and some shards to the best matches."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numba
import numpy as np

from paratok.errors import InputError
from paratok.modeling.configuration_tokenizer import TokenizerConfig
from paratok.retrieval.align import Aligner
from paratok.retrieval.jaccard import Jaccard
from paratok.retrieval.pattern import Pattern
from paratok.retrieval.shard import Shard, StoredRuns, has_room

Method = Literal["align", "jaccard"]

MIN_SCORES = {"align": 0.89, "jaccard": 0.5}  # for a model that states no threshold of its own
REFERENCE_RUNS = 300_000  # The size of archive, some five hours, for which a threshold is stated.
CANDIDATES = 20_000  # Blocks that a search aligns, over all shards.


class Match(NamedTuple):
    recording: int
    start: float  # seconds
    end: float
    score: float


def rank(
    pattern: Pattern,
    shards: Sequence[Shard],
    config: TokenizerConfig,
    top: int = 10,
    min_score: float | None = None,
    method: Method = "align",
    candidates: int | None = CANDIDATES,
) -> list[Match]:
    """The best matches, best first, none overlapping another. `candidates=None` aligns everything."""
    floor = threshold(config, method, shards) if min_score is None else min_score
    if method not in MIN_SCORES or top < 1 or not 0 <= floor <= 1:
        raise InputError("method must be align or jaccard, top at least 1, and min_score from 0 to 1")
    if not len(pattern) or not shards:
        return []
    share = None if candidates is None else max(candidates // len(shards), 4 * top)
    scorer = (
        Aligner(pattern.against(_code_counts(shards, pattern)), config.frame_rate, share)
        if method == "align"
        else Jaccard(pattern)
    )
    best: list[tuple[float, Shard, int, int]] = []
    for shard in shards:
        found = scorer(shard, float(floor))
        found = _apart(found[np.argsort(-found[:, 2], kind="stable")], len(shard.codes), top)
        best += [(score, shard, int(start), int(end)) for start, end, score in found.tolist()]
        best = sorted(best, key=lambda match: -match[0])[:top]
        if len(best) == top:
            floor = best[-1][0]
    places = [(*shard.locate(start, end), score) for score, shard, start, end in best]
    return [
        Match(number, start / config.frame_rate, end / config.frame_rate, score) for number, start, end, score in places
    ]


def threshold(config: TokenizerConfig, method: Method, shards: Sequence[Shard]) -> float:
    """The default min_score: the model's own where it has one, moved to suit the archive's size."""
    if method != "align":
        return MIN_SCORES["jaccard"]
    stated = MIN_SCORES["align"] if config.min_score is None else config.min_score
    return max(1 - (1 - stated) * leeway(shards), 0)


def leeway(shards: Sequence[Shard]) -> float:
    """The cost of the best chance match, relative to the reference size. It halves in 100 times the runs."""
    size = sum(len(shard.codes) for shard in shards) / REFERENCE_RUNS
    return float(np.clip(size, 0.01, 100) ** -0.15)


def _code_counts(shards: Sequence[Shard], pattern: Pattern) -> np.ndarray:
    counts = np.zeros(pattern.costs.shape[1])
    for shard in shards:
        counts[: len(shard.code_counts)] += shard.code_counts
    return counts


@numba.njit(cache=True, nogil=True)
def _apart(found: np.ndarray, runs: int, top: int) -> np.ndarray:
    """The first `top` of the (start, end, score) rows that overlap no earlier one that was kept."""
    taken, kept = np.zeros(runs, np.bool_), 0
    for row in found:
        span = taken[int(row[0]) : int(row[1])]
        if kept < top and not span.any():
            span[:] = True
            found[kept] = row
            kept += 1
    return found[:kept]


class TokenArchive:
    """Token arrays in memory, searched just as an index is. Recordings are numbered from 0 in the order given."""

    def __init__(self, recordings: Iterable[np.ndarray], config: TokenizerConfig) -> None:
        self.config = config
        groups: list[dict[int, StoredRuns]] = []
        size = 0
        for number, runs in enumerate(map(StoredRuns.from_frames, recordings)):
            if not groups or not has_room(size, len(runs.codes)):
                groups.append({})
                size = 0
            groups[-1][number] = runs
            size += len(runs.codes)
        self.shards = [Shard.pack(group) for group in groups]

    def search(
        self,
        pattern: Pattern,
        top: int = 10,
        min_score: float | None = None,
        method: Method = "align",
        candidates: int | None = CANDIDATES,
    ) -> list[Match]:
        return rank(pattern, self.shards, self.config, top, min_score, method, candidates)
