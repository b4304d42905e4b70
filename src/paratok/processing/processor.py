"""The processor that AutoProcessor and AutoFeatureExtractor give. It is remote code: it imports only its sibling."""

from typing import Any

import numpy as np
from transformers import BatchFeature, SequenceFeatureExtractor

from .waveform import MAX_ARRAY_CHANNELS, SAMPLING_RATE, is_batch, join, normalize, stream_array


def is_stacked(shape: tuple[int, ...]) -> bool:
    """(batch, samples), as in transformers. A last axis of a few values can only be one recording's channels."""
    if len(shape) == 2 and 1 < min(shape) <= max(shape) <= MAX_ARRAY_CHANNELS:
        raise ValueError(
            f"shape {tuple(shape)} could be a batch or one recording's channels; give a list of recordings"
        )
    return len(shape) > 2 or (len(shape) == 2 and shape[1] > MAX_ARRAY_CHANNELS)


class WaveformProcessor(SequenceFeatureExtractor):
    """Arrays of any rate, layout and sample type -> a padded batch at 16 kHz, each recording normalised on its own."""

    model_input_names = ["input_values", "attention_mask"]  # noqa: RUF012 (as in the base class)
    _auto_class: Any = "AutoFeatureExtractor"  # so that a saved folder carries this code

    def __init__(self, **kwargs: Any) -> None:
        kwargs["auto_map"] = dict.fromkeys(["AutoProcessor", "AutoFeatureExtractor"], "processor.WaveformProcessor")
        super().__init__(**{**kwargs, "feature_size": 1, "sampling_rate": SAMPLING_RATE, "padding_value": 0.0})

    def __call__(
        self,
        audio: Any,
        sampling_rate: float | None = None,
        return_tensors: str | None = None,
        padding: bool | str = True,
        max_length: int | None = None,
        truncation: bool = False,
        pad_to_multiple_of: int | None = None,
        return_attention_mask: bool = True,
    ) -> BatchFeature:
        """`audio` is one recording, or a batch of them as a list or along an array's first axis."""
        recordings = audio if is_batch(audio) or is_stacked(getattr(audio, "shape", ())) else [audio]
        values = [normalize(join(stream_array(recording, sampling_rate))) for recording in recordings]
        if not any(map(len, values)):  # which `pad` cannot take
            empty = np.zeros((len(values), 0), np.float32)
            return BatchFeature({"input_values": empty, "attention_mask": empty.astype(np.int32)}, return_tensors)
        return self.pad(
            BatchFeature({"input_values": values}),
            padding=padding,
            max_length=max_length,
            truncation=truncation,
            pad_to_multiple_of=pad_to_multiple_of,
            return_attention_mask=return_attention_mask,
            return_tensors=return_tensors,
        )
