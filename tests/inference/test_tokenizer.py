import itertools
import pickle
import shutil
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import paratok
from paratok.inference.batching import MAX_PADDING, batches
from paratok.inference.checkpoints import load_model
from paratok.inference.tokenizer import _ALIVE
from paratok.inference.windows import Windowing
from paratok.processing.audio import read_audio, write_wav
from paratok.processing.folders import find_audio
from paratok.processing.processor import WaveformProcessor
from paratok.processing.waveform import normalize


@pytest.fixture(scope="module")
def tokenizer(tiny_model):
    return paratok.load(tiny_model, "cpu", "float32")


@pytest.fixture(scope="module")
def talk(examples):
    """15 seconds."""
    return np.concatenate([read_audio(path) for path in find_audio(examples)])


def frames(samples):
    return max((samples - 400) // 320 + 1, 0)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.integers(0, 400), st.integers(1, 90))
def test_windows_keep_each_frame_once_in_its_place(length, block):
    audio = np.random.default_rng(length).normal(size=length).astype(np.float32)
    hop, field, windowing = 4, 5, Windowing(size=12, context=2, longest=17)
    windows = list(windowing.cut((audio[i : i + block] for i in range(0, length, block)), hop, field))
    kept = []
    for window in windows:
        start = len(kept) - window.keep.start
        np.testing.assert_array_equal(window.samples, normalize(audio[start * hop :][: len(window.samples)]))
        kept += range(start, start + (len(window.samples) - field) // hop + 1)[window.keep]
    assert kept == list(range((length - field) // hop + 1))


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 120)))
def test_batches_hold_everything_once_with_little_padding(lengths):
    groups = list(batches(lengths, 100))
    assert sorted(itertools.chain(*groups)) == list(range(len(lengths)))
    for group in groups:
        sizes = [lengths[index] for index in group]
        assert len(group) == 1 or max(sizes) * len(sizes) <= 100
        assert min(sizes) >= max(sizes) * (1 - MAX_PADDING)


def test_the_frame_count_is_exact_at_every_length(tokenizer, talk):
    longest = Windowing.longest * 320 + 80
    lengths = [0, 160, 399, 400, 719, 720, longest, longest + 1, longest + 320, 838400, 10**6]
    results = tokenizer([np.resize(talk, length) for length in lengths], 16000, features=True, logits=True)
    for length, tokens in zip(lengths, results, strict=True):
        assert (tokens.features.shape, tokens.logits.shape) == ((frames(length), 32), (frames(length), 20))
        assert tokens.duration == length / 16000
        np.testing.assert_array_equal(tokens.ids, tokens.logits.argmax(1))


def test_a_clip_in_a_batch_is_as_it_is_alone_through_transformers(tokenizer, tiny_model, talk):
    model, processor = load_model(str(tiny_model)), WaveformProcessor()
    clips = [talk[:16000], np.resize(talk, 20 * 16000), talk[20000:35000], talk[40000:55500]]
    for clip, tokens in zip(clips, tokenizer(clips, 16000, features=True), strict=True):
        with torch.no_grad():
            alone = model(**processor(clip, 16000, "pt"))
        np.testing.assert_array_equal(tokens.ids, alone.token_ids[0])
        np.testing.assert_allclose(tokens.features, alone.last_hidden_state[0], atol=1e-4)


def test_level_and_sample_type_do_not_change_the_tokens(tokenizer, talk):
    versions = [talk, talk * 1e-5, talk.astype(np.float64), (talk * 32768).astype(np.int16), talk.tolist()]
    original, *others = tokenizer(versions, 16000)
    assert len(set(original.ids)) > 5
    assert all(np.mean(tokens.ids == original.ids) > 0.995 for tokens in others)
    assert len(tokenizer(talk.tolist(), 16000)) == len(original)  # a list of numbers is one recording


def test_digital_silence_gives_one_token(tokenizer):
    results = tokenizer([np.zeros(3 * 16000), np.zeros(40 * 16000), np.full(16000, 0.25)], 16000, features=True)
    assert len({token for tokens in results for token in tokens.ids}) == 1
    assert all(np.isfinite(tokens.features).all() for tokens in results)


def test_the_bundled_model_hears_no_speech_in_digital_silence(talk):
    tokenizer = paratok.load()
    alone, pause = tokenizer([np.zeros(16000), np.concatenate([talk[:32000], np.zeros(32000), talk[:32000]])], 16000)
    assert len(alone.runs) == 1
    assert {*alone.ids, *pause.ids[110:190]} <= set(tokenizer.config.silence_ids)


def test_a_stream_keeps_its_order_around_bad_sources(tokenizer, talk, tmp_path):
    late = np.append(np.tile(talk, 3), np.nan)  # fails after some of its windows are done
    results = list(tokenizer.stream([talk[:8000], tmp_path / "gone.wav", late, talk[:4000]], 16000))
    assert [type(result).__name__ for result in results] == ["Tokens", "UnreachableError", "AudioError", "Tokens"]
    np.testing.assert_array_equal(results[3].ids, tokenizer(talk[:4000], 16000).ids)
    with pytest.raises(paratok.AudioError, match=r"gone\.wav"):
        tokenizer([tmp_path / "gone.wav"])
    assert tokenizer([]) == []


def test_a_stream_is_lazy(tokenizer, talk):
    taken = itertools.count()
    next(tokenizer.stream((talk for _ in taken), 16000))
    assert next(taken) < 50


def test_memory_is_flat(tokenizer, tmp_path):
    def peak(minutes):
        write_wav(path := tmp_path / f"{minutes}.wav", np.resize(np.float32([0.1, -0.1, 0]), minutes * 60 * 16000))
        tracemalloc.start()
        tokenizer(path)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(20) < 1.3 * peak(10)


def test_a_tokenizer_pickles_as_a_reference(tiny_model, talk):
    loaded, unsaved = paratok.load(tiny_model), paratok.Tokenizer(load_model(tiny_model), precision="bfloat16")
    pickles = pickle.dumps(loaded), pickle.dumps(unsaved)
    assert max(map(len, pickles)) < 1000
    assert pickle.loads(pickles[1]).model.dtype == torch.bfloat16
    expected = loaded(talk, 16000).ids
    _ALIVE.clear()  # as in another process
    np.testing.assert_array_equal(pickle.loads(pickles[0])(talk, 16000).ids, expected)
    with pytest.raises(paratok.InputError, match="only in memory"):
        pickle.loads(pickles[1])


def test_a_changed_model_changes_the_hash_and_refuses_old_pickles(tiny_model, tmp_path):
    from datasets.fingerprint import Hasher

    folder = shutil.copytree(tiny_model, tmp_path / "model")
    before = paratok.load(folder)
    assert Hasher.hash(before) == Hasher.hash(paratok.load(folder))
    model = load_model(str(tiny_model))
    torch.nn.init.normal_(model.head.weight)
    model.save_pretrained(folder)
    assert Hasher.hash(before) != Hasher.hash(paratok.load(folder))
    _ALIVE.clear()
    with pytest.raises(paratok.InputError, match="no longer the model"):
        pickle.loads(pickle.dumps(before))


MAP = """
import sys, datasets, torch, paratok
from paratok.processing.folders import find_audio

def add_tokens(batch):
    return {"tokens": [tokens.ids for tokens in tokenizer(batch["audio"])]}

torch.set_num_threads(2)
tokenizer = paratok.load(sys.argv[1], "cpu")
if __name__ == "__main__":
    paths = find_audio(sys.argv[2])
    expected = [tokens.ids.tolist() for tokens in tokenizer(paths)]  # starts threads that a fork does not copy
    data = datasets.Dataset.from_dict({"audio": list(map(str, paths))})
    data = data.cast_column("audio", datasets.Audio(decode=False))
    for workers in (None, 2):
        assert list(data.map(add_tokens, batched=True, num_proc=workers)["tokens"]) == expected
"""


def test_dataset_map_with_and_without_workers(tiny_model, examples, tmp_path):
    (script := tmp_path / "map.py").write_text(MAP)
    subprocess.run([sys.executable, script, tiny_model, examples], check=True, timeout=300)


def test_a_worker_a_core_gives_the_tokens_of_one_thread(tokenizer, talk):
    rng, before = np.random.default_rng(0), torch.get_num_threads()
    sources = [np.resize(talk, length) for length in rng.integers(0, 700_000, 30)]
    sources.insert(9, b"not audio")
    results = {}
    for threads in (1, 3):
        torch.set_num_threads(threads)
        results[threads] = [getattr(result, "ids", np.zeros(1)).tolist() for result in tokenizer.stream(sources, 16000)]
        with ThreadPoolExecutor(1) as fresh:
            assert fresh.submit(torch.get_num_threads).result() == torch.get_num_threads() == threads
    torch.set_num_threads(before)
    assert results[1] == results[3]
