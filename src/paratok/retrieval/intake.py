"""From recordings to an index's entries, in one process or many."""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from paratok.errors import AudioError
from paratok.inference.jobs import tokenize_clips
from paratok.inference.projection import Projection
from paratok.inference.team import Team
from paratok.inference.tokenizer import Tokenizer
from paratok.processing.clips import Clip, Clips
from paratok.retrieval.catalogue import Entry, transaction
from paratok.retrieval.inbox import Inbox
from paratok.retrieval.recording import AudioFile, DatasetRow, canonical
from paratok.retrieval.writer import Writer, has_sketch

Outcome: TypeAlias = Literal["indexed", "unchanged"]
Step: TypeAlias = Outcome | AudioError


def sift(writer: Writer, paths: Iterable[Path]) -> Generator[Step, None, dict[str, AudioFile]]:
    """Yields for each file that needs no encoding, and returns the others."""
    wanted: dict[str, AudioFile] = {}
    for path in map(canonical, paths):
        try:
            file = AudioFile.at(path)
            if not path.is_file():
                yield AudioError(f"{path}: is not a regular file or a readable folder")
            elif str(path) in wanted or writer.knows(file):
                yield "unchanged"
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

        for clip, tokens in tokenize_clips(self.tokenizer, filter(is_new, clips), projection=self.projection):
            if isinstance(tokens, AudioError):
                yield tokens
            elif not (file := self._file(clip)).held_still():
                yield AudioError(f"{file.path}: changed while it was being read; index it again")
            else:
                yield Entry.of(file, tokens)
        yield from ready

    def _file(self, clip: Clip) -> AudioFile:
        return DatasetRow.of(self.clips.name, clip) if clip.cell else self.files[clip.path]

    def _has(self, file: AudioFile) -> bool:
        with transaction(self.folder) as db:
            return has_sketch(db, file)
