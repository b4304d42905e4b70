from collections import Counter

import pytest

from paratok.corpora.schema import CorpusEntry
from paratok.corpora.splits import SplitRule, unit_hash
from paratok.errors import InputError


def said(text, speaker="a", **labels):
    return CorpusEntry(f"{speaker}/{text}", b"", speaker, text, **labels)


def test_the_hash_never_changes():
    assert unit_hash("abc") == 0xBA7816BF8F01 / 2**48  # SHA-256's own test vector


def test_a_text_has_one_split_however_it_is_written():
    split_of = SplitRule("text", validation=0.1, test=0.2).fit([])
    splits = [split_of(said(f"sentence {number}")) for number in range(2000)]
    assert splits == [split_of(said(f"Sentence, {number}!", "b", split="test")) for number in range(2000)]
    assert Counter(splits) == pytest.approx({"train": 1400, "validation": 200, "test": 400}, rel=0.15)


def test_noise_is_split_by_file():
    split_of = SplitRule().fit([])
    assert len({split_of(said("", f"file {number}")) for number in range(200)}) == 3


@pytest.mark.parametrize(("count", "each"), [(3, 1), (100, 5)])
def test_speakers_are_held_out_in_any_order(count, each):
    speakers, rule = [f"p{number}" for number in range(count)], SplitRule("speaker", 0.05, 0.05)
    splits = [
        [rule.fit(order)(said("hi", speaker)) for speaker in speakers] for order in (speakers, speakers[::-1] * 2)
    ]
    assert splits[0] == splits[1]
    assert Counter(splits[0]) == {"train": count - 2 * each, "validation": each, "test": each}


def test_impossible_splits_are_refused():
    with pytest.raises(InputError, match="cannot hold out 2 of 2 speakers"):
        SplitRule("speaker").fit("ab")
    with pytest.raises(InputError, match="shares"):
        SplitRule(validation=10)
