"""From a file's bytes to blocks of samples, through the FFmpeg inside PyAV."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from types import SimpleNamespace
from typing import BinaryIO, cast

import av
import numpy as np
from av.container import InputContainer

from paratok.processing.truncation import check_length, check_size, stated_duration
from paratok.processing.waveform import BLOCK, SAMPLING_RATE, stream_mono

# Only formats that hold their own audio. Playlists (HLS, concat, SDP) would have FFmpeg open other files and hosts.
FORMATS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dss,dts,eac3,flac,flv,loas,matroska,mov,mp3,mpeg,mpegts,mxf,nistsphere,ogg,"
    "rm,shn,tta,voc,w64,wav,wv"
)
# Where seeking lands on an exact sample. WebM's times are in milliseconds, and a chained Ogg restarts its clock.
SEEKABLE = {"aiff", "flac", "mov", "mp3", "nistsphere", "w64", "wav"}
LONGEST_DAYS = 7  # A few megabytes of FLAC can hold a year of silence.
LEAD_IN = 2  # seconds decoded before a span, for the decoder and the resampler to settle


@contextmanager
def open_container(file: BinaryIO, **options: str) -> Iterator[InputContainer]:
    """FFmpeg gets the bytes and no name: it can take nothing for a URL, and an extension cannot mislead it."""
    check_size(file)
    nameless = cast(BinaryIO, SimpleNamespace(read=file.read, seek=file.seek, tell=file.tell))
    options |= {"format_whitelist": FORMATS, "protocol_whitelist": "none"}
    try:
        container = av.open(nameless, "r", container_options=options)
    except (av.FFmpegError, OSError) as error:
        raise ValueError("not audio in a known format, or its header is damaged or missing") from error
    with container:
        if not container.streams.audio:
            raise ValueError("has no audio track")
        if audio_track(container).codec_context is None:
            raise ValueError("its audio codec is not supported")
        check_limit(stated_duration(container, audio_track(container)) or 0)
        yield container


def check_limit(seconds: float) -> None:
    if seconds > LONGEST_DAYS * 86400:
        raise ValueError(f"lasts more than {LONGEST_DAYS} days, or its header says so; split it, or repair the header")


def audio_track(container: InputContainer) -> av.AudioStream:
    """The track that a player would choose: the default one, or else the first."""
    return max(container.streams.audio, key=lambda track: bool(track.disposition & av.stream.Disposition.default))


def decode(container: InputContainer, start: float = 0.0) -> tuple[int, Iterator[np.ndarray]]:
    """Blocks of 16 kHz mono from `start` or earlier, and the position of their first sample."""
    track = audio_track(container)
    assert track.time_base
    # A whole second, so that the resampler keeps the phase that it has when it reads from the top.
    second = math.floor(min(start, float((track.duration or 0) * track.time_base))) - LEAD_IN
    if second <= 0 or container.format.name.split(",")[0] not in SEEKABLE:
        return 0, to_mono(frames(container, track))
    origin = (track.start_time or 0) * track.time_base + second
    container.seek(int((origin - 1) / track.time_base), stream=track)
    return second * SAMPLING_RATE, to_mono(frames(container, track), float(origin))


def frames(container: InputContainer, track: av.AudioStream) -> Iterator[av.AudioFrame]:
    track.codec_context.thread_count = 1  # starting threads costs more than a short clip does
    reached = heard = 0.0
    for packet in container.demux(track):
        try:
            decoded = packet.decode()
        except av.FFmpegError as error:
            if container.format.name == "mp3":  # tags between its frames are common, and come as packets
                continue
            raise ValueError(f"damaged or truncated after {reached:.1f} s") from error
        for frame in decoded:
            length = frame.samples / frame.sample_rate
            reached, heard = (frame.time or reached) + length, heard + length
            check_limit(heard)
            yield frame
    check_length(container, track, reached)


def to_mono(frames: Iterable[av.AudioFrame], origin: float | None = None) -> Iterator[np.ndarray]:
    """Drops what precedes `origin`, a time. The rate and layout may change midway, as in broadcasts and joined MP3s."""
    for (rate, *_), run in groupby(frames, lambda frame: (frame.sample_rate, frame.layout.name, frame.format.name)):
        yield from stream_mono(gather(run, origin), rate)


def gather(frames: Iterable[av.AudioFrame], origin: float | None) -> Iterator[np.ndarray]:
    """Frames of one layout -> blocks of (channels, samples). A frame is often 20 ms: too small for numpy to pay."""
    queue = av.AudioFifo()
    for frame in frames:
        early = 0 if origin is None else round((origin - (frame.time or 0)) * frame.sample_rate)
        if early >= frame.samples:
            continue
        frame.pts = None  # or the queue refuses gaps in the timestamps
        queue.write(frame)
        if early > 0:
            queue.read(early)
        while block := queue.read(BLOCK):
            yield to_array(block)
    if block := queue.read():
        yield to_array(block)


def to_array(frame: av.AudioFrame) -> np.ndarray:
    if not frame.format.is_planar:
        return frame.to_ndarray().reshape(frame.samples, -1).T
    if frame.layout.nb_channels >= 8:  # PyAV reads past the planes of such a frame, and crashes
        return to_array(av.AudioResampler(format=frame.format.packed).resample(frame)[0])
    return frame.to_ndarray()
