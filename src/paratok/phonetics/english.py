"""English pronunciations in ARPAbet: from the CMU dictionary, or by analogy with its words."""

import random
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path

from pocketsphinx import get_model_path

from paratok.errors import InputError

# What each letter can sound like, likeliest first. Any letter can also be silent, as the second of "ph" or "ea" is.
SOUNDS = {
    letter: [tuple(sound.split("+")) for sound in sounds.split()] + [()]
    for letter, sounds in {
        "a": "AE AH AA EY AO EH IH ER AW AY OW IY", "b": "B", "c": "K S CH SH", "d": "D T JH",
        "e": "EH IY AH IH ER EY Y+UW UW AY OY AA OW Y", "f": "F V", "g": "G JH ZH F K", "h": "HH",
        "i": "IH IY AY AH ER Y AY+AH AA", "j": "JH Y HH ZH", "k": "K", "l": "L AH+L Y", "m": "M AH+M M+AH",
        "n": "N NG AH+N", "o": "OW AA AO AH UW AW ER UH OY IH W W+AH", "p": "P F", "q": "K", "r": "R ER",
        "s": "S Z SH ZH IH+Z", "t": "T TH SH CH DH", "u": "AH UW ER UH Y+UW Y+AH W Y+UH Y+ER IH", "v": "V",
        "w": "W V F", "x": "K+S G+Z Z K+SH", "y": "IY AY IH Y AH ER", "z": "Z S ZH T+S", "'": "IH",
    }.items()
}  # fmt: skip
ARPABET = {phone for sounds in SOUNDS.values() for sound in sounds for phone in sound}
CONTEXT = 4  # letters on each side
VOTES = 12


@cache
def dictionary() -> dict[str, list[str]]:
    """Word -> its pronunciations, each as phones with spaces between them."""
    entries = defaultdict(list)
    for line in Path(get_model_path("en-us/cmudict-en-us.dict")).read_text("utf-8").splitlines():
        word, _, phones = line.partition(" ")
        entries[word.partition("(")[0]].append(phones)
    return dict(entries)


def pronounce(word: str) -> list[str]:
    """The pronunciations of a normalised word."""
    letters = "".join(char for char in unicodedata.normalize("NFKD", word) if not unicodedata.combining(char))
    letters = letters.replace("æ", "ae").replace("œ", "oe").replace("ø", "o").replace("ł", "l")
    if letters in dictionary():
        return dictionary()[letters]
    if not SOUNDS.keys() >= set(letters):
        raise InputError(f"cannot pronounce {word!r} in English")
    if letters.endswith("'s"):
        return [f"{phones} {_possessive(phones.split()[-1])}" for phones in pronounce(letters[:-2])]
    if re.search("[aeiouy]", letters) and (phones := by_analogy(letters, _spellings())):
        return [phones]
    return [" ".join(dictionary()[letter][-1] for letter in letters if letter != "'")]  # spelled out, like "xkcd"


def by_analogy(word: str, spellings: str) -> str:
    """Each letter sounds as it most often does in the words that share the widest context with it."""
    return " ".join(phone for at in range(len(word)) for phone in _vote(f"#{word}#", at + 1, spellings))


def _possessive(phone: str) -> str:
    return (
        "IH Z" if phone in {"S", "Z", "SH", "ZH", "CH", "JH"} else "S" if phone in {"P", "T", "K", "F", "TH"} else "Z"
    )


def _vote(word: str, at: int, spellings: str) -> tuple[str, ...]:
    for width in range(2 * CONTEXT, -1, -1):
        votes: Counter[tuple[str, ...]] = Counter()
        for left in range(max(0, width - CONTEXT), min(width, CONTEXT, at) + 1):
            context = word[at - left : at - left + width + 1]
            if len(context) == width + 1:
                places = islice(_places(context, spellings), VOTES)
                weight = (1 + left) * (1 + width - left)  # context on both sides says more than as much on one
                for sound in filter(None, (_sound_at(place + left, spellings) for place in places)):
                    votes[sound[0]] += weight
        if votes:
            return votes.most_common(1)[0][0]
    return ()


def _places(context: str, spellings: str) -> Iterator[int]:
    place = -1
    while (place := spellings.find(context, place + 1)) >= 0:
        yield place


def _sound_at(place: int, spellings: str) -> tuple[tuple[str, ...], ...]:
    """The sound of the letter at `place`, in a tuple that is empty if its word cannot be read letter by letter."""
    start = spellings.rindex("#", 0, place) + 1
    word = spellings[start : spellings.index("#", place)]
    sounds = _letter_sounds(word, tuple(dictionary()[word][0].split())) or ()
    return sounds[place - start : place - start + 1]


@lru_cache(maxsize=1 << 16)
def _letter_sounds(word: str, phones: tuple[str, ...]) -> tuple[tuple[str, ...], ...] | None:
    """Shares the phones out among the letters, each as early as it can go."""
    if not word:
        return None if phones else ()
    for sound in SOUNDS[word[0]]:
        if phones[: len(sound)] == sound and (rest := _letter_sounds(word[1:], phones[len(sound) :])) is not None:
            return (sound, *rest)
    return None


@cache
def _spellings() -> str:
    """The dictionary's words as "#one#two#", shuffled so that the first matches of a context are a fair sample."""
    words = [word for word in dictionary() if SOUNDS.keys() >= set(word)]
    random.Random(0).shuffle(words)
    return f"#{'#'.join(words)}#"
