"""The speech, noise and rooms to measure on: prepared datasets, or folders that `paratok prepare folder` reads."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import datasets

from paratok.corpora import schema
from paratok.corpora.folder import read_folder
from paratok.corpora.prepared import open_prepared, open_splits
from paratok.corpora.utterances import Utterance, from_dataset
from paratok.errors import InputError
from paratok.processing.audio import audio_duration, read_audio

SHORTEST = 0.1  # seconds of speech that are worth scoring
NOISE = re.compile(r"(^|[\W_])noises?($|[\W_])", re.IGNORECASE)
ROOMS = re.compile(r"(^|[\W_])(rooms?|rirs?)($|[\W_])", re.IGNORECASE)


@dataclass
class Corpora:
    speech: list[list[Utterance]] = field(default_factory=list)
    noises: list[Utterance] = field(default_factory=list)
    rooms: list[Utterance] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)  # what was read, for the report
    problems: list[str] = field(default_factory=list)  # the rows that were left out, and why


def load_corpora(names: Iterable[str | Path], split: str | None = None) -> Corpora:
    """By default, the validation and test splits of each dataset that has any."""
    corpora = Corpora()
    for folder in _corpus_folders(names):
        name = folder.resolve().name
        if _is_prepared(folder):
            splits = _held_out(folder, split)
            labelled = [row for dataset in splits.values() for row in from_dataset(dataset, name)]
            corpora.sources.append(f"{name} ({', '.join(splits)})")
        else:
            labelled = list(_from_folder(folder, name, corpora.problems))
            corpora.sources.append(name)
        labelled.sort(key=lambda row: row[0].id)
        sounds = [utterance for utterance, spoken in labelled if not spoken]
        (corpora.rooms if ROOMS.search(name) else corpora.noises).extend(sounds)
        if speech := [utterance for utterance, spoken in labelled if spoken and utterance.duration >= SHORTEST]:
            corpora.speech.append(speech)
    return corpora


def training_words(names: Iterable[str | Path]) -> set[str]:
    """The words in the train split of prepared datasets, and in all of other folders."""
    texts: list[str] = []
    for folder in _corpus_folders(names):
        if _is_prepared(folder):
            texts += open_splits(folder).get("train", {"group": []})["group"]
        else:
            texts += (row.group for row in read_folder(folder) if isinstance(row, schema.CorpusEntry) and row.text)
    if not any(texts):
        raise InputError("the training speech has no transcripts, so it cannot tell seen words from unseen")
    return {word for text in texts for word in text.split()}


def _corpus_folders(names: Iterable[str | Path]) -> list[Path]:
    folders = []
    for folder in map(Path, names):
        if not folder.is_dir():
            raise InputError(f"{folder}: is not a folder")
        inside = [path for path in sorted(folder.iterdir()) if path.is_dir() and not path.name.startswith(".")]
        folders += inside if not _is_corpus(folder) and any(map(_is_corpus, inside)) else [folder]
    return list({folder.resolve(): folder for folder in folders}.values())


def _is_prepared(folder: Path) -> bool:
    return (folder / "README.md").is_file() and any(folder.glob("data/*.parquet"))


def _is_corpus(folder: Path) -> bool:
    return _is_prepared(folder) or any(folder.glob("[Mm]etadata.*")) or _is_sounds(folder.resolve().name)


def _is_sounds(name: str) -> bool:
    return bool(NOISE.search(name) or ROOMS.search(name))


def _held_out(folder: Path, split: str | None) -> dict[str, datasets.Dataset]:
    if split not in (None, "all"):
        return {str(split): open_prepared(folder, split)}
    splits = open_splits(folder)
    return splits if split else {name: rows for name, rows in splits.items() if name != "train"} or splits


def _from_folder(folder: Path, corpus: str, problems: list[str]) -> Iterator[tuple[Utterance, bool]]:
    for listed in read_folder(folder):
        try:
            if isinstance(listed, schema.Problem):
                raise InputError(listed.message)
            start, end = listed.span or (0.0, None)
            duration = (end or audio_duration(listed.audio)) - start
        except InputError as error:
            problems.append(str(error))
            continue
        labels = listed.id, f"{corpus}/{listed.speaker}", listed.group if listed.text else ""
        lazy = partial(read_audio, listed.audio, start=start, end=end), partial(listed.row, corpus, b"", duration)
        spoken = bool(listed.group) and not (listed.text is None and _is_sounds(corpus))
        yield Utterance(*labels, duration, listed.emotion, *lazy), spoken
