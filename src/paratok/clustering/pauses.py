"""Where nobody speaks, from the loudness alone."""

import numpy as np
import torch
from scipy.ndimage import binary_opening

from paratok.modeling.configuration_tokenizer import MEL_HOP, MEL_WINDOW, SAMPLING_RATE
from paratok.modeling.spectrogram import mel_power

SHORTEST_PAUSE = 0.2  # seconds
QUIET_DB = 25  # below a recording's loud frames


def quiet_frames(samples: np.ndarray, frame_rate: float) -> np.ndarray:
    bands = mel_power(torch.from_numpy(np.pad(samples, (0, MEL_WINDOW))), 40)[:, 1:]  # the lowest is mostly hum
    power = bands.sum(1).numpy()[np.arange(0, len(bands), SAMPLING_RATE / MEL_HOP / frame_rate).astype(int)]
    return power <= np.percentile(power, 95) * 10 ** (-QUIET_DB / 10)


def pause_frames(samples: np.ndarray, frame_rate: float) -> np.ndarray:
    """Which frames lie in a pause. The closure of a stop is as quiet, but shorter."""
    return binary_opening(quiet_frames(samples, frame_rate), np.ones(round(SHORTEST_PAUSE * frame_rate)))
