"""A language whose phones are pure tones, so that a perfect tokenizer can be written down."""

import json

import numpy as np
import pytest
import torch

from paratok.inference.projection import BITS, Projection
from paratok.inference.tokenizer import Tokenizer
from paratok.modeling.configuration_pint import PintConfig
from paratok.modeling.modeling_pint import PintModel
from paratok.modeling.outputs import TokenizerOutput
from paratok.processing.audio import write_wav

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


class Listener(PintModel):
    """Hears the strongest tone of each frame. Code 8 is silence."""

    projection = Projection(
        np.full(9, 20, np.float32), np.random.default_rng(0).normal(size=(9, BITS)).astype("f"), 0.5
    )

    def scores(self, loudness):
        return loudness

    def forward(self, input_values, attention_mask=None):
        masks = torch.ones_like(input_values) if attention_mask is None else attention_mask
        lengths = [self.config.frame_count(int(mask.sum())) for mask in masks]
        frames = torch.cat([row.unfold(0, 400, 320)[:n] for row, n in zip(input_values, lengths, strict=True)])
        levels = torch.fft.rfft(frames * torch.hann_window(400)).abs()[:, [hertz(letter) // 40 for letter in LETTERS]]
        loudness = torch.nn.functional.pad(levels, (0, 1), value=30)
        return TokenizerOutput.from_packed(loudness, self.scores(loudness), lengths)


class Constant(Listener):
    def scores(self, loudness):
        return torch.eye(9)[0].repeat(len(loudness), 1)


class Random(Listener):
    def scores(self, loudness):
        return torch.rand_like(loudness)


@pytest.fixture(scope="session")
def listeners(tiny_model):
    torch.manual_seed(0)
    config = PintConfig.from_pretrained(tiny_model, codebook_size=9, silence_ids=[8])
    kinds = {"perfect": Listener, "constant": Constant, "random": Random}
    return {name: Tokenizer(kind(config), "cpu", "float32") for name, kind in kinds.items()}
