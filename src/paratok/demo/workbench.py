"""One visitor's search: where they look, what for, and what they have found."""

import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from paratok.demo import pictures, uploads
from paratok.demo.archives import Archive, Findings, Report, UploadArchive, counting
from paratok.demo.sound import Sound
from paratok.errors import AudioError, InputError, NoSpeechError
from paratok.inference.tokenizer import Tokenizer
from paratok.processing.audio import audio_duration
from paratok.retrieval.hits import Hit
from paratok.retrieval.queries.encoding import LONGEST_QUERY, encode_queries
from paratok.retrieval.queries.fragments import Fragment, read_time
from paratok.retrieval.queries.typed import Text

PAGE_SIZE = 20
LISTED = 2000  # recordings that the menu offers; any other opens from its hits
MOST_EXAMPLES = 30

BENCHES: WeakValueDictionary[str, Workbench] = WeakValueDictionary()  # by their secret keys


@dataclass(frozen=True)
class Example:
    """Of the term that is searched for."""

    label: str
    query: Text | Fragment | Path
    sound: Sound | None = None


class Workbench:
    def __init__(self, archives: dict[str, Archive], tokenizer: Tokenizer) -> None:
        self.key, self.archives, self.tokenizer = secrets.token_urlsafe(), dict(archives), tokenizer
        self.archive, self.problems, self.examples = archives["examples"], list[str](), list[Example]()
        self.found, self.page, self.searches, self.is_searched = Findings([], []), 0, 0, False
        self.place: tuple[str, list[str]] | None = None
        self.sounds: list[Sound] = []  # that the page may play, by their numbers
        self.opened: Sound | None = None
        self.span: tuple[float, float] | None = None  # that is marked in it
        self.report: Report = lambda share, task: None
        BENCHES[self.key] = self

    def look_in(self, source: str, files: list[str]) -> None:
        if (source, files) != self.place:
            self._forget_hits()
        self.place, self.problems = (source, files), []
        if source == "uploads" and source not in self.archives:
            self.archives[source] = UploadArchive(self.tokenizer)
        self.archive = self.archives[source]
        if source == "uploads" and isinstance(self.archive, UploadArchive):
            self.problems = self.archive.hold(files, self.report)

    def recordings(self) -> dict[str, Any]:
        listed = self.archive.index.recordings()[:LISTED]
        return {self.archive.name(recording.path): recording for recording in listed}

    def type(self, words: str, language: str) -> None:
        self._ask([Example(words.strip(), Text(words, language.strip() or "en"))] if words.strip() else [])

    def speak(self, given: list[str]) -> None:
        """The whole of a file is the query, just as on the command line."""
        self._ask([])
        self.opened = None
        for path in map(uploads.locate, given[:1]):
            try:
                self._show(sound := self._known(Sound(path, path.name, audio_duration(path))))
            except AudioError as error:
                raise uploads.renamed(error, path, path.name) from error
            if sound.is_steady:
                raise uploads.no_speech(sound.name)
            if sound.duration > LONGEST_QUERY:
                raise InputError(f"A query lasts at most {LONGEST_QUERY:g} s: mark the words in {sound.name}")
            self._ask([Example(sound.name, path, sound)])

    def mark(self, start: str, end: str) -> None:
        if not (sound := self.opened):
            raise InputError("Open a recording first")
        first, last = read_time(start or "0"), min(read_time(end) if end.strip() else sound.duration, sound.duration)
        if first >= sound.duration:
            raise InputError(f"{sound.name}: ends at {pictures.clock(sound.duration)}")
        if not 0 < last - first <= LONGEST_QUERY:
            raise InputError(f"The span must end after it starts, and last at most {LONGEST_QUERY:g} s")
        example = _spoken(sound, first, last)
        if not self._has_speech(example):  # a slip of the mouse must not cost the hits and their ticks
            raise InputError(f"No speech in the span at {pictures.clock(first)}")
        self._ask([example])
        self.span = first, last

    def open_recording(self, name: str) -> None:
        if recording := self.recordings().get(name):
            if fault := self.archive.fault(recording):
                raise InputError(fault)
            self._show(self.archive.sound(recording))

    def open_hit(self, number: int) -> None:
        for hit in self.ticked([number]):
            self._show(self.sound_of(hit))
            self.span = hit.start, hit.end

    def add_examples(self, numbers: list[int]) -> None:
        more = (_spoken(self.sound_of(hit), hit.start, hit.end) for hit in self.ticked(numbers))
        if len(examples := list({e.label: e for e in [*self.examples, *more]}.values())) > MOST_EXAMPLES:
            raise InputError(f"A search takes at most {MOST_EXAMPLES} examples; tick the clearest hits")
        self._ask(examples)

    def drop_example(self, number: int) -> None:
        self._ask(self.examples[:number] + self.examples[number + 1 :])

    def turn_to(self, page: int) -> None:
        self.page = min(max(page, 0), max(len(self.found.hits) - 1, 0) // PAGE_SIZE)

    def search(self) -> None:
        """Only if the query or the recordings have changed since the last one."""
        if self.is_searched:
            return
        self.is_searched = True
        try:
            if self.examples:
                self.found = self.archive.search([example.query for example in self.examples])
        except NoSpeechError as error:
            raise uploads.no_speech(self.examples[0].label) from error
        except InputError as error:
            for sound in filter(None, (example.sound for example in self.examples)):
                error = uploads.renamed(error, sound.path, sound.name)
            raise error from None

    def ticked(self, numbers: list[int]) -> list[Hit]:
        return [hit for number, hit in enumerate(self.found.hits) if number in numbers]

    def sound_of(self, hit: Hit) -> Sound:
        return self._known(self.archive.sound(hit.recording, hit.choice))

    def address(self, sound: Sound) -> str:
        return f"visitors/{self.key}/sounds/{self.sounds.index(sound)}"

    def _has_speech(self, example: Example) -> bool:
        (pattern,) = encode_queries(self.archive.index.tokenizer, [example.query])
        return isinstance(pattern, InputError) or bool(len(pattern))  # the search names any error

    def _ask(self, examples: list[Example]) -> None:
        self.examples, self.span = examples, None
        self._forget_hits()

    def _forget_hits(self) -> None:
        self.found, self.page, self.searches, self.is_searched = Findings([], []), 0, self.searches + 1, False

    def _show(self, sound: Sound) -> None:
        (sound := self._known(sound)).scan(counting(self.report, sound.duration, "Reading"))
        self.opened, self.span = sound, None

    def _known(self, sound: Sound) -> Sound:
        """The same one again, so that its waveform and its address last."""
        for known in self.sounds:
            if (known.path, known.name, known.duration) == (sound.path, sound.name, sound.duration):
                return known
        self.sounds.append(sound)
        return sound


def _spoken(sound: Sound, start: float, end: float) -> Example:
    span = Fragment(str(sound.path), start, end, sound.choice)
    return Example(f"{sound.name} at {pictures.clock(start)}", span, sound)
