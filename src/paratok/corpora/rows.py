"""From a listed utterance to a row: read its audio, and time its words."""

import math
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from paratok.corpora.alignment import MAX_SECONDS, align, is_english
from paratok.corpora.model_alignment import align_with_model
from paratok.corpora.schema import CorpusEntry, Problem
from paratok.corpora.sound import Sound, sound_only, to_flac
from paratok.corpora.times import SLACK, is_sound, with_given_times
from paratok.errors import InputError
from paratok.phonetics import languages
from paratok.processing.audio import SAMPLING_RATE, describe, stream_audio
from paratok.processing.decoding.timeline import Span
from paratok.processing.waveform import join

SHORTEST_WORD = 0.1  # seconds
ALIGNER = "pint-multilingual"  # for other languages than English
ENGLISH_ALIGNER = "PocketSphinx"


class Loaded(NamedTuple):
    utterance: CorpusEntry
    sound: Sound
    aligner: str | None = None  # what gave the times, if they were not given
    problem: Problem | None = None


def load(listed: CorpusEntry | Problem, transcribed: bool, aligning: str, aligner: str = ALIGNER) -> Loaded | Problem:
    """`aligning` is "always", "auto" (English, or a stated language) or "never". Given times are always kept."""
    if isinstance(listed, Problem):
        return listed
    losses: list[Span] = []
    try:
        sound, samples = _read(listed, losses)
    except InputError as error:
        return Problem(f"{listed.origin}: {error}" if listed.origin else str(error))
    utterance, causes, used = replace(listed, words=[], phones=[]), [], None
    try:
        utterance = with_given_times(listed, sound.duration, _is_cut_short(listed, sound.duration, losses))
    except InputError as error:
        causes.append(f"times not used: {error}")
    if losses:
        if (transcribed or utterance.has_words) and _may_lose_words(utterance if causes else listed, losses):
            return listed.problem(f"its words may not all be there: {describe(losses)}")
        causes.append(describe(losses))
    if transcribed and not utterance.has_words:
        return listed.problem("; ".join(["has no transcript", *causes]))
    if aligning != "never" and utterance.text and not (utterance.words or utterance.phones):
        try:
            utterance, used = _aligned(utterance, samples, aligning, aligner)
        except InputError as error:
            causes.append(f"not aligned: {error}")
    return Loaded(utterance, sound, used, listed.problem("; ".join(causes), kept=True) if causes else None)


def _read(utterance: CorpusEntry, losses: list[Span]) -> tuple[Sound, np.ndarray | None]:
    """The sound to store, and the samples if they are few enough to align. What the file has lost joins `losses`.

    Everything is decoded, since only that finds a damaged file, and here is a better time than in training.
    """
    audio = utterance.audio
    name = audio if isinstance(audio, Path) else utterance.id
    start, end = utterance.span or (0.0, None)
    blocks, count = [], 0
    for block in stream_audio(audio, start=start, end=end, lost=losses.extend):
        count += len(block)
        if utterance.span or count <= MAX_SECONDS * SAMPLING_RATE:
            blocks.append(block)
    duration = count / SAMPLING_RATE
    if end is not None and duration < end - start - SLACK and not _is_cut_short(utterance, duration, losses):
        raise InputError(f"{name}: has no span from {start} to {end}; times are in seconds")
    if not count:
        raise InputError(f"{name}: {describe(losses) if losses else 'holds no samples'}")
    samples = join(blocks) if duration <= MAX_SECONDS else None
    try:
        sound = Sound(to_flac(blocks), duration, ".flac") if utterance.span else sound_only(audio, count, samples)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    return sound, samples


def _is_cut_short(utterance: CorpusEntry, duration: float, losses: list[Span]) -> bool:
    return bool(losses) and losses[-1][1] > duration + (utterance.span[0] if utterance.span else 0.0)


def _may_lose_words(utterance: CorpusEntry, losses: list[Span]) -> bool:
    """Whether enough is lost to hold a word, leaving aside where the given times show that nothing is said."""
    first, last = utterance.span or (0.0, math.inf)

    def lost(start: float, end: float) -> float:
        return sum(max(min(b, first + end, last) - max(a, first + start), 0) for a, b in losses)

    said = [interval for interval in utterance.words or utterance.phones if is_sound(interval.label)]
    written = min(len(text.split()) for text in (utterance.text, utterance.group)) if utterance.text else 0
    if not said or len(said) < written:  # times that skip some words cannot vouch for a pause
        return lost(0.0, math.inf) >= SHORTEST_WORD
    is_halved = bool(utterance.words) and any(lost(start, end) > (end - start) / 2 for _, start, end in said)
    return is_halved or sum(lost(start, end) for _, start, end in said) >= SHORTEST_WORD


def _aligned(
    utterance: CorpusEntry, samples: np.ndarray | None, aligning: str, aligner: str
) -> tuple[CorpusEntry, str]:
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


def is_foreign(utterance: CorpusEntry) -> bool:
    return bool(utterance.language and not languages.is_english(utterance.language))
