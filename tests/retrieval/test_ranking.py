"""The ranking, on made-up tokens: against slow, obvious oracles, and on words that are planted."""

from functools import cache
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest

from paratok.contract import run_lengths
from paratok.errors import InputError
from paratok.retrieval.matching import shard
from paratok.retrieval.matching.align import SQUEEZE, STAY, Aligner
from paratok.retrieval.matching.calibration import DEPTH, THRESHOLD, WEIGHTS, Chance, Sizes, calibrate
from paratok.retrieval.queries.pattern import Pattern
from paratok.retrieval.ranking import TokenArchive

CODES, SILENCE = 60, 0
CONFIG = SimpleNamespace(frame_rate=50.0, codebook_size=CODES + 1, silence_ids=[SILENCE])
WORD = np.repeat([11, 17, 23, 29, 35, 41, 47], [3, 4, 2, 5, 3, 2, 4])


def babble(rng, runs, codes=CODES):
    return np.repeat(rng.integers(1, codes, runs), rng.integers(1, 6, runs))


def said(ids):
    """The pattern of a query that a model heard as `ids`. Each odd code has the next as its near miss."""
    logits = np.zeros((len(ids), CODES + 1), np.float32)
    logits[np.arange(len(ids)), ids + ids % 2] = 8
    logits[np.arange(len(ids)), ids] = 10
    return Pattern.from_logits(logits, [SILENCE])


def planted(rng, *words, runs=40):
    """A recording of these words amid babble, and their (start, end) times."""
    pieces = [piece for word in words for piece in (babble(rng, runs), [1], word, [1])]
    ends = np.cumsum([len(piece) for piece in pieces]) / 50
    return np.concatenate([*pieces, babble(rng, runs)]), list(zip(ends[1::4], ends[2::4], strict=True))


def greedy(found):
    """From (recording, start, end, score) in frames, the best that do not overlap, in seconds."""
    kept = []
    for number, start, end, score in sorted(found, key=lambda row: -row[3]):
        if not any(number == other and start < last and first < end for other, first, last, _ in kept):
            kept.append((number, start, end, score))
    return [(number, start / 50, end / 50, pytest.approx(score, abs=1e-5)) for number, start, end, score in kept]


def naive_jaccard(query, recordings):
    query = run_lengths(query)[0].tolist()
    for number, ids in enumerate(recordings):
        codes, lengths = (array.tolist() for array in run_lengths(ids))
        for start in range(max(len(codes) - len(query), 0) + 1):
            ours, theirs = set(pairwise(query)), set(pairwise(codes[start : start + len(query)]))
            if ours & theirs:
                yield (
                    number,
                    sum(lengths[:start]),
                    sum(lengths[: start + len(query)]),
                    len(ours & theirs) / len(ours | theirs),
                )


@pytest.mark.parametrize("seed", range(40))
def test_jaccard_equals_the_naive_procedure(seed, monkeypatch):
    monkeypatch.setattr(shard, "SHARD_RUNS", 200)
    rng = np.random.default_rng(seed)
    codes = rng.choice([4, 8, 20])
    recordings = [babble(rng, rng.choice([0, 1, 3, 10, 150]), codes) for _ in range(8)]
    query = babble(rng, rng.integers(1, 25), codes)
    found = TokenArchive(recordings, CONFIG).search(said(query), 10_000, 0, "jaccard")
    assert found == greedy(naive_jaccard(query, recordings))


@pytest.mark.parametrize("method", ["align", "jaccard"])
def test_a_word_said_three_times_in_an_hour_gives_three_tight_hits(method):
    ids, times = planted(np.random.default_rng(0), WORD, WORD, WORD, runs=15_000)
    found = TokenArchive([ids], CONFIG).search(said(WORD), method=method)
    assert [(match.start, match.end) for match in found] == times


@pytest.mark.parametrize("method", ["align", "jaccard"])
def test_a_word_said_twice_in_a_row_gives_two_hits(method):
    found = TokenArchive([np.tile(WORD, 2), babble(np.random.default_rng(0), 500)], CONFIG).search(
        said(WORD), method=method
    )
    assert [(match.start, match.end) for match in found] == [(0, 0.46), (0.46, 0.92)]


@pytest.mark.parametrize("query", [np.repeat(WORD, 3), np.pad(WORD, 25), WORD + (WORD == 23), np.delete(WORD, [7, 8])])
def test_slow_padded_and_misheard_queries_find_the_word_and_nothing_else(query):
    ids, [(start, end)] = planted(np.random.default_rng(1), WORD, runs=2000)
    (match,) = TokenArchive([ids], CONFIG).search(said(query))
    assert (match.start, match.end) == (start, end)


def naive_cost(pattern, codes, lengths):
    """The cheapest way to pair all of the states with all of these runs."""

    @cache
    def cheapest(state, run):
        if state < 0 or run < 0:
            return 0 if state == run else np.inf
        cost, weight = pattern.costs[state, codes[run]], pattern.weights[state]
        stay = cheapest(state, run - 1) + (STAY + cost) * min((lengths[run] / 3) ** 2, 2.5) / len(pattern)
        return min(
            cheapest(state - 1, run - 1) + weight * cost, stay, cheapest(state - 1, run) + weight * (SQUEEZE + cost)
        )

    return cheapest(len(pattern) - 1, len(codes) - 1)


@pytest.mark.parametrize("seed", range(10))
def test_the_alignment_kernel_equals_the_recursion(seed):
    rng = np.random.default_rng(seed)
    pattern = Pattern.from_logits(rng.normal(size=(rng.integers(1, 9), 6)))
    (packed,) = TokenArchive([babble(rng, 25, 6)], CONFIG).shards
    codes, lengths = packed.codes[:-1], packed.lengths
    found = Aligner(pattern, 50)(packed, np.array([[0, len(packed.codes)]]))
    assert found[:, 1].tolist() == list(range(1, len(codes) + 1))
    for (start, end), score in zip(found[:, :2].astype(int), found[:, 2], strict=True):
        assert 1 - score == pytest.approx(naive_cost(pattern, codes[start:end], lengths[start:end]), abs=1e-5)
        cheapest = min(naive_cost(pattern, codes[i:end], lengths[i:end]) for i in range(end))
        assert 1 - score == pytest.approx(cheapest, abs=1e-5)


def test_a_near_miss_costs_more_if_it_is_a_common_code():
    common, rare = WORD + (WORD == 11), WORD + (WORD == 47)
    ids, times = planted(np.random.default_rng(7), common, rare)
    found = TokenArchive([ids, np.tile([12, 2], 100)], CONFIG).search(said(WORD), top=2, min_score=0)
    assert [(match.start, match.end) for match in found] == times[::-1]


def test_a_match_scores_less_in_an_archive_where_chance_comes_close():
    rng = np.random.default_rng(8)
    near = [np.where(np.isin(WORD, rng.choice(WORD, 4)), rng.integers(1, CODES), WORD) for _ in range(200)]
    scores = [
        TokenArchive([planted(rng, WORD, *others, runs=runs)[0]], CONFIG).search(said(WORD), 1, 0)[0].score
        for others, runs in (([], 1000), (near, 2))
    ]
    assert scores[0] > scores[1]


def test_a_near_miss_ranks_between_the_word_and_another_word():
    ids, times = planted(np.random.default_rng(2), WORD + 3 * (WORD == 29), WORD + (WORD == 29), WORD)
    found = TokenArchive([ids], CONFIG).search(said(WORD), top=3, min_score=0)
    assert [(match.start, match.end) for match in found] == times[::-1]


def test_a_phrase_is_found_across_a_long_pause():
    rng = np.random.default_rng(3)
    first, second = babble(rng, 40), babble(rng, 40)
    ids, times = planted(rng, np.concatenate([first, np.full(100, SILENCE), second]), runs=3000)
    found = TokenArchive([ids], CONFIG).search(said(np.concatenate([first, second])), top=2, candidates=10)
    assert [(match.start, match.end) for match in found] == times


@pytest.mark.parametrize("method", ["align", "jaccard"])
def test_no_good_match(method):
    archive = TokenArchive([np.pad(babble(np.random.default_rng(4), 5000), 500)], CONFIG)
    assert archive.search(said(WORD), method=method) == []
    assert archive.search(said(np.full(50, SILENCE)), min_score=0, method=method) == []
    assert TokenArchive([], CONFIG).search(said(WORD), min_score=0, method=method) == []


@pytest.mark.parametrize("method", ["align", "jaccard"])
def test_a_match_does_not_cross_from_one_recording_to_the_next(method):
    assert TokenArchive([WORD[:9], WORD[9:]], CONFIG).search(said(WORD), min_score=0.9, method=method) == []


def test_candidates_keep_the_best_hits_of_the_exhaustive_scan(monkeypatch):
    monkeypatch.setattr(shard, "SHARD_RUNS", 20_000)
    rng = np.random.default_rng(5)
    misheard = [WORD + np.isin(WORD, rng.choice(WORD, 3)) for _ in range(12)]
    archive = TokenArchive([planted(rng, word, runs=2000)[0] for word in misheard], CONFIG)
    quick, scanned = (archive.search(said(WORD), 12, 0, candidates=count) for count in (1, None))
    assert [match[:3] for match in quick] == [match[:3] for match in scanned]


@pytest.mark.parametrize("key", WEIGHTS)
def test_scores_never_rise_down_the_list_nor_depend_on_its_length(key):
    rng, rest = np.random.default_rng(9), (Chance(0.2, 0.38), Sizes(20, 12, 50_000, 0.15), *key)
    for uses in 0, 3, 40, 150:
        similarities = np.sort(np.r_[rng.normal(0.75, 0.06, uses), rng.normal(0.35, 0.06, 300)])[::-1]
        scores = calibrate(similarities, *rest)
        assert (np.diff(scores) <= 0).all()
        assert calibrate(similarities[:DEPTH], *rest) == pytest.approx(scores[:DEPTH])


@pytest.mark.parametrize("key", [("sketches", "marked"), ("refined", "spoken"), ("refined", "typed")])
def test_a_clear_match_passes_in_an_archive_of_any_size(key):
    similarities = np.r_[0.82, 0.82, np.linspace(0.6, 0.5, DEPTH)]
    scores = calibrate(similarities, Chance(0.18, 0.36), Sizes(20, 12, 10**8, 0.15), *key)
    assert (scores >= THRESHOLD).sum() == 2


@pytest.mark.parametrize("key", [("sketches", "marked"), ("refined", "spoken"), ("refined", "typed")])
def test_the_poorer_uses_of_a_frequent_word_pass_too(key):
    word, chance = np.linspace(0.85, 0.68, 30), np.linspace(0.45, 0.35, DEPTH)
    scores = calibrate(np.r_[word, chance], Chance(0.18, 0.33), Sizes(20, 8, 20_000, 0.15), *key)
    assert (scores >= THRESHOLD).tolist() == [True] * len(word) + [False] * len(chance)


def test_examples_that_each_err_combine_into_a_better_query():
    ids, _ = planted(np.random.default_rng(6), WORD)
    examples = [said(np.where(code == WORD, 55, WORD).repeat(slower)) for code, slower in [(17, 1), (29, 2), (41, 1)]]
    archive = TokenArchive([ids], CONFIG)
    alone = max(archive.search(example, min_score=0)[0].score for example in examples)
    assert archive.search(Pattern.average([*examples, said(np.full(9, SILENCE))]))[0].score > alone


@pytest.mark.parametrize("options", [{"top": 0}, {"min_score": 80}, {"min_score": np.nan}, {"method": "dtw"}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        TokenArchive([WORD], CONFIG).search(said(WORD), **options)
