"""The recordings in folders."""

import os
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from paratok.errors import AudioError, AudioWarning, printable

_EXTENSIONS = """
    3g2 3ga 3gp 3gp2 3gpp 3gpp2 aac ac3 adts aif aifc aiff amr ape asf au avi awb bwf caf divx dss dts eac3 ec3 f4a f4v
    flac flv m2a m2t m2ts m4a m4b m4r m4v mka mkv mov mp1 mp2 mp3 mp4 mpa mpe mpeg mpg mpga mts mxf nist oga ogg ogm ogv
    ogx opus qt ra rf64 rm rmvb shn snd sph spx ts tta vob voc w64 wav wave weba webm wma wmv wv wv1 wv2
"""
SUFFIXES = frozenset(f".{extension}" for extension in _EXTENSIONS.split())
# The first release passed over these, so its jobs were planned without them.
LATER = re.compile(
    r"\.(3g2|3gp2|3gpp2?|adts|divx|ec3|f4[av]|m2[at]|m4r|mp[1ae]|og[mx]|qt|rmvb|ts|vob|wv[12])$", re.IGNORECASE
)
NAMED_KINDS = 8


def find_audio(paths: str | os.PathLike | Iterable[str | os.PathLike]) -> list[Path]:
    """Each file as given, and the recordings under each folder in sorted order; no path twice.

    A missing file or an unreadable folder stays in the list, so that it is named when it is read and the rest of a job
    is finished. The other files in the folders are counted in an `AudioWarning`.
    """
    given = [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    others: list[Path] = []
    found = [file for path in given for file in (list(_walk(path, set(), others)) or [path])]
    kinds = Counter(path.suffix.lower() or "without an extension" for path in sorted(set(others) - set(given)))
    counts = ", ".join(f"{count} {kind}" for kind, count in kinds.most_common(NAMED_KINDS))
    passed = f"passed over files that are not named as recordings: {counts}{', and more' * (len(kinds) > NAMED_KINDS)}"
    if found and all(map(os.path.isdir, found)):
        raise AudioError(printable(f"{found[0]}: found no recordings in this folder" + f", and {passed}" * bool(kinds)))
    if kinds:
        warnings.warn(printable(passed), AudioWarning, stacklevel=2)
    return list(dict.fromkeys(found))


def _walk(folder: Path, seen: set[str], others: list[Path]) -> Iterator[Path]:
    """Follows links, each folder once. Passes over hidden files, but not over a link to a drive that is unplugged."""
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        yield folder
        return
    seen.add(os.path.realpath(folder))
    for path in (folder / entry.name for entry in entries if not entry.name.startswith(".")):
        if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises where it may not look)
            if os.path.realpath(path) not in seen:
                yield from _walk(path, seen, others)
        elif path.suffix.lower() in SUFFIXES or not (path.suffix or os.path.exists(path)):  # noqa: PTH110
            yield path
        else:
            others.append(path)
