"""The method `align`: candidates from the tokens, ranked on tokens and features together, then calibrated."""

from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np

from paratok.contract import Description
from paratok.projection import Projection, sketch_step, unit
from paratok.retrieval.matching.align import Aligner
from paratok.retrieval.matching.background import Background
from paratok.retrieval.matching.calibration import DEPTH, Chance, Sizes, calibrate
from paratok.retrieval.matching.shard import Shard
from paratok.retrieval.matching.sketches import Matcher, signs
from paratok.retrieval.queries.pattern import LONGEST_GAP, Pattern, warp

type Found = tuple[int, int, int, float]  # a recording's number, the first and past-the-last frames, the score

SHORTLIST, USUAL_FRAMES = 4000, 40  # Candidates whose features are compared; fewer for a query longer than this.
TYPED_WEIGHT = 0.15  # More for the tokens, since a typed query's features are a guess.
TEMPO_RANGE = 0.25, 3.0  # of a candidate's speech, as a share of the query's
# The best matches, if they are this sure, join the query as further examples, each with this weight times its score.
# A marked word gets none: it was heard well, and a wrong example would only lead it astray.
EXAMPLES, SURE, EXAMPLE_WEIGHT = 6, 0.05, 1.8


class Candidates(NamedTuple):
    """Stretches of one shard."""

    shard: Shard
    spans: np.ndarray  # (candidates, 2), in runs
    scores: np.ndarray  # from the tokens

    def take(self, chosen: np.ndarray | slice) -> Candidates:
        return Candidates(self.shard, self.spans[chosen], self.scores[chosen])


class Ranked(NamedTuple):
    """Matches in several shards, the most similar first."""

    shards: np.ndarray  # each one's place among the shards
    places: np.ndarray  # among that shard's candidates
    slots: np.ndarray  # and among its recordings
    frames: np.ndarray  # (matches, 2), in the recording
    similarities: np.ndarray

    def take(self, order: np.ndarray) -> Ranked:
        return Ranked(*(column[order] for column in self))


class Scorer:
    def __init__(
        self, pattern: Pattern, description: Description, projection: Projection | None, background: Background
    ) -> None:
        self.background, self.step = background, sketch_step(description.frame_rate)
        self.aligner = Aligner(pattern.against(background.counts), description.frame_rate)
        self.is_silent = np.isin(np.arange(description.codebook_size), description.silence_ids)
        steps = 1 if pattern.features is None else len(pattern.features)  # more, if a word was heard as silence
        self.spoken = max(int(pattern.frames[~self.is_silent[pattern.codes]].sum()), steps)
        self.kind = pattern.kind
        self.template, self.token_weight = None, 1.0
        if projection and background.stretches[0][0].sketch is not None:
            self.token_weight = projection.token_weight + TYPED_WEIGHT * (pattern.kind == "typed")
            self.template = self._expected(pattern) if pattern.features is None else unit(projection(pattern.features))
        self.sizes = Sizes(self.spoken, len(pattern), background.runs, self.token_weight)

    def best(self, shards: Sequence[Shard], top: int, blocks: int | None) -> list[Found]:
        """Aligns around that many blocks in all, or everywhere if None."""
        share = None if blocks is None else max(blocks // len(shards), 4 * top)
        candidates = [self._candidates(shard, self.aligner.stretches(shard, share)) for shard in shards]
        if blocks is not None:
            size = int(SHORTLIST * min(USUAL_FRAMES / self.spoken, 1) ** 2)
            candidates = _shortlist(candidates, max(size, 3 * top, DEPTH))
        sample = [self._candidates(shard, spans) for shard, spans in self.background.stretches]
        ranked = self._ranked(candidates, self.template, max(top, DEPTH) + EXAMPLES)
        scores = self._scores(ranked, sample, self.template, "tokens" if self.template is None else "sketches")
        sure = np.flatnonzero(scores[:EXAMPLES] >= SURE)
        if self.template is not None and self.kind != "marked" and len(sure):
            ranked, template = self._refined(candidates, ranked.take(sure), EXAMPLE_WEIGHT * scores[sure], top)
            scores = self._scores(ranked, sample, template, "refined")
        numbers = [int(shards[shard].recordings[slot]) for shard, slot in zip(ranked.shards, ranked.slots, strict=True)]
        return list(zip(numbers, *ranked.frames.T.tolist(), scores.tolist(), strict=True))[:top]

    def _refined(
        self, candidates: list[Candidates], examples: Ranked, weights: np.ndarray, top: int
    ) -> tuple[Ranked, np.ndarray]:
        """Ranks again, with the examples added to the query. None of them counts in its own similarity."""
        assert self.template is not None
        rows = (
            self._rows(candidates[shard].shard, slot, *frames)
            for shard, _, slot, frames, _ in zip(*examples, strict=True)
        )
        added = np.array([weight * warp(example, self.template) for example, weight in zip(rows, weights, strict=True)])
        template = self.template + added.sum(0)
        ranked = self._ranked(candidates, template, max(top, DEPTH) + EXAMPLES)
        for own, (shard, place, slot, (start, end), _) in zip(added, zip(*examples, strict=True), strict=True):
            alone = self._ranked([candidates[shard].take(slice(place, place + 1))], template - own, 1)
            overlapping = (ranked.frames[:, 0] < end) & (ranked.frames[:, 1] > start)
            ranked.similarities[overlapping & (ranked.shards == shard) & (ranked.slots == slot)] = alone.similarities[0]
        return ranked.take(np.argsort(-ranked.similarities, kind="stable")), template

    def _expected(self, pattern: Pattern) -> np.ndarray:
        """Features for a query that has none: those that its codes have in this archive."""
        is_pause = self.is_silent[pattern.codes] & (pattern.frames > LONGEST_GAP)
        shares = (pattern.costs <= pattern.costs.min(1, keepdims=True) + 0.05) * (self.background.counts + 1)
        states = np.einsum("sc,cb->sb", shares, self.background.centroids)
        return unit(states.repeat(np.where(is_pause, 0, pattern.frames), axis=0))

    def _candidates(self, shard: Shard, stretches: np.ndarray) -> Candidates:
        """The best alignments that do not overlap, of those that hold about as much speech as the query."""
        found = self.aligner(shard, stretches)
        spans = found[:, :2].astype(np.int64)
        speech = _speech(shard.codes, shard.lengths, self.is_silent, spans) / self.spoken
        order = np.flatnonzero((speech >= TEMPO_RANGE[0]) & (speech <= TEMPO_RANGE[1]))
        order = order[np.argsort(-found[order, 2], kind="stable")]
        order = order[apart(spans[order], len(order))]
        return Candidates(shard, spans[order], found[order, 2])

    def _scores(
        self, ranked: Ranked, sample: list[Candidates], template: np.ndarray | None, compared: str
    ) -> np.ndarray:
        chance = Chance.of(self._ranked(sample, template, None).similarities)
        return calibrate(ranked.similarities, chance, self.sizes, compared, self.kind)

    def _ranked(self, candidates: list[Candidates], template: np.ndarray | None, top: int | None) -> Ranked:
        matcher = None if template is None else Matcher(template, self.step, self.is_silent)
        parts, before = list[tuple](), 0
        for number, (shard, spans, similarities) in enumerate(candidates):
            if parts and not len(spans):
                continue
            if matcher is None:
                slots, frames = shard.place(spans)
            else:
                slots, (frames, cosines) = shard.slots(spans[:, 0]), matcher(shard, spans)
                frames = np.minimum(
                    frames, (shard.recording_frames[slots + 1] - shard.recording_frames[slots])[:, None]
                )
                similarities = cosines + self.token_weight * (similarities - cosines.clip(-1))
            offsets = before + shard.recording_frames[slots]  # which put all the recordings on one line
            parts.append((np.full(len(slots), number), np.arange(len(slots)), slots, frames, similarities, offsets))
            before += shard.recording_frames[-1]
        *columns, offsets = map(np.concatenate, zip(*parts, strict=True))
        everything = Ranked(*columns)
        order = np.argsort(-everything.similarities, kind="stable")[: np.isfinite(everything.similarities).sum()]
        return everything.take(order[apart((everything.frames + offsets[:, None])[order], top or len(order))])

    def _rows(self, shard: Shard, slot: int, start: int, end: int) -> np.ndarray:
        assert shard.sketch is not None
        first = shard.sketch_starts(self.step)[slot]
        return signs(shard.sketch[first + np.arange(start, end) // self.step])


def _shortlist(candidates: list[Candidates], size: int) -> list[Candidates]:
    scores = np.concatenate([own.scores for own in candidates])
    floor = np.partition(scores, -size)[-size] if len(scores) > size else -np.inf
    return [own.take(own.scores >= floor) for own in candidates]


def apart(spans: np.ndarray, top: int) -> np.ndarray:
    """The places of the first `top` of the (start, end) rows that overlap no earlier one that was kept."""
    edges, ranks = np.unique(spans, return_inverse=True)
    return _apart(ranks.reshape(-1, 2), len(edges), top)


@numba.njit(cache=True, nogil=True)
def _apart(spans: np.ndarray, size: int, top: int) -> np.ndarray:
    taken, kept, count = np.zeros(size, np.bool_), np.empty(len(spans), np.int64), 0
    for place, (start, end) in enumerate(spans):
        if count < top and not taken[start:end].any():
            taken[start:end], kept[count] = True, place
            count += 1
    return kept[:count]


@numba.njit(cache=True, nogil=True)
def _speech(codes: np.ndarray, lengths: np.ndarray, is_silent: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """The frames of speech in each (start, end) of runs."""
    frames = np.zeros(len(spans))
    for place, (start, end) in enumerate(spans):
        for run in range(start, end):
            frames[place] += 0 if is_silent[codes[run]] else lengths[run]
    return frames
