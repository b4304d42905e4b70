"""A model made ready for any recording."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any
from weakref import WeakSet

import numpy as np
import torch
from transformers import PreTrainedModel

from paratok.errors import AudioError, InputError
from paratok.inference.batching import or_raise, tokenize
from paratok.inference.checkpoints import fingerprint, load_model
from paratok.inference.precision import optimize
from paratok.inference.projection import Projection
from paratok.inference.team import ALONE, Team
from paratok.processing.audio import Source, is_encoded
from paratok.processing.files import EXAMPLES
from paratok.processing.tokens import Tokens
from paratok.processing.waveform import is_batch

# OpenMP's threads do not survive a fork, and a worker of `Dataset.map(num_proc=...)` would wait for them for ever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))

_ALIVE: "WeakSet[Tokenizer]" = WeakSet()


class Tokenizer:
    """Turns recordings into tokens. It takes over `model`, which is moved and converted in place."""

    def __init__(self, model: PreTrainedModel, device: str = "auto", precision: str = "auto") -> None:
        self.fingerprint = fingerprint(model)  # before the weights are converted
        self.model, self.precision = optimize(model.eval(), device, precision)
        self.config = self.model.config
        self.name: str | None = None  # what `load` was given
        _ALIVE.add(self)

    @property
    def codebook_size(self) -> int:
        return self.config.codebook_size

    @property
    def frame_rate(self) -> float:
        return self.config.frame_rate

    @cached_property
    def projection(self) -> Projection:
        """The one that training fitted, or else one from the head, centred on the example recordings."""
        if fitted := getattr(self.model, "projection", None):
            return fitted
        examples = self(sorted(EXAMPLES.glob("*.flac")), features=True)
        speech = np.concatenate([tokens.features[~np.isin(tokens.ids, self.config.silence_ids)] for tokens in examples])
        return Projection.of_head(self.model, speech.sum(0) / max(len(speech), 1))

    def __call__(
        self, audio: Source, sampling_rate: float | None = None, features: bool = False, logits: bool = False
    ) -> Any:
        """`Tokens` for one recording, or a list of them for a list. Raises `AudioError` at the first bad one."""
        several = is_batch(audio)
        results = list(map(or_raise, self.stream(audio if several else [audio], sampling_rate, features, logits)))
        return results if several else results[0]

    def stream(
        self,
        sources: Iterable[Source],
        sampling_rate: float | None = None,
        features: bool = False,
        logits: bool = False,
        progress: Callable[[float], None] = lambda seconds: None,
        projection: Projection | None = None,
    ) -> Iterator[Tokens | AudioError]:
        """One result a source, in order and in flat memory; a bad source gives its error, and the rest go on.

        `sources` is read a few minutes of audio ahead, on another thread. `progress` hears of each stretch done.
        With a `projection`, such as this tokenizer's own, each result has the sketch that search ranks on.
        """
        if is_encoded(sources) or isinstance(sources, Mapping) or is_one_channel(sources):
            sources = [sources]
        return tokenize(self.model, sources, sampling_rate, features, logits, progress, projection=projection)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles as a reference, without weights: `Dataset.map` pickles its function to hash it and to send it."""
        return _restore, (self.name, *self._identity)

    @property
    def _identity(self) -> tuple[str, str, str]:
        return self.fingerprint, str(self.model.device), self.precision

    def __repr__(self) -> str:
        return f"<Tokenizer {self.name or self.fingerprint}: {self.precision} on {self.model.device}>"


def is_one_channel(audio: Any) -> bool:
    if isinstance(audio, np.ndarray | torch.Tensor):
        return audio.ndim == 1 and not is_batch(audio[:1].tolist())
    return isinstance(audio, list | tuple) and not is_batch(audio)


def load(
    model: str | os.PathLike = "pint", device: str = "auto", precision: str = "auto", team: Team = ALONE
) -> Tokenizer:
    """The tokenizer of a bundled model, a folder or a Hub id. Code that comes with a model is never run."""
    name = os.fspath(model)
    loaded = load_model(name)
    tokenizer = Tokenizer(loaded, *team.agree(device, precision, loaded.config.model_type))
    tokenizer.name = name
    return tokenizer


def _restore(name: str | None, expected: str, device: str, precision: str) -> Tokenizer:
    """A forked worker finds its parent's tokenizer, and shares those weights. Any other process loads the model."""
    if tokenizer := next((one for one in _ALIVE if one._identity == (expected, device, precision)), None):
        return tokenizer
    if name is None:
        raise InputError("this tokenizer's model was only in memory: save the model, and use paratok.load")
    tokenizer = load(name, device, precision)
    if tokenizer.fingerprint != expected:
        raise InputError(f"{name}: is no longer the model that this tokenizer was pickled with")
    return tokenizer
