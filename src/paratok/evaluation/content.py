"""How much of what was said the tokens keep."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from rapidfuzz.distance import Levenshtein
from sklearn.metrics.cluster import contingency_matrix

from paratok.evaluation.bootstrap import quotient
from paratok.evaluation.compression import count_entropy

SILENCE = "SIL"


def frame_phones(phones: Iterable[Mapping[str, Any]], frames: int, frame_rate: float) -> np.ndarray:
    """The phone of each frame, from {phone, start, end} in seconds. Gaps are silence."""
    labels = np.full(frames, SILENCE, dtype=object)
    for phone in phones:
        labels[round(phone["start"] * frame_rate) : round(phone["end"] * frame_rate)] = phone["phone"]
    return labels.astype(str)


def table_pnmi(counts: np.ndarray) -> float:
    """PNMI of a (phones, tokens) table of frame counts. It is 0 where there is only one phone."""
    phone, token, joint = map(count_entropy, (counts.sum(1), counts.sum(0), counts))
    return max(phone + token - joint, 0) / phone if phone else 0.0


def pnmi(phones: ArrayLike, tokens: ArrayLike) -> float:
    """I(phone; token) / H(phone), from one phone and one token a frame, all utterances end to end."""
    return table_pnmi(contingency_matrix(phones, tokens))


def errors(references: Iterable[Sequence], predictions: Iterable[Sequence]) -> np.ndarray:
    """For each utterance, (edits, the reference's length)."""
    pairs = zip(references, predictions, strict=True)
    return np.array([(Levenshtein.distance(reference, predicted), len(reference)) for reference, predicted in pairs])


def character_error_rate(references: Iterable[str], predictions: Iterable[str]) -> float:
    return quotient(errors(references, predictions).sum(0))


def word_error_rate(references: Iterable[str], predictions: Iterable[str]) -> float:
    return quotient(errors(map(str.split, references), map(str.split, predictions)).sum(0))
