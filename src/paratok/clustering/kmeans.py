"""The papers' baseline: k-means on a layer of a speech encoder, or on the features of one of our models."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from sklearn.cluster import MiniBatchKMeans
from torch import nn
from transformers import PreTrainedConfig

from paratok.clustering.pauses import pause_frames
from paratok.errors import AudioError, InputError
from paratok.inference.checkpoints import MODELS, bundled_names, load_model, quietly
from paratok.inference.tokenizer import Tokenizer
from paratok.modeling.modeling_pint import PintModel
from paratok.phonetics.states import SILENCE
from paratok.processing.audio import SAMPLING_RATE, audio_duration, read_audio

EXCERPT = 20.0  # seconds
PAUSE_SHARE = 0.6  # of a code's frames, above which it means silence
CALIBRATION_FRAMES = 30_000

Report = Callable[[AudioError], None]


class Sample(NamedTuple):
    """Frames in the order in which they were spoken."""

    features: np.ndarray  # (frames, width)
    pauses: np.ndarray  # (frames,), true where nobody speaks
    digital_silence: np.ndarray  # (frames, width); recordings seldom hold any, and it is like no real pause


def open_encoder(name: str, layer: int | None = None, revision: str | None = None) -> PintModel:
    """One of our models as it is, or a speech encoder cut after `layer` (by default, three quarters of the way up)."""
    try:
        settings = {} if name in bundled_names() else PreTrainedConfig.get_config_dict(name, revision=revision)[0]
        if name not in bundled_names() and settings.get("model_type") not in MODELS:
            usual = max((settings.get("encoder_layers") or settings.get("num_hidden_layers", 12)) * 3 // 4, 1)
            with quietly():
                return PintModel.from_encoder(name, usual if layer is None else layer, revision)
    except (OSError, ValueError) as error:
        raise InputError(f"{name}: cannot be used as an encoder ({str(error).splitlines()[0]})") from error
    if layer is not None or revision is not None:
        raise InputError(f"{name}: is a paratok model, whose final features are clustered; give no layer or revision")
    if not isinstance(model := load_model(name), PintModel):
        raise InputError(f"{name}: is a wav2tok 2.0 model, whose codes are already the centres of its features")
    return model


def draw_excerpts(paths: Sequence[Path], seconds: float, seed: int, report: Report) -> list[tuple[Path, float, float]]:
    """Random (recording, start, end) that last `seconds` together, or all that there are."""
    rng, excerpts = random.Random(seed), []
    for path in rng.sample(paths, min(len(paths), max(round(seconds), 100))):  # enough, unless most are under a second
        try:
            duration = audio_duration(path)
            excerpts += [(path, start, min(start + EXCERPT, duration)) for start in np.arange(0, duration, EXCERPT)]
        except AudioError as error:
            report(error)
    rng.shuffle(excerpts)
    ends = np.cumsum([end - start for _, start, end in excerpts])
    return excerpts[: np.searchsorted(ends, seconds) + 1]


def read_excerpts(excerpts: Iterable[tuple[Path, float, float]], report: Report) -> Iterator[np.ndarray]:
    for path, start, end in excerpts:
        try:
            yield read_audio(path, start=start, end=end)
        except AudioError as error:
            report(error)


def sample_frames(tokenizer: Tokenizer, recordings: Iterable[np.ndarray]) -> Sample:
    """Every frame of some 16 kHz recordings."""
    config, features, pauses = tokenizer.config, bytearray(), []  # a bytearray grows in place
    for samples in recordings:
        tokens = tokenizer(samples, SAMPLING_RATE, features=True)
        features += tokens.features.tobytes()
        pauses += pause_frames(samples, config.frame_rate)[: len(tokens)].tolist()
    zeros = tokenizer(np.zeros(SAMPLING_RATE, np.float32), SAMPLING_RATE, features=True).features
    return Sample(np.frombuffer(features, np.float32).reshape(-1, config.hidden_size), np.array(pauses), zeros)


def fit_codebook(features: np.ndarray, size: int, seed: int = 0) -> np.ndarray:
    """(size, width) centroids."""
    if len(features) < 2 * size:
        raise InputError(f"{size} codes need at least {2 * size} frames, but the audio has {len(features)}")
    kmeans = MiniBatchKMeans(size, batch_size=8192, n_init=3, max_no_improvement=50, random_state=seed)
    return kmeans.fit(features).cluster_centers_


def codebook_head(centroids: np.ndarray, features: np.ndarray) -> nn.Linear:
    """A layer whose logits are -|x - c|² / 2T, less what all codes share. Its argmax is the nearest centroid."""
    codes = torch.tensor(centroids, dtype=torch.float64)
    middle = codes.mean(0)
    weight = codes - middle  # small numbers, which lose less in half precision
    bias = -weight @ middle - weight.square().sum(1) / 2
    scale = 1 / temperature(torch.tensor(features[:CALIBRATION_FRAMES]) @ weight.T.float() + bias.float())
    head = nn.Linear(*reversed(centroids.shape))
    head.load_state_dict({"weight": scale * weight, "bias": scale * bias})
    return head


def temperature(logits: torch.Tensor) -> float:
    """The one at which a frame's posterior best predicts the next frame's code, which is a plausible confusion."""
    following, unit = logits[1:].argmax(1), float(logits.std(1).mean()) or 1.0

    def loss(log_temperature: float) -> float:
        return float(nn.functional.cross_entropy(logits[:-1] / (unit * np.exp(log_temperature)), following))

    return unit * float(np.exp(minimize_scalar(loss, bounds=(-6, 2), method="bounded").x))


@torch.no_grad()
def silent_codes(head: nn.Module, sample: Sample) -> list[int]:
    """The codes that mostly fall in pauses, and that of digital silence."""

    def codes(features: np.ndarray) -> np.ndarray:
        return torch.cat([head(part).argmax(1) for part in torch.from_numpy(features).split(10_000)]).numpy()

    ids = codes(sample.features)
    quiet = np.flatnonzero(np.bincount(ids, weights=sample.pauses) > PAUSE_SHARE * np.bincount(ids))
    return np.union1d(quiet, codes(sample.digital_silence)).tolist()


def fit_head(model: PintModel, sample: Sample, size: int = 200, seed: int = 0) -> None:
    """Replace the model's codes by k-means on its own features."""
    model.head = codebook_head(fit_codebook(sample.features, size, seed), sample.features)
    model.config.codebook_size, model.config.code_states, model.config.code_phones = size, None, None
    model.config.silence_ids = silent_codes(model.head, sample)


def name_codes(tokenizer: Tokenizer, labeller: Tokenizer, recordings: Iterable[np.ndarray]) -> list[str] | None:
    """For each code, the phone that `labeller` most often hears in its frames. Typed queries need these."""
    if tokenizer.frame_rate != labeller.frame_rate:
        return None
    phones, classes = np.unique([state.split()[0] for state in labeller.config.code_states], return_inverse=True)
    counts = np.zeros((tokenizer.codebook_size, len(phones)))
    for samples in recordings:
        ids, logits = tokenizer(samples, SAMPLING_RATE).ids, labeller(samples, SAMPLING_RATE, logits=True).logits
        np.add.at(counts, (ids[: len(logits)], classes[logits[: len(ids), : len(classes)].argmax(1)]), 1)
    return [f"{phones[row.argmax()]} any" if row.any() else SILENCE for row in counts]
