"""Train, validation and test: chosen by hash, so that the same input gives the same split in any order."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from paratok.corpora.schema import SPLITS, CorpusEntry
from paratok.errors import InputError


@dataclass(frozen=True)
class SplitRule:
    """`by` is "text", "speaker", "given" (the corpus's own split, or else by text), or the one split that takes all."""

    by: str = "given"
    validation: float = 0.03
    test: float = 0.03

    def __post_init__(self) -> None:
        if self.by not in ("given", "text", "speaker", *SPLITS):
            raise InputError(f"cannot split by {self.by!r}: choose text, speaker, given, train, validation or test")
        if not (self.validation >= 0 and self.test >= 0 and self.validation + self.test < 1):
            raise InputError("the validation and test shares must be 0 or more, and add up to less than 1")

    def fit(self, speakers: Iterable[str]) -> Callable[[CorpusEntry], str]:
        """The function that gives each utterance its split. `speakers` is read only to split by speaker."""
        if self.by in SPLITS:
            return lambda utterance: self.by
        if self.by == "speaker":
            held_out = self._held_out(set(speakers))
            return lambda utterance: held_out.get(utterance.speaker, "train")
        return self._by_text

    def _by_text(self, utterance: CorpusEntry) -> str:
        """Needs no other utterance, so a text has the same split in every corpus, and keeps it as a corpus grows."""
        if utterance.split and self.by == "given":
            return utterance.split
        place = unit_hash(utterance.group or utterance.id)
        return "test" if place < self.test else "validation" if place < self.test + self.validation else "train"

    def _held_out(self, speakers: set[str]) -> dict[str, str]:
        """Speakers are few, so they are counted off in hash order: a threshold could leave a split empty."""
        shares = {"test": self.test, "validation": self.validation}
        places = [split for split, share in shares.items() if share for _ in range(round(share * len(speakers)) or 1)]
        if len(places) >= len(speakers):
            raise InputError(f"cannot hold out {len(places)} of {len(speakers)} speakers; split by text instead")
        return dict(zip(sorted(speakers, key=unit_hash), places, strict=False))


def unit_hash(key: str) -> float:
    """A number in [0, 1) that is the same on every machine. Stored splits depend on it: never change it."""
    return int.from_bytes(hashlib.sha256(key.encode(errors="replace")).digest()[:6], "big") / 2**48
