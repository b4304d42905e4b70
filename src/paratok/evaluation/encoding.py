"""One pass of a model over the audio, which every measure then shares."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from paratok.contract import SpeechTokenizer, Tokens
from paratok.corpora.utterances import Utterance
from paratok.evaluation.content import frame_phones
from paratok.evaluation.distances import spans
from paratok.projection import Projection
from paratok.retrieval.queries.pattern import logits_of

ProgressBar = Callable[[Iterable, str, int], Iterable]  # shows progress over (items, description, total)
Frames = dict[Utterance, np.ndarray]


def untracked(items: Iterable, description: str, total: int) -> Iterable[Any]:
    return items


@dataclass
class Encoding:
    frame_rate: float
    codebook_size: int
    tokens: Frames = field(default_factory=dict)
    features: Frames = field(default_factory=dict)
    logits: Frames = field(default_factory=dict)
    sketched: dict[Utterance, Tokens] = field(default_factory=dict)  # as an index keeps them

    def views(self) -> dict[str, Frames]:
        return {"tokens": self.tokens, **({"features": self.features} if self.features else {})}


def encode(
    tokenizer: SpeechTokenizer,
    utterances: Iterable[Utterance],
    features: Collection[Utterance] = (),
    logits: Collection[Utterance] = (),
    track: ProgressBar = untracked,
    projection: Projection | None = None,
) -> Encoding:
    """Tokens for all of the utterances, and features and logits for those named. Features wait on disk, in float16."""
    utterances, features, logits = list(dict.fromkeys(utterances)), set(features), set(logits)
    encoding = Encoding(tokenizer.description.frame_rate, tokenizer.description.codebook_size)
    results = tokenizer.encode((u.samples() for u in utterances), bool(features or projection), bool(logits))
    encoded = track(results, "encoding", len(utterances))
    with TemporaryFile() as file:
        for utterance, result in zip(utterances, encoded, strict=True):
            encoding.tokens[utterance] = result.ids
            if projection:
                encoding.sketched[utterance] = projection.sketched(result)
            if utterance in logits:
                encoding.logits[utterance] = logits_of(result, slice(None), encoding.codebook_size).copy()
            if utterance in features and result.features is not None:
                file.write(result.features.astype(np.float16).tobytes())
        if file.tell():
            file.flush()
            stored = [utterance for utterance in utterances if utterance in features]
            places = spans([encoding.tokens[utterance] for utterance in stored])
            frames = np.asarray(np.memmap(file, np.float16, "r")).reshape(places[-1].stop, -1)
            encoding.features = {utterance: frames[place] for utterance, place in zip(stored, places, strict=True)}
    return encoding


def true_phones(utterances: Collection[Utterance], frame_rate: float = 50.0) -> Encoding:
    """The aligned phones as tokens: what a tokenizer would give if it kept them and nothing else."""
    labels = {u: frame_phones(u.phones, int(u.duration * frame_rate), frame_rate) for u in utterances}
    inventory = np.unique(np.concatenate([np.unique(own) for own in labels.values()]))
    return Encoding(frame_rate, len(inventory), {u: np.searchsorted(inventory, own) for u, own in labels.items()})
