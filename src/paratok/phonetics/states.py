"""Reading a model's codes as phones, through the phone states that training started them from."""

from collections.abc import Sequence

import numpy as np

from paratok.phonetics.phones import NEAREST_ENGLISH

SILENCE = "silence"


def phone_codes(code_states: Sequence[str], phone: str) -> list[int]:
    """The codes of a phone's states, such as "AE first 1", or else those of the nearest English phone."""
    names = np.array([state.split()[0] for state in code_states])
    return np.flatnonzero(names == (phone if phone in names else NEAREST_ENGLISH.get(phone))).tolist()
