import numpy as np
import pytest

from paratok.jobs.world import World, divide


@pytest.mark.parametrize("seed", range(5))
def test_each_clip_goes_to_one_process_and_durations_even_out(seed):
    rng = np.random.default_rng(seed)
    seconds, size = rng.lognormal(2, 1.5, rng.integers(1, 3000)).tolist(), int(rng.integers(1, 9))
    parts = divide(seconds)
    assert [unit for part in parts for unit in range(part.start, part.stop)] == list(range(len(seconds)))
    shares = [World(rank, size).share(parts, [False] * len(parts)) for rank in range(size)]
    assert sorted(number for share in shares for number in share) == list(range(len(parts)))
    loads = [sum(parts[number].seconds for number in share) for share in shares]
    assert max(loads) - min(loads) <= max(part.seconds for part in parts)


@pytest.mark.parametrize(("other", "agreed"), [("bfloat16", "bfloat16"), ("int8", "float32")])
def test_processes_use_one_precision(monkeypatch, other, agreed):
    monkeypatch.setattr(World, "gather", lambda _, value: [value, other])
    assert World(0, 2).agree("cpu", "bfloat16", "pint") == ("cpu", agreed)
