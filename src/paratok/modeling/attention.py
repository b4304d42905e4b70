"""The attention that transformers' encoder layers call here."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.masking_utils import sdpa_mask

from .linear import is_eager_cpu

ATTENTION = "speech_tokenizer"
PLAIN_FRAMES = 1500  # up to here, a recording's whole matrix of attention scores is small


def attend(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    """(batch, heads, frames, width) -> (batch, frames, heads, width)"""
    dropout, scaling = options["dropout"], options["scaling"]
    if is_eager_cpu(query) and query.dtype == torch.bfloat16 and query.shape[2] <= PLAIN_FRAMES and not dropout:
        # torch's fused CPU kernel takes twice as long as these two products, which use bfloat16 hardware.
        scores = (query * scaling).contiguous() @ key.contiguous().mT
        mixed = (scores if mask is None or mask.all() else scores.masked_fill(~mask, -torch.inf)).softmax(-1) @ value
    else:
        mixed = functional.scaled_dot_product_attention(query, key, value, mask, dropout, scale=scaling)
    return mixed.transpose(1, 2), None


def with_first(mask: Tensor) -> Tensor:
    """A row without frames attends to its padding: a softmax over nothing is not a number."""
    return mask | (torch.arange(mask.shape[1], device=mask.device) == 0)


AttentionInterface.register(ATTENTION, attend)
AttentionMaskInterface.register(ATTENTION, sdpa_mask)
