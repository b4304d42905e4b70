"""The model as training sees it: what is frozen, where its input enters, and its moving average."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.utils.rnn import pad_sequence

from paratok.inference.batching import batches
from paratok.modeling.modeling_pint import PintModel

MASK_FRAMES = 5
FRAME_UNIT = 128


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
    def __init__(self, model: PintModel, frozen_layers: int | None) -> None:
        super().__init__()
        self.model, self.depth = model, frozen_layers or 0
        self.frozen = frozen_parts(model, frozen_layers)
        model.requires_grad_(True)
        for part in self.frozen:
            part.requires_grad_(False)

    def train(self, mode: bool = True) -> "Student":
        super().train(mode)
        for part in self.frozen:
            part.eval()  # as it is when its output is cached
        return self

    def forward(self, inputs: list[Tensor], dropout: float = 0.0, masked_share: float = 0.0) -> tuple[Tensor, Tensor]:
        """Packed features and logits, from waveforms or from the cached output of the frozen layers."""
        model, rows = self.model, dict[int, tuple[Tensor, Tensor]]()
        for numbers, states, mask in self.blocks(inputs):
            if not torch.is_autocast_enabled(states.device.type):
                states = states.float()
            if dropout or masked_share:
                states = hide(states.flatten(0, 1), dropout, masked_share).view(states.shape)
            features = model.upper(states, mask, self.depth)
            # The head learns from its own logits. Targets and validation come from the tokens that users get.
            logits = model.head(features) if self.training else model.logits(features, mask)
            if len(numbers) == len(inputs) and len(mask) == 1:
                return features[mask].float(), logits[mask].float()
            rows |= {number: (features[row, mask[row]], logits[row, mask[row]]) for row, number in enumerate(numbers)}
        features, logits = map(torch.cat, zip(*(rows[number] for number in range(len(inputs))), strict=True))
        return features.float(), logits.float()

    def blocks(self, inputs: list[Tensor]) -> Iterator[tuple[Sequence[int], Tensor, Tensor]]:
        """The inputs' numbers, the frozen layers' output for them and its mask, with little padding in each block."""
        config, is_cached = self.model.config, inputs[0].ndim == 2
        if is_cached and self.depth == config.encoder_config.num_hidden_layers:
            # Only convolutions are left, so all share a row with gaps. A CPU compiles its products for each length.
            gaps = [config.context_kernel // 2 + 1] * len(inputs)
            gaps[-1] += -(sum(gaps) + sum(map(len, inputs))) % FRAME_UNIT
            parts = [
                part for own, gap in zip(inputs, gaps, strict=True) for part in (own, own.new_zeros(gap, own.shape[1]))
            ]
            mask = (torch.arange(len(parts)) % 2 == 0).repeat_interleave(torch.tensor(list(map(len, parts))))
            yield range(len(inputs)), torch.cat(parts)[None], mask[None].to(inputs[0].device)
            return
        for numbers in batches(list(map(len, inputs)), sys.maxsize):
            padded = pad_sequence([inputs[number] for number in numbers], batch_first=True)
            mask = pad_sequence([torch.ones(len(inputs[n]), dtype=torch.bool) for n in numbers], True).to(padded.device)
            if not is_cached:
                waveforms, samples, mask = self.model.align(padded, mask)
                padded = self.model.lower(waveforms, samples, mask, self.depth)
            yield numbers, padded, mask


class Teacher(nn.Module):
    """The exponential moving average of the student's trainable weights. It borrows the frozen ones."""

    def __init__(self, student: Student) -> None:
        super().__init__()
        weights = {name: weight for name, weight in student.named_parameters() if weight.requires_grad}
        self.names = list(weights)
        self.weights = nn.ParameterList(nn.Parameter(weight.detach().clone(), False) for weight in weights.values())

    @torch.no_grad()
    def follow(self, student: Student, decay: float) -> None:
        torch._foreach_lerp_(list(self.weights), [student.get_parameter(name) for name in self.names], 1 - decay)

    @torch.no_grad()
    def forward(self, student: Student, inputs: list[Tensor]) -> Tensor:
        """Packed logits, without dropout."""
        mode = student.training
        _, logits = functional_call(student.eval(), dict(zip(self.names, self.weights, strict=True)), (inputs,))
        student.train(mode)
        return logits
