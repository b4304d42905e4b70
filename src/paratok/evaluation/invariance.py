"""How alike two utterances' tokens, or features, are."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from rapidfuzz.distance import Levenshtein

from paratok.evaluation.bootstrap import quotient
from paratok.evaluation.compression import deduplicate

Pairs = Iterable[tuple[ArrayLike, ArrayLike]]


def unit_edits(pairs: Pairs) -> np.ndarray:
    """For each pair, (edits between its deduplicated sequences, the longer one's length)."""
    runs = ((deduplicate(a).tolist(), deduplicate(b).tolist()) for a, b in pairs)
    return np.array([(Levenshtein.distance(a, b), max(len(a), len(b))) for a, b in runs]).reshape(-1, 2)


def unit_edit_distance(pairs: Pairs) -> float:
    """All edits between pairs of frame-level sequences, deduplicated, over the sum of the longer lengths."""
    return quotient(unit_edits(pairs).sum(0))


def jaccard(a: ArrayLike, b: ArrayLike, bigrams: bool = False) -> float:
    """The overlap of two sequences' sets of tokens, or of bigrams of runs. It is 0 where both sets are empty."""
    runs = (deduplicate(ids).tolist() for ids in (a, b))
    first, second = (set(pairwise(ids) if bigrams else ids) for ids in runs)
    return len(first & second) / max(len(first | second), 1)
