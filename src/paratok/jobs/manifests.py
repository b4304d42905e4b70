"""Lists of recordings: fairseq's TSV, and Kaldi's wav.scp with its segments."""

import csv
import math
import os
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

from paratok.errors import InputError, printable
from paratok.jobs.clips import Clip, Listing
from paratok.processing.folders import find_audio
from paratok.processing.waveform import SAMPLING_RATE


def find_clips(paths: Iterable[Path]) -> Listing:
    """Files, folders and manifests. A manifest keeps its order and its repeats, since other files follow its lines."""
    clips: list[Clip] = []
    inputs: list[Path] = []
    for listed, group in groupby(paths, is_manifest):
        given = list(group)
        if not listed:
            inputs += given
            clips += [Clip(str(path)) for path in find_audio(given)]
            continue
        for path in given:
            sources = manifest_files(path)
            if not (found := list(read_fairseq(path) if path.suffix.lower() == ".tsv" else read_kaldi(*sources))):
                raise InputError(f"{printable(sources[-1])}: lists no recordings")
            clips += found
            inputs += sources
    named, cut = any(clip.id for clip in clips), any(clip.start is not None for clip in clips)
    return Listing(clips, ("id",) * named + ("path",) + ("start", "end") * cut, inputs)


def is_manifest(path: Path) -> bool:
    return (path.suffix.lower() in (".tsv", ".scp") or path.name == "segments") and not os.path.isdir(path)  # noqa: PTH112


def manifest_files(path: Path) -> list[Path]:
    """wav.scp and segments belong together, whichever is named. Any other manifest stands alone."""
    pair = [path.with_name("wav.scp"), path.with_name("segments")]
    return pair if path == pair[1] or (path == pair[0] and pair[1].is_file()) else [path]


def read_fairseq(path: Path) -> Iterator[Clip]:
    """A root folder, then on each line a path under it, and perhaps a tab and a count of samples."""
    root = None
    for place, line in _lines(path):
        name, *counts = (cell.strip() for cell in next(csv.reader([line], delimiter="\t")))
        if root is None:
            if counts:
                raise InputError(f"{place}: a fairseq manifest starts with its root folder, alone on the line")
            root = Path(name).expanduser()
            if not root.is_dir():
                raise InputError(f"{place}: the root folder {printable(root.absolute())} does not exist")
        elif not counts and not re.search(r"\.\w+ +\d+$", name):  # that would be a count after spaces
            yield Clip(str(root / name))
        elif len(counts) != 1 or not counts[0].isdecimal():
            raise InputError(f"{place}: expected a path, a tab and a whole number of samples")
        else:
            yield Clip(str(root / name), seconds=int(counts[0]) / SAMPLING_RATE)


def read_kaldi(table: Path, segments: Path | None = None) -> Iterator[Clip]:
    files = {}
    for place, name, file in _entries(table):
        if file.endswith("|") or file == "-":
            raise InputError(f"{place}: is a command, which is never run; give the file's own path, in any format")
        files[name] = file
    if segments is None:
        yield from (Clip(file, name) for name, file in files.items())
        return
    for place, name, rest in _entries(segments):
        recording, *times = rest.split()
        if recording not in files:
            raise InputError(f"{place}: {printable(table)} has no recording {printable(recording)}")
        try:
            start, end = map(float, times[:2])
        except ValueError:
            raise InputError(f"{place}: expected an id, a recording, a start and an end, such as 1.25") from None
        if not (0 <= start < math.inf and (end == -1 or start <= end < math.inf)):
            raise InputError(f"{place}: {start:g} s to {end:g} s is not a span of time")
        if not re.fullmatch(r"|-1|[0-9]+", channel := " ".join(times[2:])):
            raise InputError(f"{place}: expected a channel after the end, counted from 0, not {printable(channel)}")
        stop, seconds = (None, None) if end == -1 else (end, end - start)
        yield Clip(files[recording], name, start, stop, seconds, channel=int(channel or -1) + 1 or None)


def _entries(path: Path) -> Iterator[tuple[str, str, str]]:
    """Each line's place, its id, and the rest of it."""
    seen = set()
    for place, line in _lines(path):
        name, *rest = line.split(maxsplit=1)
        if not rest or name in seen:
            raise InputError(f"{place}: {printable(name)} " + ("is listed twice" if rest else "has nothing after it"))
        seen.add(name)
        yield place, name, rest[0]


def _lines(path: Path) -> Iterator[tuple[str, str]]:
    """The lines that are not blank, each with its place. A file's name need not be UTF-8, so other bytes pass."""
    shown = printable(path)
    try:
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            for number, line in enumerate(file, 1):
                if "\0" in line:
                    raise InputError(f"{shown}: is not UTF-8 text; save it as UTF-8")
                if line.strip():
                    yield f"{shown}, line {number}", line.strip()
    except OSError as error:
        raise InputError(f"{shown}: {error.strerror}") from error
