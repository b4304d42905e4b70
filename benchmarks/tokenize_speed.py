"""From file to tokens through each Python interface, beside stock wav2vec2-base at the papers' nine layers.

    python benchmarks/tokenize_speed.py AUDIO... [--seconds 100] [--only NAME...]

Each system reads the same files on the same threads. They take turns, and each one's fastest round counts. The stock
model gets its best case on a CPU: libsndfile reads a file at a time, so nothing is padded; short clips go in batches,
and a long file in 15 s pieces without overlap. Loading is not timed.
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import datasets
import numpy as np
import soundfile
import soxr
import torch
from inputs import HELP, Speech
from transformers import AutoModel, AutoProcessor, Wav2Vec2FeatureExtractor, Wav2Vec2Model, logging, pipeline

import paratok.auto
from paratok.inference.export import export
from paratok.processing.audio import audio_duration

STOCK = "facebook/wav2vec2-base-960h"
PIECE = 15 * 16000
CLIPS_A_BATCH = 8


def batches(paths):
    """What a user of transformers would feed a model."""
    pieces = []
    for path in paths:
        audio, rate = soundfile.read(path, dtype="float32", always_2d=True)
        audio = audio.mean(1) if rate == 16000 else soxr.resample(audio.mean(1), rate, 16000)
        pieces += np.array_split(audio, -(-len(audio) // PIECE) if len(audio) > 2 * PIECE else 1)
    pieces.sort(key=len)
    size = CLIPS_A_BATCH if len(pieces[-1]) < 2 * 16000 else 1
    return [pieces[start : start + size] for start in range(0, len(pieces), size)]


def stock(device, dtype):
    """The usual k-means recipe. Its centroids are random, which costs the same as fitted ones."""
    encoder = Wav2Vec2Model.from_pretrained(STOCK, num_hidden_layers=9).to(device, dtype)
    extractor, centroids = Wav2Vec2FeatureExtractor(), torch.randn(200, encoder.config.hidden_size, device=device)

    def tokenize(batch):
        values = extractor(batch, sampling_rate=16000, padding=True, return_tensors="pt").input_values
        return torch.cdist(encoder(values.to(device, dtype)).last_hidden_state.float(), centroids).argmin(-1).cpu()

    return lambda paths: [tokenize(batch) for batch in batches(paths)]


def auto_model(folder, device, dtype):
    model, processor = AutoModel.from_pretrained(folder, dtype=dtype).to(device), AutoProcessor.from_pretrained(folder)
    return lambda paths: [model(**processor(batch, 16000, "pt").to(device)).token_ids.cpu() for batch in batches(paths)]


def dataset_map(tokenizer):
    def tokenize(paths):
        data = datasets.Dataset.from_dict({"audio": list(map(str, paths))})
        data = data.cast_column("audio", datasets.Audio(decode=False))
        return data.map(lambda batch: {"tokens": [t.ids for t in tokenizer(batch["audio"])]}, batched=True)

    return tokenize


def one_at_a_time(name, device):
    tokenizer = paratok.load(name, device)
    return lambda paths: [tokenizer(path) for path in paths]


def make_systems(folder, device):
    piped = partial(pipeline, "speech-tokenization", str(folder), device=device, trust_remote_code=False)
    return {
        "Stock, float32": partial(stock, device, torch.float32),
        "Stock, bfloat16": partial(stock, device, torch.bfloat16),
        "AutoModel, float32": partial(auto_model, folder, device, torch.float32),
        "AutoModel, bfloat16": partial(auto_model, folder, device, torch.bfloat16),
        "pipeline, float32": piped,
        "pipeline, auto": partial(piped, precision="auto"),
        "Dataset.map": lambda: dataset_map(paratok.load("pint", device)),
        "pint": partial(paratok.load, "pint", device),
        "pint, a file a call": partial(one_at_a_time, "pint", device),
        "pint-multilingual": partial(paratok.load, "pint-multilingual", device),
        "pint-multilingual, a file a call": partial(one_at_a_time, "pint-multilingual", device),
        "wav2tok2": partial(paratok.load, "wav2tok2", device),
    }


def make_inputs(speech, folder, seconds):
    return {
        "Utterances": speech.paths,
        "One 0.5 s clip": speech.clips(folder / "clip", 1, 0.5, 0.5),
        "Clips of 1 s": speech.clips(folder / "clips", round(seconds)),
        "One long FLAC": [speech.long(folder / "long.flac", seconds)],
        "48 kHz stereo MP3": [speech.long(folder / "long.mp3", seconds, 48000, 2)],
    }


@torch.inference_mode()
def fastest_rounds(systems, paths, rounds):
    fastest = dict.fromkeys(systems, np.inf)
    for name in list(systems) * rounds:
        start = time.perf_counter()
        systems[name](paths)
        fastest[name] = min(fastest[name], time.perf_counter() - start)
    return fastest


def main(folder):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("audio", nargs="+", help=HELP)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seconds", type=float, default=100, help="of each input")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--only", nargs="+", default=[], help="these systems and inputs, besides stock float32")
    options = parser.parse_args()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    datasets.disable_progress_bars()

    def chosen(things, *always):
        return {
            name: things[name]
            for name in things
            if name in (*always, *options.only) or not things.keys() & options.only
        }

    export("pint", folder / "pint")
    systems = {
        name: make() for name, make in chosen(make_systems(folder / "pint", options.device), "Stock, float32").items()
    }
    inputs = chosen(make_inputs(Speech(options.audio, options.seconds), folder, options.seconds))
    cells = {name: [] for name in systems}
    for paths in inputs.values():
        seconds = sum(map(audio_duration, paths))
        fastest = fastest_rounds(systems, paths, options.rounds * (5 if seconds < 1 else 1))
        for name, taken in fastest.items():
            cells[name].append(f"{fastest['Stock, float32'] / taken:.1f} ({seconds / taken:.0f})")
    print(f"Times stock float32 (times real time), on {options.device} with {torch.get_num_threads()} threads\n")
    for name, row in {"": inputs, "---": ["---"] * len(inputs), **cells}.items():
        print("|", " | ".join([name, *row]), "|")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
