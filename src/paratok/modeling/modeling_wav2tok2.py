"""wav2tok 2.0: bidirectional Mamba over one-second windows, and a cosine codebook (Banerjee and Arora, 2026)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedModel, initialization

from .configuration_tokenizer import TokenizerConfig  # noqa: F401 (transformers copies only what this file imports)
from .configuration_wav2tok2 import Wav2Tok2Config
from .mamba import BiMamba, Mixer
from .outputs import TokenizerOutput, unpad
from .products import adopt_linears
from .spectrogram import log_mel

CPU_FRAMES = 800  # through the layers at a time, so that they stay in the cache


class Codebook(nn.Module):
    """Codes are directions: a logit is a cosine over the temperature."""

    def __init__(self, config: Wav2Tok2Config) -> None:
        super().__init__()
        self.temperature = config.temperature
        self.codes = nn.Parameter(torch.empty(config.codebook_size, config.projection_size))

    def reset_parameters(self) -> None:
        initialization.copy_(self.codes, functional.normalize(torch.randn(self.codes.shape), dim=1))

    def forward(self, features: Tensor) -> Tensor:
        return features @ functional.normalize(self.codes, dim=1).T / self.temperature


class Stem(nn.Module):
    """Convolutions share their weights along frequency, so a formant is the same feature in a higher voice."""

    def __init__(self, config: Wav2Tok2Config) -> None:
        super().__init__()
        self.bands, channels = config.mel_bands, config.stem_channels
        self.first = nn.Conv2d(1, channels, (config.frame_stack + 2, 5), (config.frame_stack, 2), (1, 2))
        self.second = nn.Conv2d(channels, channels, (config.layer_stride, 5), (config.layer_stride, 3), (0, 2))
        self.project = nn.Linear(channels * math.ceil(config.mel_bands / 6), config.hidden_size)

    def forward(self, spectra: Tensor) -> Tensor:
        """(windows, steps, joined spectra) -> (windows, steps, width)"""
        image = spectra.view(len(spectra), -1, self.bands, 1).permute(0, 3, 1, 2)  # channel-last
        image = self.second(self.first(image).relu_()).relu_()
        return self.project(image.permute(0, 2, 3, 1).flatten(2))


def window_starts(frames: int, size: int, context: int) -> list[int]:
    """The fewest windows that cover the frames and overlap by twice `context`, evenly spread."""
    count = max(math.ceil((frames - 2 * context) / (size - 2 * context)), 1) if frames else 0
    return [index * (frames - size) // (count - 1) if index else 0 for index in range(count)]


def blend(windows: Tensor, starts: list[int], frames: int) -> Tensor:
    """(windows, size, width) -> (frames, width), of unit length. Where windows overlap, their middles count most."""
    size, width = windows.shape[1:]
    places = torch.arange(size, device=windows.device)
    tapered = windows.float() * torch.sin(torch.pi * (places[:, None] + 0.5) / size).square()
    places = places + torch.tensor(starts, dtype=torch.long, device=windows.device)[:, None]
    summed = tapered.new_zeros(max(frames, size), width).index_add_(0, places.flatten(), tapered.flatten(0, 1))
    return functional.normalize(summed[:frames], dim=1).to(windows.dtype)


class Wav2Tok2Model(PreTrainedModel):
    """Waveforms in, one token a frame out. Training calls `encode`, on windows of its own."""

    config: Wav2Tok2Config
    base_model_prefix = "wav2tok2"
    main_input_name = "input_values"
    supports_gradient_checkpointing = True

    def __init__(self, config: Wav2Tok2Config) -> None:
        super().__init__(config)
        self.gradient_checkpointing = False
        joined = config.layer_stride * config.frame_stack * config.mel_bands
        self.embed = Stem(config) if config.stem_channels else nn.Linear(joined, config.hidden_size)
        self.layers = nn.ModuleList(BiMamba(config) for _ in range(config.num_hidden_layers))
        self.norm = nn.LayerNorm(config.hidden_size)
        self.project = nn.Linear(config.hidden_size, config.layer_stride * config.projection_size)
        self.head = Codebook(config)
        adopt_linears(self)
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, Mixer | Codebook):
            module.reset_parameters()
        elif isinstance(module, nn.Conv2d):
            initialization.kaiming_normal_(module.weight)
            initialization.zeros_(module.bias)  # type: ignore[arg-type]
        elif isinstance(module, nn.Conv1d):  # transformers' small default would silence these few taps
            initialization.uniform_(module.weight, -0.5, 0.5)
            initialization.zeros_(module.bias)  # type: ignore[arg-type]
        else:
            super()._init_weights(module)

    def forward(self, input_values: Tensor, attention_mask: Tensor | None = None) -> TokenizerOutput:
        """input_values: (batch, samples) at 16 kHz, as the processor gives them. attention_mask: 0 on padding."""
        waveforms = unpad(input_values, attention_mask)
        lengths = [self.config.frame_count(len(waveform)) for waveform in waveforms]
        size, windows = self.config.window_frames, []
        starts = [window_starts(frames, size, self.config.context_frames) for frames in lengths]
        for waveform, own in zip(waveforms, starts, strict=True):
            if own:
                spectra = log_mel(waveform, self.config)
                windows += [spectra[start : start + size] for start in own]
        features = self.head.codes[:0]
        if windows:
            step = max(CPU_FRAMES // size, 1) if input_values.is_cpu else len(windows)
            encoded = torch.cat([self.encode(windows[first : first + step]) for first in range(0, len(windows), step)])
            features = torch.cat(list(map(blend, encoded.split(list(map(len, starts))), starts, lengths)))
        return TokenizerOutput.from_packed(features, self.head(features), lengths)

    def lower(self, waveforms: list[Tensor], depth: int = 0) -> list[Tensor]:
        """What training can cache: the spectra, packed. No layers lie under them."""
        return [torch.cat([log_mel(waveform, self.config) for waveform in waveforms])]

    def encode(self, windows: list[Tensor]) -> Tensor:
        """Windows of spectra -> (windows, window_frames, projection_size), of unit length."""
        size, stride, device = self.config.window_frames, self.config.layer_stride, windows[0].device
        # Every window is padded to full size, so that its arithmetic is the same in any batch.
        spectra = torch.stack([functional.pad(window, (0, 0, 0, size - len(window))) for window in windows])
        lengths = torch.tensor([len(window) for window in windows], device=device)
        mask = (torch.arange(0, size, stride, device=device) < lengths[:, None])[..., None]
        hidden = self.embed(spectra.to(self.dtype).view(len(windows), size // stride, -1))
        for layer in self.layers:
            if self.gradient_checkpointing and self.training:
                hidden = self._gradient_checkpointing_func(layer.__call__, hidden, mask)
            else:
                hidden = layer(hidden, mask)
        return functional.normalize(self.project(self.norm(hidden)).view(len(windows), size, -1), dim=-1)
