"""The corpora as a `datasets` builder, with a config for each. It gives a corpus's own times, and aligns none."""

import io
import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import datasets
import soundfile

from paratok.corpora.layouts import CORPORA
from paratok.corpora.schema import FEATURES, SPLITS, CorpusEntry, Problem, once_each
from paratok.errors import InputError

WAV_SUBTYPES = {"PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW"}


@dataclass
class CorpusConfig(datasets.BuilderConfig):
    """`data_dir` is a local copy. Without one, the archives named in `parts` are downloaded."""

    parts: list[str] | None = None


class ParallelSpeech(datasets.GeneratorBasedBuilder):
    BUILDER_CONFIG_CLASS = CorpusConfig
    BUILDER_CONFIGS: ClassVar = [CorpusConfig(name=name, description=corpus.title) for name, corpus in CORPORA.items()]
    DEFAULT_WRITER_BATCH_SIZE = 64

    def _info(self) -> datasets.DatasetInfo:
        corpus = CORPORA[self.config.name]
        return datasets.DatasetInfo(corpus.credit, homepage=corpus.home, license=corpus.licence, features=FEATURES)

    def _split_generators(self, dl_manager: datasets.DownloadManager) -> list[datasets.SplitGenerator]:
        corpus, local = CORPORA[self.config.name], self.config.data_dir
        roots = [Path(local).expanduser()] if local else corpus.download(dl_manager, self.config.parts)
        split_of = corpus.rule.fit(utterance.speaker for utterance in self._utterances(roots))
        present = set(map(split_of, self._utterances(roots, logging.getLogger(__name__).warning)))
        # A tuple, since `datasets` would deal a list out to its processes as shards.
        shared = {"roots": tuple(roots), "split_of": split_of}
        return [datasets.SplitGenerator(split, {"split": split, **shared}) for split in SPLITS if split in present]

    def _generate_examples(
        self, split: str, roots: tuple[Path, ...], split_of: Callable[[CorpusEntry], str]
    ) -> Iterator[tuple[str, dict[str, Any]]]:
        is_empty = True
        for utterance in self._utterances(roots):
            if split_of(utterance) == split:
                try:
                    yield utterance.id, utterance.row(self.config.name, *_encoded(utterance))
                    is_empty = False
                except soundfile.SoundFileError as error:
                    logging.getLogger(__name__).warning(utterance.problem(error))
        if is_empty:
            raise InputError(f"the {split} split came out empty: none of its recordings can be read")

    def _utterances(
        self, roots: Iterable[Path], report: Callable[[Problem], None] = lambda problem: None
    ) -> Iterator[CorpusEntry]:
        corpus = CORPORA[self.config.name]
        for listed in once_each(corpus.listing(roots)):
            if isinstance(listed, Problem):
                report(listed)
            elif corpus.transcribed and not listed.has_words:
                report(listed.problem("has no transcript"))
            else:
                yield listed


def _encoded(utterance: CorpusEntry) -> tuple[bytes, float, str]:
    """The samples in a new file, which leaves any tags behind; the duration; and that file's suffix."""
    with soundfile.SoundFile(utterance.audio) as file:
        rate, subtype = file.samplerate, file.subtype
        start, end = (round(time * rate) for time in utterance.span) if utterance.span else (0, file.frames)
        is_wav = not utterance.span and file.format in ("WAV", "WAVEX", "NIST") and subtype in WAV_SUBTYPES
        file.seek(start)
        samples, stored = file.read(end - start, "float64"), io.BytesIO()
    if is_wav:
        soundfile.write(stored, samples, rate, subtype, format="WAV")
    else:
        soundfile.write(stored, samples.clip(-1, 1), rate, "PCM_24" if subtype == "PCM_24" else "PCM_16", format="FLAC")
    return stored.getvalue(), len(samples) / rate, ".wav" if is_wav else ".flac"
