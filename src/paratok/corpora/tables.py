"""Rows of a CSV, TSV, JSON Lines or Parquet table, under our column names, however the table was saved."""

import json
import math
import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from paratok.corpora.schema import Problem
from paratok.corpora.texts import read_lines
from paratok.errors import InputError
from paratok.phonetics.text import normalise
from paratok.storage.delimited import FENCE, find_header, records

# Our name for a column, and the headers that mean it, best first, without case, spaces or punctuation.
COLUMNS = {
    "file": "filename audiofilepath filepath audiopath audiofile wavfilename wavpath path audio file wav recording",
    "text": "text transcript transcription sentence normalizedtext annotation",
    "speaker": "speaker speakerid speakername spk spkid clientid participant",
    "emotion": "emotion",
    "style": "style speakingstyle",
    "accent": "accent accents dialect",
    "language": "language lang locale",
    "split": "split",
    "words": "words",
    "phones": "phones",
}

TableRows = Iterator[tuple[str, dict[str, Any]] | Problem]


def read_table(path: Path, needed: tuple[str, ...] = ("file", "text")) -> TableRows:
    """(Where the row is, its filled cells) for each row that is not blank.

    Cells that have no name of ours, such as times, are gathered under "others", by their headers.
    """
    reader = READERS.get(path.suffix.lower())
    if reader is None:
        raise InputError(f"{path}: is not a folder or a table that can be read; save it as one of {', '.join(READERS)}")
    for row in reader(path, needed):
        if isinstance(row, Problem):
            yield row
            continue
        origin, cells = row
        columns = _columns(*cells)
        filled = {header: cell for header, raw in cells.items() if (cell := _clean(raw)) is not None}
        if named := {name: filled.pop(header) for name, header in columns.items() if header in filled}:
            yield origin, named | {"others": filled}


def _clean(cell: Any) -> Any:
    """None for a blank. One spelling for one label, or a speaker could fall in two splits."""
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", cell.strip()).encode(errors="replace").decode() or None
    return None if isinstance(cell, float) and math.isnan(cell) else cell  # pandas writes a blank as NaN


@lru_cache
def _columns(*headers: str) -> dict[str, str]:
    """Our name -> the table's header."""
    plain = {re.sub(r"[\W_]", "", header.casefold()): header for header in headers}
    matches = {name: [plain[alias] for alias in aliases.split() if alias in plain] for name, aliases in COLUMNS.items()}
    return {name: headers[0] for name, headers in matches.items() if headers}


def _no_header(path: Path, needed: tuple[str, ...]) -> InputError:
    columns = " and ".join(f"a {name} column ({', '.join(COLUMNS[name].split()[:4])})" for name in needed)
    return InputError(f"{path}: found no header with {columns}")


def _parquet(path: Path, needed: tuple[str, ...]) -> TableRows:
    try:
        with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as table:
            columns = _columns(*table.schema_arrow.names)
            if not columns.keys() >= set(needed):
                raise _no_header(path, needed)
            wanted = [
                column.name
                for column in table.schema_arrow
                if column.name in columns.values() or _may_be_a_time(column.type)
            ]
            batches = table.iter_batches(64, columns=wanted, use_threads=False)
            for number, cells in enumerate((cells for batch in batches for cells in batch.to_pylist()), 1):
                yield f"{path.name}, row {number}", cells
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path}: cannot be read as Parquet ({error})") from error


def _may_be_a_time(kind: pa.DataType) -> bool:
    return not (pa.types.is_nested(kind) or pa.types.is_timestamp(kind) or kind in (pa.binary(), pa.large_binary()))


def _json_lines(path: Path, needed: tuple[str, ...]) -> TableRows:
    for number, line in enumerate(read_lines(path), 1):
        origin = f"{path.name}, line {number}"
        try:
            cells = json.loads(line) if line.strip() and not FENCE.fullmatch(line) else {}
        except json.JSONDecodeError as error:
            yield Problem(f"{origin}: is not one JSON object: {error.msg.lower()} at column {error.colno}")
        else:
            yield (origin, cells) if isinstance(cells, dict) else Problem(f"{origin}: is not one JSON object")


def _delimited(path: Path, needed: tuple[str, ...]) -> TableRows:
    lines = read_lines(path)
    if not (header := find_header(lines, _columns, needed)):
        yield from _ljspeech(path, lines, needed)
        return
    if twice := [name for name in _columns(*header.cells).values() if header.cells.count(name) > 1]:
        raise InputError(f"{path}, line {header.line}: two columns are named {twice[0]!r}")
    # A space keeps other columns of one name apart, so that two of times can be seen to differ.
    names = [name + " " * header.cells[:at].count(name) for at, name in enumerate(header.cells)]
    for number, cells in records(lines, header):
        origin = f"{path.name}, line {number}"
        if any(cell.strip() for cell in cells[len(header.cells) :]):
            yield Problem(
                f"{origin}: has more cells than the header; put text with {header.delimiter!r} in double quotes"
            )
        else:
            yield origin, dict(zip(names, cells, strict=False))


def _ljspeech(path: Path, lines: list[str], needed: tuple[str, ...]) -> TableRows:
    """No header: a name, a text, and perhaps the text again with its numbers spelled out."""
    cut = {number: _pipe_cells(line) for number, line in enumerate(lines, 1) if not FENCE.fullmatch(line)}
    rows = {number: cells for number, cells in cut.items() if any(cells)}
    fitting = [cells for cells in rows.values() if len(cells) in (2, 3)]
    if len(fitting) <= len(rows) / 2 or not set(needed) <= {"file", "text"}:
        raise _no_header(path, needed)
    pairs = [[set(normalise(text).split()) for text in cells[1:]] for cells in fitting[:100] if len(cells) == 3]
    # Other tools put a speaker in one of the two places.
    if sum(bool(one and other and not one & other) for one, other in pairs) > len(pairs) / 2:
        raise InputError(f"{path}: its lines are not id|text|text; add a header, such as file|speaker|text")
    for number, cells in rows.items():
        origin = f"{path.name}, line {number}"
        if len(cells) in (2, 3):
            yield origin, {"file": cells[0], "text": cells[-1]}
        else:
            yield Problem(f"{origin}: is not id|text or id|text|text")


def _pipe_cells(line: str) -> list[str]:
    """LJSpeech leaves its quotation marks bare, so only a cell that a spreadsheet could have quoted loses them."""
    cells = (cell.strip() for cell in line.rstrip("| \t\n").split("|"))
    return [cell[1:-1].replace('""', '"') if re.fullmatch(r'"(?:[^"]|"")*"', cell) else cell for cell in cells]


READERS = dict.fromkeys((".csv", ".tsv", ".txt"), _delimited)
READERS |= {".jsonl": _json_lines, ".json": _json_lines, ".parquet": _parquet}
