"""Pronunciations in other languages than English: from eSpeak NG, or from the letters themselves."""

import re
from functools import cache, lru_cache
from typing import Any

from paratok.errors import InputError
from paratok.phonetics.phones import from_ipa

IPA = "ipa"  # as a language: the text is in the IPA already
LETTERS = "und"  # as a language: Latin letters as most new orthographies use them, with the IPA for the rest
SPELT_AS_SPOKEN = {"cnh", "lg", "rw"}  # languages that eSpeak NG lacks, and that LETTERS suits
LETTER_SOUNDS = {"ng'": "ŋ", "ng": "ŋg", "ny": "ɲ", "sh": "ʃ", "zh": "ʒ", "ch": "tʃ", "c": "tʃ", "j": "dʒ", "y": "j"}
VOICES = {"fr": "fr-fr", "no": "nb", "zh": "cmn", "zh-hk": "yue"}  # where eSpeak NG's name is not the language's tag
UNRELIABLE = {"th"}  # its voice drops most vowels
# Where a voice writes another notation in place of the IPA. In tone languages, ɜ stands for the third tone.
ASCII = {"S": "ʃ", "Z": "ʒ", "A": "ɑ", "N": "ŋ", "X": "χ", "[": "", "^": "", "+": ""}
CHINESE = {"ts.": "ʈʂ", "s.": "ʂ", "i.": "ɨ", "nɡ": "ŋ", "ɜ": "", "ph": "p", "th": "t", "kh": "k"}
OPEN_VOWELS = {"ʌ": "a", "æ": "a"}  # outside English, these are mostly ways of saying the one open vowel
NOTATIONS = {
    "cmn": CHINESE | {"ts.h": "ʈʂ", "tsh": "ts", "tɕh": "tɕ"},
    "yue": CHINESE | {"c": "ts", "z": "ts", "oe": "œ", "eo": "ɵ", "yu": "y"},
    "ru": {"y": "ɨ"},
    "vi": {"y": "ɨ", "ɜ": ""},
}
LANGUAGE_SWITCH = re.compile(r"\([a-z-]+\)")


def is_english(language: str) -> bool:
    return bool(re.match(r"(en|eng)\b|.*\benglish\b", _tag(language)))


@lru_cache(maxsize=1 << 16)
def pronounce(word: str, language: str) -> tuple[str, ...]:
    """The phones of a normalised word. `language` is a tag such as "fr" or "pt-BR", or else IPA or LETTERS."""
    tag = _tag(language)
    if tag == IPA:
        return tuple(from_ipa(word))
    if tag == LETTERS or tag in SPELT_AS_SPOKEN:
        return tuple(from_ipa(_replace(word, LETTER_SOUNDS)))
    voice = _voice(tag)
    (ipa,) = _espeak(voice).phonemize([word], strip=True)
    # It switches to English for a loan word, but also to name the characters that it cannot read.
    if LANGUAGE_SWITCH.search(ipa) and not word.isascii():
        raise InputError(f"cannot pronounce {word!r} in {language}")
    return tuple(from_ipa(_replace(LANGUAGE_SWITCH.sub("", ipa), ASCII | OPEN_VOWELS | NOTATIONS.get(voice, {}))))


def _tag(language: str) -> str:
    return language.strip().lower().replace("_", "-")


def _replace(text: str, table: dict[str, str]) -> str:
    return re.sub("|".join(map(re.escape, sorted(table, key=len, reverse=True))), lambda match: table[match[0]], text)


@cache
def _voice(tag: str) -> str:
    known = _backend().supported_languages().keys() - UNRELIABLE
    for name in (tag, tag.split("-")[0]):
        if VOICES.get(name, name) in known:
            return VOICES.get(name, name)
    raise InputError(
        f"no pronouncer knows the language {tag!r}. Give a tag such as fr or pt-BR; "
        f"{LETTERS}, if it is spelt as it is spoken; or {IPA}, if the text is in the IPA"
    )


@cache
def _backend() -> Any:
    try:
        import espeakng_loader
        from phonemizer.backend import EspeakBackend
        from phonemizer.backend.espeak.wrapper import EspeakWrapper
    except ImportError as error:
        raise InputError('this language needs eSpeak NG, which is under the GPL: pip install ".[languages]"') from error
    EspeakWrapper.set_library(espeakng_loader.get_library_path())
    EspeakWrapper.set_data_path(espeakng_loader.get_data_path())
    return EspeakBackend


@cache
def _espeak(voice: str) -> Any:
    return _backend()(voice)
