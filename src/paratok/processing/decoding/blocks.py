"""From a file's bytes to blocks of samples on the player's clock. What is missing becomes silence."""

import math
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import groupby

import av
import numpy as np
from av.container import InputContainer

from paratok.processing.decoding import container as containers
from paratok.processing.decoding.container import (
    RESTARTS,
    SWITCHING,
    Bytes,
    audio_track,
    format_name,
    open_container,
    zero_time,
)
from paratok.processing.decoding.headers import SLACK, ogg_audio_start, stated_size, xing_counts
from paratok.processing.decoding.holes import TRAILERS, UNSTAMPED, retimed
from paratok.processing.decoding.timeline import ROUNDING, Span, Stamped, Timeline
from paratok.processing.waveform import BLOCK, SAMPLING_RATE, stream_mono

# Where seeking lands on an exact sample. WebM's times are in milliseconds, and a chained Ogg restarts its clock.
SEEKABLE = {"aiff", "flac", "mov", "nistsphere", "w64", "wav"}
LEAD_IN = 2  # seconds decoded before a span, for the decoder and the resampler to settle
PADDING = 0.15  # seconds that a lossy codec's priming and padding add to the stated duration
OGG_HEADER = 27 + 255  # bytes, at most, before a page's packets


class Decoder:
    """One pass over one audio track."""

    def __init__(self, container: InputContainer, data: Bytes, track: int | None = None) -> None:
        self.container, self.data, self.number = container, data, track
        self.track, self.format = audio_track(container, track), format_name(container)
        self.is_alone = len(container.streams) == 1  # the only track
        self.zero = zero_time(container)
        self.stated = self._stated_duration()
        is_bounded = self.format in ("matroska", "mov", "flac") and container.duration
        limit = (container.duration or 0) / av.time_base + 1 if is_bounded else containers.LONGEST_DAYS * 86400
        self.timeline = Timeline(limit, stamps_lag=self.format == "ogg")
        self.tick = 0.0  # seconds, of the timestamps that are being read
        self.is_broken = False  # since the last frame
        self.is_finished = False
        self.channels = self.track.codec_context.layout.nb_channels  # the most so far

    def samples(self, start: float = 0.0, channel: int | None = None) -> tuple[int, Iterator[np.ndarray]]:
        """Blocks at 16 kHz from `start` or earlier, and the position of the first. By default, channels are mixed."""
        if self.format not in SWITCHING:
            self._check_channel(channel)
        # A whole second, so that the resampler keeps the phase that it has when it reads from the top.
        second = math.floor(min(start, float((self.track.duration or 0) * (self.track.time_base or 0)))) - LEAD_IN
        if second <= 0 or self.format not in {*SEEKABLE, "mp3"}:
            second = 0
        elif self.format in SEEKABLE:
            assert self.track.time_base
            self.container.seek(int((self.zero + second - 1) / self.track.time_base), stream=self.track)
        return second * SAMPLING_RATE, self._mono(second, channel)

    def stretches(self, second: int = 0) -> Iterator[tuple[float, int, Iterator[np.ndarray]]]:
        """The start, the rate and the (channels, samples) blocks of each stretch without a gap, from `second` on.

        The rate and layout may change midway, as in broadcasts and joined MP3s.
        """
        gaps = self.timeline.gaps
        placed = self.timeline.place(self._stamped(second - 1 if second else -math.inf), second)
        runs = groupby(placed, lambda at: (at[1].sample_rate, at[1].layout.name, at[1].format.name, len(gaps)))
        for (rate, layout, *_), run in runs:
            self.channels = max(self.channels, av.AudioLayout(layout).nb_channels)
            start = self.timeline.end  # that of the run's first frame, which has just been placed
            yield max(start, second), rate, gather((frame for _, frame in run), round((second - start) * rate))
        self.is_finished = True
        if not second and not self.timeline.end and self.losses():
            raise ValueError("damaged or truncated, and none of its sound can be read")

    def losses(self) -> list[Span]:
        """The stretches so far that the file has no sound for. Sound that starts after the picture is no loss."""
        first = float((self.track.start_time or 0) * (self.track.time_base or 0)) - self.zero
        meant = PADDING + (first if self.format == "mov" else 0 if self.is_alone else math.inf)
        gaps, end = [(a, b) for a, b in self.timeline.gaps if b > (PADDING if a else meant)], self.timeline.end
        is_short = self.is_finished and (
            self.is_broken
            or end < (self.stated or 0) - PADDING
            or stated_size(self.data.at, self.data.size) > self.data.size + SLACK
        )
        return [*gaps, (end, self._true_end())] if is_short else gaps

    def _true_end(self) -> float:
        end, size = self.timeline.end, self.data.size
        if self.stated and self.stated > end + ROUNDING:
            return self.stated
        stated = stated_size(self.data.at, size)
        return end * stated / size if size < stated < 100 * size and self.format != "ogg" and end else math.inf

    def _stated_duration(self) -> float | None:
        is_counted = self.format == "mp3" and (xing_counts(self.data.at) or (0, 0))[1] > max(
            self.data.size - TRAILERS, 0
        )
        if (is_counted or (self.format == "matroska" and self.is_alone)) and self.container.duration:
            return self.container.duration / av.time_base - self.zero
        return containers.stated_duration(self.container, self.track)

    def _mono(self, second: int, channel: int | None) -> Iterator[np.ndarray]:
        position = second * SAMPLING_RATE
        for start, rate, blocks in self.stretches(second):
            for first in range(position, end := round(start * SAMPLING_RATE), BLOCK):
                yield np.zeros(min(BLOCK, end - first), np.float32)
            position = max(position, end)
            chosen = blocks if channel is None else (block[min(channel, len(block)) - 1][None] for block in blocks)
            for block in stream_mono(chosen, rate):
                position += len(block)
                yield block
        self._check_channel(channel if not second else None)

    def _check_channel(self, channel: int | None) -> None:
        if channel is not None and not 1 <= channel <= self.channels:
            raise ValueError(f"has no channel {channel}; it has {self.channels}")

    def _stamped(self, first: float) -> Iterator[Stamped]:
        """The frames that can be decoded, from the time `first` on."""
        skew = 0.0  # FFmpeg goes on counting at the first rate of a stream whose rate changes
        for packet in self._packets():
            if self.format == "mp3" and packet.pts is not None and packet.pts * self.tick - self.zero < first:
                continue  # FFmpeg's own seeking would count the frames, and miss the holes
            try:
                frames = packet.decode()
            except av.FFmpegError:
                self.is_broken |= bool(packet.size)
                continue
            for frame in frames:
                time = None if frame.pts is None else frame.pts * self.tick - self.zero + skew
                yield Stamped(frame, time, frame.samples / frame.sample_rate, self.is_broken)
                self.is_broken = False
            if self.format in ("aac", "loas") and frames and packet.duration:
                skew += sum(frame.samples / frame.sample_rate for frame in frames) - packet.duration * self.tick

    def _packets(self) -> Iterator[av.Packet]:
        data, container, track = self.data, self.container, self.track
        with ExitStack() as reopened:
            while True:
                track.codec_context.thread_count = 1  # starting threads costs more than a short clip does
                if self.format == "wv":  # or a damaged block is played as noise
                    track.codec_context.options = {"err_detect": "crccheck+explode"}
                self.tick = float(track.time_base or 0)
                packets, reached = containers.demux_all(container, track, data), 0
                if self.format in UNSTAMPED:
                    packets = retimed(packets, data, self.format)
                elif self.format == "ogg" and self.is_alone:
                    packets = self._pages_checked(packets, ogg_audio_start(data.at))
                with suppress(av.FFmpegError):
                    for packet in packets:
                        reached = packet.pos or reached
                        yield packet
                    if self.format == "mov" and self.is_alone and reached:  # FFmpeg stops at a damaged fragment
                        self.is_broken |= data.find(b"\0\0\0\x10mfhd", reached) is not None
                    return
                self.is_broken = True
                while True:  # from the next link of a chain, or the next block after damage
                    if (place := data.find(RESTARTS[self.format], reached + 1)) is None:
                        return
                    reopened.close()
                    data, reached = Bytes(data.file, data.first + place), 0
                    with suppress(ValueError):
                        container = reopened.enter_context(open_container(data))
                        track = audio_track(container, self.number)
                        break

    def _pages_checked(self, packets: Iterable[av.Packet], end: int) -> Iterator[av.Packet]:
        """FFmpeg passes over a damaged page unannounced, so only the packets' places show where it was."""
        page = None
        for packet in packets:
            if packet.pos is not None and packet.pos != page:
                self.is_broken |= packet.pos > end + OGG_HEADER + packet.size
                page = end = packet.pos
            end += packet.size
            yield packet


def gather(frames: Iterable[av.AudioFrame], early: int) -> Iterator[np.ndarray]:
    """Frames of one layout -> blocks of (channels, samples), without the `early` first samples.

    A frame is often 20 ms: too small for numpy to pay.
    """
    queue = av.AudioFifo()
    for frame in frames:
        frame.pts = None  # or the queue refuses any jitter in the timestamps
        queue.write(frame)
        if early > 0:
            early -= (dropped := min(early, queue.samples))
            queue.read(dropped)
        if queue.samples >= BLOCK:
            while block := queue.read(BLOCK):
                yield to_array(block)
    if queue.samples and (block := queue.read()):
        yield to_array(block)


def to_array(frame: av.AudioFrame) -> np.ndarray:
    if not frame.format.is_planar:
        return frame.to_ndarray().reshape(frame.samples, -1).T
    if frame.layout.nb_channels >= 8:  # PyAV reads past the planes of such a frame, and crashes
        return to_array(av.AudioResampler(format=frame.format.packed).resample(frame)[0])
    return frame.to_ndarray()
