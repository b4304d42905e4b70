"""What the Search tab looks in: recordings that are tokenized in memory, or an index on disk."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from paratok.contract import SpeechTokenizer, Tokens
from paratok.demo import pictures, uploads
from paratok.errors import AudioError, InputError, NoSpeechError
from paratok.processing.audio import SAMPLING_RATE
from paratok.processing.channels import Choice
from paratok.projection import projection_of
from paratok.retrieval.index import NO_SPEECH, Index
from paratok.retrieval.queries.encoding import encode_query
from paratok.retrieval.queries.fragments import Fragment
from paratok.retrieval.ranking import TokenArchive

TOP = 20


@dataclass(frozen=True)
class Lane:
    """A recording's line in the results."""

    path: str
    name: str
    duration: float
    outline: str = ""  # of its waveform
    choice: Choice = field(default_factory=Choice)


@dataclass
class Findings:
    tracks: list[Lane] = field(default_factory=list)
    hits: list[tuple[Lane, float, float, float]] = field(default_factory=list)  # start, end, score; best first
    problems: Sequence[InputError] = field(default_factory=list)


class TokenizedUploads:
    """Recordings that are tokenized once, for as long as they are among those searched. Each visitor has their own."""

    def __init__(self) -> None:
        self.held: dict[str, tuple[Lane, Tokens]] = {}

    def search(
        self, tokenizer: SpeechTokenizer, paths: list[str], query: Fragment, min_score: float | None
    ) -> Findings:
        problems = self._hold(tokenizer, paths)
        tracks = [track for track, _ in self.held.values()]
        archive = TokenArchive(
            (tokens for _, tokens in self.held.values()), tokenizer.description, projection_of(tokenizer)
        )
        if not len(pattern := encode_query(tokenizer, query)):
            return Findings(tracks, [], [*problems, NoSpeechError(NO_SPEECH)])
        matches = archive.search(pattern, TOP, min_score)
        return Findings(tracks, [(tracks[m.recording], m.start, m.end, m.score) for m in matches], problems)

    def _hold(self, tokenizer: SpeechTokenizer, paths: list[str]) -> list[AudioError]:
        refusal = (
            f"Search here takes up to {uploads.ARCHIVE_FILES} files and {uploads.ARCHIVE_MINUTES} minutes in all. "
            "Remove some, or use `paratok index` on your own machine"
        )
        if len(paths) > uploads.ARCHIVE_FILES:
            raise InputError(refusal)
        self.held = {path: entry for path, entry in self.held.items() if path in paths and Path(path).exists()}
        left = 60 * uploads.ARCHIVE_MINUTES - sum(track.duration for track, _ in self.held.values())
        fresh, problems = {}, []
        for path in (path for path in dict.fromkeys(paths) if path not in self.held):
            try:
                fresh[path] = uploads.read_within(path, left, refusal)
                left -= len(fresh[path]) / SAMPLING_RATE
            except AudioError as error:
                problems.append(error)
        projection = projection_of(tokenizer)
        for (path, samples), tokens in zip(fresh.items(), tokenizer.encode(fresh.values(), True), strict=True):
            tokens = projection.sketched(tokens) if projection else tokens
            self.held[path] = Lane(path, Path(path).name, tokens.duration, pictures.outline(samples)), tokens
        return problems


def search_index(index: Index, query: Fragment, min_score: float | None) -> Findings:
    """Only recordings with hits get a track, named from the folder that they share."""
    (hits,) = index.search_each([query], TOP, min_score)
    if isinstance(hits, InputError):
        return Findings(problems=[hits])
    faults = {recording: recording.fault() for recording in dict.fromkeys(hit.recording for hit in hits)}
    shared = os.path.commonpath([recording.path.parent for recording in faults] or [index.path])
    playable = []
    for hit in (hit for hit in hits if not faults[hit.recording]):
        name = str(hit.path.relative_to(shared)) + f" ({hit.choice})" * any(hit.choice)
        playable.append(
            (Lane(str(hit.path), name, hit.recording.duration, "", hit.choice), hit.start, hit.end, hit.score)
        )
    tracks = list(dict.fromkeys(track for track, *_ in playable))
    return Findings(tracks, playable, [fault for fault in faults.values() if fault])
