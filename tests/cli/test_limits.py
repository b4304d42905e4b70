"""Input past the limits, and a machine without a network. Each runs in a process of its own."""

import os
import socket
import subprocess
import sys

import numpy as np
import pytest
import soundfile

import paratok
from paratok.processing.audio import read_audio
from paratok.processing.decoding import container

# Refuses each input with only 200 MB to spare. An hour of samples takes more.
CAPPED = """
import resource, sys, warnings, paratok, paratok.errors
warnings.simplefilter("error", paratok.errors.LostAudioWarning)
index, short, *inputs = paratok.Index(sys.argv[1], precision="float32"), *sys.argv[2:]
index.search(short)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 200_000_000,) * 2)
for attempt, path in zip([index.search, index.tokenizer, index.tokenizer], inputs):
    try:
        attempt(path)
    except (paratok.AudioError, paratok.errors.LostAudioWarning) as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's memory cap")
def test_input_past_a_limit_is_refused_in_little_memory(tiny_model, examples, tmp_path):
    paratok.Index(tmp_path / "index", tiny_model).add(examples)
    hour, flac, wav = (tmp_path / name for name in ("hour.flac", "year.flac", "year.wav"))
    with soundfile.SoundFile(hour, "w", 16000, 1) as file:
        for _ in range(60):
            file.write(np.ones(60 * 16000, np.int16))
    soundfile.write(flac, np.zeros(2000), 2000)
    soundfile.write(wav, np.zeros(16000), 16000, format="RF64")
    for path, place, claim in (flac, 21, b"\xff" * 5), (wav, 20, (10**12).to_bytes(8, "little") * 2):
        with path.open("r+b") as file:
            file.seek(place)
            file.write(claim)
    command = [sys.executable, "-c", CAPPED, tmp_path / "index", examples / "roof-john.flac", hour, flac, wav]
    lines = subprocess.check_output(command, text=True, timeout=200).splitlines()
    causes = ["a query lasts at most 60 s", "more than 7 days", "sound is missing"]
    assert all(cause in line for cause, line in zip(causes, lines, strict=True))


def test_a_stream_that_states_no_length_stops_at_the_limit(examples, tmp_path, monkeypatch):
    soundfile.write(tmp_path / "a.ogg", read_audio(examples / "roof-john.flac"), 16000)
    monkeypatch.setattr(container, "LONGEST_DAYS", 1 / 86400)
    with pytest.raises(paratok.AudioError, match="lasts more than"):
        read_audio(tmp_path / "a.ogg")


def test_without_a_network_a_cached_encoder_works_and_a_missing_one_is_named(examples, tmp_path):
    paratok.load("pint", precision="float32")
    with socket.socket() as deaf:  # bound but not listening, so it refuses every connection
        deaf.bind(("127.0.0.1", 0))
        cut_off = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}"}
        command = [sys.executable, "-m", "paratok", "tokenize", examples / "roof-john.flac"]
        cached, missing = (
            subprocess.run(command, env=cut_off | more, capture_output=True, text=True, timeout=200)
            for more in ({}, {"HF_HUB_CACHE": str(tmp_path)})
        )
    assert (cached.returncode, cached.stderr) == (0, "") and '"tokens"' in cached.stdout
    assert missing.returncode == 1 and "Run once with a network connection" in missing.stderr
    assert "Traceback" not in missing.stderr
