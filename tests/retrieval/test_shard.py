from collections import defaultdict

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from paratok.retrieval.matching.shard import BLOCK, SHARD_RUNS, Shard, StoredRuns
from paratok.retrieval.store.catalogue import compress, decompress

runs = st.tuples(st.sampled_from([0, 1, 2, 255, 256, 1023]), st.sampled_from([1, 2, 3, 254, 255, 256, 510, 700]))
recording = st.lists(runs, max_size=20).map(lambda runs: np.array([c for c, n in runs for _ in range(n)], dtype=int))
seeded = settings(derandomize=True, deadline=None, max_examples=50)


@seeded
@given(recording)
def test_stored_tokens_give_back_every_frame(ids):
    stored = decompress(compress(StoredRuns.from_frames(ids)))
    assert np.repeat(stored.codes, stored.lengths).tolist() == ids.tolist()
    assert stored.lengths[-1] == 0 and stored.lengths[:-1].all()


@seeded
@given(st.lists(recording, min_size=1, max_size=4))
def test_postings_are_the_blocks_where_each_bigram_begins(recordings):
    stored = [StoredRuns.from_frames(ids) for ids in recordings]
    shard = Shard.view(Shard.pack(dict(enumerate(stored))).serialize())
    expected, start = defaultdict(set), 0
    for codes, _ in stored:
        for i in range(len(codes) - 2):
            expected[int(codes[i]) << 16 | int(codes[i + 1])].add((start + i) // BLOCK)
        start += len(codes)
    keys = [*expected, 77]
    found = [shard.postings[a:b].tolist() for a, b in zip(*shard.lookup(np.array(keys, np.uint32)), strict=True)]
    assert found == [sorted(expected[key]) for key in keys]


def test_a_recording_larger_than_a_shard_keeps_its_last_postings():
    ids = np.append(np.arange(SHARD_RUNS + 99) % 2, [5, 6])
    shard = Shard.pack({3: StoredRuns.from_frames(ids)})
    (begin,), _ = shard.lookup(np.array([5 << 16 | 6], np.uint32))
    assert shard.postings[begin] == (len(ids) - 2) // BLOCK
    assert shard.place(np.array([[len(ids) - 2, len(ids)]]))[1].tolist() == [[len(ids) - 2, len(ids)]]
