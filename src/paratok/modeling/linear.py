"""Products on a CPU. In float32 they go through oneDNN, since torch's default, MKL, takes twice as long on AMD."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")
# Without AVX-512, MKL is as fast, and oneDNN does not repay the copies into its layout and back.
REPAYS_COPIES = torch.backends.cpu.get_cpu_capability() == "AVX512"
SMALLEST_WEIGHT = 8192  # elements; under this, the call costs more than it saves
# paratok's inference puts a product here that copies nothing. It is private to torch, so no exported model has it.
direct_product: Callable[..., Tensor] | None = None


def is_eager_cpu(tensor: Tensor) -> bool:
    """Whether work is worth cutting up to suit a processor's caches. A GPU or a compiler wants it whole."""
    return tensor.is_cpu and not torch.compiler.is_compiling() and not torch.jit.is_tracing()


def linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    suits = HAS_ONEDNN and is_eager_cpu(rows) and rows.ndim > 1 and rows.dtype == weight.dtype == torch.float32
    if not suits or weight.numel() < SMALLEST_WEIGHT or not rows.numel() or torch.is_autocast_enabled("cpu"):
        return functional.linear(rows, weight, bias)
    if direct_product and torch.is_inference_mode_enabled():
        return direct_product(rows, weight, bias, "none", [], "")
    if not REPAYS_COPIES:
        return functional.linear(rows, weight, bias)
    return functional.linear(rows.flatten(0, -2).to_mkldnn(), weight, bias).to_dense().unflatten(0, rows.shape[:-1])


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


def adopt_linears(model: nn.Module) -> None:
    """Also those inside transformers' own modules."""
    for module in model.modules():
        if type(module) is nn.Linear:
            module.__class__ = Linear


def windows(steps: Tensor, kernel: int, stride: int) -> Tensor:
    """(batch, steps, channels) -> (batch, windows, kernel * channels), without a copy."""
    if torch.compiler.is_compiling():  # a view that overlaps itself would tie the graph to one length
        starts = torch.arange(0, steps.shape[1] - kernel + 1, stride, device=steps.device)
        return steps[:, starts[:, None] + torch.arange(kernel, device=steps.device)].flatten(2)
    return steps.unfold(1, kernel, stride).mT.flatten(2)


def window_weight(conv: nn.Conv1d) -> Tensor:
    """The matrix that takes `windows` to the convolution's output, several times faster than the convolution."""
    return conv.weight.mT.flatten(1)


def as_linear(conv: nn.Module) -> Callable[[Tensor], Tensor]:
    """In int8, a layer over windows has already taken the convolution's place."""
    return partial(linear, weight=window_weight(conv), bias=conv.bias) if isinstance(conv, nn.Conv1d) else conv
