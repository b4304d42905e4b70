"""Linked folders. An index holds real paths, but people remove recordings by the paths that they indexed."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from paratok.retrieval.store.catalogue import as_path
from paratok.retrieval.store.recording import canonical
from paratok.retrieval.store.writer import Writer


def note_links(writer: Writer, paths: Iterable[Path]) -> None:
    """Those on the way to these files, since a link may be gone by the time that its recordings are removed."""
    folders = {folder for parent in {path.absolute().parent for path in paths} for folder in (parent, *parent.parents)}
    links = [(bytes(_place(folder)), bytes(canonical(folder))) for folder in folders if os.path.islink(folder)]  # noqa: PTH114
    writer.db.executemany("INSERT OR REPLACE INTO links VALUES (?, ?)", links)


def reached_through(writer: Writer, path: Path) -> set[int]:
    """The recordings at a path or under it, also through links: those that were noted, and those that are there now."""
    noted = [(as_path(link), as_path(target)) for link, target in writer.db.execute("SELECT * FROM links")]
    real, place = canonical(path), _place(path)
    places = [real, *(target / place.relative_to(link) for link, target in noted if place.is_relative_to(link))]
    for folder in places:  # which grows
        for link, target in [*noted, *_links_in(folder)]:
            # A link that leads back up would take the rest of the archive with it.
            if link.is_relative_to(folder) and target not in places and not real.is_relative_to(target):
                places.append(target)
    return set().union(*map(writer.under, places))


def _place(link: Path) -> Path:
    return Path(os.path.realpath(link.parent), link.name)


def _links_in(folder: Path) -> Iterator[tuple[Path, Path]]:
    for parent, names, _ in os.walk(folder):
        names[:] = [name for name in names if not name.startswith(".")]
        yield from ((path, canonical(path)) for name in names if (path := Path(parent, name)).is_symlink())
