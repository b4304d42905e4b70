"""A corpus's text files, which are read in many places under one choice of encoding."""

import io
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from pathlib import Path

from paratok.storage.delimited import check_encoding, decode_file

NAMED_FILES = 3  # of those whose encoding was assumed; the rest are counted

_decoder: ContextVar[Callable[[Path], str]] = ContextVar("decoder")


def read_text(path: Path) -> str:
    return _decoder.get(partial(decode_file, say=logging.getLogger(__name__).warning))(path)


def read_lines(path: Path) -> list[str]:
    return list(io.StringIO(read_text(path)))


@contextmanager
def text_encoding(encoding: str | None, say: Callable[[str], None]) -> Iterator[None]:
    """Within it, files that are not Unicode are read in `encoding`. Without one, `say` hears what was assumed."""
    check_encoding(encoding)
    said: set[str] = set()

    def once(line: str) -> None:
        if line not in said and len(said) < NAMED_FILES:
            say(line)
        said.add(line)

    token = _decoder.set(partial(decode_file, encoding=encoding, say=once))
    try:
        yield
    finally:
        _decoder.reset(token)
        if len(said) > NAMED_FILES:
            say(f"In all, {len(said)} files were not Unicode.")
