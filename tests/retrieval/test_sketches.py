"""Matching on sketches, on made-up features: against a slow, obvious oracle, and on words that are planted."""

from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

from paratok.contract import Tokens
from paratok.projection import BITS, Projection
from paratok.retrieval.matching.sketches import TEMPO_COSTS, Matcher, signs
from paratok.retrieval.queries.pattern import Pattern, unit
from paratok.retrieval.ranking import TokenArchive

CODES = 8
CONFIG = SimpleNamespace(frame_rate=50.0, codebook_size=CODES, silence_ids=[0])
PLAIN = Projection(np.zeros(BITS, np.float32), np.eye(BITS, dtype=np.float32), 0.15)


def sound(rng, runs):
    """The ids and features of that many runs of four frames."""
    ids = (1 + np.cumsum(rng.integers(1, CODES - 1, runs)) % (CODES - 1)).repeat(4)
    return ids, rng.normal(size=(runs, BITS)).astype(np.float32).repeat(4, axis=0)


def recording(*sounds):
    ids, features = map(np.concatenate, zip(*sounds, strict=True))
    return PLAIN.sketched(Tokens(ids, 50.0, len(ids) / 50, features))


def said(ids, features):
    return Pattern.from_logits(10 * np.eye(CODES, dtype=np.float32)[ids], [0], features)


def naive_cosine(template, rows):
    cosines = rows @ unit(template).T

    @cache
    def best(row, frames):
        """With `frames` of the query taken up by the rows before `row`."""
        if not frames or not row:
            return -np.inf if frames else 0
        steps = enumerate(TEMPO_COSTS[: frames + 1])
        return max(best(row - 1, frames - k) + cosines[row - 1, frames - k : frames].sum() - cost for k, cost in steps)

    return max(best(row, len(template)) for row in range(len(rows) + 1)) / len(template)


@pytest.mark.parametrize("seed", range(10))
def test_the_kernel_equals_the_recursion(seed):
    rng = np.random.default_rng(seed)
    before, tokens = (recording(sound(rng, rng.integers(1, 12))) for _ in range(2))
    (shard,) = TokenArchive([before, tokens], CONFIG, PLAIN).shards
    template = rng.normal(size=(rng.integers(1, 25), BITS))
    whole = np.array([[shard.starts[1], len(shard.codes) - 1]], np.int64)
    _, (cosine,) = Matcher(template, 2, np.arange(CODES) == 0)(shard, whole)
    assert cosine == pytest.approx(naive_cosine(template, signs(tokens.sketch)), abs=0.01)


def test_features_tell_apart_words_that_have_the_same_tokens():
    rng = np.random.default_rng(0)
    ids, features = sound(rng, 6)
    noisy = features + 0.7 * rng.normal(size=features.shape).astype(np.float32)
    homophones = [recording(sound(rng, 50), (ids, sound(rng, 6)[1]), sound(rng, 50)) for _ in range(9)]
    archive = TokenArchive([*homophones, recording(sound(rng, 50), (ids, noisy), sound(rng, 50))], CONFIG, PLAIN)
    ((number, start, end, _),) = archive.search(said(ids, features))
    assert (number, start, end) == (9, pytest.approx(4, abs=0.05), pytest.approx(4.48, abs=0.05))


def test_silence_is_never_a_match_but_a_pause_may_lie_inside_one():
    rng = np.random.default_rng(1)
    (ids, features), pause = sound(rng, 8), (np.zeros(100, int), np.zeros((100, BITS), np.float32))
    parted = recording(sound(rng, 100), (ids[:16], features[:16]), pause, (ids[16:], features[16:]), sound(rng, 100))
    found = TokenArchive([recording((0 * ids, features)), parted], CONFIG, PLAIN).search(said(ids, features), 99, 0)
    assert {match.recording for match in found} == {1}
    assert (found[0].start, found[0].end) == pytest.approx((8, 10.64), abs=0.05)


def test_a_fitted_projection_overlooks_what_varies_within_a_code():
    rng = np.random.default_rng(2)
    ids = rng.integers(0, 4, 3000).repeat(3)
    content, voice = np.eye(4)[ids] + 0.05 * rng.normal(size=(len(ids), 4)), rng.normal(size=(len(ids), 1))
    projection = Projection.parse(Projection.fit(np.c_[content, voice].astype(np.float32), ids).serialize())
    sizes = np.linalg.norm(projection.matrix, axis=1)
    assert sizes[4] < sizes[:4].min() / 1.5
