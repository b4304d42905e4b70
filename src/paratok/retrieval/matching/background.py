"""A fixed sample of an archive. It shows how well a query matches by chance, and how each code sounds there."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from paratok.retrieval.matching.shard import Shard
from paratok.retrieval.matching.sketches import signs

SHARDS, STRETCHES, RUNS = 8, 48, 320  # about a quarter of an hour in all, evenly spread


class Background:
    def __init__(self, shards: Sequence[Shard], codes: int, step: int) -> None:
        self.codes, self.step = codes, step
        self.counts = np.zeros(codes)
        for shard in shards:
            self.counts[: len(shard.code_counts)] += shard.code_counts
        self.runs = sum(len(shard.codes) for shard in shards)
        largest = max(len(shard.codes) for shard in shards)
        chosen = [shard for shard in shards if 2 * len(shard.codes) >= largest]
        chosen = chosen[:: -(-len(chosen) // SHARDS)] if self.runs > STRETCHES * RUNS else list(shards)
        self.stretches = [(shard, _spread(len(shard.codes), -(-STRETCHES // len(chosen)))) for shard in chosen]

    @cached_property
    def centroids(self) -> np.ndarray:
        """(codes, bits): the mean row of the sketch under each code."""
        ids, rows = [], []
        for shard, spans in self.stretches:
            assert shard.sketch is not None
            runs = np.concatenate([np.arange(*span) for span in spans])
            runs = runs[shard.lengths[runs] > 0]
            slots = shard.slots(runs)
            middles = shard.frames_before(runs) - shard.recording_frames[slots] + (shard.lengths[runs] - 1) // 2
            ids.append(shard.codes[runs])
            rows.append(signs(shard.sketch[shard.sketch_starts(self.step)[slots] + middles // self.step]))
        sums = np.zeros((self.codes, rows[0].shape[1]), np.float32)
        np.add.at(sums, np.concatenate(ids), np.concatenate(rows))
        return sums / np.maximum(np.bincount(np.concatenate(ids), minlength=self.codes), 1)[:, None]


def _spread(runs: int, count: int) -> np.ndarray:
    if runs <= count * RUNS:
        return np.array([[0, runs]])
    starts = np.linspace(0, runs - RUNS, count).astype(np.int64)
    return np.column_stack([starts, starts + RUNS])
