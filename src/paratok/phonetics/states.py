"""Reading a model's codes as phones, through the phone states that training started them from."""

from collections.abc import Sequence

import numpy as np

from paratok.phonetics.phones import NEAREST_ENGLISH

SILENCE = "silence"
PLACES = {(True, False): "first", (False, False): "inner", (False, True): "last", (True, True): "whole"}


def phone_codes(code_states: Sequence[str], phone: str) -> list[int]:
    """The codes of a phone's states, such as "AE first 1", or else those of the nearest English phone."""
    names = np.array([state.split()[0] for state in code_states])
    return np.flatnonzero(names == (phone if phone in names else NEAREST_ENGLISH.get(phone))).tolist()


def word_states(code_states: Sequence[str], phones: Sequence[str]) -> list[list[int]]:
    """The states of a word, in order, each as the codes that stand for it. A phone that has no code is left out."""
    states = []
    for index, phone in enumerate(phones):
        named = {code: code_states[code].split()[1:] for code in phone_codes(code_states, phone)}
        for place in PLACES[index == 0, index == len(phones) - 1], "any":
            if halves := sorted({tuple(name[1:]) for name in named.values() if name[0] == place}):
                states += [[code for code, name in named.items() if name == [place, *half]] for half in halves]
                break
    return states
