"""What a visitor may send, and for how long it is kept."""

from pathlib import Path

import numpy as np

from paratok.errors import AudioError, InputError
from paratok.processing.audio import SAMPLING_RATE, read_audio

FILE_MEGABYTES = 200
CLIP_MINUTES = 2  # for Tokenize and Compare
ARCHIVE_MINUTES, ARCHIVE_FILES = 30, 100
KEPT_MINUTES = 60
SWEEP_SECONDS = 60


def read_upload(path: str, start: float = 0.0, end: float | None = None, **choice: int | None) -> np.ndarray:
    """`read_audio`, whose errors give the file's name as the visitor knows it, without the server's folders."""
    name = Path(path).name
    if not Path(path).exists():
        raise AudioError(f"{name}: uploads are deleted after {KEPT_MINUTES} minutes; upload it again")
    try:
        return read_audio(path, start=start, end=end, **choice)
    except AudioError as error:
        raise AudioError(str(error).replace(path, name)) from error


def read_within(path: str, seconds: float, refusal: str) -> np.ndarray:
    """Decodes no further than the limit, so that a file of many hours is refused as quickly as any."""
    samples = read_upload(path, end=seconds + 1)
    if len(samples) > seconds * SAMPLING_RATE:
        raise InputError(refusal)
    return samples


def read_clip(path: str) -> np.ndarray:
    refusal = f"{Path(path).name}: is longer than {CLIP_MINUTES} minutes; trim it with the player's scissors"
    return read_within(path, 60 * CLIP_MINUTES, refusal)
