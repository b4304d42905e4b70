"""Real speech with word times, encoded once, and words of it as queries: for the search benchmarks."""

import random
from dataclasses import replace
from functools import cache
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from rapidfuzz.fuzz import ratio
from rapidfuzz.process import extract

from paratok.augmentation.codecs import through_codec
from paratok.corpora.alignment import is_english
from paratok.corpora.prepared import open_prepared
from paratok.errors import InputError
from paratok.evaluation.data.sampling import group_by
from paratok.processing.audio import SAMPLING_RATE, read_audio
from paratok.retrieval.queries.encoding import encode_queries
from paratok.retrieval.queries.pattern import Pattern
from paratok.retrieval.queries.typed import Text

SLACK = 0.15  # seconds that a hit's middle may lie outside its word
SHORT = 5  # letters; a quarter of the queries are words under this
LISTED_WORDS, LISTED_USES, MARGIN = 50, 40, 0.1  # of a word list, and the seconds kept around each use


class Use(NamedTuple):
    recording: int
    word: str
    start: float
    end: float


class Query(NamedTuple):
    kind: str
    use: Use
    pattern: Pattern


def word_list(rows, uses):
    """The commonest long words, each use cut out as a recording of its own; and the uses in those recordings."""
    long = [use for use in uses if len(use.word) >= SHORT and use.end - use.start >= 0.3 and use.start >= MARGIN]
    words = sorted(group_by(long, attrgetter("word")).values(), key=len)[-LISTED_WORDS:]
    kept = [use for own in words for use in random.Random(0).sample(own, min(len(own), LISTED_USES))]
    audio = [read_audio(rows[use.recording]["audio"], start=use.start - MARGIN, end=use.end + MARGIN) for use in kept]
    return audio, [Use(n, use.word, MARGIN, MARGIN + use.end - use.start) for n, use in enumerate(kept)]


class Speech:
    """`data` is a prepared dataset, or FOLDER:SPLIT, and further options may follow.

    :telephone adds noise and the GSM codec. :list keeps only a few words, each many times, as in an elicited word list.
    """

    def __init__(self, tokenizer, data, terms=100):
        folder, *options = data.split(":")
        rows, rng = open_prepared(folder, *options[:1]), np.random.default_rng(0)
        uses = [Use(n, w["word"], w["start"], w["end"]) for n, words in enumerate(rows["words"]) for w in words]
        audio, uses = word_list(rows, uses) if "list" in options else (list(map(read_audio, rows["audio"])), uses)
        self.words, self.hours = group_by(uses, attrgetter("word")), sum(map(len, audio)) / SAMPLING_RATE / 3600
        if "telephone" in options:
            audio = [through_codec(a + rng.normal(0, a.std() / 8, len(a)), "gsm", rng) for a in audio]
        uses, self.tokens, self.queries = self._draw(terms), [], []
        encoded = tokenizer.stream(audio, SAMPLING_RATE, True, True, projection=tokenizer.projection)
        for number, tokens in enumerate(encoded):
            self.tokens.append(replace(tokens, features=None, logits=None))
            for use in (use for use in uses if use.recording == number):
                span = slice(round(use.start * tokens.frame_rate), round(use.end * tokens.frame_rate))
                marked = Pattern.from_logits(
                    tokens.logits[span], tokenizer.description.silence_ids, tokens.features[span]
                )
                self.queries.append(Query("marked", use, marked.as_marked()))
        others = {
            "cut": [audio[u.recording][round(u.start * SAMPLING_RATE) : round(u.end * SAMPLING_RATE)] for u in uses]
        }
        if is_english(self.words):
            others["typed"] = [Text(use.word) for use in uses]
        for kind, queries in others.items():
            patterns = zip(uses, encode_queries(tokenizer, queries, SAMPLING_RATE), strict=True)
            self.queries += [Query(kind, use, found) for use, found in patterns if not isinstance(found, InputError)]

    def _draw(self, terms):
        rng = random.Random(0)
        usable = ([use for use in uses if 0.3 <= use.end - use.start <= 1] for uses in self.words.values())
        chosen = [rng.choice(uses) for uses in usable if uses and 2 <= len(self.words[uses[0].word]) <= 100]
        rng.shuffle(chosen)
        short = [use for use in chosen if len(use.word) < SHORT][: terms // 4]
        return short + [use for use in chosen if len(use.word) >= SHORT][: terms - len(short)]

    def targets(self, query):
        return [use for use in self.words[query.use.word] if query.kind == "typed" or use != query.use]

    @cache  # noqa: B019 (it lasts as long as the script)
    def other_forms(self, word):
        """Uses of words that hold this one, or nearly are it. Search finds sounds, so they are not mistakes."""
        alike = {form for form, _, _ in extract(word, list(self.words), scorer=ratio, score_cutoff=80, limit=None)}
        return [
            use for form in self.words if form != word and (word in form or form in alike) for use in self.words[form]
        ]

    def judge(self, query, matches):
        """For each match: 1 if right, 0 if wrong, and -1 on the query itself or on another form of its word."""
        word, unclaimed, verdicts = query.use.word, self.targets(query), []
        excused = [query.use, *self.other_forms(word)]
        for number, start, end, _ in matches:
            right, neutral = (
                [u for u in uses if u.recording == number and u.start - SLACK <= (start + end) / 2 <= u.end + SLACK]
                for uses in (unclaimed, excused)
            )
            if right:
                unclaimed.remove(right[0])
            verdicts.append(1 if right else -1 if neutral else 0)
        return np.array(verdicts, int)
