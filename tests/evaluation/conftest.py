"""A language whose phones are pure tones, so that a perfect tokenizer can be written down."""

import json

import numpy as np
import pytest

from paratok.contract import Description, Tokens
from paratok.processing.audio import write_wav
from paratok.processing.waveform import normalize
from paratok.projection import BITS, Projection

LETTERS = "abcdefgh"
WORDS = ["abcdef", "abhdeg", "gfecah", "hdbgca", "cgahfb", "ebfdhc"]
PHONE, PAUSE = 0.06, 0.2  # seconds
SPEAKERS = {"ann": -30, "bob": 0, "cat": 15, "dan": 30}  # hertz off pitch


def hertz(letter):
    return 600 + 800 * LETTERS.index(letter)


def speak(words, speaker):
    parts, row, time = [np.zeros(3200)], {"words": [], "phones": []}, PAUSE
    for word in words:
        row["words"].append({"word": word, "start": round(time, 2), "end": round(time + PHONE * len(word), 2)})
        for letter in word:
            parts.append(0.5 * np.sin(2 * np.pi * (hertz(letter) + SPEAKERS[speaker]) * np.arange(960) / 16000))
            row["phones"].append({"phone": letter.upper(), "start": round(time, 2), "end": round(time + PHONE, 2)})
            time += PHONE
        parts.append(np.zeros(3200))
        time += PAUSE
    return np.concatenate(parts), row | {"speaker": speaker, "text": " ".join(words)}


def write_corpus(folder, readings):
    folder.mkdir(parents=True)
    with (folder / "metadata.jsonl").open("w") as table:
        for number, (words, speaker) in enumerate(readings):
            samples, row = speak(words, speaker)
            row |= {"file_name": f"{speaker}-{number:02}.wav", "emotion": ["calm", "cross"][number % 2]}
            write_wav(folder / row["file_name"], samples)
            print(json.dumps(row), file=table)


@pytest.fixture(scope="session")
def tones(tmp_path_factory):
    """A folder of corpora: running speech, parallel speech, isolated words, noise and a room."""
    root, rng = tmp_path_factory.mktemp("tones"), np.random.default_rng(0)
    write_corpus(root / "read", [(rng.choice(WORDS, 4).tolist(), name) for name in SPEAKERS for _ in range(5)])
    write_corpus(root / "parallel", [(WORDS[i : i + 2], name) for i in (0, 2, 4) for name in SPEAKERS])
    write_corpus(root / "alone", [([word], "ann") for word in WORDS[:3]])
    for name, samples in ("noise", rng.normal(0, 0.1, 8000)), ("rooms", np.eye(1, 800, 5)[0] / 2):
        (root / name).mkdir()
        write_wav(root / name / "one.wav", samples)
    return root


class Listener:
    """A tokenizer that is none of paratok's models. It hears the strongest tone of each frame; code 8 is silence."""

    description = Description(frame_rate=50, codebook_size=9, silence_ids=[8])
    projection = Projection(
        np.full(9, 20, np.float32), np.random.default_rng(0).normal(size=(9, BITS)).astype("f"), 0.5
    )

    def scores(self, loudness):
        return loudness

    def encode(self, recordings, features=False, logits=False):
        for samples in recordings:
            frames = np.lib.stride_tricks.sliding_window_view(normalize(samples), 400)[::320]
            levels = np.abs(np.fft.rfft(frames * np.hanning(400)))[:, [hertz(letter) // 40 for letter in LETTERS]]
            loudness = np.pad(levels, ((0, 0), (0, 1)), constant_values=30).astype(np.float32)
            scores = self.scores(loudness)
            yield Tokens(scores.argmax(1), 50, len(samples) / 16_000, loudness, scores)


class Constant(Listener):
    def scores(self, loudness):
        return np.eye(9, dtype=np.float32)[np.zeros(len(loudness), int)]


class Random(Listener):
    rng = np.random.default_rng(0)

    def scores(self, loudness):
        return self.rng.random(loudness.shape, np.float32)


class Bare(Listener):
    """The least that the contract asks: ids alone."""

    projection = None

    def encode(self, recordings, features=False, logits=False):
        return (Tokens(tokens.ids, 50, tokens.duration) for tokens in super().encode(recordings))


@pytest.fixture(scope="session")
def listeners():
    return {"perfect": Listener(), "constant": Constant(), "random": Random(), "bare": Bare()}
