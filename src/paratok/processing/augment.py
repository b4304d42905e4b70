"""Ways to change how speech sounds but not what it says.

Audio is a 16 kHz tensor, on any device. Every filter is a product of spectra. Randomness comes from numpy, so that
a seed gives the same result on all devices.
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.fft import irfft, rfft, rfftfreq

from paratok.processing.waveform import SAMPLING_RATE


def fast_length(samples: int) -> int:
    """A length of at least `samples` with only small factors, which transforms quickly."""
    unit = 1 << max(samples.bit_length() - 3, 0)
    return -(-samples // unit) * unit


def add_noise(audio: Tensor, noise: Tensor, snr_db: float) -> Tensor:
    """The noise is looped to the length of the audio."""
    noise = noise.to(audio).repeat(math.ceil(len(audio) / len(noise)))[: len(audio)]
    return audio + noise * (audio.norm() / noise.norm().clamp(min=1e-10) * 10 ** (-snr_db / 20))


def coloured_noise(samples: int, exponent: float, rng: np.random.Generator) -> Tensor:
    """Noise whose power falls as frequency ** -exponent: 0 is white, 1 pink and 2 brown."""
    size = fast_length(samples)
    white = torch.from_numpy(rng.standard_normal(size, np.float32))
    hertz = rfftfreq(size, 1 / SAMPLING_RATE).clamp(min=50)  # or inaudible rumble would take all the power
    noise = irfft(rfft(white) * hertz ** (-exponent / 2), size)[:samples]
    return noise / noise.square().mean().sqrt()


def reverberate(audio: Tensor, response: Tensor) -> Tensor:
    """The response starts at its direct sound, so that words stay where they were."""
    response = response[response.abs().argmax() :][: len(audio)].to(audio)
    size = fast_length(len(audio) + len(response))
    return irfft(rfft(audio, size) * rfft(response / response.norm(), size), size)[: len(audio)]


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


def change_speed(audio: Tensor, factor: float) -> Tensor:
    """Play `factor` times as fast: pitch and formants move too."""
    size = fast_length(len(audio) + 256)
    return irfft(rfft(audio, size, norm="forward"), round(size / factor), norm="forward")[: round(len(audio) / factor)]


def stretch(audio: Tensor, factor: float) -> Tensor:
    """Make the audio last `factor` times as long at the same pitch, with a phase vocoder."""
    size, hop = 512, 128
    window = torch.hann_window(size, device=audio.device)
    spectra = torch.stft(
        torch.nn.functional.pad(audio, (0, size)), size, hop, window=window, pad_mode="constant", return_complex=True
    )
    places = torch.arange(0, spectra.shape[1] - 2, 1 / factor, device=audio.device)
    levels, angles, whole = spectra.abs(), spectra.angle(), places.long()
    level = torch.lerp(levels[:, whole], levels[:, whole + 1], places - whole)
    advance = angles.diff()[:, whole]
    phase = angles[:, :1] + advance.cumsum(1) - advance
    # Each bin keeps its phase relative to the peak beside it, or the voice would sound hollow.
    peaks = torch.nn.functional.max_pool1d(level.T, 5, 1, 2, return_indices=True)[1].T
    locked = (phase - angles[:, whole]).gather(0, peaks) + angles[:, whole]
    return torch.istft(torch.polar(level, locked), size, hop, window=window, length=round(len(audio) * factor))


def shift_pitch(audio: Tensor, semitones: float) -> Tensor:
    ratio = 2 ** (semitones / 12)
    shifted = change_speed(stretch(audio, ratio), ratio)
    return torch.nn.functional.pad(shifted, (0, len(audio) - len(shifted)))


def equalize(audio: Tensor, hertz: np.ndarray, gains_db: np.ndarray) -> Tensor:
    """Apply the curve through these points, without delay."""
    size = fast_length(len(audio) + 512)
    curve = 10 ** (np.interp(np.fft.rfftfreq(size, 1 / SAMPLING_RATE), hertz, gains_db) / 20)
    return irfft(rfft(audio, size) * torch.from_numpy(curve.astype(np.float32)).to(audio.device), size)[: len(audio)]


def telephone(audio: Tensor, lowest: float = 300, highest: float = 3400) -> Tensor:
    return equalize(audio, np.array([lowest / 2, lowest, highest, highest + 500]), np.array([-40, 0, 0, -70]))


def overdrive(audio: Tensor, gain_db: float) -> Tensor:
    """Amplify, and clip at the level that was the peak."""
    peak = audio.abs().max()
    return (audio * 10 ** (gain_db / 20)).clamp(-peak, peak)
