"""The inputs that the speed benchmarks share, cut from real speech."""

from itertools import cycle, islice

import numpy as np
import soundfile
import soxr

from paratok.processing.audio import SAMPLING_RATE, read_audio
from paratok.processing.folders import find_audio

HELP = "recordings of speech, or folders of them"


class Speech:
    """Files in a fixed random order, until they add up to `seconds`."""

    def __init__(self, audio, seconds):
        paths, self.paths, parts = find_audio(audio), [], []
        for index in np.random.default_rng(0).permutation(len(paths)):
            self.paths.append(paths[index])
            parts.append(read_audio(paths[index]))
            if sum(map(len, parts)) >= seconds * SAMPLING_RATE:
                break
        self.samples = np.concatenate(parts)

    def clips(self, folder, count, shortest=0.4, longest=1.6):
        folder.mkdir()
        rng, paths = np.random.default_rng(0), [folder / f"{number:05}.wav" for number in range(count)]
        for path in paths:
            length = round(rng.uniform(shortest, longest) * SAMPLING_RATE)
            soundfile.write(path, self.samples[rng.integers(len(self.samples) - length) :][:length], SAMPLING_RATE)
        return paths

    def long(self, path, seconds, rate=SAMPLING_RATE, channels=1):
        """The speech over and over, in the format that `path` names."""
        samples = soxr.resample(self.samples, SAMPLING_RATE, rate)
        whole_seconds = samples[: len(samples) // rate * rate].reshape(-1, rate, 1)
        with soundfile.SoundFile(path, "w", rate, channels) as file:
            for second in islice(cycle(whole_seconds), round(seconds)):
                file.write(second.repeat(channels, 1))
        return path
