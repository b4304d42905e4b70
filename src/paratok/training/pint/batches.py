"""Batches of groups. A batch depends only on its step, so a resumed run draws what an unbroken one does."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from paratok.training.groups import Group, Pool
from paratok.training.phones import UNKNOWN, frame_neighbours, frame_states, phones_by_word
from paratok.training.recipe import Data
from paratok.training.views import Request, View, Viewer, current_copies


def draw_group(pool: Pool, group: Group, data: Data, step: int, rng: np.random.Generator) -> list[Request]:
    """The anchor, an augmented copy of it, and others who say the same; if there are none, more copies."""
    anchor, *others = (group[i] for i in rng.choice(len(group), min(len(group), data.group_size), replace=False))
    copies = current_copies(pool, group[0].row, data, step, rng)
    own = [Request(pool, anchor, copy) for copy in (np.roll(copies, -1).tolist() if pool.synthetic else copies)]
    parallel = [Request(pool, other, copies[rng.integers(len(copies))]) for other in others]
    first = 2 if data.group_size > 2 or not parallel else 1
    return [*own[:first], *parallel, *own[first:]][: data.group_size]


def draw_groups(pools: Sequence[Pool], data: Data, step: int, rng: np.random.Generator) -> list[list[Request]]:
    """Two or more different groups, until the batch holds enough audio or the data has no more."""
    weights = np.array([pool.weight for pool in pools])
    groups: dict[tuple[int, int], list[Request]] = {}
    seconds = 0.0
    for choice in rng.choice(len(pools), 1000, p=weights / weights.sum()):
        pool = pools[choice]
        index = int(rng.integers(len(pool.groups)))
        if (choice, index) not in groups:
            groups[choice, index] = draw_group(pool, pool.groups[index], data, step, rng)
            seconds += sum(request.excerpt.end - request.excerpt.start for request in groups[choice, index])
        if seconds >= data.batch_seconds and len(groups) > 1:
            break
    return list(groups.values())


class Words(NamedTuple):
    """Every word of a batch."""

    frames: Tensor  # the packed frames of one word after another
    offsets: Tensor  # (words,): where each word begins in `frames`
    durations: Tensor  # (words,), in frames
    places: Tensor  # (words,): equal for the same position in one group
    phones: Tensor  # (words, phone set): 1 for each phone that the word has


@dataclass
class Batch:
    """Groups of views, each with its anchor first."""

    groups: list[list[View]]

    @classmethod
    def make(cls, groups: list[list[Request]], viewer: Viewer) -> "Batch":
        return cls([viewer(group) for group in groups])

    @cached_property
    def views(self) -> list[View]:
        return [view for group in self.groups for view in group]

    @cached_property
    def lengths(self) -> list[int]:
        return [view.frames for view in self.views]

    @property
    def device(self) -> torch.device:
        return self.views[0].inputs.device

    def by_group(self, packed: Tensor) -> list[list[Tensor]]:
        parts = iter(packed.split(self.lengths))
        return [[next(parts) for _ in group] for group in self.groups]

    def phone_ids(self, ids: dict[str, int]) -> dict[int, Tensor]:
        """The phones of each view that has them, by the view's number. Noise is known to have none."""
        return {
            number: torch.tensor([ids[phone["phone"]] for phone in view.phones], dtype=torch.long, device=self.device)
            for number, view in enumerate(self.views)
            if view.timed
        }

    def states(self, codes: dict[str, int]) -> Tensor:
        known = (
            frame_states(view.words, view.phones, view.frames, codes) if view.timed else np.full(view.frames, UNKNOWN)
            for view in self.views
        )
        return torch.from_numpy(np.concatenate(list(known))).to(self.device)

    def neighbours(self, ids: dict[str, int]) -> Tensor:
        known = [frame_neighbours(view.words, view.phones, view.frames, ids) for view in self.views]
        return torch.from_numpy(np.concatenate(known)).to(self.device)

    def pauses(self) -> Tensor:
        return torch.from_numpy(np.concatenate([view.pauses() for view in self.views])).to(self.device)

    def words(self, ids: dict[str, int]) -> Words | None:
        spans, places, sounds = [], [], []
        numbers: dict[tuple[int, int, str], int] = {}
        starts = accumulate(self.lengths, initial=0)
        for number, group in enumerate(self.groups):
            for view, start in zip(group, starts, strict=False):
                for position, (word, phones) in enumerate(
                    zip(view.words, phones_by_word(view.words, view.phones), strict=True)
                ):
                    if frames := range(start, start + view.frames)[view.span(word)]:
                        spans.append(frames)
                        places.append(numbers.setdefault((number, position, word["word"]), len(numbers)))
                        sounds.append(np.bincount([ids[phone["phone"]] for phone in phones], minlength=len(ids) + 1))
        if not spans:
            return None
        durations = np.array([len(span) for span in spans])
        arrays = np.concatenate(spans), durations.cumsum() - durations, durations.astype(np.float32), np.array(places)
        return Words(*(torch.from_numpy(a).to(self.device) for a in (*arrays, np.sign(sounds).astype(np.float32))))

    def same_frames(self) -> tuple[Tensor, Tensor]:
        """Frames of the anchors' copies, packed as in the batch, and the same moments packed as in the anchors."""
        ours, theirs = [np.zeros(0, int)], [np.zeros(0, int)]
        starts, anchor_start = accumulate(self.lengths, initial=0), 0
        for group in self.groups:
            anchor = group[0]
            for view, start in zip(group, starts, strict=False):
                if view is not anchor and view.excerpt == anchor.excerpt:
                    moments = (np.arange(view.frames) + 0.5 - view.shift) / view.scale
                    places = np.floor(moments * anchor.scale + anchor.shift).astype(int)
                    inside = np.flatnonzero((places >= 0) & (places < anchor.frames))
                    ours.append(start + inside)
                    theirs.append(anchor_start + places[inside])
            anchor_start += anchor.frames
        return torch.from_numpy(np.concatenate(ours)).to(self.device), torch.from_numpy(np.concatenate(theirs)).to(
            self.device
        )
