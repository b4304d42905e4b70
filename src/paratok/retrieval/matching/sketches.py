"""The second look at a candidate: subsequence DTW of the query's projected features against the archive's sketch."""

import numba
import numpy as np

from paratok.projection import unit
from paratok.retrieval.matching.shard import Shard
from paratok.retrieval.queries.pattern import LONGEST_GAP

# What it costs, in cosines, for one row of the sketch to take up 0 to 5 frames of the query.
TEMPO_COSTS = 0.3, 0.05, 0.0, 0.05, 0.15, 0.3
MARGIN = 3  # runs on each side of a candidate that its match may reach into
SCALE, PLACE_BITS = 1024, 20  # a path is one integer: its cost in units of 1 / SCALE, then the row where it began
FAR = 1 << 60


class Matcher:
    def __init__(self, template: np.ndarray, step: int, is_silent: np.ndarray) -> None:
        """`template` is the query as (frames, bits); a row of a sketch stands for `step` frames."""
        self.step, self.is_silent, self.frames = step, is_silent, len(template)
        # For each byte of a row and each of its values: the cosines that it adds, summed up to each frame of the query.
        sums = np.vstack([np.zeros_like(template[:1]), unit(template).cumsum(0)]) * (SCALE / template.shape[1] ** 0.5)
        self.table = _tabulate(np.ascontiguousarray(-sums.T, np.float32).reshape(-1, 8, len(sums)))
        self.tempo = np.array([round(SCALE * cost) << PLACE_BITS for cost in TEMPO_COSTS])

    def __call__(self, shard: Shard, spans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Around each (start, end) of runs: the best match's frames in its recording, and its mean cosine, or -inf."""
        assert shard.sketch is not None
        slots = shard.slots(spans[:, 0])
        ends = np.append(shard.starts[1:], len(shard.codes)).astype(np.int64)[slots] - 1
        first, last = np.maximum(spans[:, 0] - MARGIN, shard.starts[slots]), np.minimum(spans[:, 1] + MARGIN, ends)
        places = shard.frames_before(first) - shard.recording_frames[slots], shard.sketch_starts(self.step)[slots]
        windows = np.column_stack([first, last, *places])
        rows, costs = _match(
            shard.codes, shard.lengths, shard.sketch, windows, self.is_silent, self.step, self.table, self.tempo
        )
        return rows * self.step, -costs / (SCALE * self.frames)


def signs(sketch: np.ndarray) -> np.ndarray:
    """Rows of a sketch as unit vectors."""
    return unit(np.unpackbits(sketch, axis=1).astype(np.float32) - 0.5)


@numba.njit(cache=True, nogil=True)
def _tabulate(weights: np.ndarray) -> np.ndarray:
    """(bytes, 8, frames) -> (bytes, 256, frames): the sum of the weights, with the signs that a value's bits give."""
    table = np.empty((len(weights), 256, weights.shape[2]), np.int32)
    for byte in range(len(weights)):
        whole = np.rint(weights[byte]).astype(np.int32)
        table[byte, 0] = -whole.sum(0)
        for bit in range(8):
            for value in range(1 << bit):
                for frame in range(whole.shape[1]):
                    table[byte, value + (1 << bit), frame] = table[byte, value, frame] + 2 * whole[7 - bit, frame]
    return table


@numba.njit(cache=True, nogil=True)
def _match(
    codes: np.ndarray,
    lengths: np.ndarray,
    sketch: np.ndarray,
    windows: np.ndarray,
    is_silent: np.ndarray,
    step: int,
    table: np.ndarray,
    tempo: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """A window is its first and past-the-last runs, its first frame in its recording, and that one's first row."""
    size, reach = table.shape[2], len(tempo) - 1
    sums, totals, rests = np.empty(size, np.int32), np.empty(size, np.int64), np.full(size + reach, FAR)
    rows, costs = np.zeros((len(windows), 2), np.int64), np.full(len(windows), np.inf)
    t0, t1, t2, t3, t4, t5 = tempo[0], tempo[1], tempo[2], tempo[3], tempo[4], tempo[5]
    for number, (first, last, frame, offset) in enumerate(windows):
        totals[:], origin = FAR, frame // step
        for run in range(first, last):
            begin, frame = frame, frame + np.int64(lengths[run])
            if is_silent[codes[run]] and lengths[run] > LONGEST_GAP:
                continue
            for row in range(-(-begin // step), -(-frame // step)):
                sums[:] = 0
                for byte in range(len(table)):
                    part = table[byte, sketch[offset + row, byte]]
                    for i in range(size):
                        sums[i] += part[i]
                # The row's cost for the frames i - k to i is sums[i] - sums[i - k], so all i are worked out at once.
                totals[0] = min(row - origin, (1 << PLACE_BITS) - 1)
                for i in range(size):
                    rests[reach + i] = totals[i] - (np.int64(sums[i]) << PLACE_BITS)
                for i in range(size):
                    slow, fast = min(rests[i + 4] + t1, rests[i + 3] + t2), min(rests[i + 2] + t3, rests[i + 1] + t4)
                    totals[i] = min(slow, fast, rests[i] + t5, rests[i + 5] + t0) + (np.int64(sums[i]) << PLACE_BITS)
                if totals[-1] < FAR // 2 and totals[-1] >> PLACE_BITS < costs[number]:
                    costs[number] = totals[-1] >> PLACE_BITS
                    rows[number, 0], rows[number, 1] = origin + (totals[-1] & (1 << PLACE_BITS) - 1), row + 1
    return rows, costs
