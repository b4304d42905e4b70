"""DTW distances between sequences of tokens, (frames,), or of features, (frames, width)."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from paratok.kernels.dtw import dtw_path


def on_sphere(frames: ArrayLike) -> np.ndarray:
    """Features scaled to unit length. Tokens stay as they are."""
    frames = np.asarray(frames)
    if frames.ndim == 1:
        return frames
    frames = frames.astype(np.float32)
    return frames / np.sqrt(np.einsum("ij,ij->i", frames, frames)).clip(min=1e-12)[:, None]


def frame_costs(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """0 or 1 between tokens; between unit-length features, their angle over π."""
    return (a[:, None] != b).astype(np.float32) if a.ndim == 1 else np.arccos((a @ b.T).clip(-1, 1)) / np.pi


def aligned_distance(a: ArrayLike, b: ArrayLike) -> float:
    """The mean frame cost along the best alignment."""
    return float(distance_matrix([on_sphere(a)], [on_sphere(b)])[0, 0])


def distance_matrix(rows: Sequence[np.ndarray], columns: Sequence[np.ndarray]) -> np.ndarray:
    """`aligned_distance` between many short sequences that are already on the sphere, from one matrix product."""
    costs = frame_costs(np.concatenate(rows), np.concatenate(columns))
    return _block_distances(costs, np.cumsum([0, *map(len, rows)]), np.cumsum([0, *map(len, columns)]))


@njit(cache=True, nogil=True)
def _block_distances(costs: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Compiled, since ABX aligns about a million pairs. `rows` and `columns` are the blocks' edges."""
    distances = np.zeros((len(rows) - 1, len(columns) - 1))
    for i, j in np.ndindex(distances.shape):
        # Transposed, so that equally cheap paths, which tokens often have, are chosen among as ZeroSpeech does.
        block = costs[rows[i] : rows[i + 1], columns[j] : columns[j + 1]].T
        path = dtw_path(block)
        for row, column in path:
            distances[i, j] += block[row, column]
        distances[i, j] /= len(path)
    return distances


def spans(sequences: Sequence[Sequence | np.ndarray]) -> list[slice]:
    """Where each sequence lies when they are put end to end."""
    return [slice(start, end) for start, end in pairwise(accumulate(map(len, sequences), initial=0))]
