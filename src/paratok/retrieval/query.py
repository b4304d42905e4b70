"""Queries: a recording or a marked span of one, or several examples of a term, encoded as a pattern."""

import os
import re
from typing import Any

import numpy as np

from paratok.errors import AudioError, InputError, printable
from paratok.inference.tokenizer import Tokenizer
from paratok.processing.audio import SAMPLING_RATE, read_audio
from paratok.processing.clock import from_clock
from paratok.processing.tokens import Tokens
from paratok.retrieval.pattern import Pattern

LONGEST_QUERY = 60.0  # seconds
CONTEXT = 3.0  # Seconds on each side of a span that are encoded with it.
PADDING = 0.2  # Seconds of zeros on each side of a query that has no context.
SPEEDS = (1.0, 0.89, 1.12)

_TIME = r"(?:\d+:){0,2}(?:\d+\.?\d*|\.\d+)"
_SPAN = re.compile(rf"(?:npt:)?\s*(?P<start>{_TIME})?\s*(?:,\s*(?P<end>{_TIME})\s*)?")


def encode_query(tokenizer: Tokenizer, query: Any, sampling_rate: int | None = None) -> Pattern:
    """`query` is whatever `read_audio` takes, or "path#t=start,end", or a list of examples of one term."""
    examples = query if isinstance(query, list) else [query]
    if not examples:
        raise InputError("a query needs at least one example")
    return Pattern.average([_encode_example(tokenizer, example, sampling_rate) for example in examples])


def parse_span(query: str) -> tuple[str, float, float | None]:
    """The path, start and end of a W3C media fragment. A file that has such a name is taken whole."""
    path, mark, fragment = query.rpartition("#t=")
    if not mark or os.path.exists(query):  # noqa: PTH110 (Path.exists raises on an overlong name)
        return query, 0.0, None
    times = _SPAN.fullmatch(fragment)
    if not times or not any(times.groups()):
        raise AudioError(f"{printable(query)}: write a span as #t=12.3,12.9 or #t=1:02:03,1:02:04")
    start, end = from_clock(times["start"] or "0"), from_clock(times["end"]) if times["end"] else None
    if end is not None and end <= start:
        raise AudioError(f"{printable(query)}: the span must end after it starts")
    return path, start, end


def _encode_example(tokenizer: Tokenizer, example: Any, sampling_rate: int | None) -> Pattern:
    named = isinstance(example, str | os.PathLike)
    name = os.fspath(example) if named else "query"
    source, start, end = parse_span(name) if named else (example, 0.0, None)
    length = min(np.inf if end is None else end - start, LONGEST_QUERY + 1)
    before = min(start, CONTEXT)
    audio = read_audio(source, sampling_rate, start=start - before, end=start + length + CONTEXT)
    length = min(length, len(audio) / SAMPLING_RATE - before)
    if length > LONGEST_QUERY:
        raise AudioError(
            f"{printable(name)}: a query lasts at most {LONGEST_QUERY:g} s; mark the words in it with #t=START,END"
        )
    if length <= 0 < start:
        raise AudioError(f"{printable(name)}: the recording ends before the span starts")
    if not named or source == name:
        return _encode_alone(tokenizer, audio)
    if not audio[round(before * SAMPLING_RATE) : round((before + length) * SAMPLING_RATE)].any():
        return Pattern.empty(tokenizer.codebook_size)
    return _frames(tokenizer, tokenizer(audio, SAMPLING_RATE, logits=True), before, before + length)


def _encode_alone(tokenizer: Tokenizer, audio: np.ndarray) -> Pattern:
    """A word without context is easily misheard, so it is padded and heard at three speeds."""
    audio = np.trim_zeros(audio)
    if len(audio) < tokenizer.config.receptive_field or not np.ptp(audio):
        return Pattern.empty(tokenizer.codebook_size)
    versions = [read_audio(audio - audio.mean(), round(SAMPLING_RATE * speed)) for speed in SPEEDS]
    heard = tokenizer(
        [np.pad(version, round(PADDING * SAMPLING_RATE)) for version in versions], SAMPLING_RATE, logits=True
    )
    return Pattern.average([_frames(tokenizer, tokens, PADDING, tokens.duration - PADDING) for tokens in heard])


def _frames(tokenizer: Tokenizer, tokens: Tokens, start: float, end: float) -> Pattern:
    assert tokens.logits is not None
    logits = tokens.logits[round(start * tokens.frame_rate) : round(end * tokens.frame_rate)]
    return Pattern.from_logits(logits, tokenizer.config.silence_ids or [])
