"""A prior on the order of codes: the halves of a phone follow each other, so it cannot change its name midway."""

from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

REACH = 6  # frames on each side that a frame's code depends on


@cache
def transition_weights(code_states: tuple[str, ...], codes: int, penalty: float) -> np.ndarray:
    """(from, to). Leaving a phone before its second half costs `penalty` nats, and so does entering it there."""
    states = [*code_states, *[""] * (codes - len(code_states))]
    first, second = (np.array([state.endswith(half) for state in states]) for half in (" 1", " 2"))
    phones = np.array([state[:-2] for state in states])
    weights = np.exp(-penalty * (first[:, None].astype(np.float32) + second))
    weights[np.eye(codes, dtype=bool) | (first[:, None] & second & (phones[:, None] == phones))] = 1
    return weights.astype(np.float32)


def follow_transitions(logits: Tensor, lengths: list[int], weights: Tensor) -> Tensor:
    """Packed logits, given their neighbours: the forward-backward algorithm, run for REACH frames from every frame."""
    ends = torch.tensor(lengths, device=logits.device).cumsum(0)
    is_last = torch.zeros(len(logits) + 1, 1, dtype=torch.bool, device=logits.device).index_fill(0, ends, True)[1:]
    evidence, total = logits.float().softmax(1), logits.float()
    for step, matrix, is_edge in (1, weights, is_last.roll(1, 0)), (-1, weights.T, is_last):
        message = torch.ones_like(evidence)
        for _ in range(REACH):
            message = (functional.normalize(evidence * message, 1) @ matrix).roll(step, 0).masked_fill(is_edge, 1)
        total = total + message.log()
    return total.to(logits.dtype)
