"""Search time, index size and memory as an archive grows, beside a compiled exhaustive scan with the same scoring.

The large indexes hold real token streams over and over, with a tenth of their runs changed in each copy. Queries are
words cut from the real speech, already encoded. Times are CPU time on one thread. Memory is what Python and NumPy
allocate at the peak, beside the model and the mapped files.
"""

import argparse
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from search_speech import Speech, arguments

from paratok.evaluation.detection import average_precision
from paratok.processing.tokens import run_lengths
from paratok.retrieval import catalogue
from paratok.retrieval.catalogue import Entry
from paratok.retrieval.index import Index
from paratok.retrieval.ranking import CANDIDATES, TokenArchive, rank
from paratok.retrieval.reader import ShardCache
from paratok.retrieval.recording import DatasetRow
from paratok.retrieval.writer import writing

CHANGED = 0.1
RECORDING = 600  # seconds


def perturbed(speech: Speech) -> Iterator[np.ndarray]:
    """Endless recordings. A changed run takes the code of a random run, so codes stay as frequent as they were."""
    rng, frames = np.random.default_rng(0), round(RECORDING * speech.tokenizer.frame_rate)
    codes, lengths = run_lengths(np.concatenate(speech.tokens))
    while True:
        ids = (
            np.where(rng.random(len(codes)) < CHANGED, rng.permutation(codes), codes).astype(np.uint16).repeat(lengths)
        )
        yield from ids[: len(ids) // frames * frames].reshape(-1, frames)


def grow(index: Index, recordings: Iterator[np.ndarray], numbers: range) -> None:
    with writing(index.path) as writer:
        for number, ids in zip(numbers, recordings, strict=False):
            writer.put(Entry.of(DatasetRow(Path(f"{number:06}"), number, 0, bytes(16)), ids, RECORDING))


def milliseconds(job: Callable) -> float:
    start = time.process_time()
    job()
    return 1000 * (time.process_time() - start)


def peak_megabytes(job: Callable) -> float:
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def scaling(speech: Speech, options: argparse.Namespace, folder: Path) -> None:
    index, recordings = Index(folder / "index", options.model), perturbed(speech)
    index.add([])
    index.tokenizer, shards = speech.tokenizer, ShardCache(index.path)
    patterns = [speech.pattern(query) for query in speech.present[: options.queries]]

    def scan(pattern):
        with catalogue.transaction(index.path) as db:
            return rank(pattern, shards.current(db), speech.tokenizer.config, candidates=None)

    print("| Hours | MB an hour | Build, MB | Open, ms | Search, ms | Scan, ms | Ratio | Search, MB | Top 10 kept |")
    print("|---" * 9 + "|")
    for hours in sorted(options.hours):
        numbers = range(len(index.recordings()), round(hours * 3600 / RECORDING))
        building = peak_megabytes(partial(grow, index, recordings, numbers))
        index.search(patterns[0]), scan(patterns[0])  # compiles, and checks the new files
        searches, scans, kept = [], [], []
        for pattern in patterns:
            found, best = [], []
            searches.append(milliseconds(lambda: found.extend(index.search(pattern))))  # noqa: B023
            scans.append(milliseconds(lambda: best.extend(scan(pattern))))  # noqa: B023
            kept += [len(found) > place and found[place].score >= best[-1].score for place in range(len(best))]
        search, exhaustive = np.median(searches), np.median(scans)
        print(
            f"| {hours:,} | {index.sizes()['index'] / 1e6 / hours:.2f} | {building:.0f} "
            f"| {milliseconds(partial(Index, index.path)):.1f} | {search:.0f} | {exhaustive:.0f} "
            f"| {search / exhaustive:.3f} | {peak_megabytes(partial(index.search, patterns[0])):.0f} "
            f"| {np.mean(kept):.0%} |",
            flush=True,
        )


def accuracy_kept(speech: Speech, hours: int) -> None:
    """A small archive is aligned almost whole, so the test that counts is with as small a share as a large one gets."""
    archive = TokenArchive(speech.tokens, speech.tokenizer.config)
    scaled = max(round(CANDIDATES * speech.hours / hours), 1)
    print(f"\n| {speech.hours:.1f} hours of real speech | Hits a query | MAP | Exhaustive MAP | Kept |\n{'|---' * 5}|")
    for name, candidates, top in (
        ("Default", CANDIDATES, 100),
        (f"The share aligned at {hours:,} hours", scaled, scaled // 4),
    ):
        ours, exhaustive = (mean_average_precision(speech, archive, max(top, 1), count) for count in (candidates, None))
        print(f"| {name} | {top} | {ours:.3f} | {exhaustive:.3f} | {ours / exhaustive:.1%} |")


def mean_average_precision(speech: Speech, archive: TokenArchive, top: int, candidates: int | None) -> float:
    rankings = [speech.judge(q, archive.search(speech.pattern(q), top, 0, "align", candidates)) for q in speech.present]
    return float(np.mean([average_precision(ranking.correct, ranking.relevant) for ranking in rankings]))


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--hours", type=int, nargs="+", default=[10, 100, 1000])
    parser.add_argument("--queries", type=int, default=21)
    options = parser.parse_args()
    speech = Speech(options)
    with TemporaryDirectory() as folder:
        scaling(speech, options, Path(folder))
    accuracy_kept(speech, max(options.hours))
