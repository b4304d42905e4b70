import os
import subprocess
import sys

import pytest

from paratok.corpora.workers import ordered_map
from paratok.errors import InputError

PARENT = """
import itertools
from paratok.corpora.workers import ordered_map
results = ordered_map(abs, itertools.count(), 2)
print(next(results), flush=True)
input()
"""


def test_workers_end_with_a_parent_that_is_killed():
    with subprocess.Popen([sys.executable, "-c", PARENT], **dict.fromkeys(("stdin", "stdout", "stderr"), -1)) as parent:
        assert parent.stdout.readline().strip() == b"0"
        parent.kill()
        # The workers share its output, which therefore ends only when they all have.
        assert parent.communicate(timeout=120)[0] == b""


def test_a_worker_that_dies_is_explained():
    with pytest.raises(InputError, match="fewer --jobs"):
        list(ordered_map(os._exit, [1], 2))
