"""The optimizer of a run. Its last group holds the weights that do not decay; the trainer sets the rates."""

from typing import Any

from torch import nn
from torch.optim import AdamW, Muon, Optimizer

SMALLEST_SIDE = 16  # of a matrix that Muon takes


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


def make_optimizer(name: str, weights: list[nn.Parameter]) -> Optimizer:
    """Muon is scaled to take AdamW's learning rates, and leaves it all but the matrices."""

    def for_muon(weight: nn.Parameter) -> bool:
        return name == "muon" and weight.ndim == 2 and min(weight.shape) >= SMALLEST_SIDE

    matrices, others = ([w for w in weights if (w.ndim > 1) == kind and not for_muon(w)] for kind in (True, False))
    adam = AdamW([{"params": matrices}, {"params": others}], betas=(0.9, 0.98), fused=True)
    if name == "adamw":
        return adam
    return CombinedOptimizer(Muon(list(filter(for_muon, weights)), adjust_lr_fn="match_rms_adamw", ns_steps=4), adam)
