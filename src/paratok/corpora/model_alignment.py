"""Forced alignment in any language that can be pronounced, on the phone posteriors of one of our models."""

import multiprocessing
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np
from scipy.special import softmax

from paratok.corpora.schema import Interval
from paratok.errors import InputError
from paratok.phonetics.languages import pronounce
from paratok.phonetics.states import SILENCE, phone_codes
from paratok.processing.waveform import SAMPLING_RATE

FLOOR = 1e-3  # of a phone's posterior, since people do not say all that a pronouncer writes
SILENCE_FLOOR = 1e-6  # far lower, so that speech is not passed off as a pause
HURRY = 3.0  # nats, for a phone that lasts a single frame
MAX_MISFIT = 2.5  # nats a frame of speech under the likeliest phone


def align_with_model(
    samples: np.ndarray, text: str, language: str, model: str
) -> tuple[list[Interval], list[Interval]]:
    """The words and phones of normalised `text` in 16 kHz `samples`."""
    words = [(word, phones) for word in text.split() if (phones := pronounce(word, language))]
    tokenizer = _tokenizer(model)
    tokens = tokenizer(samples, SAMPLING_RATE, logits=True)
    # The chain: each word's phones, with a pause that may be left out before it and at the end.
    chain = [
        link for number, (_, phones) in enumerate(words) for link in [(None, SILENCE), *((number, p) for p in phones)]
    ]
    chain.append((None, SILENCE))
    links, misfit = _best_path(tokens.logits, tokenizer.config.code_states, [phone for _, phone in chain])
    if misfit > MAX_MISFIT:
        raise InputError("the transcript does not fit the speech")
    edges = np.searchsorted(links, np.arange(len(chain) + 1)) / tokens.frame_rate
    spoken = [
        (word, Interval(phone, *edges[at : at + 2])) for at, (word, phone) in enumerate(chain) if word is not None
    ]
    by_word = ((number, [phone for _, phone in group]) for number, group in groupby(spoken, lambda link: link[0]))
    return [Interval(words[n][0], phones[0].start, phones[-1].end) for n, phones in by_word], [p for _, p in spoken]


def _best_path(logits: np.ndarray, code_states: list[str], phones: list[str]) -> tuple[np.ndarray, float]:
    """Each frame's place among `phones`, and the path's misfit."""
    from paratok.kernels.viterbi import viterbi  # imports numba

    names, classes = np.unique([*phones, *(state.split()[0] for state in code_states)], return_inverse=True)
    posteriors = softmax(logits, axis=1)
    scores = np.stack([posteriors[:, phone_codes(code_states, name)].sum(1) for name in names], axis=1)
    scores = np.log(scores + np.where(names == SILENCE, SILENCE_FLOOR, FLOOR))
    # A phone is two states, of which the second may be hurried over.
    pauses, classes = np.array(phones) == SILENCE, classes[: len(phones)]
    skips = np.where(pauses[:, None], 0.0, [np.inf, HURRY]).ravel()
    links = viterbi(scores, classes.repeat(2), skips) // 2
    if pauses[links].all():
        return links, np.inf
    return links, float((scores.max(1) - scores[np.arange(len(links)), classes[links]]).sum() / (~pauses[links]).sum())


@cache
def _tokenizer(model: str) -> Any:
    """Imported late, as English needs no torch."""
    import torch

    from paratok.inference.tokenizer import load

    if multiprocessing.parent_process():  # every core has a process
        torch.set_num_threads(1)
    tokenizer = load(model, "cpu")
    if not tokenizer.config.code_states:
        raise InputError(f"{model}: its codes did not start from phone states, so it cannot align")
    return tokenizer
