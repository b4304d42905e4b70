"""Bidirectional Mamba-2 for short windows, in plain torch.

Over a second of audio the selective scan is one small masked matrix for each head, so there are no chunks, no
recurrence and no compiled kernels.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import initialization
from transformers.modeling_layers import GradientCheckpointingLayer

from .configuration_wav2tok2 import Wav2Tok2Config
from .linear import linear

EPSILON = 1e-5


def scan(x: Tensor, steps: Tensor, rates: Tensor, b: Tensor, c: Tensor) -> Tensor:
    """y[t] = sum over s <= t of (c[t] . b[s]) exp(-rate (steps[s + 1] + ... + steps[t])) steps[s] x[s]

    x: (batch, frames, heads, head width). steps: (batch, heads, frames). rates: (heads,). b, c: (batch, frames, state).
    """
    decayed = steps.cumsum(-1) * (rates[:, None] / math.log(2))  # in powers of two, which are quicker to take
    exponents = (decayed + steps.clamp(min=1e-12).log2())[..., None, :] - decayed[..., None]
    # Above the diagonal they would overflow before they are masked; far below it, turn into slow denormal numbers.
    spare = not exponents.requires_grad  # then the largest tensors are reused, and stay in the cache
    decays = functional.hardtanh(exponents, -43, 14, spare).exp2_().to(x.dtype)
    weights = torch.mul(decays, (c @ b.mT).tril()[:, None], out=decays if spare and not c.requires_grad else None)
    return (weights @ x.transpose(1, 2)).transpose(1, 2)


class Mixer(nn.Module):
    """One direction. It has the weights of transformers' `Mamba2Mixer` with one group, under the same names."""

    def __init__(self, config: Wav2Tok2Config) -> None:
        super().__init__()
        inner, state = config.d_model * config.expand, config.state_size
        heads, mixed = inner // config.head_dim, inner + 2 * state
        self.sizes = [inner, inner, 2 * state, heads]  # the gate, x, B with C, and the steps
        self.in_proj = nn.Linear(config.d_model, sum(self.sizes), bias=False)
        self.conv1d = nn.Conv1d(mixed, mixed, config.conv_kernel, groups=mixed)
        self.dt_bias, self.A_log, self.D = (nn.Parameter(torch.empty(heads)) for _ in range(3))
        self.norm = nn.RMSNorm(inner, EPSILON)
        self.out_proj = nn.Linear(inner, config.d_model, bias=False)

    def reset_parameters(self) -> None:
        """Heads start with memories from a frame or two to the whole window."""
        heads = len(self.D)
        initialization.copy_(self.dt_bias, torch.logspace(math.log10(0.02), math.log10(0.2), heads).expm1().log())
        initialization.copy_(self.A_log, torch.linspace(1, 4, heads).log())
        initialization.ones_(self.D)

    def forward(self, hidden: Tensor, mask: Tensor) -> Tensor:
        """hidden: (batch, frames, width), zero on padding, which may come first. mask: (batch, frames, 1)."""
        # Each part gets its own product, so that it is contiguous.
        gate, x, bc, steps = (linear(hidden, part) for part in self.in_proj.weight.split(self.sizes))
        kernels, biases = (tensor.split(self.sizes[1:3]) for tensor in (self.conv1d.weight, self.conv1d.bias))  # type: ignore[union-attr]
        x, bc = map(causal_convolution, (x, bc), kernels, biases)
        b, c = bc.chunk(2, dim=-1)
        x, steps = x.unflatten(-1, (len(self.D), -1)), functional.softplus(steps.float() + self.dt_bias).mT
        # With no B, padding writes nothing into the state.
        y = torch.addcmul(scan(x, steps, self.A_log.float().exp(), b * mask.to(b), c), x, self.D[:, None].to(x))
        gated = functional.silu(gate, inplace=not gate.requires_grad) * y.flatten(2)
        # The norm's two factors move to the weights and to the output, which are smaller than what it normalises.
        power = torch.linalg.vector_norm(gated, dim=-1, keepdim=True).float().square() / gated.shape[-1]
        return linear(gated, self.out_proj.weight * self.norm.weight) * torch.rsqrt(power + EPSILON)


def causal_convolution(frames: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
    """Depthwise, with its activation, on (batch, frames, channels)."""
    # As a channel-last image it needs no transposed copy. oneDNN's own padding would train fifteen times slower.
    image = functional.pad(frames, (0, 0, kernel.shape[-1] - 1, 0))[:, :, None].permute(0, 3, 1, 2)
    mixed = functional.conv2d(image, kernel[..., None], bias, groups=len(kernel))
    return functional.silu(mixed.permute(0, 2, 3, 1).squeeze(2), inplace=not mixed.requires_grad)


class BiMamba(GradientCheckpointingLayer):
    """A residual layer: a mixer for each direction, summed."""

    def __init__(self, config: Wav2Tok2Config) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(config.d_model)
        self.forwards, self.backwards = Mixer(config), Mixer(config)

    def forward(self, hidden: Tensor, mask: Tensor) -> Tensor:
        heard = self.norm(hidden) * mask
        mixed = self.forwards(heard, mask) + self.backwards(heard.flip(1), mask.flip(1)).flip(1)
        return hidden + mixed.to(hidden.dtype)
