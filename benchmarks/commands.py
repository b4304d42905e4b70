"""Whole commands from a cold start, with their peak memory, and the demo's three results. Needs Linux or macOS.

python benchmarks/commands.py AUDIO... [--models pint wav2tok2] [--clips 10000] [--minutes 180]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

from inputs import HELP, Speech

PARATOK = [sys.executable, "-m", "paratok"]
IMPORTS = [sys.executable, "-c", "import torch; from transformers import Wav2Vec2Model"]


def measure(command):
    """Seconds, and peak megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def show(name, command, rounds=1):
    seconds, megabytes = min(measure(command) for _ in range(rounds))
    print(f"| {name} | {seconds:.1f} | {megabytes:.0f} |", flush=True)


def show_demo(clip, other):
    import paratok
    from paratok.demo.archives import TokenizedUploads
    from paratok.demo.results import Tabs

    results = Tabs(paratok.load("pint"), paratok.load("kmeans"))
    calls = {
        "Tokenize 10 s": partial(results.tokenize, clip),
        "Compare two of 10 s": partial(results.compare, clip, other),
        "Search the examples": partial(results.search, clip, 1, 1.6, "examples", None, True, TokenizedUploads()),
    }
    for name, call in calls.items():
        print(f"| Demo: {name} | {min(timeit.repeat(call, number=1, repeat=3)):.2f} | |", flush=True)


def main(folder):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("audio", nargs="+", help=HELP)
    parser.add_argument("--models", nargs="+", default=["pint", "wav2tok2"])
    parser.add_argument("--clips", type=int, default=10_000)
    parser.add_argument("--minutes", type=int, default=180)
    options = parser.parse_args()
    speech = Speech(options.audio, 300)
    (clip,) = speech.clips(folder / "clip", 1, 0.5, 0.5)
    inputs = {
        "one 0.5 s clip": clip,
        "5 minutes of 48 kHz stereo MP3": speech.long(folder / "long.mp3", 300, 48000, 2),
        f"{options.clips:,} clips of 1 s": speech.clips(folder / "clips", options.clips)[0].parent,
        f"{options.minutes} minutes of FLAC": speech.long(folder / "long.flac", 60 * options.minutes),
    }
    print("| Command | Seconds | Peak MB |\n|---|---|---|")
    show("`--help`", [*PARATOK, "--help"], 3)
    show("Importing torch and one model class of transformers", IMPORTS, 3)
    for number, model in enumerate(options.models):
        index = folder / f"index-{number}"
        for name, path in inputs.items():
            command = ["index", index] if path.is_dir() else ["tokenize"]
            show(f"`{command[0]}` {name}, `{model}`", [*PARATOK, *command, path, "--model", model])
        show(f"`search` in those clips, `{model}`", [*PARATOK, "search", index, clip], 3)
    show("`prepare` those clips", [*PARATOK, "prepare", "noise", folder / "clips", "--output", folder / "prepared"])
    show_demo(*map(str, speech.clips(folder / "demo", 2, 10, 10)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
