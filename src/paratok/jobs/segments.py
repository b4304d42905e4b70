"""Segments of long recordings, without decoding a recording from the top for each of them."""

from collections import deque
from collections.abc import Iterator
from itertools import chain

import numpy as np

from paratok.errors import AudioError, printable
from paratok.processing.audio import cut, stream_audio
from paratok.processing.waveform import SAMPLING_RATE

KEPT_BLOCKS = 16  # a minute or more, for segments that overlap
OVERSHOOT = 0.5  # Seconds by which a segment may pass the end of its recording, as in Kaldi.


class SegmentReader:
    """Keeps one recording open, and carries on in it while the segments go forward."""

    def __init__(self) -> None:
        self.key: tuple | None = None  # the recording, its track and its channel
        self.rest: Iterator[np.ndarray] = iter([])
        self.kept: deque[np.ndarray] = deque()
        self.position = 0  # of the first sample kept

    def stream(
        self, path: str, start: float, end: float | None, track: int | None = None, channel: int | None = None
    ) -> Iterator[np.ndarray]:
        if (key := (path, track, channel)) != self.key or round(start * SAMPLING_RATE) < self.position:
            self.rest, self.kept = stream_audio(path, start=start, track=track, channel=channel), deque()
            self.position = round(start * SAMPLING_RATE)
        self.key, samples = None, 0  # after an error, the next segment starts afresh
        for block in cut(self.position, chain(list(self.kept), self._more()), start, end):
            samples += len(block)
            yield block
        if end != start and (not samples or (end and samples / SAMPLING_RATE < end - start - OVERSHOOT)):
            raise AudioError(f"{printable(path)}: ends before its segment at {start:g} s does")
        self.key = key

    def _more(self) -> Iterator[np.ndarray]:
        for block in self.rest:
            self.kept.append(block)
            if len(self.kept) > KEPT_BLOCKS:
                self.position += len(self.kept.popleft())
            yield block
