"""Linear layers whose float32 products go through oneDNN. torch's default, MKL, takes twice as long on AMD."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")
SMALLEST_WEIGHT = 4096  # elements; under this, the call costs more than it saves


class Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(rows, weight)
        return torch.ops.mkldnn._linear_pointwise.default(rows, weight, bias, "none", [], "")

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (rows, weight), wanted, flat = ctx.saved_tensors, ctx.needs_input_grad, gradient.flatten(0, -2)
        return (
            linear(gradient, weight.T) if wanted[0] else None,
            flat.T @ rows.flatten(0, -2) if wanted[1] else None,
            flat.sum(0) if wanted[2] else None,
        )


def linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    suits = HAS_ONEDNN and rows.is_cpu and rows.ndim > 1 and rows.dtype == weight.dtype == torch.float32
    traced = torch.compiler.is_compiling() or torch.jit.is_tracing()
    if not suits or traced or weight.numel() < SMALLEST_WEIGHT or not rows.numel() or torch.is_autocast_enabled("cpu"):
        return functional.linear(rows, weight, bias)
    return Product.apply(rows, weight, bias)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


def adopt_linears(model: nn.Module) -> None:
    """Also those inside transformers' own modules."""
    for module in model.modules():
        if type(module) is nn.Linear:
            module.__class__ = Linear
