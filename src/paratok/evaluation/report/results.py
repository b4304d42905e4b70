"""What an evaluation found, as JSON and as tables."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from paratok.evaluation.bootstrap import Estimate
from paratok.evaluation.report.names import SECTIONS, Figure, failures

FORMAT_VERSION = 1


class System(NamedTuple):
    """A column of the report: a model, a model with a search method, a baseline, or a point of reference."""

    name: str
    method: str | None = None

    def __str__(self) -> str:
        return f"{self.name}, {self.method}" if self.method else self.name


CHANCE, TRUE_PHONES = System("(chance)"), System("(true phones)")


class Cell(NamedTuple):
    score: Estimate
    digits: int
    best: bool

    def text(self, number: float) -> str:
        return f"{number:.{self.digits}f}"


class Table(NamedTuple):
    title: str
    systems: list[System]
    rows: list[tuple[Figure, list[Cell | None]]]


class Strip(NamedTuple):
    speaker: str
    text: str
    ids: np.ndarray
    silent: np.ndarray  # for each frame


@dataclass
class Results:
    data: dict[str, str]
    models: dict[str, dict[str, Any]] = field(default_factory=dict)
    scores: dict[System, dict[str, Estimate]] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # measure -> why
    phone_maps: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)  # phones; (phones, codes) counts
    strips: dict[str, list[Strip]] = field(default_factory=dict)
    curves: dict[System, dict[str, np.ndarray]] = field(default_factory=dict)  # by kind of query

    @property
    def failures(self) -> dict[str, list[str]]:
        """The models that fail a check, and how."""
        return {name: faults for name in self.models if (faults := failures(self.scores[System(name)]))}

    def to_dict(self) -> dict[str, Any]:
        scores = {str(s): {key: score._asdict() for key, score in own.items()} for s, own in self.scores.items()}
        found = {"scores": scores, "failures": self.failures, "skipped": self.skipped}
        return {"format_version": FORMAT_VERSION, "data": self.data, "models": self.models, **found}

    def tables(self) -> list[Table]:
        tables = []
        for title, figures in SECTIONS.items():
            measured = [f for f in figures if any(f.key in self.scores[s] for s in self._contenders(failed=True))]
            systems = [s for s, scores in self.scores.items() if any(figure.key in scores for figure in measured)]
            if measured:
                tables.append(Table(title, systems, [(figure, self._cells(figure, systems)) for figure in measured]))
        return tables

    def _contenders(self, failed: bool = False) -> list[System]:
        return [s for s in self.scores if s not in (CHANCE, TRUE_PHONES) and (failed or s.name not in self.failures)]

    def _cells(self, figure: Figure, systems: list[System]) -> list[Cell | None]:
        """A model that fails a check is never marked best, whatever its figure."""
        scores = {system: self.scores[system][figure.key] for system in systems if figure.key in self.scores[system]}
        merits = {s: figure.better * scores[s].value for s in self._contenders() if s in scores}
        best = max(merits.values()) if len(set(merits.values())) > 1 else np.nan
        return [Cell(scores[s], figure.digits, merits.get(s) == best) if s in scores else None for s in systems]
