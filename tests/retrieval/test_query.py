from dataclasses import astuple

import numpy as np
import pytest

from paratok.contract import run_lengths
from paratok.errors import AudioError, InputError
from paratok.inference.tokenizer import load
from paratok.processing.audio import read_audio
from paratok.retrieval.queries.encoding import encode_query
from paratok.retrieval.queries.fragments import Fragment


@pytest.fixture(scope="module")
def tokenizer(tiny_model):
    return load(tiny_model, precision="float32")


@pytest.mark.parametrize(
    ("query", "span"),
    [
        ("a.mp3", ("a.mp3", 0, None)),
        ("a.mp3#t=12.3,12.9", ("a.mp3", 12.3, 12.9)),
        ("a.mp3#t=1:02:03,1:02:04.5", ("a.mp3", 3723, 3724.5)),
        ("a.mp3#t=npt:02:03, 124.", ("a.mp3", 123, 124)),
        ("a.mp3#t=,.5", ("a.mp3", 0, 0.5)),
        ("a.mp3#t=7", ("a.mp3", 7, None)),
        ("take #2#t=1,2", ("take #2", 1, 2)),
    ],
)
def test_spans(query, span):
    assert astuple(Fragment.of(query) or Fragment(query))[:3] == span


@pytest.mark.parametrize("fragment", ["", ",", "2,1", "1,1", "-1,2", "1-2", "1,5,2,5", "nan,inf", "1:2:3:4,5"])
def test_a_bad_span_is_named(fragment):
    with pytest.raises(AudioError, match=r"a\.mp3#t="):
        Fragment.of(f"a.mp3#t={fragment}")


def test_a_file_that_is_named_like_a_span_is_a_file(tmp_path, record):
    path = str(record(tmp_path / "a#t=1,2", seed=0))
    assert Fragment.of(path) is None


def test_a_span_is_encoded_in_its_context(tokenizer, tmp_path, record):
    path = record(tmp_path / "a.wav", seed=0, seconds=3)
    pattern = encode_query(tokenizer, f"{path}#t=1,1.6")
    assert pattern.codes.tolist() == run_lengths(tokenizer(path).ids[50:80])[0].tolist()


def test_a_file_its_bytes_and_its_samples_are_one_query(tokenizer, tmp_path, record):
    path = record(tmp_path / "a.wav", seed=0, seconds=0.5)
    expected = encode_query(tokenizer, path).costs
    assert np.array_equal(encode_query(tokenizer, path.read_bytes()).costs, expected)
    assert np.array_equal(encode_query(tokenizer, read_audio(path), 16000).costs, expected)


def test_digital_silence_around_a_query_changes_nothing(tokenizer):
    word = np.random.default_rng(0).normal(0, 0.1, 8000)
    padded = encode_query(tokenizer, np.pad(word, 8000), 16000)
    assert np.allclose(padded.costs, encode_query(tokenizer, word, 16000).costs, atol=1e-4)


@pytest.mark.parametrize("samples", [np.zeros(0), np.zeros(8000), np.full(8000, 0.1), np.linspace(-1, 1, 160)])
def test_a_query_without_sound_matches_nothing(tokenizer, samples):
    assert len(encode_query(tokenizer, samples, 16000)) == 0


def test_limits(tokenizer, tmp_path, record):
    path = record(tmp_path / "long.wav", seed=0, seconds=70)
    for query, cause in [
        (path, "at most 60 s"),
        (f"{path}#t=1,65", "at most 60 s"),
        (f"{path}#t=71,72", "ends before"),
    ]:
        with pytest.raises(AudioError, match=cause):
            encode_query(tokenizer, query)
    assert encode_query(tokenizer, f"{path}#t=69.5,99").frames.sum() == pytest.approx(25, abs=1)
    with pytest.raises(InputError, match="at least one example"):
        encode_query(tokenizer, [])
