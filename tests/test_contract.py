import subprocess
import sys
from itertools import groupby

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from paratok.contract import Tokens, run_lengths


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 3)), st.sampled_from([np.uint8, np.int64]))
def test_run_lengths_match_groupby(values, dtype):
    ids, lengths = run_lengths(np.array(values, dtype))
    assert list(zip(ids, lengths, strict=True)) == [(key, len(list(run))) for key, run in groupby(values)]


def test_runs_have_times():
    tokens = Tokens(np.array([7, 7, 2, 7]), frame_rate=50.0, duration=0.09)
    assert tokens.runs.starts.tolist() == [0, 0.04, 0.06]
    assert tokens.runs.ends.tolist() == [0.04, 0.06, 0.08]
    assert tokens.to_dict(dedup=True) == {
        "duration": 0.09,
        "frame_rate": 50,
        "tokens": [7, 2, 7],
        "durations": [2, 1, 1],
    }


def test_ranking_needs_neither_torch_nor_transformers():
    script = """
import sys
sys.modules.update(torch=None, transformers=None)  # importing these now fails
import numpy as np
from paratok import Description
from paratok.retrieval.queries.pattern import Pattern
from paratok.retrieval.ranking import TokenArchive
ids = np.random.default_rng(0).integers(50, size=500).repeat(3)
archive = TokenArchive([ids], Description(frame_rate=25, codebook_size=50))
print(archive.search(Pattern.from_logits(np.eye(50)[ids[300:330]]), 1, 0)[0].start)
"""
    assert float(subprocess.check_output([sys.executable, "-c", script])) == 12
