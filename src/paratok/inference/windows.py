"""Cut a recording of any length into windows whose frames join up exactly."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from paratok.processing.waveform import join, normalize


@dataclass(frozen=True)
class Window:
    samples: np.ndarray  # normalised, as the model takes them
    keep: slice  # the frames that count; the others are context

    def kept(self, frames: np.ndarray) -> np.ndarray:
        """A copy of the frames that count. Digital silence is steady: a model's response to its edges is dropped."""
        if not self.samples.any():
            frames = frames[np.full(len(frames), len(frames) // 2)]
        return frames[self.keep].copy()


@dataclass(frozen=True)
class Windowing:
    """Lengths in frames. docs/tokens.md has the measurements behind them."""

    size: int = 750
    context: int = 25  # heard but not kept, on each side that borders another window
    longest: int = 1500  # a recording, or the rest of one, is taken whole up to here: so no window is short

    @staticmethod
    def samples(frames: int, hop_length: int, receptive_field: int) -> int:
        return (frames - 1) * hop_length + receptive_field

    def cut(self, blocks: Iterable[np.ndarray], hop_length: int, receptive_field: int) -> Iterator[Window]:
        """Windows start on whole frames, so theirs are the frames that one pass over the recording would have."""
        span, longest = (self.samples(frames, hop_length, receptive_field) for frames in (self.size, self.longest))
        step = (self.size - 2 * self.context) * hop_length
        rest, first = join([]), 0
        for block in blocks:
            rest = join([rest, block])
            while len(rest) > longest:
                yield Window(normalize(rest[:span]), slice(first, self.size - self.context))
                rest, first = rest[step:], self.context
        yield Window(normalize(rest), slice(first, None))
