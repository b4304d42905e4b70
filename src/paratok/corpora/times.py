"""Word and phone times that come with a corpus, in its table or as TextGrids."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from paratok.corpora.schema import CorpusEntry, Interval
from paratok.errors import InputError
from paratok.phonetics.text import normalise

SILENCES = {"", "sil", "sp", "<sil>", "<eps>", "<p:>", "<p>"}
UNKNOWN = {"spn", "<unk>"}  # the Montreal Forced Aligner's stand-ins for a word that it cannot pronounce
NOT_PHONES = SILENCES | UNKNOWN | {"pau", "h#"}
STRESS = re.compile("(?<=^(?:A[AEHOWY]|E[HRY]|I[HY]|O[WY]|U[HW]))[012]$")
SLACK = 0.1  # seconds by which two decoders may differ on the length of a compressed file


class TextGrids:
    """The TextGrids under a folder, found by the recording's name, and by its folders or speaker where names repeat."""

    def __init__(self, folder: Path) -> None:
        self.by_stem: dict[str, list[tuple[str, ...]]] = defaultdict(list)
        self.folder = folder
        for path in folder.rglob("[!.]*.[Tt][Ee][Xx][Tt][Gg][Rr][Ii][Dd]"):
            self.by_stem[path.stem].append(path.relative_to(folder).parts)

    def find(self, utterance: CorpusEntry) -> Path | None:
        if not isinstance(utterance.audio, Path):
            return None
        parents = utterance.audio.absolute().parent.parts
        matches = [
            (*folders, name)
            for *folders, name in self.by_stem.get(utterance.audio.stem, [])
            if tuple(folders) == parents[len(parents) - len(folders) :] or utterance.speaker in folders
        ]
        return self.folder.joinpath(*max(sorted(matches), key=len)) if matches else None


def is_sound(label: str) -> bool:
    return label.strip().lower() not in SILENCES


def is_word(label: str) -> bool:
    """Not a silence, a mark, or an annotation such as <unk> and [laughter]."""
    return label.strip().lower() not in SILENCES | UNKNOWN and bool(normalise(label))


def within(intervals: list[Interval], span: tuple[float, float] | None) -> list[Interval]:
    """Those whose middle lies in the span, timed from its start."""
    if span is None:
        return [interval._replace(start=max(interval.start, 0.0)) for interval in intervals]
    first, last = span
    return [
        Interval(label, round(max(start - first, 0), 6), round(min(end, last) - first, 6))
        for label, start, end in intervals
        if first <= (start + end) / 2 < last
    ]


def with_given_times(utterance: CorpusEntry, duration: float, cut_short: bool = False) -> CorpusEntry:
    """One convention for every source: silence is a gap, words are lower case, and ARPAbet vowels have no stress.

    The words of a TextGrid can stand in for the text.
    """
    if utterance.fault:
        raise InputError(utterance.fault)
    stated = None if utterance.span else utterance.textgrid_duration
    if stated and abs(stated - duration) > SLACK and not (cut_short and stated > duration):
        raise InputError(f"{utterance.textgrid}: covers {stated:.2f} s, but the recording lasts {duration:.2f} s")
    words = [word._replace(label=word.label.strip().lower()) for word in utterance.words if is_word(word.label)]
    phones = [phone._replace(label=STRESS.sub("", phone.label.strip())) for phone in utterance.phones]
    phones = [phone for phone in phones if phone.label.lower() not in NOT_PHONES]
    text = utterance.text or " ".join(word.label for word in words) or utterance.text
    return replace(utterance, text=text, words=_checked(words, duration), phones=_checked(phones, duration))


def _checked(intervals: list[Interval], duration: float) -> list[Interval]:
    previous = 0.0
    for label, start, end in intervals:
        if not previous <= start <= end <= duration + SLACK:
            raise InputError(f"{label!r} at {start}-{end} s is out of order, or outside the {duration:.2f} s of audio")
        previous = start
    return [Interval(label, min(start, duration), min(end, duration)) for label, start, end in intervals]
