"""Whisper's encoder, run on packed frames and without its padding to 30 s. The weights are transformers' own."""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from transformers.audio_utils import mel_filter_bank

from .configuration_pint import WHISPER_HOP, WHISPER_WINDOW
from .convolutions import as_linear, windows
from .transformer import attend

LEVEL = 0.05  # Whisper hears the level, and learned from speech of about this amplitude
DECADES = 8  # of power under a recording's loudest band, below which all counts as silence


@cache
def whisper_filters(bands: int) -> np.ndarray:
    return mel_filter_bank(WHISPER_WINDOW // 2 + 1, bands, 0, 8000, 16000, "slaney", "slaney").astype(np.float32)


def whisper_spectra(waveform: Tensor, bands: int) -> Tensor:
    """A waveform of unit variance -> (10 ms steps, bands), as Whisper's feature extractor gives them."""
    padded = functional.pad(waveform.float()[None], (WHISPER_WINDOW // 2,) * 2, mode="reflect")[0]
    window = LEVEL * torch.hann_window(WHISPER_WINDOW, dtype=torch.float32, device=waveform.device)
    spectra = torch.fft.rfft(padded.unfold(0, WHISPER_WINDOW, WHISPER_HOP)[:-1] * window)
    filters = torch.from_numpy(whisper_filters(bands)).to(waveform.device)
    decades = ((spectra.real.square() + spectra.imag.square()) @ filters).clamp(min=1e-10).log10()
    return torch.maximum(decades, decades.max() - DECADES) / 4 + 1


def stretches(encoder: Any, lengths: list[int]) -> list[int]:
    """Whisper has positions for 30 s, so a longer recording is heard in equal stretches that fit them."""
    counts = [-(-length // encoder.config.max_source_positions) for length in lengths]
    return [(length + i) // count for length, count in zip(lengths, counts, strict=True) for i in range(count)]


def embed_whisper(encoder: Any, waveforms: list[Tensor], lengths: list[int]) -> Tensor:
    """From waveforms to the input of the first layer."""
    positions, first, second = encoder.embed_positions.weight, as_linear(encoder.conv1), as_linear(encoder.conv2)
    activate = getattr(encoder, "activation", functional.gelu)  # replaced, for a lower precision
    frames = []
    for waveform, length in zip(waveforms, lengths, strict=True):
        hidden = whisper_spectra(waveform, encoder.config.num_mel_bins).to(positions.dtype)
        for convolution, stride in (first, 1), (second, 2):
            hidden = activate(convolution(windows(functional.pad(hidden, (0, 0, 1, 1)), 3, stride)))
        frames.append(hidden[:length])
    return torch.cat(frames) + torch.cat([positions[:length] for length in stretches(encoder, lengths)])


def transform_whisper(encoder: Any, index: int, hidden: Tensor, lengths: list[int]) -> Tensor:
    """One layer, counted from 0."""
    layer = encoder.layers[index]
    hidden = hidden + attend(encoder, layer.self_attn, layer.self_attn_layer_norm(hidden), stretches(encoder, lengths))
    return hidden + layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(hidden))))
