"""From recordings to an index's entries, in one process or many."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TypeAlias

from paratok.errors import AudioError
from paratok.inference.jobs import tokenize_clips
from paratok.inference.projection import Projection
from paratok.inference.team import Team
from paratok.inference.tokenizer import Tokenizer
from paratok.processing.channels import Choice, distinct_speech
from paratok.processing.clips import Clip, Clips
from paratok.processing.tokens import Tokens
from paratok.retrieval.catalogue import Entry, transaction
from paratok.retrieval.inbox import Inbox
from paratok.retrieval.links import note_links
from paratok.retrieval.recording import AudioFile, DatasetRow, canonical
from paratok.retrieval.writer import Outcome, Writer, is_complete

Step: TypeAlias = Outcome | AudioError


def sift(writer: Writer, paths: Iterable[Path]) -> Generator[Step, None, dict[str, AudioFile]]:
    """Yields for each file that needs no encoding, and returns the others."""
    wanted: dict[str, AudioFile] = {}
    note_links(writer, paths := list(paths))
    for path in map(canonical, paths):
        try:
            file = AudioFile.at(path)
            if not path.is_file():
                yield AudioError(f"{path}: is not a regular file or a readable folder")
            elif outcome := "unchanged" if str(path) in wanted else writer.recognise(file):
                yield outcome
            else:
                wanted[str(path)] = file
        except OSError as error:
            yield AudioError(f"{path}: {error.strerror}")
    return wanted


@dataclass
class Intake:
    folder: Path
    tokenizer: Tokenizer
    clips: Clips
    files: dict[str, AudioFile]  # of the clips that are not a dataset's rows
    inbox: Inbox
    projection: Projection

    def run(self, team: Team, writer: Writer | None) -> Iterator[Step]:
        """Entries reach the catalogue in the order of the clips, so the index is the same from any team."""
        parts, posted = team.plan(self.clips), {}
        clips = [self.clips.part(part.start, part.stop) for part in parts]
        work = team.map(lambda number: 0 if self._waiting(clips[number]) else parts[number].seconds, len(parts))
        for number in team.share(dict(enumerate(work))):
            entries: list[Entry] = []
            for result in self._encode(clips[number]):
                if isinstance(result, Entry):
                    (writer.put if writer and team.size == 1 else entries.append)(result)
                yield "indexed" if isinstance(result, Entry) else result
            if entries:
                posted[number] = self.inbox.post(entries)
        names = sorted(item for share in team.gather(posted) for item in share.items())
        if writer:
            for entry in (entry for _, name in names for entry in self.inbox.read(name)):
                writer.put(entry)
            writer.pack()
            self.inbox.clear()

    def _waiting(self, clips: Clips) -> bool:
        return bool(self.files) and all(self.files[path] in self.inbox for path in clips.files())

    def _encode(self, clips: Clips) -> Iterator[Entry | Step]:
        ready: list[Entry | Step] = []

        def is_new(clip: Clip) -> bool:
            if (file := self._file(clip)) in self.inbox:
                ready.append(self.inbox[file])
            elif clip.cell and self._has(file):
                ready.append("unchanged")
            else:
                return True
            return False

        for clip, heard in self._tokenize(filter(is_new, clips)):
            if isinstance(heard, AudioError):
                yield heard
            elif not (file := self._file(clip)).held_still():
                yield AudioError(f"{file.path}: changed while it was being read; index it again")
            else:
                yield Entry.of(file, heard, (self.tokenizer.config.silence_ids or [0])[0])
        yield from ready

    def _tokenize(self, clips: Iterable[Clip]) -> Iterator[tuple[Clip, dict[Choice, Tokens] | AudioError]]:
        """For each clip, the tokens of every track and channel that has speech of its own."""
        counts = deque[int]()

        def apart() -> Iterator[Clip]:
            for clip in clips:
                audio = (clip.cell.get("bytes") or clip.cell["path"]) if clip.cell else clip.path
                counts.append(len(choices := distinct_speech(audio)))
                yield from (replace(clip, **choice._asdict()) for choice in choices)

        results = tokenize_clips(self.tokenizer, apart(), projection=self.projection)
        for first in results:
            own = [first, *islice(results, counts.popleft() - 1)]
            heard = {Choice(clip.track, clip.channel): tokens for clip, tokens in own if isinstance(tokens, Tokens)}
            yield first[0], next((error for _, error in own if isinstance(error, AudioError)), heard)

    def _file(self, clip: Clip) -> AudioFile:
        return DatasetRow.of(self.clips.name, clip) if clip.cell else self.files[clip.path]

    def _has(self, file: AudioFile) -> bool:
        with transaction(self.folder) as db:
            return is_complete(db, file)
