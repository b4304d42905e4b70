"""The model as training sees it: what is frozen, and where its input enters."""

import sys
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from paratok.inference.batching import MAX_PADDING, batches
from paratok.modeling.modeling_pint import PintModel
from paratok.training.pint.updates import add_updates
from paratok.training.recipe import Start
from paratok.training.spectral import augment_spectra

MASK_FRAMES = 5
FRAME_UNIT = 128
# A GPU waits on the number of blocks more than on their size. wav2tok 2.0 leaves out windows of padding by itself.
GPU_PADDING = {"pint": 0.75, "wav2tok2": 1.0}
GPU_ROWS, GPU_SAMPLES = 8, 16_000  # a block is a multiple of these


def frozen_parts(model: PintModel, depth: int | None) -> list[nn.Module]:
    if depth is None:
        return []
    encoder: Any = model.encoder
    if model.config.on_whisper:  # its last norm is never used
        return [encoder.conv1, encoder.conv2, encoder.embed_positions, encoder.layer_norm, *encoder.layers[:depth]]
    stack = encoder.encoder
    front = [
        encoder.feature_extractor,
        encoder.feature_projection,
        stack.pos_conv_embed,
        stack.layer_norm,
        stack.dropout,
    ]
    return [*front, *stack.layers[:depth]]


def hide(states: Tensor, dropout: float, masked_share: float) -> Tensor:
    """Zero some channels and some stretches of frames, so that their neighbours learn to stand in."""
    stretches = nn.functional.pad(states, (0, 0, 0, -len(states) % MASK_FRAMES)).unflatten(0, (-1, MASK_FRAMES))
    draws = torch.rand(len(stretches), 1, states.shape[1], device=states.device)
    channels = draws.ge_(dropout).div_(1 - dropout)
    kept = torch.rand(len(stretches), 1, 1, device=states.device) >= masked_share
    return stretches.mul_(channels.mul_(kept).to(states.dtype)).flatten(0, 1)[: len(states)]


class Student(nn.Module):
    def __init__(self, model: Any, start: Start, spectral_strength: float = 0.0) -> None:
        super().__init__()
        self.model, self.depth, self.spectral_strength = model, start.frozen_layers or 0, spectral_strength
        self.frozen = frozen_parts(model, start.frozen_layers)
        model.requires_grad_(True)
        for part in self.frozen:
            part.requires_grad_(False)
        if start.update_rank:
            add_updates(self.frozen, start.update_rank, start.update_scale)

    def train(self, mode: bool = True) -> Student:
        super().train(mode)
        for part in self.frozen:
            part.eval()  # as it is when its output is cached
        return self

    def forward(
        self, inputs: Sequence[Tensor], lengths: Sequence[int], dropout: float = 0.0, masked_share: float = 0.0
    ) -> tuple[Tensor, Tensor]:
        """Packed features and logits, `lengths` frames of each waveform or cached output of the frozen layers."""
        model, outputs, places, done = self.model, [], dict[int, np.ndarray](), 0
        for starts, states, mask in self.blocks(inputs):
            if not torch.is_autocast_enabled(states.device.type):
                states = states.float()
            if self.training and self.spectral_strength and model.config.model_type == "wav2tok2":
                with torch.autocast(states.device.type, enabled=False):
                    states = augment_spectra(states.float(), mask, model.config.mel_bands, self.spectral_strength)
            if dropout or masked_share:
                states = hide(states.flatten(0, 1), dropout, masked_share).view(states.shape)
            features = model.upper(states, mask, self.depth)
            # The head learns from its own logits. Targets and validation come from the tokens that users get.
            logits = model.head(features) if self.training else model.logits(features, mask)
            outputs.append((features.flatten(0, 1), logits.flatten(0, 1)))
            for number, start in starts.items():  # a teacher may have a frame fewer than its student
                last = len(inputs[number]) if inputs[0].ndim == 2 else model.config.frame_count(len(inputs[number]))
                places[number] = done + start + np.arange(lengths[number]).clip(max=last - 1)
            done += mask.numel()
        order = torch.from_numpy(np.concatenate([places[number] for number in range(len(inputs))])).to(model.device)
        features, logits = (torch.cat(own).index_select(0, order).float() for own in zip(*outputs, strict=True))
        return features, logits

    def blocks(self, inputs: Sequence[Tensor]) -> Iterator[tuple[dict[int, int], Tensor, Tensor]]:
        """Where each input begins among a block's frames, the frozen layers' output for the block, and its mask."""
        config, device, sizes = self.model.config, inputs[0].device, list(map(len, inputs))
        is_cached = inputs[0].ndim == 2
        if is_cached and self.depth == config.encoder_config.num_hidden_layers:
            # Only convolutions are left, so all share a row with gaps. A CPU compiles its products for each length.
            gaps = [config.context_kernel // 2 + 1] * len(inputs)
            gaps[-1] += -(sum(gaps) + sum(sizes)) % FRAME_UNIT
            parts = [
                part for own, gap in zip(inputs, gaps, strict=True) for part in (own, own.new_zeros(gap, own.shape[1]))
            ]
            mask = (torch.arange(len(parts)) % 2 == 0).repeat_interleave(torch.tensor(list(map(len, parts))))
            starts = list(accumulate(map(len, parts), initial=0))[:-1:2]
            yield dict(enumerate(starts)), torch.cat(parts)[None], mask[None].to(device)
            return
        padding = MAX_PADDING if device.type == "cpu" else GPU_PADDING[config.model_type]
        for numbers in batches(sizes, sys.maxsize, padding):
            padded = pad_sequence([inputs[number] for number in numbers], batch_first=True)
            if device.type != "cpu" and not is_cached:  # its libraries make a plan for each new shape
                padded = nn.functional.pad(padded, (0, -padded.shape[1] % GPU_SAMPLES, 0, -len(padded) % GPU_ROWS))
            own = [sizes[number] for number in numbers] + [0] * (len(padded) - len(numbers))
            mask = torch.arange(padded.shape[1], device=device) < torch.tensor(own, device=device)[:, None]
            if not is_cached:
                waveforms, samples, mask = self.model.align(padded, mask)
                padded = self.model.lower(waveforms, samples, mask, self.depth)
            yield {number: row * mask.shape[1] for row, number in enumerate(numbers)}, padded, mask
