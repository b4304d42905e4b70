"""The rows of a corpus, as evaluation and training read them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import datasets
import numpy as np

from paratok.phonetics.text import normalise
from paratok.processing.audio import read_audio


@dataclass(frozen=True, eq=False)
class Utterance:
    """Audio and times are fetched when they are needed, since a large corpus is only sampled."""

    id: str
    speaker: str
    text: str  # normalised; empty if nobody transcribed it
    duration: float
    emotion: str | None
    samples: Callable[..., np.ndarray]
    times: Callable[[], Mapping[str, Any]]

    @cached_property
    def words(self) -> list[dict[str, Any]]:
        return [{**word, "word": normalise(word["word"])} for word in self.times()["words"]]

    @cached_property
    def phones(self) -> list[dict[str, Any]]:
        return self.times()["phones"]


def from_dataset(dataset: datasets.Dataset, corpus: str) -> Iterator[tuple[Utterance, bool]]:
    """Each utterance, and whether it is speech."""
    audio, times = dataset.select_columns("audio"), dataset.select_columns(["words", "phones"])

    def samples(number: int, end: float | None = None) -> np.ndarray:
        return read_audio(audio[number]["audio"], end=end)

    for number, row in enumerate(dataset.remove_columns(["audio", "words", "phones"]).to_list()):
        labels = row["id"], f"{corpus}/{row['speaker']}", row["group"] if row["text"] else ""
        lazy = partial(samples, number), partial(times.__getitem__, number)
        yield Utterance(*labels, row["duration"], row["emotion"], *lazy), bool(row["group"])
