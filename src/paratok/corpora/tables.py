"""Rows of a CSV, TSV, JSON Lines or Parquet table, under our column names, however the table was saved."""

import io
import json
import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from charset_normalizer import from_bytes

from paratok.corpora.schema import Problem
from paratok.errors import InputError
from paratok.processing.delimited import find_header, records

# Our name for a column, and the headers that mean it, best first, without case, spaces or punctuation.
COLUMNS = {
    "file": "filename audiofilepath filepath audiopath audiofile wavfilename wavpath path audio file wav recording",
    "text": "text transcript transcription sentence normalizedtext",
    "speaker": "speaker speakerid speakername spk spkid clientid",
    "emotion": "emotion",
    "style": "style speakingstyle",
    "accent": "accent accents dialect",
    "language": "language lang locale",
    "split": "split",
    "start": "start starttime begin",
    "end": "end endtime stop",
    "offset": "offset",
    "duration": "duration",
    "words": "words",
    "phones": "phones",
}
OTHER_UNITS = "(start|begin|end|stop)(time)?(ms|msec|milliseconds|samples?|frames?)"

Rows = Iterator[tuple[str, dict[str, Any]] | Problem]


def read_text(path: Path) -> str:
    """A text file in any of the encodings that editors and spreadsheets offer, with \\n for its line ends."""
    try:
        decoded = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    if decoded is None:
        raise InputError(f"{path}: is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
    return io.StringIO(str(decoded), newline=None).read()


def read_lines(path: Path) -> list[str]:
    return list(io.StringIO(read_text(path)))


def read_table(path: Path, needed: tuple[str, ...] = ("file", "text")) -> Rows:
    """(Where the row is, its filled cells) for each row that is not blank."""
    reader = READERS.get(path.suffix.lower())
    if reader is None:
        raise InputError(f"{path}: is not a folder or a table that can be read; save it as one of {', '.join(READERS)}")
    for row in reader(path, needed):
        if isinstance(row, Problem):
            yield row
            continue
        origin, cells = row
        cleaned = {name: _clean(cells[header]) for name, header in _columns(*cells).items()}
        if filled := {name: cell for name, cell in cleaned.items() if cell is not None and cell != ""}:
            yield origin, filled


def _clean(cell: Any) -> Any:
    """One spelling for one label, or a speaker could fall in two splits."""
    return (
        unicodedata.normalize("NFC", cell.strip()).encode(errors="replace").decode() if isinstance(cell, str) else cell
    )


@lru_cache
def _columns(*headers: str) -> dict[str, str]:
    """Our name -> the table's header."""
    plain = {re.sub(r"[\W_](s|secs?|seconds)\W*$|[\W_]", "", header.casefold()): header for header in headers}
    if other_units := [plain[key] for key in plain if re.fullmatch(OTHER_UNITS, key)]:
        raise InputError(f"the column {other_units[0]!r} is not read: give spans as start and end, in seconds")
    matches = {name: [plain[alias] for alias in aliases.split() if alias in plain] for name, aliases in COLUMNS.items()}
    return {name: headers[0] for name, headers in matches.items() if headers}


def _no_header(path: Path, needed: tuple[str, ...]) -> InputError:
    columns = " and ".join(f"a {name} column ({', '.join(COLUMNS[name].split()[:4])})" for name in needed)
    return InputError(f"{path}: found no header with {columns}")


def _parquet(path: Path, needed: tuple[str, ...]) -> Rows:
    try:
        with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as table:
            columns = _columns(*table.schema_arrow.names)
            if not columns.keys() >= set(needed):
                raise _no_header(path, needed)
            batches = table.iter_batches(64, columns=list(columns.values()), use_threads=False)
            for number, cells in enumerate((cells for batch in batches for cells in batch.to_pylist()), 1):
                yield f"{path.name}, row {number}", cells
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path}: cannot be read as Parquet ({error})") from error


def _json_lines(path: Path, needed: tuple[str, ...]) -> Rows:
    for number, line in enumerate(read_lines(path), 1):
        origin = f"{path.name}, line {number}"
        try:
            cells = json.loads(line.strip() or "{}")
        except json.JSONDecodeError as error:
            yield Problem(f"{origin}: is not one JSON object: {error.msg.lower()} at column {error.colno}")
        else:
            yield (origin, cells) if isinstance(cells, dict) else Problem(f"{origin}: is not one JSON object")


def _delimited(path: Path, needed: tuple[str, ...]) -> Rows:
    lines = read_lines(path)
    if not (header := find_header(lines, _columns, needed)):
        raise _no_header(path, needed)
    if twice := [name for name in _columns(*header.cells).values() if header.cells.count(name) > 1]:
        raise InputError(f"{path}, line {header.line}: two columns are named {twice[0]!r}")
    for number, cells in records(lines, header):
        origin = f"{path.name}, line {number}"
        if any(cell.strip() for cell in cells[len(header.cells) :]):
            yield Problem(
                f"{origin}: has more cells than the header; put text with {header.delimiter!r} in double quotes"
            )
        else:
            yield origin, dict(zip(header.cells, cells, strict=False))


READERS = dict.fromkeys((".csv", ".tsv", ".txt"), _delimited)
READERS |= {".jsonl": _json_lines, ".json": _json_lines, ".parquet": _parquet}
