"""New layers on top of the encoder, small enough to train on a CPU and to ship in the package."""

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
        # As a channel-last image, (batch, frames, width) needs no copy. Tall trains ten times faster than wide.
        image = (hidden * mask[..., None])[:, :, None].permute(0, 3, 1, 2)
        mixed = self.depthwise(image).permute(0, 2, 3, 1)[:, :, 0]
        return hidden + self.contract(self.activation(self.expand(self.norm(mixed))))


class ContextNetwork(nn.Module):
    def __init__(self, input_width: int, width: int, layers: int, kernel: int) -> None:
        super().__init__()
        self.project = nn.Linear(input_width, width)
        self.layers = nn.ModuleList(ContextLayer(width, kernel) for _ in range(layers))
        self.norm = nn.LayerNorm(width)

    def forward(self, taps: Tensor, mask: Tensor, layers: list[Tensor] | None = None) -> Tensor:
        """The outputs of all but the last layer are added to `layers`."""
        hidden = self.layers[0](self.project(taps), mask)
        for layer in list(self.layers)[1:]:
            if layers is not None:
                layers.append(hidden)
            hidden = layer(hidden, mask)
        return self.norm(hidden)
