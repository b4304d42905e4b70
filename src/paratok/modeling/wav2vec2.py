"""The encoder of wav2vec 2.0, HuBERT or WavLM, such that padding changes nothing. The weights are transformers' own."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from .attention import with_first
from .linear import as_linear, is_eager_cpu, window_weight, windows

EARLY_LAYERS = 3  # of the convolutions; these hold nine tenths of the activations
BLOCK_ROWS = 256  # the outputs that a run of convolutions makes at a time on a CPU, so that they stay in its cache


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


def first_convolution(layer: Any, steps: Tensor, samples: Tensor) -> Convolution:
    """With its group norm over each whole waveform folded in, and padding left out of that.

    The filters are linear, so their outputs' mean and variance follow from those of the few samples in a window.
    """
    conv, norm, (kernel,), (stride,) = layer.conv, layer.layer_norm, layer.conv.kernel_size, layer.conv.stride
    weight = window_weight(conv).T
    bias = torch.zeros_like(weight[:1]) if conv.bias is None else conv.bias[None]
    if isinstance(norm, nn.GroupNorm):
        exact = torch.float32 if steps.is_mps else torch.float64  # high-pass filters cancel most digits
        rows, filters = windows(steps.to(exact), kernel, stride), weight.to(exact)
        is_real = (kernel + stride * torch.arange(rows.shape[1], device=rows.device) <= samples[:, None])[..., None]
        count = is_real.sum(1, keepdim=True).clamp(min=1)
        mean = (rows * is_real).sum(1, keepdim=True) / count
        centred = (rows - mean) * is_real
        variance = (centred.mT @ centred @ filters * filters).sum(1, keepdim=True) / count
        weight = filters * norm.weight * torch.rsqrt(variance + norm.eps)  # (batch, kernel, channels)
        bias = norm.bias - mean @ weight
    # With the bias as one more weight, the output is written once. Sixteen bits would drown quiet sounds.
    joined, dtype = torch.cat([weight, bias], dim=-2).float(), conv.weight.dtype
    return Convolution(kernel, stride, lambda rows: (pad(rows, (0, 1), value=1) @ joined).to(dtype), layer)


def in_blocks(layers: list[Convolution], steps: Tensor) -> Tensor:
    hop, field = math.prod([layer.stride for layer in layers]), 1
    for layer in reversed(layers):
        field = (field - 1) * layer.stride + layer.kernel
    blocks = [steps]
    if is_eager_cpu(steps):
        starts = range(0, steps.shape[1] - field + 1, BLOCK_ROWS * hop)
        blocks = [steps[:, start : start + (BLOCK_ROWS - 1) * hop + field] for start in starts]
    for number in range(len(blocks)):
        for layer in layers:
            blocks[number] = layer(blocks[number])
    return torch.cat(blocks, dim=1)


def convolve(encoder: Any, waveforms: Tensor, samples: Tensor) -> Tensor:
    """(batch, samples) -> (batch, frames, channels)"""
    config, (first, *others) = encoder.config, encoder.feature_extractor.conv_layers
    shapes = zip(config.conv_kernel[1:], config.conv_stride[1:], others, strict=True)
    later = [Convolution(kernel, stride, as_linear(layer.conv), layer) for kernel, stride, layer in shapes]

    def frames(steps: Tensor, samples: Tensor) -> Tensor:
        layers = [first_convolution(first, steps, samples), *later]
        return in_blocks(layers[EARLY_LAYERS:], in_blocks(layers[:EARLY_LAYERS], steps))

    steps = waveforms[..., None]
    return (
        torch.cat([*map(frames, steps.split(1), samples.split(1))]) if is_eager_cpu(steps) else frames(steps, samples)
    )


def embed_wav2vec2(encoder: Any, waveforms: Tensor, samples: Tensor, mask: Tensor) -> Tensor:
    """From waveforms to the input of the first layer."""
    stack, projected = encoder.encoder, encoder.feature_projection(convolve(encoder, waveforms, samples))
    hidden = (projected[0] if isinstance(projected, tuple) else projected) * mask[..., None]  # HuBERT's is no tuple
    hidden = hidden + stack.pos_conv_embed(hidden)
    return stack.dropout(hidden if encoder.config.do_stable_layer_norm else stack.layer_norm(hidden))


def transform_wav2vec2(encoder: Any, index: int, hidden: Tensor, mask: Tensor) -> Tensor:
    """One layer, counted from 0."""
    layers, (batch, frames) = encoder.encoder.layers, mask.shape
    if encoder.config.model_type != "wavlm":
        return layers[index](hidden, with_first(mask)[:, None, None])
    bias = layers[0].attention.compute_bias(frames, frames).repeat(batch, 1, 1)
    return layers[index](hidden, with_first(mask), bias)[0]
