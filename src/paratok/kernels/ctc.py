"""CTC on any device, and with the blank forbidden: then every frame must take one of the target's tokens, in order."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

FORBIDDEN = -1e4  # the blank's logit; -inf would give NaN gradients


def ctc(log_probabilities: Tensor, labels: Tensor, *lengths: Any, **options: Any) -> Tensor:
    """torch's `ctc_loss`. Apple's GPUs lack it, so there the CPU does this step."""
    device = log_probabilities.device
    place = "cpu" if device.type == "mps" else device
    return functional.ctc_loss(log_probabilities.to(place), labels.to(place), *lengths, **options).to(device)


def blank_free_ctc(logits: Sequence[Tensor], targets: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """The negative log-likelihood of each deduplicated target under its (frames, codes) logits.

    Also says which pairs have a path. One whose target is empty or longer than its frames has none, and a loss of 0.
    """
    frames, lengths = (torch.tensor([len(item) for item in items]) for items in (logits, targets))
    possible = (lengths > 0) & (lengths <= frames)
    lengths = torch.where(possible, lengths, 1)
    packed = functional.pad(torch.cat(list(logits)).float(), (0, 1), value=FORBIDDEN).log_softmax(-1)
    # Padding by an index has one gradient for the whole batch, where pad_sequence copies one for each sequence.
    places = (frames.cumsum(0) - frames + torch.arange(int(frames.max()))[:, None]).clamp(max=len(packed) - 1)
    log_probabilities = functional.embedding(places.to(packed.device), packed)  # (frames, batch, codes + 1)
    labels = functional.pad(pad_sequence(list(targets), batch_first=True), (0, 1))
    losses = ctc(log_probabilities, labels, frames, lengths, blank=packed.shape[1] - 1, reduction="none")
    possible = possible.to(losses.device)
    return losses * possible, possible
