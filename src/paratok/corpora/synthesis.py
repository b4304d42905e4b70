"""Synthetic groups: one text read in several voices."""

import random
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from paratok.corpora.alignment import MAX_SECONDS, align
from paratok.corpora.folder import split_name
from paratok.corpora.prepared import open_prepared, open_splits
from paratok.corpora.schema import CorpusEntry, Problem
from paratok.corpora.sound import to_flac
from paratok.corpora.tables import read_table
from paratok.corpora.texts import read_lines
from paratok.errors import InputError
from paratok.phonetics.text import normalise
from paratok.processing.audio import SAMPLING_RATE
from paratok.storage.delimited import FENCE

MAX_MISFIT = 33  # stricter than for people: a synthetic reading that is not clear is probably babble

Transcript = tuple[str, str | None]  # a text, and its split if it has one


def read_transcripts(source: str) -> list[Transcript]:
    """One text of each group, from a prepared dataset, a table, or a file with a text on each line."""
    path = Path(source)
    if not path.is_file():
        splits = open_splits(source).items()
        found: Iterable[Transcript] = ((text, split) for split, rows in splits for text in rows["text"])
    elif path.suffix.lower() == ".txt":
        found = ((line.strip(), None) for line in read_lines(path) if not FENCE.fullmatch(line))
    else:
        found = map(_from_row, read_table(path, needed=("text",)))
    groups: dict[str, Transcript] = {}
    for text, split in found:
        group = normalise(text)
        # A text that is also held out must not reach training through its readings.
        if group not in groups or (groups[group][1] == "train" and split not in ("train", None)):
            groups[group] = text, split
    groups.pop("", None)
    if not groups:
        raise InputError(f"{source}: holds no text")
    return list(groups.values())


@dataclass(frozen=True)
class Synthesiser:
    """Who reads each text: `count` of the `voices`, each at a speed from the range. Draws depend only on the text."""

    speak: Callable[[str, str, float], np.ndarray]
    voices: list[str]
    count: int = 4
    speeds: tuple[float, float] = (0.85, 1.15)
    seed: int = 0
    english: bool = True

    def read(self, transcripts: Iterable[Transcript]) -> Iterator[CorpusEntry | Problem]:
        """Voices babble now and then, most on single words. Such a reading is dropped, and another voice is tried."""
        for number, (text, split) in enumerate(transcripts):
            rng = random.Random(f"{self.seed} {normalise(text)}")
            wanted = self.count
            for voice in rng.sample(self.voices, min(2 * self.count, len(self.voices))):
                blank = CorpusEntry(f"{voice}/{number:06}.flac", b"", voice, text, split=split)
                reading = self._reading(blank, rng.uniform(*self.speeds))
                yield reading
                wanted -= isinstance(reading, CorpusEntry)
                if not wanted:
                    break

    def _reading(self, blank: CorpusEntry, speed: float) -> CorpusEntry | Problem:
        text = blank.text or ""
        samples = self.speak(prompt(text) if self.english else text, blank.speaker, speed)
        try:
            checkable = self.english and len(samples) <= MAX_SECONDS * SAMPLING_RATE
            words, phones = align(samples, blank.group, MAX_MISFIT) if checkable else ([], [])
        except InputError as error:
            return blank.problem(f"{text[:60]!r}: {error}")
        return replace(blank, audio=to_flac([samples]), words=words, phones=phones)


def prompt(text: str) -> str:
    """What a voice is given to read. It would spell out capitals, and say numbers and symbols its own way."""
    plain = re.fullmatch(r"(?:[^\W\d_]|[\s.,;:!?'\"\u2018-\u201d-])*", text) and not text.isupper()
    return text if plain else normalise(text)


def word_list(datasets: Iterable[str], frequent: int, others: int, seed: int = 0) -> list[str]:
    """The most frequent words of the training texts, then some drawn at random from the rest."""
    texts = {group for name in datasets for group in open_prepared(name, "train")["group"] if group[:1] != "#"}
    counts = Counter(word for text in texts for word in text.split())
    ranked = sorted(counts, key=lambda word: (-counts[word], word))
    rest = ranked[frequent:]
    return ranked[:frequent] + random.Random(seed).sample(rest, min(others, len(rest)))


def _from_row(row: tuple[str, dict] | Problem) -> Transcript:
    if isinstance(row, Problem):
        raise InputError(row.message)
    return str(row[1].get("text", "")), split_name(row[1].get("split"))
