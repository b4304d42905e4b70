"""The measures of spoken-term search: average precision, reciprocal rank and NIST's term-weighted value."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

FALSE_ALARM_COST = 999.9


class Ranking(NamedTuple):
    """One query's judged hits, best first."""

    scores: np.ndarray
    correct: np.ndarray
    relevant: int  # the occurrences that there are to find
    seconds: float  # the audio that was searched


def average_precision(correct: ArrayLike, relevant: int) -> float:
    """From each hit's verdict, best first. Occurrences that were never found count as zero."""
    ranks = np.flatnonzero(correct) + 1
    return float(sum(found / rank for found, rank in enumerate(ranks, 1)) / relevant)


def reciprocal_rank(correct: ArrayLike) -> float:
    return float(1 / (np.argmax(correct) + 1)) if np.any(correct) else 0.0


def term_weighted_value(miss: ArrayLike, false_alarm: ArrayLike) -> np.ndarray:
    return 1 - np.asarray(miss) - FALSE_ALARM_COST * np.asarray(false_alarm)


def thresholds(rankings: Sequence[Ranking]) -> np.ndarray:
    """Every threshold at which TWV can peak, falling: above all scores, then each correct hit's score."""
    return np.unique(np.concatenate([[np.inf], *(ranking.scores[ranking.correct] for ranking in rankings)]))[::-1]


def error_rates(ranking: Ranking, levels: np.ndarray) -> np.ndarray:
    """(2, levels): P_miss and P_fa when the hits that score at least each level are accepted."""
    accepted = np.searchsorted(-ranking.scores, -levels, side="right")
    found = np.append(0, np.cumsum(ranking.correct))[accepted]
    # NIST counts one trial for each second of audio.
    return np.stack([1 - found / ranking.relevant, (accepted - found) / max(ranking.seconds - ranking.relevant, 1)])


def detection_curve(rankings: Sequence[Ranking]) -> np.ndarray:
    """(2, thresholds): P_miss and P_fa, averaged over terms, as the threshold falls."""
    levels = thresholds(rankings)
    return np.mean([error_rates(ranking, levels) for ranking in rankings], axis=0)


def maximum_term_weighted_value(rankings: Sequence[Ranking]) -> float:
    """TWV at the best single threshold for all terms."""
    return float(term_weighted_value(*detection_curve(rankings)).max())
