"""Finding the recording that a table names, though the table was made on another machine."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Container
from functools import cached_property
from pathlib import Path

from paratok.errors import InputError, printable


class Recordings:
    def __init__(self, folder: Path, suffixes: Container[str]) -> None:
        self.folder, self.suffixes = folder, suffixes

    def find(self, name: str) -> Path:
        """The file at that path from the folder, or else the only one whose path ends the same way."""
        name = name.replace("\\", "/")
        if os.path.isfile(self.folder / name):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
            return self.folder / name
        *folders, file = fold_name(name).removeprefix("./").split("/")
        absolute = re.match("/|[A-Za-z]:/", name)  # its first folders are another machine's
        matches = [
            path
            for parents, path in self._by_name.get(file, [])
            if (absolute or len(parents) >= len(folders))
            and all(ours == theirs for ours, theirs in zip(parents[::-1], folders[::-1], strict=False))
        ]
        if len(matches) > 1:
            raise InputError(f"{name}: could be {self.name(matches[0])} or {self.name(matches[1])}")
        if not matches:
            raise InputError(f"{name}: no such file in {self.folder}")
        return matches[0]

    def name(self, path: Path) -> str:
        """The path from the folder, as valid Unicode."""
        return os.fsencode(Path(os.path.relpath(path, self.folder)).as_posix()).decode(errors="backslashreplace")

    @cached_property
    def _by_name(self) -> dict[str, list[tuple[list[str], Path]]]:
        """Name, with or without suffix -> (its folders, its path). Built only if a name is not found as it stands."""
        index = defaultdict(list)
        for path in sorted(self.folder.rglob("[!.]*")):
            if path.suffix.lower() in self.suffixes:
                for name in (path.name, path.stem):
                    index[fold_name(name)].append((fold_name(self.name(path)).split("/")[:-1], path))
        return index


def fold_name(name: str) -> str:
    """Windows ignores case, and macOS decomposes accents."""
    return unicodedata.normalize("NFC", name).casefold()


def folder_speaker(path: Path) -> str:
    """Who speaks, where nothing says so: the convention of the Montreal Forced Aligner."""
    return printable(Path(os.path.abspath(path)).parent.name)  # noqa: PTH100 (keeps a link's own name)
