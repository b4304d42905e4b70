"""From a listed utterance to a row: read its audio, and time its words."""

import io
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from paratok.corpora.alignment import MAX_SECONDS, align, is_english
from paratok.corpora.model_alignment import align_with_model
from paratok.corpora.schema import Problem, Utterance
from paratok.corpora.times import SLACK, with_given_times
from paratok.errors import InputError
from paratok.phonetics import languages
from paratok.processing.audio import SAMPLING_RATE, stream_audio
from paratok.processing.waveform import join

MAX_BYTES = 1 << 30  # of one row's audio: a Parquet page holds under 2 GB
ALIGNER = "pint-multilingual"  # for other languages than English
ENGLISH_ALIGNER = "PocketSphinx"


class Loaded(NamedTuple):
    utterance: Utterance
    audio: bytes
    duration: float
    aligner: str | None = None  # what gave the times, if they were not given
    problem: Problem | None = None


def load(listed: Utterance | Problem, transcribed: bool, aligning: str, aligner: str = ALIGNER) -> Loaded | Problem:
    """`aligning` is "always", "auto" (English, or a stated language) or "never". Given times are always kept."""
    if isinstance(listed, Problem):
        return listed
    try:
        audio, duration, samples = _read(listed)
    except InputError as error:
        return Problem(f"{listed.origin}: {error}" if listed.origin else str(error))
    utterance, causes, used = replace(listed, words=[], phones=[]), [], None
    try:
        utterance = with_given_times(listed, duration)
    except InputError as error:
        causes.append(f"times not used: {error}")
    if transcribed and not utterance.has_words:
        return listed.problem("; ".join(["has no transcript", *causes]))
    if aligning != "never" and utterance.text and not (utterance.words or utterance.phones):
        try:
            utterance, used = _aligned(utterance, samples, aligning, aligner)
        except InputError as error:
            causes.append(f"not aligned: {error}")
    return Loaded(utterance, audio, duration, used, listed.problem("; ".join(causes), kept=True) if causes else None)


def to_flac(samples: np.ndarray) -> bytes:
    file = io.BytesIO()
    soundfile.write(file, np.clip(samples, -1, 1), SAMPLING_RATE, format="FLAC")
    return file.getvalue()


def _read(utterance: Utterance) -> tuple[bytes, float, np.ndarray | None]:
    """The bytes to store, the duration, and the samples if they are few enough to align.

    Everything is decoded, since only that finds a damaged file, and here is a better time than in training.
    """
    audio = utterance.audio
    name = audio if isinstance(audio, Path) else utterance.id
    start, end = utterance.span or (0.0, None)
    if isinstance(audio, Path) and not utterance.span and audio.is_file() and audio.stat().st_size > MAX_BYTES:
        raise InputError(f"{name}: is over 1 GB; list its parts in a table with start and end columns")
    blocks, count = [], 0
    for block in stream_audio(audio, start=start, end=end):
        count += len(block)
        if utterance.span or count <= MAX_SECONDS * SAMPLING_RATE:
            blocks.append(block)
    duration, samples = count / SAMPLING_RATE, join(blocks)
    if utterance.span and duration < utterance.span[1] - start - SLACK:
        raise InputError(f"{name}: has no span from {start} to {end}; times are in seconds")
    if not count:
        raise InputError(f"{name}: holds no samples")
    stored = to_flac(samples) if utterance.span else audio.read_bytes() if isinstance(audio, Path) else audio
    return stored, duration, samples if duration <= MAX_SECONDS else None


def _aligned(utterance: Utterance, samples: np.ndarray | None, aligning: str, aligner: str) -> tuple[Utterance, str]:
    if samples is None:
        raise InputError(f"longer than {MAX_SECONDS} s; list its parts in a table with start and end columns")
    if is_foreign(utterance):
        if any(map(str.isdigit, utterance.text or "")):
            raise InputError("the transcript has digits, which are spelt out only in English")
        words, phones = align_with_model(samples, utterance.group, str(utterance.language), aligner)
        return replace(utterance, words=words, phones=phones), aligner
    if aligning == "auto" and not is_english([utterance.group]):
        raise InputError("the transcript does not look like English")
    words, phones = align(samples, utterance.group)
    return replace(utterance, words=words, phones=phones), ENGLISH_ALIGNER


def is_foreign(utterance: Utterance) -> bool:
    return bool(utterance.language and not languages.is_english(utterance.language))
