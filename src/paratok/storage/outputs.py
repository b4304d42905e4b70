"""Outputs that are whole or absent, and never silently overwritten."""

import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from filelock import FileLock

from paratok.errors import InputError, printable

EXAMPLES = Path(__file__).parent.parent / "examples"  # the recordings that ship with the package
STAGING = ".paratok-"  # starts the name of a folder that holds an unfinished output
LOCK, REPLACED = ".in-use", ".replaced"  # in such a folder
LOCKING_SECONDS = 60  # for which a new one may be about to be locked


@contextmanager
def atomic_output(path: str | os.PathLike, overwrite: bool = False) -> Iterator[Path]:
    """Yields a path that does not exist yet. The file or folder made there moves to `path` if the block succeeds.

    An empty folder at `path` counts as absent. A link is followed, so the output lands on the disk that it points to.
    """
    target = Path(os.path.realpath(path))
    with ExitStack() as stack:
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            clear_abandoned(target.parent)
            _check_free(target, path, overwrite)
            staging = Path(stack.enter_context(TemporaryDirectory(prefix=STAGING, dir=target.parent)))
        except OSError as error:
            raise InputError(f"{printable(path)}: cannot be written ({error.strerror})") from error
        with suppress(OSError, NotImplementedError):  # a disk without locks
            stack.enter_context(FileLock(staging / LOCK))
        yield (draft := staging / target.name)
        _check_free(target, path, overwrite)  # again: another job may have finished first
        _sync(draft, *draft.rglob("*"))  # or a power failure could leave empty files under the finished name
        _move(draft, target, path)
        _sync(target.parent)


def clear_abandoned(folder: Path) -> None:
    """Removes the unfinished outputs of jobs that were killed. A living job holds the lock of its own."""
    for staging in folder.glob(f"{STAGING}*"):
        with suppress(OSError, NotImplementedError):  # in use, or another user's
            is_blank = all(entry.name == LOCK for entry in staging.iterdir())
            if staging.is_symlink() or (is_blank and time.time() - staging.stat().st_mtime < LOCKING_SECONDS):
                continue
            FileLock(staging / LOCK, timeout=0).acquire().lock.release()
            for earlier in staging.glob(f"{REPLACED}/*"):  # killed between moving a result aside and replacing it
                if not (folder / earlier.name).exists():
                    earlier.rename(folder / earlier.name)
            shutil.rmtree(staging)


class Outputs(ExitStack):
    """The files of one job. None appears until the job has succeeded, and none replaces an input or another."""

    def __init__(self, inputs: Sequence[str | Path], overwrite: bool = False) -> None:
        super().__init__()
        self.inputs, self.overwrite = inputs, overwrite
        self.paths: list[Path] = []

    def open(self, path: Path) -> IO[bytes]:
        if path.is_dir():
            raise InputError(f"{printable(path)}: is a folder; give the name of a file")
        if self._is_taken(path):
            raise InputError(f"{printable(path)}: is already an input or an output of this job")
        self.paths.append(path)
        return self.enter_context(self.enter_context(atomic_output(path, self.overwrite)).open("wb"))

    def outdate(self, path: Path) -> None:
        """Removes, if the job succeeds, a companion of the output that it replaces."""
        if self.overwrite and path.is_file() and not self._is_taken(path):
            self.push(lambda failure, *_: None if failure else path.unlink(missing_ok=True))

    def _is_taken(self, path: Path) -> bool:
        return os.path.realpath(path) in map(os.path.realpath, [*self.paths, *(self.inputs if path.exists() else [])])


def _sync(*paths: Path) -> None:
    for path in paths:
        is_file = path.is_file()
        with nullcontext() if is_file else suppress(OSError):  # Windows and some network disks cannot sync a folder
            descriptor = os.open(path, os.O_RDWR if is_file and os.name == "nt" else os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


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
        (aside := draft.with_name(REPLACED)).mkdir()  # deleted with the staging folder
        target.rename(aside / target.name)
        draft.rename(target)
