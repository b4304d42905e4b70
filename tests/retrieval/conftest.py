import numpy as np
import pytest

from paratok.processing.audio import write_wav
from paratok.retrieval.index import Index
from paratok.retrieval.matching import shard


@pytest.fixture
def record():
    """Writes a recording of noise, which a random model turns into tokens that differ from seed to seed."""

    def record(path, seed, seconds=2.0):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_wav(path, np.random.default_rng(seed).normal(0, 0.1, round(seconds * 16000)))
        return path

    return record


@pytest.fixture
def audio(tmp_path, record):
    """A folder of six recordings."""
    for seed in range(6):
        record(tmp_path / "archive" / "audio" / f"{seed}.wav", seed)
    return tmp_path / "archive" / "audio"


@pytest.fixture
def index(audio, tiny_model, monkeypatch):
    """An index of `audio`, beside it, in several shards."""
    monkeypatch.setattr(shard, "SHARD_RUNS", 250)
    index = Index(audio.parent / "index", tiny_model, precision="float32")
    index.add(audio)
    return index
