"""The best path through a chain of states, for forced alignment."""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def viterbi(scores: np.ndarray, classes: np.ndarray, skips: np.ndarray) -> np.ndarray:
    """Each frame's state, or nothing if there are too few frames.

    State s scores `scores[frame, classes[s]]`. Passing over it costs `skips[s]`, which may be infinite.
    """
    frames, states = len(scores), len(classes)
    totals, moves = np.full(states, -np.inf), np.zeros((frames, states), np.int8)
    entry = 0.0  # the path begins before the first state
    for frame in range(frames):
        best, moved = entry, 1  # the best way into the next state, and how far back it starts
        for state in range(states):
            stay = totals[state]
            totals[state] = max(stay, best) + scores[frame, classes[state]]
            moves[frame, state] = 0 if stay >= best else moved
            best, moved = (stay, 1) if stay >= best - skips[state] else (best - skips[state], moved + 1)
        entry = -np.inf
    endings = totals - np.append(np.cumsum(skips[:0:-1])[::-1], 0.0)
    if not frames or endings.max() == -np.inf:
        return np.empty(0, np.int64)
    path = np.full(frames, endings.argmax())
    for frame in range(frames - 1, 0, -1):
        path[frame - 1] = path[frame] - moves[frame, path[frame]]
    return path
