"""The tokens of one recording."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike


def run_lengths(ids: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """[7, 7, 2, 7] -> ([7, 2, 7], [2, 1, 1])."""
    ids = np.asarray(ids)
    starts = np.flatnonzero(np.diff(ids, prepend=ids[:1] - 1))
    return ids[starts], np.diff(starts, append=len(ids))


@dataclass(frozen=True, eq=False)
class Runs:
    """Tokens with their repeats merged."""

    ids: np.ndarray
    durations: np.ndarray  # frames
    starts: np.ndarray  # seconds
    ends: np.ndarray  # seconds

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True, eq=False)
class Tokens:
    """One id a frame. Frame `i` starts at `i / frame_rate` seconds."""

    ids: np.ndarray
    frame_rate: float
    duration: float  # seconds of audio
    features: np.ndarray | None = field(default=None, repr=False)  # (frames, width), if asked for
    logits: np.ndarray | None = field(default=None, repr=False)  # (frames, codes), if asked for
    sketch: np.ndarray | None = field(default=None, repr=False)  # the features as an index keeps them, if asked for

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def runs(self) -> Runs:
        ids, durations = run_lengths(self.ids)
        ends = durations.cumsum()
        return Runs(ids, durations, (ends - durations) / self.frame_rate, ends / self.frame_rate)

    def to_dict(self, dedup: bool = False) -> dict[str, float | list[int]]:
        """Plain values, for JSON or a dataset row. With `dedup`: one token a run, and its duration in frames."""
        columns = {"tokens": self.runs.ids, "durations": self.runs.durations} if dedup else {"tokens": self.ids}
        lists = {name: column.tolist() for name, column in columns.items()}
        return {"duration": self.duration, "frame_rate": self.frame_rate, **lists}
