"""Typed search beside its peer: transcribing with Whisper, then matching the text.

    python benchmarks/search_peer.py DATA... [--minutes 10]

DATA is a prepared dataset of English; DATA:telephone adds noise and the GSM codec. Its utterances are joined into
recordings of up to 30 s, which is Whisper's best case, and each system says how often a word is in each recording.
The terms are all words of six letters or more, and the rare ones are those that no --common dataset holds.
"""

import argparse
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from transformers import WhisperForConditionalGeneration, WhisperProcessor, logging

import paratok
from paratok.augmentation.codecs import through_codec
from paratok.corpora.prepared import open_prepared
from paratok.inference.precision import cpu_has_bfloat16
from paratok.phonetics.text import normalise
from paratok.processing.audio import SAMPLING_RATE, read_audio, write_wav

PEER, BATCH = "openai/whisper-base", 10


def joined(data, minutes, folder):
    """Paths, and the words of each."""
    name, *options = data.split(":")
    rng, parts, words = np.random.default_rng(0), [[]], [Counter()]
    for row in open_prepared(name):
        audio = read_audio(row["audio"])[: 30 * SAMPLING_RATE]
        if "telephone" in options:
            audio = through_codec(audio + rng.normal(0, audio.std() / 8, len(audio)), "gsm", rng)
        if sum(map(len, parts[-1])) + len(audio) > 30 * SAMPLING_RATE:
            if sum(len(part) for own in parts for part in own) > 60 * minutes * SAMPLING_RATE:
                break
            parts.append([])
            words.append(Counter())
        parts[-1].append(audio / np.abs(audio).max() / 2)
        words[-1].update(word["word"] for word in row["words"] if word["end"] <= 30)
    paths = [folder / f"{number}.wav" for number in range(len(parts))]
    for path, own in zip(paths, parts, strict=True):
        write_wav(path, np.concatenate(own))
    return dict(zip(paths, words, strict=True))


@torch.inference_mode()
def transcribe(paths):
    dtype = torch.bfloat16 if cpu_has_bfloat16() else torch.float32
    model, processor = (
        WhisperForConditionalGeneration.from_pretrained(PEER, dtype=dtype),
        WhisperProcessor.from_pretrained(PEER),
    )
    start, texts = time.process_time(), []
    for first in range(0, len(paths), BATCH):
        audio = [read_audio(path) for path in paths[first : first + BATCH]]
        spectra = processor(audio, sampling_rate=SAMPLING_RATE, return_tensors="pt").input_features.to(dtype)
        texts += processor.batch_decode(
            model.generate(spectra, language="en", max_new_tokens=160), skip_special_tokens=True
        )
    return {
        path: Counter(normalise(text).split()) for path, text in zip(paths, texts, strict=True)
    }, time.process_time() - start


def search(paths, terms, folder):
    index = paratok.Index(folder / "index")
    index.add(paths[0])  # loads the model
    start = time.process_time()
    index.add(paths)
    taken, found = (time.process_time() - start) * len(paths) / (len(paths) - 1), {path: Counter() for path in paths}
    for term, hits in zip(terms, index.search_each([paratok.Text(term) for term in terms], 100), strict=True):
        for hit in hits if isinstance(hits, list) else []:
            found[hit.path][term] += 1
    return found, taken


def recall_and_precision(found, spoken, terms):
    """A longer form of a term, such as its plural, is no false hit."""
    right = wrong = total = 0
    for path, words in spoken.items():
        for term in terms:
            right, total = right + min(found[path][term], words[term]), total + words[term]
            if found[path][term]:
                wrong += max(found[path][term] - sum(count for word, count in words.items() if term in word), 0)
    return f"{right / max(total, 1):.2f}, {right / max(right + wrong, 1):.2f} (of {total})"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--common", nargs="+", required=True, help="prepared datasets, such as the training speech")
    parser.add_argument("--minutes", type=float, default=10)
    options = parser.parse_args()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    common = {word for name in options.common for text in open_prepared(name)["group"] for word in text.split()}
    print(f"| Speech | System | Recall, precision | On rare words | CPU seconds to index |\n{'|---' * 5}|")
    for data in options.data:
        with TemporaryDirectory() as scratch:
            spoken = joined(data, options.minutes, Path(scratch).resolve())
            terms = sorted({word for words in spoken.values() for word in words if len(word) >= 6})
            results = {"whisper-base": transcribe(list(spoken)), "paratok": search(list(spoken), terms, Path(scratch))}
        for system, (found, taken) in results.items():
            figures = (recall_and_precision(found, spoken, some) for some in (terms, set(terms) - common))
            print(f"| {data} | {system} | {' | '.join(figures)} | {taken:.1f} |", flush=True)
