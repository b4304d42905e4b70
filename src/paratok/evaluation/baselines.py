"""Searches that use no tokens: MFCC with DTW, and transcribing then matching text."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist
from scipy.signal import find_peaks
from torch import nn
from transformers import AutoModelForCTC, AutoTokenizer

from paratok.errors import InputError
from paratok.evaluation.acoustics import HOP, mfcc, quiet_frames
from paratok.evaluation.data import Utterance
from paratok.evaluation.distances import on_sphere, spans
from paratok.evaluation.encoding import Track, encode, untracked
from paratok.evaluation.queries import HITS, Hit, Occurrence, Query
from paratok.inference.checkpoints import quietly
from paratok.inference.tokenizer import Tokenizer
from paratok.modeling.configuration_pint import PintConfig
from paratok.modeling.modeling_pint import PintModel
from paratok.processing.audio import SAMPLING_RATE
from paratok.processing.tokens import run_lengths

FRAME_RATE = SAMPLING_RATE / HOP


def subsequence_dtw(costs: np.ndarray) -> np.ndarray:
    """For each archive frame, the mean cost of the best match that ends there; `costs` is (query, archive).

    The match may be up to twice as fast or as slow as the query, and each query frame is counted once.
    """
    before = np.zeros(costs.shape[1], costs.dtype)
    last = costs[0].copy()
    for row in range(1, len(costs)):
        best = before + costs[row - 1]  # two query frames on one archive frame
        np.minimum(best[1:], last[:-1], out=best[1:])
        np.minimum(best[2:], last[:-2], out=best[2:])
        before, last = np.append(np.float32(np.inf), last[:-1]), best + costs[row]
    return last / len(costs)


class MfccSearch:
    """Cosine distance between MFCCs, each scaled to unit variance over the archive."""

    def __init__(self, archive: Sequence[Utterance], track: Track = untracked) -> None:
        cepstra = [mfcc(utterance.samples()) for utterance in track(archive, "MFCCs", len(archive))]
        self.archive, self.starts = archive, np.array([span.start for span in spans(cepstra)])
        frames = np.concatenate(cepstra)
        self.scale = frames.std(0) + 1e-6
        self.frames = self._normalised(frames).T.copy()

    def __call__(self, query: Query) -> list[Hit] | None:
        if query.spoken is None:
            return None
        frames = self._normalised(self._cepstra(query.spoken))
        if not len(frames):
            return []
        scores = (1 - subsequence_dtw(-frames @ self.frames)) / 2
        peaks = find_peaks(scores, height=np.quantile(scores[::7], 0.8), distance=len(frames))[0]
        ends = peaks[np.argsort(-scores[peaks])[:HITS]]
        numbers = np.searchsorted(self.starts, ends, side="right") - 1
        times = (ends + 1 - self.starts[numbers]) / FRAME_RATE
        found = zip(numbers, times.tolist(), scores[ends].tolist(), strict=True)
        return [Hit(self.archive[number], end - len(frames) / FRAME_RATE, end, score) for number, end, score in found]

    def _normalised(self, cepstra: np.ndarray) -> np.ndarray:
        return on_sphere(cepstra / self.scale)

    @staticmethod
    def _cepstra(spoken: Occurrence | Utterance) -> np.ndarray:
        if isinstance(spoken, Occurrence):
            return mfcc(spoken.utterance.samples())[spoken.frames(FRAME_RATE)]
        samples = spoken.samples()
        loud = np.flatnonzero(~quiet_frames(samples))
        return mfcc(samples)[slice(loud[0], loud[-1] + 1) if len(loud) else slice(0)]


class Transcriber:
    """A CTC recogniser, run as a tokenizer whose codes are its characters. That gives it the same fast path."""

    def __init__(self, name: str, device: str = "auto", precision: str = "auto") -> None:
        try:
            with quietly():
                recogniser, alphabet = AutoModelForCTC.from_pretrained(name), AutoTokenizer.from_pretrained(name)
            config = recogniser.config
            model: Any = PintModel(PintConfig(encoder_config=config, codebook_size=config.vocab_size))
        except (OSError, ValueError) as error:
            raise InputError(f"{name}: cannot be loaded as a CTC recogniser ({error})") from error
        model.encoder, model.head = recogniser.base_model, recogniser.lm_head
        if config.do_stable_layer_norm:  # large encoders end with a norm, which a cut encoder leaves out
            model.head = nn.Sequential(model.encoder.encoder.layer_norm, model.head)
        self.tokenizer = Tokenizer(model, device, precision)
        self.gap = alphabet.word_delimiter_token_id
        symbols = alphabet.convert_ids_to_tokens(list(range(config.vocab_size)))
        self.letters = ["" if i in alphabet.all_special_ids else symbol.lower() for i, symbol in enumerate(symbols)]

    def words(self, ids: np.ndarray) -> Iterator[tuple[str, float, float]]:
        """Each word with its start and end in seconds."""
        codes, lengths = run_lengths(ids)
        runs = zip(codes.tolist(), (np.cumsum(lengths) - lengths) / self.tokenizer.frame_rate, strict=True)
        for is_gap, word in groupby(runs, lambda run: run[0] == self.gap):
            letters = [(self.letters[code], time) for code, time in word if self.letters[code]]
            if letters and not is_gap:
                yield "".join(letter for letter, _ in letters), letters[0][1], letters[-1][1]


class TextSearch:
    """Scores each transcribed word by its edit distance from the transcribed query."""

    def __init__(
        self, transcriber: Transcriber, archive: Sequence[Utterance], queries: Sequence[Query], track: Track = untracked
    ) -> None:
        clips = [query.spoken for query in queries if isinstance(query.spoken, Utterance)]
        tokens = encode(transcriber.tokenizer, [*archive, *clips], track=track).tokens
        self.transcripts = {utterance: list(transcriber.words(ids)) for utterance, ids in tokens.items()}
        self.hits = [Hit(u, start, end, 0.0) for u in archive for _, start, end in self.transcripts[u]]
        words = [word for utterance in archive for word, _, _ in self.transcripts[utterance]]
        vocabulary, self.word_numbers = np.unique(words, return_inverse=True)
        self.vocabulary = vocabulary.tolist()

    def __call__(self, query: Query) -> list[Hit]:
        text = query.term if query.spoken is None else "".join(self._heard(query.spoken))
        scores = cdist([text], self.vocabulary, scorer=Levenshtein.normalized_similarity)[0][self.word_numbers]
        best = np.argsort(-scores, kind="stable")[:HITS]
        return [self.hits[number]._replace(score=float(scores[number])) for number in best if scores[number]]

    def _heard(self, spoken: Occurrence | Utterance) -> list[str]:
        if isinstance(spoken, Utterance):
            return [word for word, _, _ in self.transcripts[spoken]]
        words = self.transcripts[spoken.utterance]
        return [word for word, start, end in words if spoken.start <= (start + end) / 2 <= spoken.end]
