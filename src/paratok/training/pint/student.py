"""The model as training sees it: what is frozen, where its input enters, and its moving average."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call

from paratok.modeling.modeling_pint import PintModel
from paratok.training.views import View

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

    def forward(self, views: Sequence[View], dropout: float = 0.0, masked_share: float = 0.0) -> tuple[Tensor, Tensor]:
        """Packed features and logits, from waveforms or from the cached output of the frozen layers."""
        inputs = [view.inputs for view in views]
        lengths = [view.frames for view in views]
        frames = sum(lengths)
        if inputs[0].ndim == 1:
            states = torch.cat(self.model.lower(inputs, self.depth), dim=1)
        else:  # a blank recording rounds the frames up, since a CPU compiles its products anew for each number
            lengths.append(FRAME_UNIT - frames % FRAME_UNIT)
            states = torch.cat([*inputs, inputs[0].new_zeros(lengths[-1], inputs[0].shape[1])])
        if not torch.is_autocast_enabled(states.device.type):
            states = states.float()
        if dropout or masked_share:
            states = hide(states, dropout, masked_share)
        taps = states.split(self.model.config.encoder_config.hidden_size, dim=1)
        features = self.model.upper(list(taps), lengths, self.depth)
        # The head learns from its own logits. Targets and validation come from the tokens that users get.
        logits = self.model.head(features) if self.training else self.model.logits(features, lengths)
        return features[:frames].float(), logits[:frames].float()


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
    def forward(self, student: Student, views: Sequence[View]) -> Tensor:
        """Packed logits, without dropout."""
        mode = student.training
        _, logits = functional_call(student.eval(), dict(zip(self.names, self.weights, strict=True)), (views,))
        student.train(mode)
        return logits
