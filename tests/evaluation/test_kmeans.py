import json

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from transformers import AutoConfig, AutoModel

from paratok.clustering.kmeans import Sample, codebook_head, draw_excerpts, fit_codebook, silent_codes, temperature
from paratok.evaluation.content import SILENCE, frame_phones, pnmi
from paratok.evaluation.data.corpora import load_corpora
from paratok.evaluation.data.sampling import spread
from paratok.inference.tokenizer import load
from paratok.processing.audio import write_wav


def test_codebook_finds_planted_centres_and_its_head_picks_the_nearest():
    rng = np.random.default_rng(0)
    centres = rng.normal(50, 5, (6, 8))
    features = (centres.repeat(100, axis=0) + rng.normal(0, 1, (600, 8))).astype(np.float32)
    centroids = fit_codebook(features, 6, seed=1)
    assert cdist(centres, centroids).min(1).max() < 0.6
    others = rng.normal(50, 5, (500, 8)).astype(np.float32)
    ids = codebook_head(centroids, features)(torch.from_numpy(others)).argmax(1)
    assert ids.tolist() == cdist(others, centroids).argmin(1).tolist()


def test_posteriors_match_how_often_a_code_repeats():
    logits = 7 * torch.eye(2)[torch.arange(2001) // 5 % 2]  # four frames in five repeat
    assert float((logits / temperature(logits)).softmax(1).max()) == pytest.approx(0.8, abs=0.01)


def test_silent_codes_are_those_of_pauses_and_of_zeros():
    codes = np.eye(4, dtype=np.float32)
    sample = Sample(codes[[0, 0, 1, 1, 1, 2]], np.array([1, 1, 1, 0, 0, 0], bool), codes[[3]])
    assert silent_codes(torch.nn.Identity(), sample) == [0, 3]


def test_a_long_recording_is_only_sampled(tmp_path):
    write_wav(tmp_path / "long.wav", np.zeros(16000 * 200))
    first, again, other = (draw_excerpts([tmp_path / "long.wav"], 60, seed, print) for seed in (0, 0, 1))
    assert sum(end - start for _, start, end in first) == 60
    assert first == again != other


@pytest.mark.parametrize("kind", ["hubert", "wavlm", "wav2vec2"])
def test_any_encoder_and_layer(kind, tiny_model, tones, tmp_path, run):
    settings = json.loads((tiny_model / "config.json").read_text())["encoder_config"] | {"model_type": kind}
    AutoModel.from_config(AutoConfig.for_model(**settings)).save_pretrained(tmp_path / "encoder")
    options = "--encoder", tmp_path / "encoder", "--layer", 1, "--codes", 5, "--precision", "float32"
    assert run("kmeans", tones / "alone", "--output", tmp_path / "model", *options).exit_code == 0
    tokenizer = load(tmp_path / "model", precision="float32")
    assert tokenizer.config.encoder_config.num_hidden_layers == 1
    assert {i for tokens in tokenizer(sorted(tones.glob("alone/*.wav"))) for i in tokens.ids} == set(range(5))


def test_on_our_own_model_the_features_stay_and_the_seed_decides(tiny_model, tones, tmp_path, run):
    for name, seed in ("a", 0), ("b", 0), ("c", 1):
        run("kmeans", tones / "alone", "--encoder", tiny_model, "--codes", 6, "--seed", seed, "-o", tmp_path / name)
    before, a, b, c = (load(path, precision="float32") for path in (tiny_model, *(tmp_path / name for name in "abc")))
    assert a.fingerprint == b.fingerprint != c.fingerprint
    path = next(tones.glob("alone/*.wav"))
    assert np.array_equal(a(path, features=True).features, before(path, features=True).features)


@pytest.mark.parametrize(("options", "cause"), [(["--layer", 1], "give no layer"), (["--codes", 900], "1800 frames")])
def test_mistakes_are_named(options, cause, tiny_model, tones, tmp_path, run):
    done = run("kmeans", tones / "alone", "--encoder", tiny_model, "--output", tmp_path / "model", *options)
    assert (done.exit_code, cause in done.stderr, (tmp_path / "model").exists()) == (1, True, False)


def test_the_bundled_baseline_hears_phones_and_pauses(speech):
    tokenizer, utterances = load("kmeans"), spread(load_corpora([speech / "dev/vcc2016"]).speech[0], 16)
    tokens = [tokenizer(utterance.samples(), 16000).ids for utterance in utterances]
    phones = np.concatenate([frame_phones(u.phones, len(ids), 50) for u, ids in zip(utterances, tokens, strict=True)])
    silent = np.isin(np.concatenate(tokens), tokenizer.config.silence_ids)
    assert pnmi(phones, np.concatenate(tokens)) > 0.6
    assert np.mean(silent == (phones == SILENCE)) > 0.9
    assert set(tokenizer(np.zeros(8000, np.float32), 16000).ids) <= set(tokenizer.config.silence_ids)
