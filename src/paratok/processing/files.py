"""Outputs that are whole or absent, and never silently overwritten."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from paratok.errors import InputError, printable

EXAMPLES = Path(__file__).parent.parent / "examples"  # the recordings that ship with the package
STAGING = ".paratok-"  # starts the name of a folder that holds an unfinished output


@contextmanager
def atomic_output(path: str | os.PathLike, overwrite: bool = False) -> Iterator[Path]:
    """Yields a path that does not exist yet. The file or folder made there moves to `path` if the block succeeds.

    An empty folder at `path` counts as absent. A link is followed, so the output lands on the disk that it points to.
    """
    target = Path(os.path.realpath(path))
    try:
        _check_free(target, path, overwrite)
        target.parent.mkdir(parents=True, exist_ok=True)
        staging = TemporaryDirectory(prefix=STAGING, dir=target.parent)
    except OSError as error:
        raise InputError(f"{printable(path)}: cannot be written ({error.strerror})") from error
    with staging:
        draft = Path(staging.name, target.name)
        yield draft
        _check_free(target, path, overwrite)  # again: another job may have finished first
        _move(draft, target, path)


class Outputs(ExitStack):
    """The files of one job. None appears until the job has succeeded, and none replaces an input or another."""

    def __init__(self, inputs: Sequence[str | Path], overwrite: bool = False) -> None:
        super().__init__()
        self.inputs, self.overwrite = inputs, overwrite
        self.paths: list[Path] = []

    def open(self, path: Path) -> IO[bytes]:
        if path.is_dir():
            raise InputError(f"{printable(path)}: is a folder; give the name of a file")
        if os.path.realpath(path) in map(os.path.realpath, [*self.paths, *(self.inputs if path.exists() else [])]):
            raise InputError(f"{printable(path)}: is already an input or an output of this job")
        self.paths.append(path)
        return self.enter_context(self.enter_context(atomic_output(path, self.overwrite)).open("wb"))


def _check_free(target: Path, shown: object, overwrite: bool) -> None:
    if not target.exists() or (target.is_dir() and not any(target.iterdir())):
        return
    if not (target.is_file() or target.is_dir()):
        raise InputError(f"{printable(shown)}: is a device or a pipe, not a file")
    if not overwrite:
        raise InputError(f"{printable(shown)}: already exists; choose another path, or remove it")


def _move(draft: Path, target: Path, shown: object) -> None:
    if not target.exists() or (draft.is_file() and target.is_file()):
        draft.replace(target)
    elif draft.is_dir() != target.is_dir():
        raise InputError(f"{printable(shown)}: a file and a folder cannot replace each other")
    elif not any(target.iterdir()):  # filled, not replaced: it may be the shell's working directory
        for entry in list(draft.iterdir()):
            entry.rename(target / entry.name)
    else:
        target.rename(draft.with_name(f"{draft.name}.old"))  # deleted with the staging folder
        draft.rename(target)
