"""The trained measures find what is there, and do not find what is not."""

import numpy as np
import pytest
import torch

from paratok.evaluation.probes import networks
from paratok.evaluation.probes.language_model import decoder, language_model_bits
from paratok.evaluation.probes.networks import Schedule, blstm_transcripts, histogram_probe, tdnn_probe


@pytest.fixture(autouse=True)
def narrow(monkeypatch):
    monkeypatch.setattr(networks, "WIDTH", 32)


@pytest.fixture
def voices():
    """Each of two voices has codes of its own."""
    rng, labels = np.random.default_rng(0), np.arange(100) % 2
    return [rng.integers(3, size=rng.integers(5, 20)) + 2 * label for label in labels], labels


def test_histogram_probe(voices):
    sequences, labels = voices
    assert histogram_probe(sequences, labels).mean() == 1
    assert histogram_probe(sequences, np.sort(labels)).mean() < 0.65


@pytest.mark.parametrize("features", [False, True])
def test_tdnn_probe(voices, features):
    sequences, labels = voices
    inputs = [np.eye(5, dtype=np.float16)[ids] for ids in sequences] if features else sequences
    test, schedule = np.arange(100) % 5 < 2, Schedule(epochs=3)
    assert tdnn_probe(inputs, labels, test, schedule).mean() > 0.95
    assert tdnn_probe(inputs, np.sort(labels), test, schedule).mean() < 0.7


def test_padding_does_not_reach_the_tdnn(voices):
    network = networks.TDNN(voices[0], 2).requires_grad_(False)
    short = voices[0][0][:4]
    assert torch.allclose(network([short, voices[0][1]])[0], network([short])[0], atol=1e-4)


def test_recogniser_learns_to_spell():
    rng = np.random.default_rng(0)
    codes = [rng.permutation(4)[: rng.integers(2, 5)] for _ in range(74)]
    texts, inputs = ["".join("abcd"[i] for i in own) for own in codes], [own.repeat(2) for own in codes]
    assert blstm_transcripts(inputs[:64], texts[:64], inputs[64:], Schedule(8, learning_rate=0.01)) == texts[64:]


def test_language_model_reaches_the_entropy_of_the_source():
    """Each of four codes, drawn evenly, is said twice: one bit a token."""
    sequences = list(np.random.default_rng(0).integers(4, size=(850, 4)).repeat(2, axis=1))
    bits = language_model_bits(sequences[:800], sequences[800:], 4, "tiny", Schedule(epochs=2))
    assert bits.mean() / 8 == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(("size", "millions"), [("tiny", 0.4), ("small", 11), ("paper", 85)])
def test_language_model_sizes(size, millions):
    with torch.device("meta"):
        assert decoder(size, 200).num_parameters(exclude_embeddings=True) / 1e6 == pytest.approx(millions, rel=0.04)
