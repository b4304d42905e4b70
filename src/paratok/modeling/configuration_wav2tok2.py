"""The configuration of a wav2tok 2.0 model."""

from typing import Any

from .configuration_tokenizer import MEL_HOP, MEL_WINDOW, TokenizerConfig


class Wav2Tok2Config(TokenizerConfig):
    """Log-mel bands, bidirectional Mamba-2 layers, a normalised projection and a cosine codebook.

    The defaults are the paper's, at the width that gives its 4.7M parameters.

    frame_stack: the 10 ms spectra that are joined into one frame.
    layer_stride: the frames that pass through the layers as one, which divides their work. Each gets its own token.
    stem_channels: if set, two convolutions over time and frequency come before the layers. The paper has none.
    d_model, expand, state_size, head_dim, conv_kernel: the mixer's shape, named as in Mamba-2.
    temperature: divides the cosines to give the logits.
    window_frames: what the layers hear at a time. Longer audio is cut into windows.
    context_frames: windows overlap by at least twice this, and are blended there.
    """

    model_type = "wav2tok2"

    codebook_size: int = 512
    mel_bands: int = 96
    frame_stack: int = 1
    layer_stride: int = 1
    stem_channels: int = 0
    d_model: int = 150
    num_hidden_layers: int = 4
    expand: int = 8
    state_size: int = 128
    head_dim: int = 48
    conv_kernel: int = 4
    projection_size: int = 512
    temperature: float = 0.1
    window_frames: int = 100
    context_frames: int = 16

    def __post_init__(self, **kwargs: Any) -> None:
        self.d_model = kwargs.pop("hidden_size", self.d_model)  # its name in stored models and recipes
        if self.d_model * self.expand % self.head_dim:
            raise ValueError("d_model * expand must be a multiple of head_dim")
        if not 0 <= 2 * self.context_frames < self.window_frames:
            raise ValueError("context_frames must be under half of window_frames")
        if self.layer_stride < 1 or self.window_frames % self.layer_stride:
            raise ValueError("window_frames must be a multiple of layer_stride")
        super().__post_init__(**kwargs)

    @property
    def wiring(self) -> Any:
        return [self.frame_stack, self.window_frames, self.context_frames]

    @property
    def hidden_size(self) -> int:
        return self.projection_size

    @property
    def hop_length(self) -> int:
        return MEL_HOP * self.frame_stack

    @property
    def receptive_field(self) -> int:
        return MEL_WINDOW + MEL_HOP * (self.frame_stack - 1)
