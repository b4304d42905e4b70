"""A recording's sound in a new file, without its tags, pictures, video or other tracks."""

import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import soundfile

from paratok.errors import InputError
from paratok.processing.audio import SAMPLING_RATE, open_decoder, stream_audio
from paratok.processing.decoding.blocks import Decoder
from paratok.processing.waveform import to_float

MAX_BYTES = 1 << 30  # of one row's audio: a Parquet page holds under 2 GB
TOLERANCE = 1e-4  # of full scale: three steps of 16 bits
PADDING = 0.07  # seconds by which two containers may differ on the end of one stream: a frame or so

# The codecs whose packets are copied, with a muxer and a suffix. As FLAC, the lossy ones would be many times as large.
# Matroska is no home for Vorbis, whose tags it would keep as part of the codec's set-up.
MUXERS = {
    "aac": ("ipod", ".m4a"),
    "amr_nb": ("amr", ".amr"),
    "amr_wb": ("amr", ".amr"),
    "mp3": ("mp3", ".mp3"),
    "opus": ("ogg", ".opus"),
    "vorbis": ("ogg", ".ogg"),
} | dict.fromkeys(
    [f"pcm_{kind}" for kind in "alaw f32le f64le mulaw s16le s24le s32le u8".split()]
    + ["adpcm_ima_wav", "adpcm_ms", "gsm_ms"],
    ("wav", ".wav"),
)
# kbit/s by the index in an MP3 frame's header: in MPEG 1, and in the later versions.
MP3_BIT_RATES = (
    (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0),
    (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0),
)


class Sound(NamedTuple):
    encoded: bytes
    duration: float
    suffix: str


def sound_only(audio: Path | bytes, count: int, samples: np.ndarray | None = None) -> Sound:
    """In the source's own quality, if that decodes to the same `count` samples; or else those, as FLAC.

    `samples` saves decoding the source again.
    """

    def blocks() -> Iterable[np.ndarray]:
        return stream_audio(audio, lost=lambda losses: None) if samples is None else [samples]

    with suppress(av.FFmpegError, ValueError, soundfile.SoundFileError):
        with open_decoder(audio) as decoder:
            is_copied = decoder.track.codec_context.codec.canonical_name in MUXERS
            encoded, suffix = _remuxed(decoder) if is_copied else (_recoded(decoder), ".flac")
        losses: list[tuple[float, float]] = []
        length = _matching_length(stream_audio(encoded, lost=losses.extend), blocks())
        if not losses and abs(length - count) <= PADDING * SAMPLING_RATE:
            return Sound(encoded, length / SAMPLING_RATE, suffix)
    return Sound(to_flac(blocks()), count / SAMPLING_RATE, ".flac")


def to_flac(blocks: Iterable[np.ndarray], rate: int = SAMPLING_RATE, channels: int = 1, bits: int = 16) -> bytes:
    """Each block is (samples,) or (samples, channels)."""
    file = io.BytesIO()
    with soundfile.SoundFile(file, "w", rate, channels, f"PCM_{bits}", format="FLAC") as flac:
        for block in blocks:
            steps = np.clip(np.round(block * 2.0 ** (bits - 1)), -(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
            flac.write(steps.astype(np.int32) << (32 - bits))
            _check_size(file)
    return file.getvalue()


def _check_size(file: io.BytesIO) -> None:
    if file.tell() > MAX_BYTES:
        raise InputError("its sound is over 1 GB; list its parts in a table with start and end columns")


def _remuxed(decoder: Decoder) -> tuple[bytes, str]:
    source, file = decoder.track, io.BytesIO()
    muxer, suffix = MUXERS[source.codec_context.codec.canonical_name]
    start = float((source.start_time or 0) * (source.time_base or 0)) - decoder.zero
    if start > PADDING:
        raise ValueError("a late start is stored as silence, since other programs would skip it")
    if suffix == ".opus" and decoder.format == "matroska":
        muxer, suffix = "webm", ".webm"
    options = {"fflags": "+bitexact"}
    if muxer == "mp3":  # a Xing header has decoders skip the first samples, so it is written where there was one
        options |= {"id3v2_version": "0", "write_xing": "1" if source.start_time else "0"}
    with av.open(file, "w", format=muxer, container_options=options) as container:
        track = container.add_stream_from_template(source, opaque=True)
        for packet in decoder.container.demux(source):
            if not packet.size:
                continue
            if muxer == "mp3" and packet.size != _mp3_frame_size(bytes(packet), source.codec_context.sample_rate):
                raise ValueError("a tag may lie between the frames")
            packet.stream = track
            container.mux(packet)
            _check_size(file)
    return file.getvalue(), suffix


def _mp3_frame_size(frame: bytes, rate: int) -> int:
    if len(frame) < 4 or frame[0] != 0xFF:
        return 0
    is_later = rate < 32000
    return (72000 if is_later else 144000) * MP3_BIT_RATES[is_later][frame[2] >> 4] // rate + (frame[2] >> 1 & 1)


def _recoded(decoder: Decoder) -> bytes:
    """Lossless sound, sample for sample. FLAC's own packets are not copied: the last one carries any tag after it."""
    context = decoder.track.codec_context
    if context.codec.lossy and not context.codec.lossless:
        raise ValueError("at its own rate, FLAC would be needlessly large")
    rate, channels = context.sample_rate, context.layout.nb_channels

    def blocks() -> Iterator[np.ndarray]:
        for _, _, stretch in decoder.stretches():
            yield from (to_float(block).T for block in stretch)

    return to_flac(blocks(), rate, channels, 16 if context.format and context.format.bits <= 16 else 24)


def _matching_length(blocks: Iterable[np.ndarray], reference: Iterable[np.ndarray]) -> int:
    """The number of samples in `blocks`, which must agree with `reference` as far as both go."""
    reference, ahead, length = iter(reference), np.zeros(0, np.float32), 0
    for block in blocks:
        while len(ahead) < len(block) and (more := next(reference, None)) is not None:
            ahead = np.concatenate([ahead, more])
        if not np.allclose(block[: len(ahead)], ahead[: len(block)], rtol=0, atol=TOLERANCE):
            raise ValueError("the copy decodes to other samples")
        ahead, length = ahead[len(block) :], length + len(block)
    return length
