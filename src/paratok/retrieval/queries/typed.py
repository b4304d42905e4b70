"""Typed queries: from spelling to phones, and from phones to the states of a pattern."""

import re
from dataclasses import dataclass
from itertools import islice, product

import numpy as np

from paratok.contract import Description
from paratok.errors import InputError, printable
from paratok.phonetics import english, languages
from paratok.phonetics.states import word_states
from paratok.phonetics.text import normalise
from paratok.projection import unit
from paratok.retrieval.queries.pattern import Pattern, code_costs

LONGEST_TEXT = 500  # characters
VARIANTS = 4  # pronunciations of a phrase that are averaged
PHONE_SECONDS = 0.08
SOUNDS = re.compile(r"(?<!\S)/([^/]+)/(?!\S)")


@dataclass(frozen=True)
class Text:
    """A typed word or phrase. What stands between slashes is read as the IPA whatever the language."""

    text: str
    language: str = "en"

    def pronunciations(self) -> list[tuple[tuple[str, ...], ...]]:
        """Each as the phones of each word."""
        if len(self.text) > LONGEST_TEXT:
            raise InputError(f"a typed query has at most {LONGEST_TEXT} characters")
        words: list[list[tuple[str, ...]]] = []
        for place, part in enumerate(SOUNDS.split(self.text)):
            if place % 2 or self.language.lower() == languages.IPA:
                words += [[languages.pronounce(word.strip("[]"), languages.IPA)] for word in part.split()]
            else:
                words += self._spelt(re.sub(r"[][<>{}]", " ", part))  # which a transcript's normalisation would drop
        return list(islice(product(*words), VARIANTS))

    def _spelt(self, text: str) -> list[list[tuple[str, ...]]]:
        if not languages.is_english(self.language):
            if any(map(str.isdigit, text)):
                raise InputError("numbers are read only in English; spell them out")
            return [[languages.pronounce(word, self.language)] for word in normalise(text).split()]
        try:
            return [[tuple(phones.split()) for phones in english.pronounce(word)] for word in normalise(text).split()]
        except InputError as error:
            raise InputError(f"{error}; name its language, or put the IPA between slashes") from error


def encode_text(description: Description, text: Text) -> Pattern:
    names = description.code_states
    try:
        if not names:
            raise InputError("this model's codes are not known as phones, so it needs a spoken example")
        pronunciations = text.pronunciations()
        variants = [[state for word in words for state in word_states(names, word)] for words in pronunciations]
        if not all(variants):
            raise InputError("has nothing to pronounce")
    except InputError as error:
        raise InputError(f"{printable(text.text[:60])}: {error}") from error
    frames = PHONE_SECONDS * description.frame_rate
    patterns = []
    for words, states in zip(pronunciations, variants, strict=True):
        lengths = [max(round(frames / (2 if names[codes[0]][-1].isdigit() else 1.3)), 1) for codes in states]
        features = None
        if description.expected_features:
            features = np.concatenate([*map(description.expected_features, words)]).repeat(round(frames / 2), axis=0)
        patterns.append(Pattern(code_costs(_likeness(description, states)), np.array(lengths), features, "typed"))
    return Pattern.average(patterns)


def _likeness(description: Description, states: list[list[int]]) -> np.ndarray:
    """(states, codes): the cosines of the codes' vectors, which are high for those that the model confuses."""
    if description.code_vectors is None:
        return np.stack([np.isin(np.arange(description.codebook_size), codes) for codes in states]).astype(np.float32)
    vectors = unit(description.code_vectors)
    return np.stack([np.einsum("sw,cw->sc", vectors[codes], vectors).max(0) for codes in states])
