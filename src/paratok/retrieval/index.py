"""An index of recordings on disk, to search by spoken example."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from paratok.errors import AudioError, InputError
from paratok.inference.checkpoints import fingerprint, load_model, save_small
from paratok.inference.team import ALONE, Team
from paratok.inference.tokenizer import Tokenizer
from paratok.processing.audio import Source, find_audio
from paratok.processing.clips import Clip, Clips, Listing
from paratok.processing.files import atomic_output
from paratok.retrieval import catalogue
from paratok.retrieval.inbox import Inbox
from paratok.retrieval.intake import Intake, Outcome, Step, canonical, sift
from paratok.retrieval.pattern import Pattern
from paratok.retrieval.query import encode_query
from paratok.retrieval.ranking import Method, rank
from paratok.retrieval.reader import ShardCache, find_recording, read_recordings
from paratok.retrieval.recording import DATASET, AudioFile, Recording
from paratok.retrieval.writer import writing

Paths = str | os.PathLike | Iterable[str | os.PathLike]


@dataclass(frozen=True)
class Hit:
    recording: Recording
    start: float  # seconds
    end: float
    score: float  # from 0 to 1

    @property
    def path(self) -> Path:
        return self.recording.path


class Index:
    """The index in the folder `path`, which the first `add` creates.

    A new index takes a copy of `model` ("pint" by default) and uses it from then on. For an existing one, `model` is
    only a check: any other model is refused.
    """

    def __init__(
        self,
        path: str | os.PathLike,
        model: str | os.PathLike | None = None,
        device: str = "auto",
        precision: str = "auto",
        team: Team = ALONE,
    ) -> None:
        self.path = Path(os.path.realpath(path))
        self._model = None if model is None else os.fspath(model)
        self._device, self._precision, self._team = device, precision, team
        self._shards = ShardCache(self.path)
        if self.exists():
            self._check_model()

    def exists(self) -> bool:
        return os.path.exists(self.path / catalogue.CATALOGUE)  # noqa: PTH110 (Path.exists raises where it may not look)

    def about(self) -> tuple[str, str]:
        """The name that the index's model had, and its fingerprint."""
        with catalogue.transaction(self.path) as db:
            return db.execute("SELECT model, fingerprint FROM about").fetchone()

    def recordings(self) -> list[Recording]:
        with catalogue.transaction(self.path) as db:
            return read_recordings(db, self.path, "ORDER BY path")

    def sizes(self) -> Counter[str]:
        """Bytes on disk: "model" for the copy of the model, and "index" for the rest."""
        sizes: Counter[str] = Counter()
        for file in filter(Path.is_file, self.path.rglob("*")):
            sizes["model" if file.is_relative_to(self.path / "model") else "index"] += file.stat().st_size
        return sizes

    @cached_property
    def tokenizer(self) -> Tokenizer:
        _, wanted = self.about()
        try:
            model = load_model(self.path / "model")
        except InputError as error:
            raise InputError(f"{self.path}: its copy of the model is damaged or cannot be loaded: {error}") from error
        tokenizer = Tokenizer(model, *self._team.agree(self._device, self._precision, model.config.model_type))
        if tokenizer.fingerprint != wanted:
            raise InputError(f"{self.path}: its copy of the model is damaged: the weights have changed")
        return tokenizer

    def add(self, paths: Paths) -> Counter[Outcome]:
        """Indexes the new and changed recordings among these files and folders.

        Unreadable ones raise one AudioError that names them all, after the others are safely in the index.
        """
        outcomes = list(self.update(find_audio(paths)))
        if errors := [str(outcome) for outcome in outcomes if isinstance(outcome, AudioError)]:
            raise AudioError("\n".join(errors))
        return Counter(outcome for outcome in outcomes if not isinstance(outcome, AudioError))

    def update(self, recordings: Iterable[Path] | Clips) -> Iterator[Step]:
        """`add`, step by step: yields once for each file, in the process that finishes it. Files are taken whole."""
        team, files = self._team, dict[str, AudioFile]()
        clips = recordings if isinstance(recordings, Clips) else Listing([Clip(str(path)) for path in recordings])
        if team.leads and not self.exists():
            self._create()
        with writing(self.path) if team.leads else nullcontext() as writer:
            if writer:
                files = yield from sift(writer, map(Path, clips.files()))
            files = team.gather(files)[0]
            if isinstance(clips, Listing):
                clips = Listing(list(map(Clip, files)))
            if clips.units:
                yield from Intake(self.path, self.tokenizer, clips, files, Inbox(self.path)).run(team, writer)

    def remove(self, paths: Paths) -> int:
        """Takes recordings, or all under a folder, out of the index, and says how many. The audio is left alone."""
        given = [paths] if isinstance(paths, str | os.PathLike) else paths
        with writing(self.path) as writer:
            numbers: set[int] = set()
            for path in given:
                place = Path(path) if os.fspath(path).startswith(DATASET) else canonical(Path(path))
                if not (found := writer.under(place)):
                    raise InputError(f"{path}: is not in the index; nothing was removed")
                numbers |= found
            writer.remove(numbers)
        return len(numbers)

    def search(
        self,
        query: Source | list[Source] | Pattern,
        top: int = 10,
        min_score: float | None = None,
        method: Method = "align",
        sampling_rate: int | None = None,
    ) -> list[Hit]:
        """The best places where the query is spoken, best first.

        A query is a recording, a span of one ("talk.mp3#t=12.3,12.9"), or a list of examples of one term. `min_score`
        defaults to a calibrated threshold; 0 keeps every hit.
        """
        pattern = query if isinstance(query, Pattern) else encode_query(self.tokenizer, query, sampling_rate)
        config = self.tokenizer.config
        with catalogue.transaction(self.path) as db:
            matches = rank(pattern, self._shards.current(db), config, top, min_score, method)
            return [Hit(find_recording(db, self.path, number), *place) for number, *place in matches]

    def _create(self) -> None:
        name = self._model or "pint"
        if self.path.is_file() or any(self.path.glob("*")):
            raise InputError(f"{self.path}: is not an index, and a new one needs a new or empty folder")
        model = load_model(name)
        try:
            with catalogue.explained(self.path), atomic_output(self.path) as draft:
                draft.mkdir()
                save_small(model, draft / "model")
                catalogue.create(draft, name, fingerprint(model), self.path)
        except InputError:
            if not self.exists():
                raise
            self._check_model()  # another process made it first

    def _check_model(self) -> None:
        name, wanted = self.about()
        if self._model is not None and (found := fingerprint(load_model(self._model))) != wanted:
            raise InputError(
                f"{self.path}: was made with another model ({name}, {wanted}; {self._model} is now {found}). "
                "Name no model to go on with the index's own copy, or build a new index"
            )
