"""Files of timed text, as tiers: Praat's TextGrid, ELAN's .eaf, SRT and WebVTT."""

import html
import re
from collections import defaultdict
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import webvtt
from praatio.utilities import textgrid_io
from praatio.utilities.errors import PraatioException
from pympi import Eaf

from paratok.corpora.recordings import fold_name
from paratok.corpora.schema import Interval
from paratok.corpora.texts import read_text
from paratok.errors import InputError

# Praat writes small times with an exponent, and once called a point's number its time. praatio reads neither.
EXPONENT = re.compile(r"(?im)^([ \t]*(?:\w+ ?= ?)?)(-?[\d.]+e[-+]?\d+)(?=[ \t]*$)")
CUE_TIMES = re.compile(r"(?m)^.*-->.*$")
ARROW = re.compile(r"-->|:\d\d[,.]\d+ *[-\u2013\u2014=]+>? *\d+:\d\d")  # or one that was mistyped
POINT_TIME = re.compile(r"(?m)^([ \t]*)time(?= ?=)")


class Tier(NamedTuple):
    name: str
    intervals: list[Interval]
    speaker: str = ""  # where the file states one, apart from the tier's name
    root: str = ""  # the independent tier that this one hangs from
    timed: bool = True  # or else its labels were joined under the times of their parents


class Annotation(NamedTuple):
    tiers: list[Tier]
    duration: float | None = None  # of the recording, where the file says
    faults: tuple[str, ...] = ()  # of parts that could not be read


def read_annotation(path: Path, recording: Path) -> Annotation:
    suffix = path.suffix.lower()
    if suffix == ".eaf":
        return _elan(path, recording)
    return _textgrid(read_text(path), path) if suffix == ".textgrid" else _subtitles(path)


def linked_recordings(path: Path) -> dict[str, float]:
    """The folded file name of each recording that an ELAN file links, and its time at the annotations' zero."""
    return _media(_open_elan(path))


@lru_cache(maxsize=2)  # each span of a long recording asks for the same one
def _textgrid(text: str, path: Path) -> Annotation:
    text = EXPONENT.sub(lambda match: f"{match[1]}{float(match[2]):.12f}", POINT_TIME.sub(r"\1number", text))
    try:
        # Without a final line end, praatio drops the last interval of the short form.
        grid = textgrid_io.parseTextgridStr(f"{text.strip()}\n", includeEmptyIntervals=False)
        tiers = [
            Tier(tier["name"], [Interval(label, float(start), float(end)) for start, end, label in tier["entries"]])
            for tier in grid["tiers"]
            if tier["class"] == "IntervalTier"
        ]
        return Annotation(tiers, float(grid["xmax"]))
    except (PraatioException, AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path}: cannot be read as a TextGrid") from error


def _open_elan(path: Path) -> Eaf:
    try:
        return Eaf(str(path), suppress_version_warning=True)
    except Exception as error:  # pympi raises no narrower kind
        raise InputError(f"{path}: cannot be read as an ELAN file") from error


def _media(document: Eaf) -> dict[str, float]:
    return {
        fold_name(re.split(r"[/\\]", unquote(link[key]))[-1]): int(link.get("TIME_ORIGIN") or 0) / 1000
        for link in document.media_descriptors
        for key in ("MEDIA_URL", "RELATIVE_MEDIA_URL")
        if link.get(key)
    }


def _elan(path: Path, recording: Path) -> Annotation:
    document = _open_elan(path)
    origins = _media(document)
    origin = origins.get(fold_name(recording.name), next(iter(origins.values()), 0.0))
    if fold_name(recording.name) not in origins and len(set(origins.values())) > 1:
        raise InputError(f"{path}: its recordings have different offsets, and none is named {recording.name}")
    try:
        return Annotation([_elan_tier(document, name, origin) for name in document.tiers])
    except (LookupError, RecursionError) as error:
        raise InputError(f"{path}: cannot be read as an ELAN file: its references are broken") from error


def _elan_tier(document: Eaf, name: str, origin: float) -> Tier:
    """pympi's own look-up fails on a tier that refers to another dependent tier."""

    def lineage(tier: str) -> list[str]:
        parent = document.tiers[tier][2].get("PARENT_REF")
        return [tier, *(lineage(parent) if parent else [])]

    def slots(annotation: str) -> tuple[str, str]:
        aligned, referring, *_ = document.tiers[document.annotations[annotation]]
        return aligned[annotation][:2] if annotation in aligned else slots(referring[annotation][0])

    aligned, referring, *_ = document.tiers[name]
    labels = defaultdict(list)
    for annotation, label in [(key, a[2]) for key, a in aligned.items()] + [
        (key, r[1]) for key, r in referring.items()
    ]:
        labels[slots(annotation)].append(label)
    intervals, pending, start = [], [], None
    for (first, last), found in labels.items():  # labels that have no boundary between them are joined
        start = document.timeslots[first] if start is None else start
        pending += found
        if start is not None and (end := document.timeslots[last]) is not None:
            intervals.append(Interval(" ".join(pending), origin + start / 1000, origin + end / 1000))
            pending, start = [], None
    tiers = lineage(name)
    speakers = (document.tiers[tier][2].get("PARTICIPANT", "").strip() for tier in tiers)
    return Tier(
        name,
        sorted((interval for interval in intervals if interval.label.strip()), key=lambda interval: interval.start),
        speaker=next(filter(None, speakers), ""),
        root=tiers[-1] if tiers[1:] else "",
        timed=len(intervals) == len(aligned) + len(referring),
    )


def _in_milliseconds(times: re.Match) -> str:
    """Or 0:01,5 would count as 1.005 s."""
    return re.sub(r"(?<=:\d\d[,.])\d\d?\b", lambda fraction: fraction[0].ljust(3, "0"), times[0])


def _subtitles(path: Path) -> Annotation:
    """A tier for each voice."""
    kind = path.suffix[1:].lower()
    try:
        cues = webvtt.from_string(CUE_TIMES.sub(_in_milliseconds, read_text(path).lstrip()), format=kind)
    except webvtt.errors.WebVTTError as error:
        raise InputError(f"{path}: cannot be read as {'SRT' if kind == 'srt' else 'WebVTT'}") from error
    voices, faults, shown = defaultdict(list), [f"{path}, {issue}" for issue in cues.parse_issues], [""]
    for cue in cues.captions:
        start, end = cue.start_in_milliseconds / 1000, cue.end_in_milliseconds / 1000
        lines = [line.strip() for line in cue.text.splitlines() if line.strip()]
        # Captions that roll up show the last line again, above the new one or for an instant alone.
        repeated = lines[:1] == shown[-1:] and (len(lines) > 1 or end - start < 0.05)
        shown = lines
        if ARROW.search(cue.text):
            faults.append(f"{path}: the cue after {cue.start} has times that cannot be read, so both are unusable")
        elif len(set(cue.voices)) > 1:
            faults.append(f"{path}: the cue at {cue.start} has several voices; give each its own cue")
        else:
            voices[next(iter(cue.voices), "")].append(Interval(html.unescape(" ".join(lines[repeated:])), start, end))
    return Annotation([Tier("text", found, voice) for voice, found in voices.items()], faults=tuple(faults))
