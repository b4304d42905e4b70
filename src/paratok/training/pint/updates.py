"""Low-rank updates (Hu et al., 2022): frozen layers learn a little, and the result is small enough to ship."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from paratok.inference.checkpoints import FACTORS, updated
from paratok.modeling.linear import linear


class LowRankUpdate(nn.Module):
    """It runs beside its matrix. Added to the matrix, it would need that one's whole gradient."""

    def __init__(self, layer: nn.Linear, rank: int, scale: float) -> None:
        super().__init__()
        self.scale = scale
        # With their leading axis, Muon leaves these many small matrices to AdamW, which takes them all at once.
        self.up = nn.Parameter(torch.zeros(1, layer.out_features, rank))
        self.down = nn.Parameter(torch.randn(1, rank, layer.in_features) / layer.in_features**0.5)

    def forward(self, rows: Tensor) -> Tensor:
        return linear(self.scale * linear(rows, self.down[0]), self.up[0])


def add_updates(parts: Iterable[nn.Module], rank: int, scale: float) -> None:
    for layer in [module for part in parts for module in part.modules() if isinstance(module, nn.Linear)]:
        if min(layer.weight.shape) > rank:
            layer.update = LowRankUpdate(layer, rank, scale)
            layer.register_forward_hook(lambda layer, inputs, output: output + layer.update(*inputs))


def merge_updates(model: Any) -> Any:
    """A plain model that holds the updates, rounded as they are stored; or the model itself, if it has none."""
    factors = {
        path.removesuffix("update") + "weight" + side: factor[0].detach().half().cpu()
        for path, update in model.named_modules()
        if isinstance(update, LowRankUpdate)
        for side, factor in zip(FACTORS, (update.scale * update.up, update.down), strict=True)
    }
    if not factors:
        return model
    plain, weights = type(model)(model.config), model.state_dict()
    plain.load_state_dict(updated({name: weights[name].cpu() for name in plain.state_dict()}, factors))
    plain.factors, plain.projection = factors, model.projection
    return plain
