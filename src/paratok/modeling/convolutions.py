"""The encoder's convolutions, from one waveform to its frames.

These give transformers' result from transformers' weights, but as matrix products over channel-last blocks that
fit the processor's cache, which is several times faster.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from .products import linear

EARLY_LAYERS = 3  # these hold nine tenths of the activations
BLOCK_ROWS = 256  # the outputs that a run of layers makes at a time on the CPU


class Convolution(NamedTuple):
    """One layer, as a function of its input's windows."""

    kernel: int
    stride: int
    linear: Callable[[Tensor], Tensor]
    layer: Any

    def __call__(self, steps: Tensor) -> Tensor:
        hidden = self.linear(windows(steps, self.kernel, self.stride))
        norm = getattr(self.layer, "layer_norm", None)
        return self.layer.activation(norm(hidden) if isinstance(norm, nn.LayerNorm) else hidden)


def windows(steps: Tensor, kernel: int, stride: int) -> Tensor:
    """(steps, channels) -> (windows, kernel * channels), without a copy."""
    channels = steps.shape[1]
    return steps.flatten().unfold(0, kernel * channels, stride * channels)


def window_weight(conv: nn.Conv1d) -> Tensor:
    """The matrix that takes `windows` to the convolution's output."""
    return conv.weight.transpose(1, 2).flatten(1)


def as_linear(conv: nn.Module) -> Callable[[Tensor], Tensor]:
    if not isinstance(conv, nn.Conv1d):  # already replaced by a layer over windows, for a lower precision
        return conv
    return partial(linear, weight=window_weight(conv), bias=conv.bias)


def first_linear(layer: Any, waveform: Tensor) -> Callable[[Tensor], Tensor]:
    """The first convolution, with its group norm over the whole waveform folded in.

    The filters are linear, so their outputs' mean and variance follow from those of the few samples in a window.
    """
    conv, norm = layer.conv, layer.layer_norm
    weight, bias = window_weight(conv), conv.bias
    if isinstance(norm, nn.GroupNorm):
        exact = torch.float32 if waveform.is_mps else torch.float64  # high-pass filters cancel most digits
        samples, filters = windows(waveform.to(exact), conv.kernel_size[0], conv.stride[0]), weight.to(exact)
        mean = samples.mean(0)
        centred = samples - mean
        variance = ((filters @ (centred.T @ centred)) * filters).sum(1) / len(samples)
        weight = filters * (norm.weight * torch.rsqrt(variance + norm.eps))[:, None]
        bias = norm.bias - weight @ mean
    # Sixteen-bit floats would drown quiet sounds under loud ones.
    apply = partial(linear, weight=weight.float(), bias=None if bias is None else bias.float())
    return lambda samples: apply(samples).to(conv.weight.dtype)


def in_blocks(layers: list[Convolution], steps: Tensor) -> Tensor:
    """Run the layers over a block of the input at a time."""
    hop, field = math.prod(layer.stride for layer in layers), 1
    for layer in reversed(layers):
        field = (field - 1) * layer.stride + layer.kernel
    rows = BLOCK_ROWS if steps.is_cpu else len(steps)
    blocks = []
    for start in range(0, len(steps) - field + 1, rows * hop):
        block = steps[start : start + (rows - 1) * hop + field]
        for layer in layers:
            block = layer(block)
        blocks.append(block)
    return torch.cat(blocks)


def convolve(encoder: Any, waveforms: list[Tensor]) -> Tensor:
    """Waveforms -> (frames, channels), end to end. Each runs alone, as the group norm would count padding."""
    config, (first, *others) = encoder.config, encoder.feature_extractor.conv_layers
    shapes = list(zip(config.conv_kernel, config.conv_stride, strict=True))
    later = [Convolution(*shape, as_linear(layer.conv), layer) for shape, layer in zip(shapes[1:], others, strict=True)]
    frames = []
    for waveform in waveforms:
        steps = waveform.float()[:, None]
        layers = [Convolution(*shapes[0], first_linear(first, steps), first), *later]
        frames.append(in_blocks(layers[EARLY_LAYERS:], in_blocks(layers[:EARLY_LAYERS], steps)))
    return torch.cat(frames)
