"""The encoder's Transformer, run on packed frames: all recordings end to end, as (frames, width).

Only attention and the position convolution look across frames, and they take each recording alone. So no work goes
into padding, and a recording's result does not depend on its batch. The weights are transformers' own modules.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

PLAIN_FRAMES = 1500  # up to here, a recording's whole matrix of attention scores is small


def embed(encoder: Any, frames: Tensor, lengths: list[int]) -> Tensor:
    """From the convolutions' frames to the input of the first layer."""
    stack, projected = encoder.encoder, encoder.feature_projection(frames)
    hidden = projected[0] if isinstance(projected, tuple) else projected  # HuBERT returns the tensor alone
    parts = hidden.split(lengths)
    hidden = hidden + torch.cat([stack.pos_conv_embed(part[None])[0] for part in parts if len(part)])
    return stack.dropout(hidden if encoder.config.do_stable_layer_norm else stack.layer_norm(hidden))


def split_heads(hidden: Tensor, heads: int) -> Tensor:
    """(frames, width) -> (1, heads, frames, head width)"""
    return hidden.unflatten(-1, (heads, -1)).transpose(0, 1)[None]


def position_bias(encoder: Any, attention: Any, hidden: Tensor) -> Tensor | None:
    """WavLM's gated relative position bias for one recording: (1, heads, frames, frames)."""
    if encoder.config.model_type != "wavlm":
        return None
    gates = attention.gru_rel_pos_linear(split_heads(hidden, attention.num_heads))
    update, reset = gates.unflatten(-1, (2, 4)).sum(-1).sigmoid().chunk(2, dim=-1)
    bias = encoder.encoder.layers[0].attention.compute_bias(len(hidden), len(hidden))
    return bias * (update * (reset * attention.gru_rel_pos_const - 1) + 2)


def weigh_values(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, dropout: float) -> Tensor:
    if query.is_cpu and query.dtype == torch.bfloat16 and query.shape[2] <= PLAIN_FRAMES and not dropout:
        # torch's fused CPU kernel takes twice as long as these two products, which use bfloat16 hardware.
        scores = (query * query.shape[-1] ** -0.5).contiguous() @ key.contiguous().mT
        return (scores if bias is None else scores + bias).softmax(-1) @ value
    return functional.scaled_dot_product_attention(query, key, value, bias, dropout)


def attend(encoder: Any, attention: Any, hidden: Tensor, lengths: list[int]) -> Tensor:
    if hasattr(attention, "attend"):  # replaced, for a lower precision
        return attention.attend(hidden, lengths)
    projections = (project(hidden) for project in (attention.q_proj, attention.k_proj, attention.v_proj))
    dropout = attention.dropout if attention.training else 0.0
    outputs = []
    for part, *projected in zip(*(tensor.split(lengths) for tensor in (hidden, *projections)), strict=True):
        query, key, value = (split_heads(tensor, attention.num_heads) for tensor in projected)
        bias = position_bias(encoder, attention, part)
        mask = None if bias is None else bias.to(query.dtype)
        outputs.append(weigh_values(query, key, value, mask, dropout)[0].transpose(0, 1).flatten(1))
    return attention.out_proj(torch.cat(outputs))


def transform(encoder: Any, index: int, hidden: Tensor, lengths: list[int]) -> Tensor:
    """One layer, counted from 0. Large models normalise before each block, base models after it."""
    layer = encoder.encoder.layers[index]
    if encoder.config.do_stable_layer_norm:
        hidden = hidden + layer.dropout(attend(encoder, layer.attention, layer.layer_norm(hidden), lengths))
        return hidden + layer.feed_forward(layer.final_layer_norm(hidden))
    hidden = layer.layer_norm(hidden + layer.dropout(attend(encoder, layer.attention, hidden, lengths)))
    return layer.final_layer_norm(hidden + layer.feed_forward(hidden))
