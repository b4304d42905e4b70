from itertools import pairwise, product
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from paratok.modeling.transitions import REACH, follow_transitions, transition_weights

STATES = "silence", "S any 1", "S any 2", "Z any 1", "Z any 2"
WEIGHTS = transition_weights(SimpleNamespace(code_states=STATES, codebook_size=len(STATES), transition_penalty=3.0))


def followed(logits):
    return follow_transitions(logits[None], torch.ones(1, len(logits), dtype=torch.bool), WEIGHTS)[0]


@pytest.mark.parametrize("frames", [1, 2, 5])
def test_within_reach_the_posteriors_are_the_sum_over_all_paths(frames):
    assert frames <= REACH + 1
    logits = 2 * torch.randn(frames, len(STATES), generator=torch.Generator().manual_seed(frames))
    evidence, weights, expected = logits.exp().numpy(), WEIGHTS.numpy(), np.zeros(logits.shape)
    for path in product(range(len(STATES)), repeat=frames):
        expected[range(frames), path] += evidence[range(frames), path].prod() * np.prod(
            [weights[s] for s in pairwise(path)]
        )
    found = followed(logits).softmax(1)
    np.testing.assert_allclose(found, expected / expected.sum(1, keepdims=True), atol=1e-5)


def test_a_phone_does_not_change_its_name_midway():
    logits = torch.tensor([[9, 0, 0, 0, 0], [0, 9, 0, 7, 0], [0, 0, 8.5, 0, 9], [9, 0, 0, 0, 0]])
    assert logits.argmax(1).tolist() == [0, 1, 4, 0]
    assert followed(logits).argmax(1).tolist() == [0, 1, 2, 0]
