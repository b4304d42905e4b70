"""Search time, index size and accuracy as an archive grows, beside an exhaustive scan with the same scoring.

    python benchmarks/search_scale.py DATA... --filler DATA...

Each DATA is real speech with word times, and gives the queries. They are hidden among copies of the filler's tokens
and sketches, which should be speech of other languages than theirs or lack their words. Each copy has a tenth of its
runs changed, and starts at another place. Times are CPU time on one thread, with the query encoded.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from search_speech import Speech

import paratok
from paratok.contract import Tokens, run_lengths
from paratok.evaluation.detection import average_precision
from paratok.processing.channels import Choice
from paratok.projection import sketch_step
from paratok.retrieval.matching.calibration import THRESHOLD
from paratok.retrieval.ranking import CANDIDATES
from paratok.retrieval.store import catalogue
from paratok.retrieval.store.catalogue import Entry
from paratok.retrieval.store.reader import ArchiveCache
from paratok.retrieval.store.recording import DatasetRow
from paratok.retrieval.store.writer import writing

CHANGED = 0.1
RECORDING = 600  # seconds


def copies(recordings):
    """Endless recordings. A changed run takes the code of a random run, so codes stay as frequent as they were."""
    rng, rate = np.random.default_rng(0), recordings[0].frame_rate
    step, frames = sketch_step(rate), round(RECORDING * rate)
    codes, lengths = run_lengths(np.concatenate([t.ids[: len(t) // step * step] for t in recordings]))
    sketch = np.concatenate([t.sketch[: len(t) // step] for t in recordings])
    while True:
        ids = (
            np.where(rng.random(len(codes)) < CHANGED, rng.permutation(codes), codes).astype(np.uint16).repeat(lengths)
        )
        for start in range(step * rng.integers(frames // step), len(ids) - frames, frames):
            yield Tokens(ids[start : start + frames], rate, RECORDING, sketch=sketch[start // step :][: frames // step])


def grow(index, recordings, numbers):
    with writing(index.path) as writer:
        writer.keep(index.tokenizer.projection)
        for number, tokens in zip(numbers, recordings, strict=False):
            writer.put(Entry.of(DatasetRow(Path(f"{number:06}"), number, 0, bytes(16)), {Choice(): tokens}, 0))


def measure(archive, speech, first, queries, candidates):
    """The median milliseconds, and the MAP (recall, precision). The speech's recordings have the ids from `first`."""
    precisions, times, confident = [], [], []
    for query in queries:
        start = time.process_time()
        matches = archive.search(query.pattern, 30, 0, candidates=candidates)
        times.append(1000 * (time.process_time() - start))
        verdicts = speech.judge(query, [match._replace(recording=match.recording - first) for match in matches])
        precisions.append(average_precision(verdicts[verdicts >= 0], len(speech.targets(query))))
        confident += verdicts[(verdicts >= 0) & [match.score >= THRESHOLD for match in matches]].tolist()
    recall = sum(confident) / sum(len(speech.targets(query)) for query in queries)
    return f"{np.median(times):.0f} | {np.mean(precisions):.3f} ({recall:.2f}, {np.mean(confident or [0]):.2f})"


def main(options, folder):
    index = paratok.Index(folder / "index", options.model)
    index.add([])
    sets = {data: Speech(index.tokenizer, data) for data in options.data}
    filler = copies([tokens for data in options.filler for tokens in Speech(index.tokenizer, data, terms=0).tokens])
    real = [tokens for speech in sets.values() for tokens in speech.tokens]
    grow(index, real, range(len(real)))
    firsts, count = np.cumsum([1, *(len(speech.tokens) for speech in sets.values())]), len(real)
    print(f"| Hours | MB an hour | Queries | Search, ms | MAP | Scan, ms | Scan's MAP |\n{'|---' * 7}|")
    for hours in sorted(options.hours):
        wanted = len(real) + round((hours - sum(speech.hours for speech in sets.values())) * 3600 / RECORDING)
        grow(index, filler, range(count, count := wanted))
        with catalogue.transaction(index.path) as db:
            archive = ArchiveCache(index.path).current(db, index.tokenizer.description)
        for (name, speech), first in zip(sets.items(), firsts, strict=False):
            queries = [query for query in speech.queries if query.kind == "marked" and len(query.use.word) >= 5]
            queries = queries[:: max(len(queries) // options.queries, 1)]
            found = measure(archive, speech, first, queries, CANDIDATES)
            scanned = measure(archive, speech, first, queries, None) if hours <= options.scanned else "|"
            size = index.sizes()["index"] / 1e6 / hours
            print(f"| {hours:,} | {size:.2f} | {name} | {found} | {scanned} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="+", help="prepared datasets with word times, as FOLDER or FOLDER:SPLIT")
    parser.add_argument("--filler", nargs="+", required=True)
    parser.add_argument("--model", default="pint-multilingual")
    parser.add_argument("--hours", type=int, nargs="+", default=[10, 100, 1000])
    parser.add_argument("--queries", type=int, default=40)
    parser.add_argument("--scanned", type=int, default=1000, help="the most hours that are also scanned exhaustively")
    with TemporaryDirectory() as scratch:
        main(parser.parse_args(), Path(scratch))
