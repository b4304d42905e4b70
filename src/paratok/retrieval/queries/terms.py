"""Named terms to search for: from a table, or from a command's arguments."""

import io
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ftfy.fixes import uncurl_quotes

from paratok.errors import InputError
from paratok.retrieval.queries.typed import Text
from paratok.storage.delimited import decode_file, find_header, records

MAX_BYTES = 20 << 20
COLUMNS = re.compile(r"(term|example|text|language)s?\d*")
HALF_A_SPAN = re.compile(r"#t=[\d.:]*$")


class Term(NamedTuple):
    name: str  # for labels
    query: str  # as it was given
    examples: list[str | Text]


def given_terms(
    spoken: Sequence[str], typed: Sequence[str], language: str, combine: bool, taken: Collection[str] = ()
) -> list[Term]:
    """A recording is named by its file, unless that would give two terms one name."""
    terms = [Term(Path(query).name, query, [query]) for query in dict.fromkeys(spoken)]
    terms += [Term(text, text, [Text(text, language)]) for text in dict.fromkeys(typed)]
    if combine and terms:
        name = typed[0] if typed else terms[0].name
        terms = [Term(name, " + ".join(t.query for t in terms), [example for t in terms for example in t.examples])]
    names = Counter([*taken, *(term.name for term in terms)])
    return [
        term if names[term.name] == 1 else term._replace(name=f"{term.query} ({number})")
        for number, term in enumerate(terms, 1)
    ]


def read_terms(
    path: Path, language: str = "en", say: Callable[[str], None] = print, encoding: str | None = None
) -> list[Term]:
    """Rows with one term are its examples. A term without any is searched as it is spelt."""
    examples: dict[str, dict[str | Text, str]] = defaultdict(dict)  # each with its cell
    languages: dict[str, str] = {}
    for row in _rows(path, encoding, say):
        name = unicodedata.normalize("NFC", " ".join(uncurl_quotes(row["term"][0]).split()))
        own = row["language"][0] if row["language"] else languages.get(name, language)
        languages[name] = own
        examples[name] |= {_place(cell, path.parent): cell for cell in row["example"]}
        examples[name] |= {Text(cell, own): cell for cell in row["text"]}
    if not examples:
        raise InputError(f"{path}: lists no terms")
    return [
        Term(name, " + ".join(found.values()) or name, list(found) or [Text(name, languages[name])])
        for name, found in examples.items()
    ]


def _rows(path: Path, encoding: str | None, say: Callable[[str], None]) -> Iterator[dict[str, list[str]]]:
    """The filled cells of each row, by their column."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers") or path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: is not a CSV or TSV file of up to {MAX_BYTES >> 20} MB; save the sheet as CSV")
    lines = list(io.StringIO(decode_file(path, encoding, say)))
    if not (header := find_header(lines, lambda *cells: set(map(_column, cells)) - {""}, ["term"])):
        raise InputError(f"{path}: found no header with a column named term")
    columns = list(map(_column, header.cells))
    if columns.count("term") > 1:
        raise InputError(f"{path}, line {header.line}: two columns are named term")
    for number, cells in records(lines, header):
        cells, row = _rejoined(cells) if header.delimiter == "," else cells, defaultdict[str, list[str]](list)
        for column, cell in zip(columns, map(str.strip, cells), strict=False):
            row[column] += [cell] if cell else []
        if any(cell.strip() for cell in cells[len(columns) :]):
            raise InputError(
                f"{path}, line {number}: has more cells than the header; quote text that holds {header.delimiter!r}"
            )
        if row["term"]:
            yield row
        elif row["example"] or row["text"]:
            raise InputError(f"{path}, line {number}: has no term; repeat the term on each of its rows")


def _column(header: str) -> str:
    known = COLUMNS.fullmatch(re.sub(r"[\W_]", "", header.casefold()))
    return known[1] if known else ""


def _rejoined(cells: list[str]) -> list[str]:
    """People who type a table leave the comma of a span unquoted."""
    joined: list[str] = []
    for cell in cells:
        if joined and HALF_A_SPAN.search(joined[-1]) and re.fullmatch(r"[\d.:]+", cell.strip()):
            joined[-1] += f",{cell.strip()}"
        else:
            joined.append(cell)
    return joined


def _place(example: str, folder: Path) -> str:
    """Relative to the table, which may have been written on Windows."""
    is_there = (folder / example.partition("#t=")[0]).exists()
    return str(folder / (example if is_there else example.replace("\\", "/")))
