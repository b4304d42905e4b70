"""PINT: a speech encoder and a linear head over the codes (Wagner et al., 2026)."""

from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, PreTrainedModel
from transformers.models.whisper.modeling_whisper import WhisperEncoder

from .configuration_pint import PintConfig
from .configuration_tokenizer import TokenizerConfig  # noqa: F401 (transformers copies only what this file imports)
from .context import ContextNetwork
from .convolutions import convolve
from .outputs import TokenizerOutput, unpad
from .products import adopt_linears
from .transformer import embed, transform
from .transitions import follow_transitions, transition_weights
from .whisper import embed_whisper, transform_whisper


def pretrained_encoder(name: str, config: Any, **options: Any) -> PreTrainedModel:
    """The layers that `config` names. Of Whisper, the decoder is left out."""
    if config.model_type == "whisper":
        options["key_mapping"] = {r"^(model\.)?encoder\.": ""}
    kind = WhisperEncoder if config.model_type == "whisper" else AutoModel
    return kind.from_pretrained(name, config=config, dtype=torch.float32, **options)


class PintModel(PreTrainedModel):
    """Waveforms in, one token a frame out.

    `forward` is `lower`, then `upper`, then `logits`. Training calls them apart, to cache what frozen layers give.
    """

    config: PintConfig
    projection: Any = None  # for search, if training fitted one; it is no weight, and has a file of its own
    base_model_prefix = "pint"
    main_input_name = "input_values"
    supports_gradient_checkpointing = True
    _supports_sdpa = False  # the attention here is our own, and WavLM would refuse the setting

    def __init__(self, config: PintConfig) -> None:
        super().__init__(config)
        self.gradient_checkpointing = False
        self.encoder = (WhisperEncoder if config.on_whisper else AutoModel.from_config)(config.encoder_config)
        self.context = None
        if config.context_layers:
            sizes = config.tap_width, config.context_width, config.context_layers, config.context_kernel
            self.context = ContextNetwork(*sizes)
        self.head = nn.Linear(config.feature_width, config.codebook_size)
        adopt_linears(self)
        self.post_init()

    @classmethod
    def from_encoder(
        cls, name: str, layers: int | None = None, revision: str | None = None, **settings: Any
    ) -> "PintModel":
        """Start from the first `layers` of a pretrained encoder. `settings` are those of `PintConfig`."""
        encoder_config = AutoConfig.from_pretrained(name, revision=revision, trust_remote_code=False)
        if layers is not None:
            if not 1 <= layers <= encoder_config.num_hidden_layers:
                raise ValueError(f"{name} has layers 1 to {encoder_config.num_hidden_layers}, not {layers}")
            encoder_config.num_hidden_layers = layers
        encoder_config.mask_time_prob = encoder_config.mask_feature_prob = 0.0  # drops the unused mask embedding
        if Path(name).is_dir():  # pin the place or the commit, as the small form takes its other weights from there
            name = str(Path(name).resolve())
        else:
            revision = Path(hf_hub_download(name, "config.json", revision=revision)).parent.name
        config = PintConfig(encoder_config=encoder_config, base_encoder=name, base_revision=revision, **settings)
        model = cls(config)
        model.encoder = pretrained_encoder(name, encoder_config, revision=revision)
        adopt_linears(model)
        return model.eval()

    def forward(self, input_values: Tensor, attention_mask: Tensor | None = None) -> TokenizerOutput:
        """input_values: (batch, samples) at 16 kHz, as the processor gives them. attention_mask: 0 on padding."""
        waveforms = unpad(input_values, attention_mask)
        lengths = [self.config.frame_count(len(waveform)) for waveform in waveforms]
        if any(lengths):
            voiced = [waveform for waveform, length in zip(waveforms, lengths, strict=True) if length]
            features = self.upper(self.lower(voiced), [length for length in lengths if length])
        else:
            features = self.head.weight.new_zeros(0, self.config.feature_width)
        return TokenizerOutput.from_packed(features, self.logits(features, lengths), lengths)

    def logits(self, features: Tensor, lengths: list[int]) -> Tensor:
        logits, config = self.head(features), self.config
        if not config.follows_transitions:
            return logits
        weights = transition_weights(tuple(config.code_states or ()), config.codebook_size, config.transition_penalty)
        return follow_transitions(logits, lengths, torch.from_numpy(weights).to(logits.device))

    def lower(self, waveforms: list[Tensor], depth: int = 0) -> list[Tensor]:
        """Run up to layer `depth`. Gives the taps below it and its own output, each packed as (frames, width)."""
        lengths = [self.config.frame_count(len(waveform)) for waveform in waveforms]
        if self.config.on_whisper:
            hidden = embed_whisper(self.encoder, waveforms, lengths)
        else:
            hidden = embed(self.encoder, convolve(self.encoder, waveforms), lengths)
        return self._climb([hidden], lengths, range(depth))

    def upper(self, states: list[Tensor], lengths: list[int], depth: int = 0) -> Tensor:
        """Carry on from what `lower` gave at `depth`, to the packed features."""
        taps = self._climb(states, lengths, range(depth, self.config.encoder_config.num_hidden_layers))
        joined = torch.cat(taps, dim=1)
        return joined if self.context is None else self.context(joined, lengths)

    def _climb(self, states: list[Tensor], lengths: list[int], layers: range) -> list[Tensor]:
        *taps, hidden = states
        layer = transform_whisper if self.config.on_whisper else transform
        for index in layers:
            if index in (self.config.taps or []):
                taps.append(self._tap(hidden))
            if self.gradient_checkpointing and self.training:
                hidden = self._gradient_checkpointing_func(layer, self.encoder, index, hidden, lengths)
            else:
                hidden = layer(self.encoder, index, hidden, lengths)
        return [*taps, self._tap(hidden) if self.config.encoder_config.num_hidden_layers - 1 in layers else hidden]

    def _tap(self, hidden: Tensor) -> Tensor:
        """Whisper's outputs grow from layer to layer, so each is normalised."""
        return nn.functional.layer_norm(hidden, hidden.shape[1:]) if self.config.on_whisper else hidden
