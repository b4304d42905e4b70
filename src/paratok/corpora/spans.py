"""The span of its recording that a table's row names, from columns of times under any of their usual headers."""

import re
import unicodedata
from collections import defaultdict
from functools import lru_cache
from typing import Any, NamedTuple

from paratok.errors import InputError
from paratok.processing.clock import from_clock
from paratok.processing.decoding.timeline import Span

# Headers are matched as lower-case words with one space between them.
ROLES = {
    "start": "start|starts|begin|beginning|beg|from|[tx] ?min",
    "onset": "onset",
    "end": "end|ends|ending|stop|finish|to|until|[tx] ?max",
    "offset": "offset",
    "duration": "duration|dur",
}
UNITS = {
    "s": "s|secs?|seconds?|ss msec",
    "ms": "ms|msecs?|millis|milliseconds?",
    "h:m:s": "h+ m+ s+(?: (?:ms|msec|s+|f+|m+))?|hms",
    "m:s": "m+ s+(?: (?:ms|msec|s+|f+|m+))?|min sec",
}
HEADER = re.compile(
    "(?:(?:audio|clip|seg|segment|time|timestamp|turn|utt|utterance|t) ?)??"
    + f"(?P<role>{'|'.join(ROLES.values())})(?: ?(?:time|timestamp|timecode|at))?"
    + f"(?: (?:in )?(?P<unit>{'|'.join(UNITS.values())})|(?P<joined>ms|msec|secs?|seconds))?"
)
MAY_BE_A_TIME = re.compile(
    rf"\b(?:{'|'.join(ROLES[role] for role in ('start', 'onset', 'end', 'offset'))}|times?|timestamps?|timecodes?|tc|"
    r"(?:start|begin|end|stop)(?:ing|frame|sample|pos)s?|span|interval|t ?[012]|debut|fin|inicio|fim|anfang|ende)\b"
    r"|^(?:in|out)$"
)
NOT_A_PLACE = re.compile(r"\b(?:date|day|year|age|created|recorded|total|elapsed|reaction|response|duration|dur)\b")
NUMBER = r"(?:\d+[.,]?\d*|[.,]\d+)"
TIME = re.compile(rf"(?P<value>{NUMBER}(?:e[-+]?\d+)?|\d+(?::[0-5]?\d){{1,2}}(?:[.,]\d+)?) ?(?P<unit>s|sec|ms)?")
TIMECODE = re.compile(r"\d+:\d+:\d+[:;]\d+")
# A number, a clock or a range of them; not a date, nor ten digits of Unix time.
LOOKS_LIKE_A_TIME = re.compile(
    r"(?!\d{10})[\[(]?\d[\d.,:;]*(?:e-\d+| ?m?s)?(?:(?: ?(?:-+>?|\u2013|to) ?|, )[\d.,:]+)?[\])]?"
)
CLOCK_RANGE = re.compile(r"\d+:\d\d[\d.,:]* ?(?:-+>?|\u2013|to) ?\d+:\d\d[\d.,:]*")  # a time under any header
AGREEMENT = 0.011  # seconds by which two columns may differ on one time, through rounding


class UnclearColumn(InputError):
    """Stops the whole table: with its times passed over, each row would get the whole recording."""

    def __init__(self, header: str, cell: object, cause: str = "may be a time, but its meaning is unclear") -> None:
        super().__init__(
            f"the column {header!r} ({cell}) {cause}; give spans as start and end, in seconds, and remove other times"
        )


class Time(NamedTuple):
    header: str
    cell: Any
    seconds: float


def read_span(cells: dict[str, Any]) -> Span | None:
    """`cells` are a row's filled cells, by their headers. A duration alone is the recording's, and no span."""
    columns = defaultdict(list)
    for header, cell in cells.items():
        role, unit = _meaning(header)
        # "from" and "to" may as well hold languages or people.
        if role and (_words(header) not in ("from", "to") or _looks_like_a_time(cell)):
            columns[role].append((header, cell, unit))
    if columns.keys() <= {"duration"}:
        _check_no_time(cells)
        return None
    if len(columns) == 1:  # the other half of the span may be under a header that is not plain
        _check_no_time({header: cell for header, cell in cells.items() if not _meaning(header)[0]})
    if "end" in columns:
        columns.pop("duration", None)  # it is often the recording's
    return _span({role: _agreed([_time(*column) for column in found]) for role, found in columns.items()})


def check_no_span(earlier: dict[str, Any], later: dict[str, Any]) -> None:
    """For two rows that give one recording different texts: two columns that both advance are probably its times."""
    times = [header for header in later if _looks_like_a_time(later[header]) and _advances(earlier, later, header)]
    if len(times) > 1:
        raise UnclearColumn(times[-2], later[times[-2]], f"and {times[-1]!r} may be times, under unknown headers")


def _check_no_time(cells: dict[str, Any]) -> None:
    for header, cell in cells.items():
        words = _words(header)
        is_likely = (MAY_BE_A_TIME.search(words) and _looks_like_a_time(cell)) or CLOCK_RANGE.fullmatch(str(cell))
        if is_likely and not NOT_A_PLACE.search(words):
            raise UnclearColumn(header, cell)


def _span(times: dict[str, Time]) -> Span:
    starts = [times[role] for role in ("start", "onset") if role in times]
    start, end, offset, duration = _agreed(starts) if starts else None, *map(times.get, ("end", "offset", "duration"))
    if offset and not start:  # as in NeMo's manifests
        start = offset
    elif offset and start and not _agree(offset.seconds, start.seconds):  # as in "onset and offset", if nothing objects
        expected = end.seconds if end else start.seconds + duration.seconds if duration else None
        if not ("onset" in times if expected is None else _agree(offset.seconds, expected)):
            raise UnclearColumn(offset.header, offset.cell, "could be a start, an end or a shift")
        end = offset
    if start and end:
        return start.seconds, end.seconds
    if start and duration:
        return start.seconds, round(start.seconds + duration.seconds, 6)
    raise InputError("has half of a span: give start and end, or start and duration")


def _agree(one: float, other: float) -> bool:
    return abs(one - other) < AGREEMENT


def _agreed(times: list[Time]) -> Time:
    """ELAN exports each time in several formats."""
    for other in times[1:]:
        if not _agree(other.seconds, times[0].seconds):
            raise UnclearColumn(other.header, other.cell, f"differs from {times[0].header!r} ({times[0].cell})")
    return times[0]


def _time(header: str, cell: Any, unit: str | None) -> Time:
    text = str(cell).lower()
    if TIMECODE.fullmatch(text):
        raise UnclearColumn(header, cell, "may count frames, at an unknown rate")
    if not (match := TIME.fullmatch(text)):
        raise InputError(f"{cell!r} is not a time in seconds")
    value, colons = match["value"], match["value"].count(":")
    seconds, unit = from_clock(value.replace(",", ".")), match["unit"] or unit
    # A spreadsheet turns 1:30 into 01:30:00, or into a fraction of a day.
    if seconds and colons not in {"ms": (0,), "h:m:s": (1, 2), "m:s": (1,)}.get(unit or "s", (0, 1, 2)):
        raise UnclearColumn(header, cell, "is not in the form that its header states")
    if unit == "ms" and isinstance(cell, str) and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", value):
        raise UnclearColumn(header, cell, "could have a decimal mark or a mark for thousands")
    return Time(header, cell, round(seconds / 1000 if unit == "ms" else seconds, 9))


def _looks_like_a_time(cell: Any) -> bool:
    return bool(LOOKS_LIKE_A_TIME.fullmatch(str(cell)))


def _advances(earlier: dict[str, Any], later: dict[str, Any], header: str) -> bool:
    try:
        before, after = (from_clock(str(row.get(header)).replace(",", ".")) for row in (earlier, later))
    except ValueError:
        return False
    return before < after


@lru_cache
def _words(header: str) -> str:
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", header))
    return " ".join(re.findall(r"[^\W\d_]+|\d+", re.sub("(?<=[a-z])(?=[A-Z])", " ", unaccented).casefold()))


@lru_cache
def _meaning(header: str) -> tuple[str | None, str | None]:
    """A header's role and unit, where they are plain."""
    if not (match := HEADER.fullmatch(_words(header))):
        return None, None
    role = next(name for name, pattern in ROLES.items() if re.fullmatch(pattern, match["role"]))
    stated = match["unit"] or match["joined"] or ""
    return role, next((name for name, pattern in UNITS.items() if re.fullmatch(pattern, stated)), None)
