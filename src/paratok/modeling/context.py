"""New layers on top of the encoder, small enough to train on a CPU and to ship in the package."""

import torch
from torch import Tensor, nn


class ContextLayer(nn.Module):
    """A depthwise convolution over time, then a feed-forward block."""

    def __init__(self, width: int, kernel: int) -> None:
        super().__init__()
        self.depthwise = nn.Conv2d(width, width, (kernel, 1), padding=(kernel // 2, 0), groups=width)
        self.norm = nn.LayerNorm(width)
        self.expand = nn.Linear(width, 2 * width)
        self.activation: nn.Module = nn.GELU()
        self.contract = nn.Linear(2 * width, width)

    def forward(self, hidden: Tensor, mask: Tensor) -> Tensor:
        # As a channel-last image, (frames, width) needs no transposed copy. Tall trains ten times faster than wide.
        image = (hidden * mask)[None, :, None].permute(0, 3, 1, 2)
        mixed = self.depthwise(image).permute(0, 2, 3, 1)[0, :, 0]
        return hidden + self.contract(self.activation(self.expand(self.norm(mixed))))


class ContextNetwork(nn.Module):
    """Packed frames of the encoder -> packed features."""

    def __init__(self, input_width: int, width: int, layers: int, kernel: int) -> None:
        super().__init__()
        self.gap = kernel // 2
        self.project = nn.Linear(input_width, width)
        self.layers = nn.ModuleList(ContextLayer(width, kernel) for _ in range(layers))
        self.norm = nn.LayerNorm(width)

    def forward(self, frames: Tensor, lengths: list[int]) -> Tensor:
        # A masked gap after each recording keeps the convolutions from reaching the next one.
        gaps = (self.gap * torch.arange(len(lengths))).repeat_interleave(torch.tensor(lengths))
        places = (torch.arange(len(frames)) + gaps).to(frames.device)
        projected = self.project(frames)
        rows = len(frames) + self.gap * len(lengths)
        # A CPU compiles its products anew for each number of rows, so training keeps to a few.
        blank = projected.new_zeros(rows + -rows % (128 if self.training else 1), projected.shape[1])
        hidden, mask = blank.index_copy(0, places, projected), blank[:, :1].index_fill(0, places, 1)
        for layer in self.layers:
            hidden = layer(hidden, mask)
        return self.norm(hidden.index_select(0, places))
