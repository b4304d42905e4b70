"""The user's own data: a table of recordings, recordings with transcripts beside them, or noise."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from paratok.corpora.recordings import Recordings
from paratok.corpora.schema import SPLITS, Interval, Problem, Utterance
from paratok.corpora.tables import READERS, read_table, read_text
from paratok.errors import InputError, printable
from paratok.processing.audio import SUFFIXES, find_audio
from paratok.processing.clock import from_clock

TIMED_LABELS = re.compile(r"(# |0(\.0*)? )[\d.]{3,} (\d+ )?[^\W\d]")  # as HTK, Festival and TIMIT write them
SPLIT_NAMES = {split: split for split in SPLITS} | dict.fromkeys(("dev", "val", "valid"), "validation")


def read_folder(source: Path) -> Iterator[Utterance | Problem]:
    """`source` is a table, a folder with a table in it, or a folder with a transcript beside each recording."""
    if source.is_file():
        return _from_table(source)
    tables = [path for path in sorted(source.iterdir()) if path.suffix.lower() in READERS and path.name[0] not in ".~"]
    if metadata := [path for path in tables if path.stem.lower() == "metadata"]:
        return _from_table(_only(metadata))
    paths = find_audio(source)
    tables = [path for path in tables if path.suffix.lower() not in (".txt", ".json")]
    if tables and not any(map(_transcript, paths)):
        return _from_table(_only(tables))
    recordings = Recordings(source, SUFFIXES)
    return (_from_transcript(path, recordings) for path in paths)


def read_noise(source: Path) -> Iterator[Utterance]:
    recordings = Recordings(source if source.is_dir() else source.parent, SUFFIXES)
    return (Utterance(recordings.name(path), path, speaker="", text="") for path in find_audio(source))


def _from_table(table: Path) -> Iterator[Utterance | Problem]:
    recordings = Recordings(table.parent, SUFFIXES)
    for row in read_table(table):
        if isinstance(row, Problem):
            yield row
            continue
        try:
            yield _from_row(*row, recordings)
        except InputError as error:
            yield Problem(f"{row[0]}: {error}")


def _from_row(origin: str, cells: dict[str, Any], recordings: Recordings) -> Utterance:
    file = cells.get("file")
    name, embedded = (file.get("path"), file.get("bytes")) if isinstance(file, dict) else (file, None)
    if name is None and not embedded:
        raise InputError("names no recording")
    audio = embedded if isinstance(embedded, bytes) else recordings.find(str(name))
    labels = {
        column: str(cells[column]) for column in ("text", "speaker", "emotion", "accent", "language") if column in cells
    }
    if "text" not in labels and "words" not in cells:
        raise InputError(f"{name} has no transcript")
    words, span = _intervals(cells.get("words", []), "word"), _span(cells)
    name = recordings.name(audio) if isinstance(audio, Path) else f"{origin.split()[-1]}/{name or ''}"
    return Utterance(
        id=name + (f"#t={span[0]},{span[1]}" if span else ""),
        audio=audio,
        speaker=labels.get("speaker", _folder_name(audio) if isinstance(audio, Path) else ""),
        text=labels.get("text", " ".join(word.label for word in words)),
        emotion=labels.get("emotion"),
        accent=labels.get("accent"),
        language=labels.get("language"),
        split=split_name(cells.get("split")),
        span=span,
        words=words,
        phones=_intervals(cells.get("phones", []), "phone"),
        origin=origin,
    )


def _from_transcript(path: Path, recordings: Recordings) -> Utterance | Problem:
    """Without a transcript the text is None, and a TextGrid may still supply it."""
    transcript = _transcript(path)
    try:
        text = " ".join(read_text(transcript).split()) if transcript else None
    except InputError as error:
        return Problem(str(error))
    if text and TIMED_LABELS.match(text):
        return Problem(f"{transcript}: holds timed labels, not a transcript; give times as a TextGrid or in a table")
    return Utterance(recordings.name(path), path, speaker=_folder_name(path), text=text)


def _transcript(path: Path) -> Path | None:
    """a.lab comes first, as in the Montreal Forced Aligner. Editors on Windows turn a.txt into a.txt.txt."""
    suffixes = (".lab", ".txt", ".LAB", ".TXT", ".txt.txt", f"{path.suffix}.txt")
    return next(filter(os.path.isfile, (path.with_name(path.stem + suffix) for suffix in suffixes)), None)


def _folder_name(path: Path) -> str:
    """Who speaks, where nothing says so: the convention of the Montreal Forced Aligner."""
    return printable(Path(os.path.abspath(path)).parent.name)  # noqa: PTH100 (keeps a link's own name)


def _only(tables: list[Path]) -> Path:
    if len(tables) > 1:
        raise InputError(f"{tables[0].parent}: holds {' and '.join(path.name for path in tables)}; name one as SOURCE")
    return tables[0]


def _span(cells: dict[str, Any]) -> tuple[float, float] | None:
    if "offset" in cells and "duration" in cells:  # NeMo's manifests
        start = _seconds(cells["offset"])
        return start, round(start + _seconds(cells["duration"]), 6)
    if "start" in cells and "end" in cells:
        return _seconds(cells["start"]), _seconds(cells["end"])
    if cells.keys() & {"start", "end", "offset"}:
        raise InputError("has half of a span: give start and end, or offset and duration")
    return None


def _seconds(cell: object) -> float:
    """12.5, 12,5 or 0:00:12.5."""
    try:
        return from_clock(str(cell).replace(",", "."))
    except ValueError:
        raise InputError(f"{cell!r} is not a time in seconds") from None


def _intervals(cell: Any, label: str) -> list[Interval]:
    try:
        items = json.loads(cell) if isinstance(cell, str) else cell
        return [Interval(str(item[label]), float(item["start"]), float(item["end"])) for item in items]
    except (KeyError, TypeError, ValueError):
        raise InputError(f'{label}s is not a JSON list of {{"{label}", "start", "end"}}') from None


def split_name(cell: object) -> str | None:
    if cell is not None and str(cell).lower() not in SPLIT_NAMES:
        raise InputError(f"the split {cell!r} is not one of {', '.join(SPLIT_NAMES)}")
    return SPLIT_NAMES.get(str(cell).lower())
