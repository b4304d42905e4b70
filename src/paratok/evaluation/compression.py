"""How few bits the tokens take."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from paratok.contract import run_lengths


def deduplicate(ids: ArrayLike) -> np.ndarray:
    """One token for each run of equal tokens."""
    return run_lengths(ids)[0]


def run_symbols(ids: ArrayLike) -> np.ndarray:
    """One integer for each (token, length) pair: a code that keeps the timing."""
    tokens, lengths = run_lengths(ids)
    return tokens.astype(np.int64) << 32 | lengths


def histograms(sequences: Sequence[np.ndarray]) -> Iterable[np.ndarray]:
    """Each sequence's counts of all the symbols that occur in any."""
    symbols = np.unique(np.concatenate(sequences))
    return (np.bincount(np.searchsorted(symbols, sequence), minlength=len(symbols)) for sequence in sequences)


def count_entropy(counts: np.ndarray) -> float:
    """The entropy, in bits, of a histogram of any shape."""
    shares = counts[counts > 0] / counts.sum()
    return float(shares @ np.log2(1 / shares))


def count_bit_rate(counts: np.ndarray, seconds: float) -> float:
    """Symbols a second times their unigram entropy."""
    return float(counts.sum() / seconds * count_entropy(counts))


def entropy(symbols: ArrayLike) -> float:
    """Unigram entropy in bits."""
    return count_entropy(np.unique(symbols, return_counts=True)[1])


def bit_rate(sequences: Iterable[ArrayLike], seconds: float) -> float:
    """Bits a second of frame-level sequences, counting each run once and leaving out its length."""
    return count_bit_rate(sum(histograms([deduplicate(ids) for ids in sequences]), np.array(0)), seconds)


def code_perplexity(sequences: Iterable[ArrayLike]) -> float:
    """The effective number of codes in use, over runs, so that long silences do not hide the rest."""
    return 2 ** entropy(np.concatenate([deduplicate(ids) for ids in sequences]))
