"""The one door for audio: files, bytes, arrays and dataset cells come out as float32 mono at 16 kHz."""

import io
import math
import os
import wave
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import av
import numpy as np

from paratok.errors import AudioError, printable
from paratok.processing.decoding import audio_track, decode, open_container
from paratok.processing.truncation import stated_duration
from paratok.processing.waveform import SAMPLING_RATE, join, stream_array

# A path, a file's bytes, an array or tensor of samples, or a cell of a datasets Audio column.
Source: TypeAlias = Any
ENCODED = (str, os.PathLike, bytes, bytearray, memoryview)

_EXTENSIONS = """
    3ga 3gp aac ac3 aif aifc aiff amr ape asf au avi awb bwf caf dss dts eac3 flac flv m2ts m4a m4b m4v mka mkv
    mov mp2 mp3 mp4 mpeg mpg mpga mts mxf nist oga ogg ogv opus ra rf64 rm shn snd sph spx tta voc w64 wav wave
    weba webm wma wmv wv
"""
SUFFIXES = frozenset(f".{extension}" for extension in _EXTENSIONS.split())


@dataclass(frozen=True)
class Decoded:
    """A source that is already blocks of 16 kHz mono."""

    blocks: Iterable[np.ndarray]


def read_audio(
    source: Source, sampling_rate: float | None = None, *, start: float = 0.0, end: float | None = None
) -> np.ndarray:
    """The samples from `start` to `end` seconds. Only arrays need `sampling_rate`: other sources state their own."""
    return join(stream_audio(source, sampling_rate, start=start, end=end))


def stream_audio(
    source: Source, sampling_rate: float | None = None, *, start: float = 0.0, end: float | None = None
) -> Iterator[np.ndarray]:
    """`read_audio` in blocks, in flat memory. A damaged file raises only when the damage is reached."""
    if isinstance(source, Decoded):
        yield from cut(0, source.blocks, start, end)
        return
    with _naming(source):
        if not (0 <= start < math.inf and (end is None or start <= end < math.inf)):
            raise ValueError(f"{start} s to {end} s is not a span of time")
        audio, sampling_rate = _unwrap(source, sampling_rate)
        if isinstance(audio, ENCODED):
            with _open(audio) as file, open_container(file) as container:
                yield from cut(*decode(container, start), start, end)
        else:
            yield from cut(0, stream_array(audio, sampling_rate), start, end)


def audio_duration(source: Source, sampling_rate: float | None = None) -> float:
    """Seconds: from the header where that is reliable, or else by decoding."""
    with _naming(source):
        audio, _ = _unwrap(source, sampling_rate)
        if isinstance(audio, ENCODED):
            with _open(audio) as file, open_container(file) as container:
                if stated := stated_duration(container, audio_track(container)):
                    return stated
    return sum(map(len, stream_audio(source, sampling_rate))) / SAMPLING_RATE


def estimate_duration(path: str) -> float:
    """Seconds, without decoding: the header's, FFmpeg's guess, or one from the size. 0 for what cannot be read."""
    with suppress(OSError, ValueError, av.FFmpegError):
        if Path(path).is_file():  # a pipe can be read only once
            # Making sure of the codec is nine tenths of opening a WAV file, and only decoding needs it.
            with Path(path).open("rb") as file, open_container(file, max_probe_packets="1") as container:
                size = Path(path).stat().st_size
                # A header may claim anything, so no file counts as under 1 kbit/s. With no duration, take 128.
                return min(container.duration / av.time_base, size / 125) if container.duration else size / 16000
    return 0.0


def write_wav(path: str | os.PathLike | BinaryIO, samples: np.ndarray) -> None:
    """16 kHz mono samples as 16-bit PCM, clipped to full scale."""
    with wave.open(os.fspath(path) if isinstance(path, os.PathLike) else path, "wb") as file:
        file.setparams((1, 2, SAMPLING_RATE, len(samples), "NONE", ""))
        file.writeframes(np.clip(np.round(samples * 32768), -32768, 32767).astype(np.int16).tobytes())


def find_audio(paths: str | os.PathLike | Iterable[str | os.PathLike]) -> list[Path]:
    """Each file as given, and the recordings under each folder in sorted order; no path twice.

    A missing file or an unreadable folder stays in the list, so that it is named when it is read and the rest of a job
    is finished.
    """
    given = [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    found = [file for path in given for file in (list(_walk(path, set())) or [path])]
    if found and all(map(os.path.isdir, found)):
        raise AudioError(f"{printable(found[0])}: found no recordings in this folder")
    return list(dict.fromkeys(found))


def _walk(folder: Path, seen: set[str]) -> Iterator[Path]:
    """Follows links, each folder once. Passes over hidden files and those that are not named as recordings."""
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        yield folder
        return
    seen.add(os.path.realpath(folder))
    for path in (folder / entry.name for entry in entries if not entry.name.startswith(".")):
        if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises where it may not look)
            if os.path.realpath(path) not in seen:
                yield from _walk(path, seen)
        elif path.suffix.lower() in SUFFIXES:
            yield path


def _unwrap(source: Source, sampling_rate: float | None) -> tuple[Any, float | None]:
    """What a dataset cell holds: {bytes, path}, {array, sampling_rate}, or a torchcodec decoder."""
    if hasattr(source, "get_all_samples"):
        decoded = source.get_all_samples()
        return decoded.data, decoded.sample_rate
    if not isinstance(source, Mapping):
        return source, sampling_rate
    audio = next((source[key] for key in ("array", "raw", "bytes", "path") if source.get(key) is not None), None)
    return audio, source.get("sampling_rate", sampling_rate)


def _open(audio: str | os.PathLike | bytes | bytearray | memoryview) -> BinaryIO:
    if not isinstance(audio, str | os.PathLike):
        return io.BytesIO(audio)
    path = Path(audio)
    if path.is_dir():
        raise ValueError("a folder, not a recording" if os.access(path, os.R_OK) else "permission denied")
    return io.BytesIO(path.read_bytes()) if path.is_fifo() else path.open("rb")


def cut(position: int, blocks: Iterable[np.ndarray], start: float, end: float | None) -> Iterator[np.ndarray]:
    """The span of `blocks`, which begin at sample `position`."""
    first, last = round(start * SAMPLING_RATE), None if end is None else round(end * SAMPLING_RATE)
    for block in blocks:
        if len(part := block[max(first - position, 0) : None if last is None else max(last - position, 0)]):
            yield part
        position += len(block)
        if last is not None and position >= last:
            return


@contextmanager
def _naming(source: Source) -> Iterator[None]:
    """Turns whatever goes wrong with a recording into one line: its name and the cause."""
    try:
        yield
    except (OSError, ValueError, av.FFmpegError) as error:
        path = source.get("path") if isinstance(source, Mapping) else source
        name = os.fspath(path) if isinstance(path, str | os.PathLike) else f"<{type(source).__name__}>"
        cause = (getattr(error, "strerror", None) or "").lower() or error
        raise AudioError(printable(f"{name}: {cause}")) from error
