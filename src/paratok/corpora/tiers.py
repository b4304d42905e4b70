"""Which tiers hold speech, and whose; and the utterances that they make."""

import re
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import accumulate, permutations
from pathlib import Path

from paratok.corpora.annotations import Tier, read_annotation
from paratok.corpora.schema import CorpusEntry, Interval, Problem
from paratok.corpora.times import is_sound, is_word, within
from paratok.errors import InputError

# What a word in a tier's name says that it holds. The first that matches decides: "A_word-gls" holds no words.
ROLES = {
    "other": "notes?|comments?|translations?|ft[a-z]?|gloss(?:es)?|gls|ge|lit|morph(?:eme)?s?|mb|pos|ps|ref|segnum|"
    "syllables?|syll|tones?|events?|noises?|gestures?|gaze|silences|kan",
    "words": "words?|wd|ort-mau",
    "phones": "phones?|phonemes?|ph|mau",
    "utterances": "utterances?|utts?|sentences?|phrases?|text|txt?|transcript(?:ion)?s?|ortho?(?:graphy)?|ipus?|"
    "speech|default",
}
PAUSE = 0.5  # seconds that end an utterance, where only words are timed
LONGEST = 30.0
BY_HAND = 0.06  # seconds by which a boundary that was set twice differs

Speech = dict[str, dict[str, Tier]]  # speaker -> role -> tier; a speaker that nothing names is ""


def read_utterances(whole: CorpusEntry, path: Path, chosen: Sequence[str] = ()) -> Iterator[CorpusEntry | Problem]:
    """The utterances of a recording, by its annotation. The words of a single speaker leave the recording whole."""
    assert isinstance(whole.audio, Path)
    annotation = read_annotation(path, whole.audio)
    yield from map(Problem, annotation.faults)
    speech, unread = _speech(annotation.tiers, chosen, path)
    if not speech and annotation.faults:
        return
    if not speech:
        names = ", ".join(repr(tier.name) for tier in annotation.tiers if tier.intervals)
        raise InputError(
            f"{path}: " + (f"has no tier of speech among {names}; name one with --tier" if names else "is empty")
        )
    (speaker, tiers), *others = speech.items()
    if annotation.duration and not others and "words" in tiers and len(_intervals(tiers, "utterances")) < 2:
        yield replace(whole, speaker=speaker or whole.speaker, textgrid=path)
        return
    parts = sorted(
        (part for speaker in speech for part in _parts(whole, speaker, speech)), key=lambda part: part.span or ()
    )
    seen = set()
    for part in parts:
        origin = f"{path.name}, at {part.span[0] if part.span else 0:g} s"
        if others and not part.speaker:
            yield Problem(f"{origin}: has no speaker, though other parts of the file name one")
        else:
            name = f"{part.id}&speaker={part.speaker}" if part.id in seen else part.id
            yield replace(part, id=name, speaker=part.speaker or whole.speaker, origin=origin)
            seen.add(part.id)
    for tier in unread:
        if not _covers([part.span for part in parts if part.span], tier):
            yield Problem(f"{path}: the tier {tier.name!r} was not read; if it is speech, name it with --tier", True)


def with_textgrid(utterance: CorpusEntry, path: Path, chosen: Sequence[str] = ()) -> CorpusEntry:
    """With the words and phones of its part of a TextGrid, which covers the whole recording."""
    assert isinstance(utterance.audio, Path)
    try:
        annotation = read_annotation(path, utterance.audio)
        speech = _by_speaker(_word_tiers(annotation.tiers, chosen), path)
        found = {
            speaker: [within(_intervals(tiers, role), utterance.span) for role in ("words", "phones")]
            for speaker, tiers in speech.items()
            if "words" in tiers
        }
        if speech and not found:
            raise InputError(f"{path}: needs an interval tier named words")
        heard = {speaker: times for speaker, times in found.items() if times[0]}
        if utterance.span and (own := [name for name in found if name.casefold() == utterance.speaker.casefold()]):
            heard = {own[0]: found[own[0]]}
        if len(heard) > 1:
            raise InputError(f"{path}: has words of {' and '.join(heard)} here; give each a span and its speaker")
    except InputError as error:
        return replace(utterance, fault=str(error))
    if not heard:
        return utterance
    words, phones = heard.popitem()[1]
    return replace(utterance, words=words, phones=phones, textgrid=path, textgrid_duration=annotation.duration)


def _role(name: str) -> tuple[str, str]:
    """What a tier's name says that it holds, if anything, and what is left of the name: "ann - words", "tx@ann"."""
    name = unicodedata.normalize("NFC", name.strip())
    before, marked, after = name.rpartition(" - ") if " - " in name else name.partition("@")[::-1]
    # A marked speaker may be called anything, so the other side is tried first, alone.
    for text, speaker in ((after, before), (before, after)) if marked else ((name, None),):
        for role, pattern in ROLES.items():
            if match := re.search(rf"(?i)(?<![^\W_])(?:{pattern})(?![^\W\d_])", text):
                rest = text[: match.start()].strip(" _-.:") or text[match.end() :].strip(" _-.:()")
                return role, (rest if speaker is None else speaker).strip()
    return "", name


def _word_tiers(tiers: list[Tier], chosen: Sequence[str]) -> list[tuple[str, Tier]]:
    """The tiers of words and of phones. Of each kind, the chosen ones if there are any."""
    found = []
    for role in ("words", "phones"):
        named = [tier for tier in tiers if tier.timed and tier.intervals and _role(tier.name)[0] == role]
        found += [(role, tier) for tier in [tier for tier in named if _is_chosen(tier, chosen)] or named]
    return found


def _is_chosen(tier: Tier, chosen: Sequence[str]) -> bool:
    return any(name == tier.name or fnmatchcase(tier.name.casefold(), name.casefold()) for name in chosen)


def _speech(tiers: list[Tier], chosen: Sequence[str], path: Path) -> tuple[Speech, list[Tier]]:
    """Also the tiers that might be speech, but were not taken for it."""
    tiers = [tier for tier in tiers if any(is_word(interval.label) for interval in tier.intervals)]
    timed = _word_tiers(tiers, chosen)
    if chosen:
        picked = [tier for tier in tiers if _is_chosen(tier, chosen)]
        spoken = [("utterances", tier) for tier in picked if not any(tier is other for _, other in timed)]
        speakers = {_speaker(tier) for tier in picked}
        return _by_speaker(spoken + [pair for pair in timed if _speaker(pair[1]) in speakers], path), []
    spoken = [("utterances", tier) for tier in tiers if _role(tier.name)[0] == "utterances"]
    unnamed = [tier for tier in tiers if not (_role(tier.name)[0] or tier.root)]
    transcribed = {_speaker(tier) for _, tier in spoken}
    known = transcribed | {_speaker(tier) for role, tier in timed if role == "words"}
    # The Montreal Forced Aligner's convention: a tier is named for its speaker.
    by_name = not known or any(_speaker(tier) in known - transcribed for tier in unnamed)
    theirs = [tier for tier in unnamed if (by_name or tier.speaker) and _speaker(tier) not in transcribed]
    for one, other in permutations(theirs, 2):
        if not (one.speaker and other.speaker) and _follows(one, other):
            raise InputError(
                f"{path}: the tiers {one.name!r} and {other.name!r} have the same times, as a translation would; "
                "name the tiers of speech with --tier"
            )
    speech = _by_speaker(spoken + [("utterances", tier) for tier in theirs] + timed, path)
    speech = {speaker: roles for speaker, roles in speech.items() if roles.keys() != {"phones"}}
    return speech, [tier for tier in unnamed if not any(tier is other for other in theirs)]


def _speaker(tier: Tier) -> str:
    return tier.speaker or _role(tier.name)[1] or (_role(tier.root)[1] if tier.root else "")


def _by_speaker(tiers: list[tuple[str, Tier]], path: Path) -> Speech:
    speech: Speech = defaultdict(dict)
    for role, tier in tiers:
        if other := speech[_speaker(tier)].get(role):
            raise InputError(f"{path}: {other.name!r} and {tier.name!r} could both hold the {role}; choose with --tier")
        speech[_speaker(tier)][role] = tier
    # "aligned words" names no speaker. It takes a second speaker, or a mark such as " - ", to show that a name does.
    named = any(
        tier.speaker or re.search(" - |@", tier.name) or not _role(tier.root or tier.name)[0] for _, tier in tiers
    )
    if not named and len({role for role, _ in tiers}) == len(tiers) > 0:
        return {"": dict(tiers)}
    return dict(speech)


def _intervals(tiers: dict[str, Tier], role: str) -> list[Interval]:
    return tiers[role].intervals if role in tiers else []


def _follows(one: Tier, other: Tier) -> bool:
    """Whether most intervals of `one` start and end where those of `other` do."""
    starts, ends = sorted(i.start for i in other.intervals), sorted(i.end for i in other.intervals)

    def near(times: list[float], time: float) -> bool:
        return bisect_right(times, time - BY_HAND) < bisect_right(times, time + BY_HAND)

    shared = sum(near(starts, start) and near(ends, end) for _, start, end in one.intervals)
    return shared > len(one.intervals) / 2


def _covers(spans: list[tuple[float, float]], tier: Tier) -> bool:
    """Whether the middle of each interval lies in one of the spans, which are sorted."""
    starts, reached = [start for start, _ in spans], [-1.0, *accumulate((end for _, end in spans), max)]
    middles = ((start + end) / 2 for _, start, end in tier.intervals)
    return all(middle <= reached[bisect_right(starts, middle)] for middle in middles)


def _parts(whole: CorpusEntry, speaker: str, speech: Speech) -> Iterator[CorpusEntry]:
    tiers = speech[speaker]
    others = sorted(word.start for name in speech if name != speaker for word in _intervals(speech[name], "words"))
    for text, start, end in _intervals(tiers, "utterances") or _phrases(_intervals(tiers, "words"), others):
        if is_word(text):
            span = round(max(start, 0.0), 6), round(end, 6)
            words, phones = (within(_intervals(tiers, role), span) for role in ("words", "phones"))
            name = f"{whole.id}#t={span[0]},{span[1]}"
            yield CorpusEntry(name, whole.audio, speaker, " ".join(text.split()), span=span, words=words, phones=phones)


def _phrases(words: list[Interval], others: list[float]) -> Iterator[Interval]:
    """Runs of words, which end at a pause, or where another speaker starts a word in a shorter one."""
    runs: list[list[Interval]] = []
    reached = 0.0  # a label such as <unk> is no word, but no pause either
    for word in words:
        if is_word(word.label):
            answered = bisect_right(others, word.start - 1e-6) > bisect_right(others, reached - 1e-6)
            if not runs or answered or word.start - reached >= PAUSE or word.end - runs[-1][0].start > LONGEST:
                runs.append([])
            runs[-1].append(word)
            reached = word.end
        elif is_sound(word.label) and word.start - reached < PAUSE:
            reached = word.end
    return (Interval(" ".join(word.label for word in run), run[0].start, run[-1].end) for run in runs)
