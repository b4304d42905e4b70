"""The header and records of a CSV or TSV, as spreadsheets save it and as people type it."""

import csv
import re
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

HEADER_LINES = 50  # how far down the header may stand, below titles and notes
NAMES_A_RECORDING = re.compile(r"\.(aac|aiff?|flac|m4a|mp[34]|og[ag]|opus|sph|wav|webm|wma)\b", re.IGNORECASE)


class Header(NamedTuple):
    cells: list[str]
    delimiter: str
    line: int  # counted from 1
    body: int  # the index of the line after it


def find_header(lines: list[str], columns: Callable[..., Collection[str]], needed: Collection[str]) -> Header | None:
    """The first line that a delimiter splits into the needed columns. `columns` gives our names for some cells."""
    for at in range(min(len(lines), HEADER_LINES)):
        splits = {delimiter: _record(lines, at, delimiter) for delimiter in ",;\t|"}
        delimiter = max(splits, key=lambda delimiter: len(columns(*splits[delimiter][0])))
        cells, used = splits[delimiter]
        if set(columns(*cells)) >= set(needed):
            return Header(cells, delimiter, at + 1, at + used)
    return None


def records(lines: list[str], header: Header) -> Iterator[tuple[int, list[str]]]:
    """The line number and cells of each record. Tables that were joined repeat their header, which is left out."""
    at = header.body
    while at < len(lines):
        cells, used = _record(lines, at, header.delimiter)
        if cells != header.cells:
            yield at + 1, cells
        at += used


def _record(lines: list[str], at: int, delimiter: str) -> tuple[list[str], int]:
    """The cells that begin at line `at`, and the number of lines that they take.

    Transcripts hold quotation marks that nobody escaped. One that opens a cell must not swallow the rows below it.
    """
    following = (lines[index] for index in range(at, len(lines)))
    reader = csv.reader(following, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        cells = next(reader)
        if not any("\n" in cell and NAMES_A_RECORDING.search(cell) for cell in cells):
            return cells, reader.line_num
    except csv.Error:
        pass
    return [re.sub(r'^"([^"]*)"$', r"\1", cell.strip()) for cell in lines[at].split(delimiter)], 1
