"""Triphone ABX, as in the ZeroSpeech challenges: how often X lies nearer to B than to A, which has X's phone."""

import math
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from paratok.evaluation.data.sampling import group_by
from paratok.evaluation.distances import distance_matrix, on_sphere, spans

Voice = dict[str, list[np.ndarray]]  # one speaker's examples of each phone, in one context


class Triphone(NamedTuple):
    frames: np.ndarray  # tokens or features
    phone: str
    context: tuple[str, str]
    speaker: str


def triphones(
    frames: np.ndarray, frame_rate: float, phones: Sequence[Mapping[str, Any]], speaker: str
) -> Iterator[Triphone]:
    """Every three phones in a row with no pause between them, with the frames whose centres they cover."""
    for before, phone, after in zip(phones, phones[1:], phones[2:], strict=False):
        first, last = (round(time * frame_rate - 0.5, 3) for time in (before["start"], after["end"]))
        unbroken = max(phone["start"] - before["end"], after["start"] - phone["end"]) < 0.005
        if unbroken and math.ceil(first) <= math.floor(last) < len(frames):
            covered = frames[math.ceil(first) : math.floor(last) + 1]
            yield Triphone(covered, phone["phone"], (before["phone"], after["phone"]), speaker)


def abx_error(items: Iterable[Triphone], across: bool) -> float:
    """The mean over pairs of phones. Chance is 0.5."""
    return fmean(contrast_errors(items, across).values())


def contrast_errors(
    items: Iterable[Triphone], across: bool, examples: int = 10, strangers: int = 5
) -> dict[tuple[str, str], float]:
    """The error for each (phone of A, phone of B), averaged over contexts and then over speakers.

    A and B share a context and a speaker. With `across`, X is from another speaker. A cell takes at most `examples`
    of each phone, and at most `strangers` speakers are tried as X.
    """
    rng = random.Random(0)
    cells: dict[tuple[str, str, str], list[float]] = defaultdict(list)  # by A, B and their speaker
    for context in group_by(items, lambda item: item.context).values():
        voices = {name: _voice(own, examples, rng) for name, own in group_by(context, lambda i: i.speaker).items()}
        for speaker, voice in voices.items():
            for a in voice if len(voice) > 1 else ():
                if across:
                    others = [other[a] for other in voices.values() if other is not voice and a in other]
                    xs = rng.sample(others, min(strangers, len(others)))
                else:
                    xs = [voice[a]] if len(voice[a]) > 1 else []
                for b, errors in _cell_errors(voice, a, xs, across).items():
                    cells[a, b, speaker] += errors
    contrasts = group_by(cells, lambda cell: cell[:2])
    return {contrast: fmean(fmean(cells[cell]) for cell in own) for contrast, own in contrasts.items()}


def _voice(items: list[Triphone], examples: int, rng: random.Random) -> Voice:
    return {
        phone: [on_sphere(item.frames) for item in rng.sample(own, min(examples, len(own)))]
        for phone, own in group_by(items, lambda item: item.phone).items()
    }


def _cell_errors(voice: Voice, a: str, xs: list[list[np.ndarray]], across: bool) -> dict[str, list[float]]:
    """For each other phone B of the voice, the error on each speaker's examples of X."""
    if not xs:
        return {}
    distances = distance_matrix([x for own in xs for x in own], [item for own in voice.values() for item in own])
    columns = dict(zip(voice, spans(list(voice.values())), strict=True))
    to_a = distances[:, columns.pop(a)]
    if not across:  # X is never its own A
        to_a = to_a[~np.eye(len(to_a), dtype=bool)].reshape(len(to_a), -1)
    errors = (1 + np.sign(to_a[:, :, None] - distances[:, None, :]).mean(1)) / 2  # (X, B); a tie is half an error
    by_speaker = np.stack([errors[rows].mean(0) for rows in spans(xs)])
    return {b: by_speaker[:, column].mean(1).tolist() for b, column in columns.items()}
