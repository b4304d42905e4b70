"""Each plain metric, and its `evaluate` module, against a value worked out by hand or by another library."""

import itertools
import math
from collections import defaultdict
from statistics import fmean

import evaluate
import numpy as np
import pytest
from sklearn.metrics import average_precision_score, homogeneity_score

from paratok.evaluation import METRICS, abx, bootstrap, compression, content, detection, distances, invariance
from paratok.evaluation.baselines import subsequence_dtw

approx = pytest.approx


def test_frame_phones_fills_gaps_and_keeps_long_names():
    phones = [{"phone": "AH", "start": 0.02, "end": 0.06}, {"phone": "tʃʰʷː", "start": 0.08, "end": 9}]  # noqa: RUF001
    assert content.frame_phones(phones, 5, 50).tolist() == ["SIL", "AH", "AH", "SIL", phones[1]["phone"]]


def test_pnmi_is_homogeneity():
    rng = np.random.default_rng(0)
    phones = rng.integers(5, size=500)
    tokens = phones * 2 + rng.integers(4, size=500)
    assert content.pnmi(phones, tokens) == approx(homogeneity_score(phones, tokens))
    assert content.pnmi(phones, np.zeros(500)) == approx(0)


def test_run_symbols_keep_lengths_apart():
    symbols = compression.run_symbols([1, 1, 2, 1, 2, 1, 1])
    assert np.unique(symbols, return_inverse=True)[1].tolist() == [1, 2, 0, 2, 1]


def test_empty_sequences_are_no_error():
    nothing = np.empty(0, int)
    assert invariance.unit_edit_distance([(nothing, nothing)]) == 0
    assert invariance.unit_edit_distance([(nothing, [1, 2])]) == 1
    assert compression.bit_rate([nothing, np.array([1, 2])], 1) == 2


def test_average_precision_divides_by_all_that_are_relevant():
    correct = np.random.default_rng(0).random(40) < 0.3
    expected = average_precision_score(correct, -np.arange(40))
    assert detection.average_precision(correct, 2 * correct.sum()) == approx(expected / 2)


def test_term_weighted_value():
    assert detection.term_weighted_value(0.328, 0.000312) == approx(0.3600312)


@pytest.mark.parametrize("seed", range(5))
def test_mtwv_is_the_best_of_all_thresholds(seed):
    rng = np.random.default_rng(seed)
    scores = -np.sort(-rng.integers(10, size=(4, 12)) / 10)  # with ties
    rankings = [detection.Ranking(own, rng.random(12) < own, 15, 20_000) for own in scores]

    def value(threshold):
        kept = [r.correct[r.scores >= threshold] for r in rankings]
        return 1 - fmean(1 - own.sum() / 15 + 999.9 * (~own).sum() / (20_000 - 15) for own in kept)

    assert detection.maximum_term_weighted_value(rankings) == approx(max(map(value, [*scores.ravel(), 2])))


def test_feature_distance_is_the_mean_angle():
    assert distances.aligned_distance([[2, 0], [0, 1]], [[5, 0], [-1, 0]]) == approx(0.25, abs=1e-3)


def slow_abx(items, across):
    cells = defaultdict(list)
    for a, b, x in itertools.permutations(items, 3):
        fits = a.context == b.context == x.context and a.phone == x.phone != b.phone and a.speaker == b.speaker
        if fits and across == (x.speaker != a.speaker):
            to_a, to_b = (distances.aligned_distance(x.frames, other.frames) for other in (a, b))
            cells[a.phone, b.phone, a.speaker, a.context, x.speaker].append((to_a > to_b) + (to_a == to_b) / 2)
    for size in 3, 2, 0:
        means, cells = {key: fmean(own) for key, own in cells.items()}, defaultdict(list)
        for key, error in means.items():
            cells[key[:size]].append(error)
    return fmean(cells[()])


@pytest.mark.parametrize("across", [False, True])
@pytest.mark.parametrize("width", [None, 4])
def test_abx_agrees_with_every_triplet_counted_out(across, width):
    rng, items = np.random.default_rng(1), []
    for phone, context, speaker, length in rng.integers([3, 2, 3, 4], size=(45, 4)):
        frames = rng.normal(phone / 2, 1, (length + 1, width)) if width else rng.integers(phone, 4, length + 1)
        items.append(abx.Triphone(frames, str(phone), ("x", str(context)), str(speaker)))
    assert abx.abx_error(items, across) == approx(slow_abx(items, across))


def test_triphones_cover_frame_centres_and_stop_at_pauses():
    times = [("A", 0.01, 0.05), ("B", 0.05, 0.08), ("C", 0.08, 0.14), ("D", 0.2, 0.3)]
    phones = [{"phone": phone, "start": start, "end": end} for phone, start, end in times]
    (item,) = abx.triphones(np.arange(20), 50, phones, "ann")
    assert (item.frames.tolist(), item.phone, item.context) == (list(range(7)), "B", ("A", "C"))


def test_subsequence_dtw_agrees_with_recursion():
    costs = np.random.default_rng(0).random((5, 14), np.float32)

    def best(i, j):
        if i < 0 or j < 0:
            return 0 if i < 0 else math.inf
        steps = [best(i - 1, j - 1), best(i - 1, j - 2), best(i - 2, j - 1) + costs[i - 1, j]] if i else [0]
        return costs[i, j] + min(steps)

    assert subsequence_dtw(costs) == approx([best(4, j) / 5 for j in range(14)])


def test_interval_is_about_two_standard_errors():
    values = np.random.default_rng(0).normal(10, 1, 400)
    value, low, high = bootstrap.mean(values, range(400))
    assert value == approx(values.mean())
    assert (value - low, high - value) == approx((1.96 * values.std() / 20,) * 2, rel=0.15)


def test_copies_within_a_cluster_do_not_narrow_the_interval():
    values = np.random.default_rng(0).random(20)
    assert bootstrap.mean(values.repeat(9), np.arange(20).repeat(9)) == approx(bootstrap.mean(values, range(20)))


TRIPHONES = {"phone": list("aab"), "context": [["x", "y"]] * 3, "speaker": list("pqp")}
MODULES = [
    ("pnmi", {"references": [list("ab"), list("cd")], "predictions": [[0, 0], [1, 1]]}, 0.5),
    ("abx_tokens", {"predictions": [[1], [2], [3]], **TRIPHONES}, 0.5),
    ("abx_features", {"predictions": [[[1, 0]], [[1, 3]], [[0, 1]]], **TRIPHONES}, 1),
    ("cer", {"references": ["a cat", "dog"], "predictions": ["a cut", "do"]}, 2 / 8),
    ("wer", {"references": ["a cat", "dog"], "predictions": ["a cut", "dog"]}, 1 / 3),
    ("unit_edit_distance", {"references": [[1, 1, 2, 3], [4]], "predictions": [[1, 3, 3], [5, 6]]}, 3 / 5),
    ("dtw_distance", {"references": [[1, 1, 2, 3]], "predictions": [[1, 2, 4]]}, 1 / 4),
    ("jaccard", {"references": [[1, 1, 2, 3]], "predictions": [[2, 3, 4]]}, 2 / 4),
    ("jaccard", {"references": [[1, 1, 2, 3]], "predictions": [[2, 3, 4]], "bigrams": True}, 1 / 3),
    ("entropy", {"predictions": [[1, 1], [2, 3]]}, 1.5),
    ("bit_rate", {"predictions": [[1, 1, 2], [1, 3, 3]], "seconds": 2}, 3),
    ("code_perplexity", {"predictions": [[1, 1, 1, 1, 2], [3]]}, 3),
    ("map", {"correct": [[True, False, True], [False]], "relevant": [4, 1]}, (1 + 2 / 3) / 4 / 2),
    ("mrr", {"correct": [[False, False, True], [False]]}, 1 / 6),
    ("mtwv", {"scores": [[3, 2, 1]], "correct": [[True, False, True]], "relevant": [2], "seconds": 10_001}, 0.9),
]


@pytest.mark.parametrize(("name", "inputs", "expected"), MODULES)
def test_evaluate_module(name, inputs, expected):
    assert evaluate.load(METRICS, name, keep_in_memory=True).compute(**inputs) == {name: approx(expected)}
