"""Mel spectra, which Whisper and wav2tok 2.0 hear in place of the waveform."""

from functools import cache

import numpy as np
import torch
from torch import Tensor
from transformers.audio_utils import mel_filter_bank

from .configuration_tokenizer import MEL_HOP, MEL_WINDOW, SAMPLING_RATE

POWER_FLOOR = 1e-4  # about 60 dB under speech of unit variance


def power_spectra(waveforms: Tensor, fft_size: int = MEL_WINDOW, hop: int = MEL_HOP) -> Tensor:
    """(..., samples) -> (..., steps, bins), in float32."""
    window = torch.hann_window(MEL_WINDOW, dtype=torch.float32, device=waveforms.device)
    spectra = torch.view_as_real(torch.fft.rfft(waveforms.unfold(-1, MEL_WINDOW, hop) * window, fft_size))
    return spectra[..., 0].square() + spectra[..., 1].square()


def mel_power(waveforms: Tensor, bands: int, fft_size: int = 512) -> Tensor:
    """(..., samples) -> (..., 10 ms steps, bands)"""
    filters = mel_filters(bands, fft_size).to(waveforms.device).view(fft_size // 2 + 1, bands)  # sizes for a compiler
    return power_spectra(waveforms, fft_size) @ filters


@torch.compiler.assume_constant_result
def mel_filters(bands: int, fft_size: int) -> Tensor:
    return torch.from_numpy(_filters(bands, fft_size))


@cache
def _filters(bands: int, fft_size: int) -> np.ndarray:
    filters = mel_filter_bank(fft_size // 2 + 1, bands, 0, SAMPLING_RATE / 2, SAMPLING_RATE, "slaney", "slaney")
    return filters.astype(np.float32)


def compress_power(power: Tensor) -> Tensor:
    """To about -2 for silence and 2 for the loudest bands."""
    return (power + POWER_FLOOR).log() / 4 + 0.5


def expand_power(spectra: Tensor) -> Tensor:
    return (((spectra - 0.5) * 4).exp() - POWER_FLOOR).clamp(min=0)
