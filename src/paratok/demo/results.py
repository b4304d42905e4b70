"""Each tab's result, as HTML. The template escapes all text, so a file's name stays a name."""

import json
import math
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from paratok.augmentation.synthetic import coloured_noise
from paratok.contract import Tokens
from paratok.demo import pictures
from paratok.demo.archives import TOP, Findings, TokenizedUploads, search_index
from paratok.demo.uploads import read_clip, read_upload
from paratok.errors import InputError, printable
from paratok.evaluation.invariance import unit_edit_distance
from paratok.inference.tokenizer import Tokenizer
from paratok.processing.audio import SAMPLING_RATE
from paratok.retrieval.exports import CLIP_MARGIN
from paratok.retrieval.index import Index
from paratok.retrieval.queries.encoding import LONGEST_QUERY
from paratok.retrieval.queries.fragments import Fragment
from paratok.storage.outputs import EXAMPLES

EXAMPLE_ARCHIVE = [str(path) for path in sorted(EXAMPLES.glob("*.flac")) if not path.name.startswith("telescope")]
SHOWN_AROUND = 10.0  # seconds of a query's recording on each side of its span

_TEMPLATES = Environment(loader=PackageLoader(__package__, "page"), autoescape=True, undefined=StrictUndefined)
_TEMPLATES.globals |= {"pictures": pictures, "zip": zip}
_TEMPLATES.filters |= {"printable": printable, "clock": pictures.clock, "percent": "{:.3%}".format}


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{template}.html.jinja").render(values)


def explaining(result: Callable[..., str]) -> Callable[..., str]:
    """What a visitor can put right takes the result's place, so that no earlier result stays beside new input."""

    @wraps(result)
    def explained(*inputs: Any) -> str:
        try:
            return result(*inputs)
        except InputError as error:
            return render("message", problem=error)

    return explained


class Tabs:
    def __init__(
        self, tokenizer: Tokenizer, baseline: Tokenizer, index: Index | None = None, searcher: Tokenizer | None = None
    ) -> None:
        self.tokenizer, self.baseline, self.index = tokenizer, baseline, index
        self.searcher = searcher or tokenizer
        self.examples = TokenizedUploads()

    @explaining
    def tokenize(self, path: str | None) -> str:
        if not path:
            return render("message", prompt="Record or upload some speech, or pick an example.")
        samples, tokenizer = read_clip(path), self.tokenizer
        tokens, name = _tokens(tokenizer, samples, path), Path(path).name
        about = {"fingerprint": tokenizer.fingerprint, "precision": tokenizer.precision}
        lines = {
            kind: json.dumps({"path": name, **tokens.to_dict(dedup), **about}) + "\n"
            for kind, dedup in (("frames", False), ("runs", True))
        }
        # At a fixed width: the entropy of a few seconds' tokens would understate the rate.
        bits = math.log2(tokenizer.codebook_size)
        return render("tokenize", name=name, samples=samples, tokens=tokens, model=tokenizer, bits=bits, lines=lines)

    @explaining
    def compare(self, first: str | None, second: str | None, snr_db: float | str = "none") -> str:
        if not (first and second):
            return render("message", prompt="Record or upload the same words in two voices, or pick an example.")
        paths, voices = (first, second), [read_clip(first), read_clip(second)]
        if not isinstance(snr_db, str) and len(voices[1]):
            noise = coloured_noise(len(voices[1]), 1, np.random.default_rng(0))
            voices[1] = voices[1] + noise.numpy() * np.square(voices[1]).mean() ** 0.5 / 10 ** (snr_db / 20)
        panels = []
        for model in self.tokenizer, self.baseline:
            a, b = (_tokens(model, samples, path) for samples, path in zip(voices, paths, strict=True))
            panels.append((model, a, b, 1 - unit_edit_distance([(a.ids, b.ids)])))
        return render("compare", names=[Path(path).name for path in paths], voices=voices, snr_db=snr_db, panels=panels)

    @explaining
    def search(
        self,
        path: str | None,
        start: float | None,
        end: float | None,
        source: str,
        files: list[str] | None,
        weak: bool,
        held: TokenizedUploads,
    ) -> str:
        if not path:
            return render("message", prompt="Record or upload a word to look for, or pick an example.")
        if source == "uploads" and not files:
            return render("message", prompt="Upload the recordings to search in.")
        # A field that was emptied comes as None.
        start, end = start or 0.0, end or None
        if start < 0 or (end is not None and end <= start):
            raise InputError("The span must start at 0 or later, and end after it starts")
        first = max(start - SHOWN_AROUND, 0)
        samples = read_upload(path, first, min(end or math.inf, start + LONGEST_QUERY) + SHOWN_AROUND)
        last = first + len(samples) / SAMPLING_RATE
        end = min(end or last, last)
        if end <= start:
            raise InputError(f"{Path(path).name}: has no sound after {start:g} s")
        shown = {"name": Path(path).name, "samples": samples, "first": first, "last": last, "start": start, "end": end}
        shown["spoken"] = samples[round((start - first) * SAMPLING_RATE) : round((end - first) * SAMPLING_RATE)]
        if end - start > LONGEST_QUERY:
            return render("search", **shown, problem=f"A query lasts at most {LONGEST_QUERY:g} s: mark the words in it")
        found = self._find(Fragment(path, start, end), source, files or [], 0.0 if weak else None, held)
        clips = [
            read_upload(track.path, max(a - CLIP_MARGIN, 0), b + CLIP_MARGIN, **track.choice._asdict())
            for track, a, b, _ in found.hits
        ]
        return render("search", **shown, found=found, clips=clips, weak=weak, top=TOP)

    def _find(
        self, query: Fragment, source: str, files: list[str], min_score: float | None, held: TokenizedUploads
    ) -> Findings:
        if source == "index" and self.index:
            return search_index(self.index, query, min_score)
        if source == "uploads":
            return held.search(self.searcher, files, query, min_score)
        return self.examples.search(self.searcher, EXAMPLE_ARCHIVE, query, min_score)


def _tokens(tokenizer: Tokenizer, samples: np.ndarray, path: str) -> Tokens:
    if not len(tokens := tokenizer(samples, SAMPLING_RATE)):
        raise InputError(f"{Path(path).name}: is too short for a token")
    return tokens
