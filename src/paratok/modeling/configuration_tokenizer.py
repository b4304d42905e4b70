"""What the configurations of all our models have, and so all that the rest of paratok may rely on."""

from typing import Any

from transformers import PreTrainedConfig

SAMPLING_RATE = 16000
MEL_WINDOW, MEL_HOP = 400, 160  # samples


class TokenizerConfig(PreTrainedConfig):
    """codebook_size: the number of codes, K.
    silence_ids: the codes that mean "no speech".
    code_states: the phone state that training started each code from, if it did.
    code_phones: for other codes, the phone state that each most often falls in, if that was counted.
    base_encoder, base_revision: the pretrained encoder that the small form takes its other weights from.
    """

    codebook_size: int = 200
    silence_ids: list[int] | None = None
    code_states: list[str] | None = None
    code_phones: list[str] | None = None
    base_encoder: str | None = None
    base_revision: str | None = None
    _auto_class = "AutoConfig"  # so that a saved folder carries this code

    def __post_init__(self, **kwargs: Any) -> None:
        self.silence_ids = list(self.silence_ids or [])
        super().__post_init__(**kwargs)

    @property
    def wiring(self) -> Any:
        """The settings that change the tokens, but not the shape of any weight."""
        raise NotImplementedError

    @property
    def hidden_size(self) -> int:
        """The width of `last_hidden_state`."""
        raise NotImplementedError

    @property
    def hop_length(self) -> int:
        """Samples from one frame to the next."""
        raise NotImplementedError

    @property
    def receptive_field(self) -> int:
        """Samples under one frame, which is also the shortest audio that has a frame."""
        raise NotImplementedError

    @property
    def sampling_rate(self) -> int:
        return SAMPLING_RATE

    @property
    def frame_rate(self) -> float:
        return self.sampling_rate / self.hop_length

    def frame_count(self, samples: int) -> int:
        return max(0, (samples - self.receptive_field) // self.hop_length + 1)
