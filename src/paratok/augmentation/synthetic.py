"""Noise and rooms that need no recording. Randomness comes from numpy, so a seed gives the same on all machines."""

import numpy as np
import torch
from torch import Tensor
from torch.fft import irfft, rfft, rfftfreq

from paratok.processing.waveform import SAMPLING_RATE


def fast_length(samples: int) -> int:
    """A length of at least `samples` with only small factors, which transforms quickly."""
    unit = 1 << max(samples.bit_length() - 3, 0)
    return -(-samples // unit) * unit


def coloured_noise(samples: int, exponent: float, rng: np.random.Generator) -> Tensor:
    """Noise whose power falls as frequency ** -exponent: 0 is white, 1 pink and 2 brown."""
    size = fast_length(samples)
    white = torch.from_numpy(rng.standard_normal(size, np.float32))
    hertz = rfftfreq(size, 1 / SAMPLING_RATE).clamp(min=50)  # or inaudible rumble would take all the power
    noise = irfft(rfft(white) * hertz ** (-exponent / 2), size)[:samples]
    return noise / noise.square().mean().sqrt()


def simulated_room(rt60: float, rng: np.random.Generator, far: bool = False) -> Tensor:
    """An impulse response: the direct sound, a few early echoes, and a tail whose high notes die first."""
    samples = max(round(rt60 * SAMPLING_RATE), 64)
    decay = 10 ** (-3 * torch.arange(samples) / samples)
    tail = coloured_noise(samples, rng.uniform(0.3, 1.2), rng) * decay + coloured_noise(samples, 0, rng) * decay**2
    echoes = torch.from_numpy(rng.integers(16, min(800, samples), 8))
    tail[echoes] += torch.from_numpy(rng.normal(0, 6, 8)).float()
    over_direct_db = rng.uniform(6, 14) if far else rng.uniform(-10, 6)
    tail *= 10 ** (over_direct_db / 20) / tail.norm()
    tail[0] = max(1.0, 1.01 * float(tail.abs().max()))
    return tail
