from dataclasses import replace

import numpy as np
import pytest
import torch

from paratok.modeling.configuration_pint import PintConfig
from paratok.modeling.modeling_pint import PintModel
from paratok.training.augmentation import Augmenter
from paratok.training.cache import FeatureCache, compress, expand
from paratok.training.data import encoder_dataset, load_pools
from paratok.training.groups import pieces
from paratok.training.phones import choose_states, frame_states
from paratok.training.pint.batches import draw_groups
from paratok.training.pint.student import Student
from paratok.training.recipe import Augmentation, load_recipe

CPU = torch.device("cpu")


@pytest.mark.parametrize("seed", range(20))
def test_times_follow_the_audio(seed):
    audio = torch.zeros(16_000)
    audio[8000:11_200] = torch.sin(torch.arange(3200) * 0.4)
    augmenter = Augmenter(Augmentation(speed=0.7, pitch=0.5, room=0, noise=0, channel=0.5))
    heard = augmenter(audio, np.random.default_rng(seed), alone=seed % 2)
    loud = np.flatnonzero(heard.audio.abs() > 0.5 * heard.audio.abs().max()) / 16_000
    assert loud[[0, -1]] == pytest.approx(
        np.array([0.5, 0.7]) * heard.scale + heard.shift, abs=0.032
    )  # a vocoder window


def test_a_seed_fixes_the_augmentation():
    augmenter = Augmenter(Augmentation(room=1, noise=1, pitch=1), [torch.randn(999)], [torch.randn(99)])
    audio = torch.randn(4000)
    for seed in range(10):
        first, again, other = (augmenter(audio, np.random.default_rng(s)).audio for s in (seed, seed, seed + 1))
        assert torch.equal(first, again) and not torch.equal(first, other) and first.isfinite().all()


def test_long_recordings_are_cut_in_pauses():
    words = [{"start": start, "end": start + 0.9} for start in (0, 1, 2, 3, 5, 6, 7, 8, 9)]
    assert pieces(words, 0, 10, max_seconds=6) == [(0, 4.45), (4.45, 10)]


def test_groups_say_one_thing_in_different_ways(recipe):
    data = load_recipe(recipe).data
    pools = load_pools(data, "train", 0)
    sizes = set()
    for step in range(20):
        for group in draw_groups(pools, data, step, np.random.default_rng(step)):
            pool = group[0].pool
            said = {
                tuple(
                    w["word"]
                    for w in pool.times[r.excerpt.row]["words"]
                    if r.excerpt.start <= w["start"] < r.excerpt.end
                )
                for r in group
            }
            assert len(said) == 1 and group[0].copy == 0
            assert len({(request.excerpt, request.copy) for request in group}) == len(group) == 3
            sizes.add((pool.noise, len({request.excerpt for request in group})))
    assert sizes == {(False, 1), (False, 2), (True, 2)}


def test_copies_are_refreshed_when_the_recipe_says(recipe):
    data = load_recipe(recipe).data
    pools = load_pools(data, "train", 0)

    def copies(data, step):
        return {r.copy for group in draw_groups(pools, data, step, np.random.default_rng(0)) for r in group}

    assert copies(data, 0) & copies(data, 10) == {0}
    assert copies(replace(data, refresh_every=None), 1000) == {0, 1, 2}


@pytest.mark.parametrize("frozen_layers", [1, 2])
def test_the_cache_changes_the_features_by_rounding_alone(recipe, tiny_model, frozen_layers):
    model = PintModel(PintConfig.from_pretrained(tiny_model, context_layers=2, context_width=16))
    student, settings = (
        Student(model, frozen_layers).eval(),
        load_recipe(recipe, [f"model.frozen_layers={frozen_layers}"]),
    )
    groups = draw_groups(load_pools(settings.data, "train", 0), settings.data, 0, np.random.default_rng(0))
    datasets = [
        encoder_dataset(r, student.model, CPU) for r in (load_recipe(recipe, ["data.cache=null"]), settings, settings)
    ]
    direct, first, again = (student([dataset[r].inputs for group in groups for r in group])[0] for dataset in datasets)
    assert torch.equal(first, again)
    assert 0 < (first - direct).norm() < 0.02 * direct.norm()


def test_the_cache_keeps_to_its_budget_and_survives_damage(tmp_path):
    cache, made = FeatureCache(tmp_path, 50_000 / 1e9, "model"), []

    def make():
        made.append(torch.randn(100, 50))
        return compress(made[-1])

    for key in range(30):
        cache.fetch(str(key), make)
        assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 50_000
    torch.testing.assert_close(expand(cache.fetch("29", make)), made[29], atol=0.03, rtol=0)
    assert len(made) == 30
    for path in tmp_path.iterdir():
        path.write_bytes(b"cut")
    cache.fetch("29", make)
    FeatureCache(tmp_path, 1, "another model").fetch("29", make)
    assert len(made) == 32


@pytest.mark.parametrize("size", [40, 60, 200])
def test_every_phone_has_a_state_within_the_codebook(recipe, size):
    pools = load_pools(load_recipe(recipe).data, "train", 0)
    states = choose_states(pools, size)
    assert len(set(states)) == len(states) <= size
    for row in pools[0].times:
        words, phones = (
            [m | {"start": 50 * m["start"], "end": 50 * m["end"]} for m in row[k]] for k in ("words", "phones")
        )
        codes = frame_states(words, phones, 300, {state: code for code, state in enumerate(states)})
        expected = np.full(300, "silence")
        for phone in phones:
            expected[round(phone["start"]) : round(phone["end"])] = phone["phone"]
        assert [states[code].split()[0] for code in codes] == expected.tolist()


def test_states_mark_the_edges_of_words_and_the_halves_of_long_phones():
    names = ["silence", "K any", "K last", "AE any 1", "AE any 2"]
    phones = [{"phone": p, "start": a, "end": b} for p, a, b in (("K", 1, 2), ("AE", 2, 6), ("K", 6, 7))]
    states = frame_states([{"start": 1, "end": 7}], phones, 8, {name: code for code, name in enumerate(names)})
    assert states.tolist() == [0, 1, 3, 3, 4, 4, 2, 0]
