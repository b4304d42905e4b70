"""Round trips through the real codecs of telephones and archives."""

import io
import shutil
import subprocess
from functools import cache

import numpy as np
import soundfile
import soxr

from paratok.processing.waveform import SAMPLING_RATE

TELEPHONE_RATE = 8000
AMR_DELAY = 40  # samples that its encoder looks ahead


def through_codec(samples: np.ndarray, codec: str, rng: np.random.Generator) -> np.ndarray:
    """16 kHz samples, coded and decoded at a random level and bit rate. Sounds stay where they were."""
    scaled = samples * (rng.uniform(0.1, 0.9) / max(np.abs(samples).max(), 1e-9))
    decoded = CODECS[codec](scaled.astype(np.float32), rng)[: len(samples)]
    return np.pad(decoded, (0, len(samples) - len(decoded)))


def gsm(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    narrow = soxr.resample(samples, SAMPLING_RATE, TELEPHONE_RATE)
    return soxr.resample(_saved(narrow, TELEPHONE_RATE, format="WAV", subtype="GSM610"), TELEPHONE_RATE, SAMPLING_RATE)


def mp3(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return _saved(samples, SAMPLING_RATE, format="MP3", compression_level=rng.uniform(0.7, 0.99))


def amr(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Through SoX, since neither PyAV nor soundfile has its encoder."""
    raw, coded = ["-t", "f32", "-r", str(TELEPHONE_RATE), "-c", "1", "-"], ["-t", "amr-nb", "-"]
    narrow = soxr.resample(samples, SAMPLING_RATE, TELEPHONE_RATE)
    decoded = _sox([*coded, *raw], _sox([*raw, "-C", str(rng.integers(8)), *coded], narrow.tobytes()))
    return soxr.resample(np.frombuffer(decoded, np.float32)[AMR_DELAY:], TELEPHONE_RATE, SAMPLING_RATE)


@cache
def has_amr() -> bool:
    return bool(shutil.which("sox")) and b"amr-nb" in subprocess.run(["sox", "-h"], capture_output=True).stdout


def _saved(samples: np.ndarray, rate: int, **settings: object) -> np.ndarray:
    file = io.BytesIO()
    soundfile.write(file, samples, rate, **settings)
    file.seek(0)
    return soundfile.read(file, dtype="float32")[0]


def _sox(arguments: list[str], data: bytes) -> bytes:
    return subprocess.run(["sox", "--no-dither", *arguments], input=data, capture_output=True, check=True).stdout


CODECS = {"gsm": gsm, "amr": amr, "mp3": mp3}
