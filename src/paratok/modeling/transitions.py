"""A prior on the order of codes: the halves of a phone follow each other, so it cannot change its name midway."""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

REACH = 6  # frames on each side that a frame's code depends on


@torch.compiler.assume_constant_result
def transition_weights(config: Any) -> Tensor:
    return torch.from_numpy(_weights(tuple(config.code_states), config.codebook_size, config.transition_penalty))


@cache
def _weights(code_states: tuple[str, ...], codes: int, penalty: float) -> np.ndarray:
    """(from, to). Leaving a phone before its second half costs `penalty` nats, and so does entering it there."""
    states = [*code_states, *[""] * (codes - len(code_states))]
    first, second = (np.array([state.endswith(half) for state in states]) for half in (" 1", " 2"))
    phones = np.array([state[:-2] for state in states])
    weights = np.exp(-penalty * (first[:, None].astype(np.float32) + second))
    weights[np.eye(codes, dtype=bool) | (first[:, None] & second & (phones[:, None] == phones))] = 1
    return weights.astype(np.float32)


def follow_transitions(logits: Tensor, mask: Tensor, weights: Tensor) -> Tensor:
    """Logits, given their neighbours: the forward-backward algorithm, run for REACH frames from every frame."""
    evidence, total = logits.float().softmax(-1), logits.float()
    for step, matrix in (1, weights), (-1, weights.T):
        is_edge = ~functional.pad(mask, (step, -step))[..., None]  # where the frame before is none
        message = torch.ones_like(evidence)
        for _ in range(REACH):
            belief = evidence * message
            message = (belief / belief.sum(-1, keepdim=True) @ matrix).roll(step, 1).masked_fill(is_edge, 1)
        total = total + message.log()
    return total.to(logits.dtype)
