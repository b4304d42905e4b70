"""The optimizer of a run. Its last group holds the weights that do not decay; the trainer sets the rates."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from paratok.modeling.linear import linear

SMALLEST_SIDE = 16  # of a matrix that Muon takes
MOMENTUM, ROUNDS = 0.95, 4
QUINTIC = 3.4445, -4.775, 2.0315  # as a polynomial in a singular value, it takes any small one to about 1


class Muon(Optimizer):
    """Jordan et al. (2024). torch's own always works in bfloat16, which takes most of a step on a CPU that lacks it."""

    def __init__(self, matrices: list[nn.Parameter], dtype: torch.dtype) -> None:
        super().__init__(matrices, {"lr": 1e-3, "weight_decay": 0.0})
        self.dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for matrix in (matrix for matrix in group["params"] if matrix.grad is not None):
            average = self.state[matrix].setdefault("momentum_buffer", torch.zeros_like(matrix))
            ahead = matrix.grad.lerp(average.lerp_(matrix.grad, 1 - MOMENTUM), MOMENTUM)
            rate = group["lr"] * 0.2 * max(matrix.shape) ** 0.5  # which makes a step as large as AdamW's
            matrix.mul_(1 - group["lr"] * group["weight_decay"]).sub_(orthogonal(ahead.to(self.dtype)), alpha=rate)


def orthogonal(matrix: Tensor) -> Tensor:
    """With its singular values brought near 1, by Newton-Schulz iteration."""
    if len(matrix) < matrix.shape[1]:
        return orthogonal(matrix.T.contiguous()).T
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(ROUNDS):
        gram = linear(columns := matrix.T.contiguous(), columns)
        polynomial = QUINTIC[1] * gram + QUINTIC[2] * linear(gram, gram)
        matrix = QUINTIC[0] * matrix + linear(matrix, polynomial)
    return matrix


class CombinedOptimizer(Optimizer):
    """Several optimizers as one, so that a gradient scaler steps or skips them all at once."""

    def __init__(self, *parts: Optimizer) -> None:
        super().__init__([group for part in parts for group in part.param_groups], {})
        self.parts = parts

    def step(self, closure: Any = None) -> Any:
        groups = iter(self.param_groups)
        for part in self.parts:  # loading a checkpoint replaces both the state and the groups
            part.state, part.param_groups = self.state, [next(groups) for _ in part.param_groups]
            part.step()


def make_optimizer(name: str, weights: list[nn.Parameter], has_bfloat16: bool) -> Optimizer:
    """Muon takes AdamW's learning rates, and leaves it all but the matrices."""

    def for_muon(weight: nn.Parameter) -> bool:
        return name == "muon" and weight.ndim == 2 and min(weight.shape) >= SMALLEST_SIDE

    matrices, others = ([w for w in weights if (w.ndim > 1) == kind and not for_muon(w)] for kind in (True, False))
    adam = AdamW([{"params": matrices}, {"params": others}], betas=(0.9, 0.98), fused=True)
    if name == "adamw":
        return adam
    muon = Muon(list(filter(for_muon, weights)), torch.bfloat16 if has_bfloat16 else torch.float32)
    return CombinedOptimizer(muon, adam)
