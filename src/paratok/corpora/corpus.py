"""A public corpus: how to get it, and how to walk it."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from aiohttp import ClientTimeout
from datasets import DownloadManager
from fsspec import available_protocols

from paratok.corpora.schema import CorpusEntry, Problem
from paratok.corpora.splits import SplitRule
from paratok.errors import InputError

STALL_SECONDS = 300  # without a byte from the server


@dataclass(frozen=True)
class Corpus:
    """`read` is given each file whose path ends in the pattern `files`, and then the pattern's groups."""

    title: str
    licence: str
    home: str
    example: str
    files: str
    read: Callable[..., Iterable[CorpusEntry | Problem]]
    archives: dict[str, str] = field(default_factory=dict)
    default_parts: tuple[str, ...] = ()  # all, if none are named
    rule: SplitRule = field(default_factory=SplitRule)
    transcribed: bool = True
    splits: Callable[[Path, list[str]], list[str]] = lambda folder, names: []  # those that a folder ought to hold
    advice: str = ""  # how to get it, if not from its home page

    @property
    def credit(self) -> str:
        return f"From {self.title}, under {self.licence}: {self.home}"

    def download(self, manager: DownloadManager, parts: Sequence[str] | None = None) -> list[Path]:
        """The folders of the unpacked archives, in the cache of `datasets`."""
        if not self.archives:
            advice = self.advice or f"get it from {self.home}"
            raise InputError(f"{self.title} cannot be downloaded for you: {advice} and give its folder")
        parts = parts or self.default_parts or list(self.archives)
        if unknown := [part for part in parts if part not in self.archives]:
            raise InputError(f"{self.title} has no part {unknown[0]!r}, only {', '.join(self.archives)}")
        # By default aiohttp allows five minutes for a whole transfer, and these take hours.
        timeout = ClientTimeout(total=None, sock_connect=STALL_SECONDS, sock_read=STALL_SECONDS)
        for protocol in ("http", "https"):
            options = manager.download_config.storage_options
            shared = {key: value for key, value in options.items() if key not in available_protocols()}
            options.setdefault(protocol, shared).setdefault("client_kwargs", {}).setdefault("timeout", timeout)
        try:
            return [Path(folder) for folder in manager.download_and_extract([self.archives[part] for part in parts])]
        except Exception as error:  # fsspec lets through the errors of its HTTP library
            cause = _cause(error)
            raise InputError(
                f"download failed ({cause}); get the corpus from {self.home} and give its folder"
            ) from error

    def listing(self, roots: Iterable[Path]) -> Iterator[CorpusEntry | Problem]:
        """In a fixed order. A root may lie above the corpus's top folder, or below it."""
        for root in roots:
            found = False
            for folder, folders, names in _walk(root):
                self._check_splits(folder, folders + names)
                for path, groups in self._matches(folder, names):
                    found = True
                    yield from self._read(path, groups)
            if not found:
                raise InputError(f"{root}: does not look like {self.title}: found no file like {self.example}")

    def _matches(self, folder: Path, names: list[str]) -> Iterator[tuple[Path, tuple[str, ...]]]:
        for path in (folder / name for name in names):
            if match := re.search(f"/{self.files}$", path.as_posix()):
                yield path, match.groups()

    def _check_splits(self, folder: Path, names: list[str]) -> None:
        for split in (folder / name for name in self.splits(folder, names)):
            if not any(any(self._matches(inner, files)) for inner, _, files in _walk(split)):
                raise InputError(
                    f"{split}: this split is missing or empty; unpack the corpus again, with a tool that keeps links, "
                    "or give another split's folder alone"
                )

    def _read(self, path: Path, groups: tuple[str, ...]) -> Iterator[CorpusEntry | Problem]:
        try:
            yield from self.read(path, *groups)
        except InputError as error:
            yield Problem(f"{path.name}: {error}")
        except (LookupError, TypeError, ValueError) as error:
            yield Problem(f"{path}: its labels are not in the corpus's format ({error})")


def _cause(error: BaseException) -> str:
    """fsspec reports any failure to reach a server as a missing file, and a timeout has no message."""
    if isinstance(error, FileNotFoundError) and error.__cause__:
        return _cause(error.__cause__)
    return "the server stopped answering" if isinstance(error, TimeoutError) else str(error) or repr(error)


def _walk(root: Path) -> Iterator[tuple[Path, list[str], list[str]]]:
    """Follows links, as TED-LIUM needs. Passes over hidden files."""
    for folder, folders, names in os.walk(os.path.abspath(root), followlinks=True):  # noqa: PTH100 (keeps link names)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield Path(folder), folders, sorted(name for name in names if not name.startswith("."))
