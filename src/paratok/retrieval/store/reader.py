"""Reading an index's folder."""

import hashlib
import os
import sqlite3
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from paratok.contract import Description
from paratok.errors import InputError
from paratok.projection import BITS, sketch_step
from paratok.retrieval.matching.shard import Shard
from paratok.retrieval.ranking import Archive
from paratok.retrieval.store.catalogue import as_path, decompress, follow_move, read_projection, unpack_choices, version
from paratok.retrieval.store.recording import Recording, canonical

ROW_BYTES = BITS // 8


def shard_file(folder: Path, digest: str) -> Path:
    return folder / "shards" / f"{digest}.npy"


def sketch_file(folder: Path, digest: str) -> Path:
    return folder / "sketches" / f"{digest}.bits"


def map_file(path: Path) -> memoryview | None:
    try:  # Arrow's maps, unlike Python's, hold no file descriptor, and an index may have thousands.
        with pa.memory_map(str(path)) as file:
            return memoryview(file.read_buffer()).toreadonly()
    except FileNotFoundError:
        return None


def map_whole(path: Path) -> memoryview | None:
    """A file that is named by its hash, or None if it is missing or damaged."""
    content = map_file(path)
    return content if content is not None and hashlib.sha256(content).hexdigest() == path.stem else None


def map_sketch(folder: Path, digest: str, rows: int) -> np.ndarray:
    """Only its size is checked: any bits are safe to compare, and hashing them would take most of a search."""
    content = map_file(path := sketch_file(folder, digest))
    if content is None or len(content) != rows * ROW_BYTES:
        raise InputError(f"{path}: is damaged or missing; index the recordings again, or run `paratok index {folder}`")
    return np.frombuffer(content, np.uint8).reshape(rows, ROW_BYTES)


def pack_shard(db: sqlite3.Connection, folder: Path, shard: int) -> Shard:
    """From the catalogue, and from the shard's last file of sketches."""
    rows = db.execute("SELECT id, tokens FROM recordings WHERE shard = ? ORDER BY id", (shard,))
    runs = {number: decompress(tokens) for number, tokens in rows}
    about = "SELECT sketched, sketch_digest, sketch_rows FROM shards WHERE id = ?"
    sketched, digest, size = db.execute(about, (shard,)).fetchone() if version(db) > 1 else (False, None, 0)
    if not sketched:
        return Shard.pack(runs)
    packed = map_sketch(folder, digest, size) if digest else np.empty((0, ROW_BYTES), np.uint8)
    places = "SELECT first, rows, bits FROM sketches JOIN recordings ON recording = id WHERE shard = ? ORDER BY id"
    sketches = [
        packed[first : first + count] if bits is None else np.frombuffer(bits, np.uint8).reshape(-1, ROW_BYTES)
        for first, count, bits in db.execute(places, (shard,))
    ]
    return Shard.pack(runs, sketches)


class ArchiveCache:
    """Maps and checks each shard's files once, when a search first needs them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.mapped: dict[tuple, Shard] = {}
        self.archive: tuple[list[tuple], Archive] | None = None

    def current(self, db: sqlite3.Connection, description: Description) -> Archive:
        """The shards as this transaction sees them. One that has no file yet is packed in memory."""
        sketches = "sketch_digest, sketch_rows" if version(db) > 1 else "NULL, NULL"
        listed = db.execute(f"SELECT id, digest, {sketches} FROM shards ORDER BY id").fetchall()
        if (kept := self.archive) and kept[0] == listed and all(digest for _, digest, _, _ in listed):
            return kept[1]
        self.mapped = {row: self.mapped.get(row) or self._map(*row[1:]) for row in listed if row[1]}
        shards = [self.mapped.get(row) or pack_shard(db, self.folder, row[0]) for row in listed]
        archive = Archive(shards, description, read_projection(db))
        step = sketch_step(description.frame_rate)
        for shard in shards:
            if shard.sketch is not None and (
                not archive.projection or len(shard.sketch) != shard.sketch_starts(step)[-1]
            ):
                raise sqlite3.DatabaseError("its sketches do not fit its tokens")
        self.archive = listed, archive
        return archive

    def _map(self, digest: str, sketch_digest: str | None, rows: int) -> Shard:
        """The kernels check no bounds, so no byte of the tokens is trusted unchecked."""
        if (content := map_whole(path := shard_file(self.folder, digest))) is None:
            raise InputError(f"{path}: is damaged or missing; `paratok index {self.folder}` rebuilds it")
        return replace(
            Shard.view(content), sketch=map_sketch(self.folder, sketch_digest, rows) if sketch_digest else None
        )


def read_recordings(db: sqlite3.Connection, folder: Path, clause: str, *values: object) -> list[Recording]:
    columns = f"home, path, duration, size, changed, content, {'choices' if version(db) > 2 else 'NULL'}"
    rows = db.execute(f"SELECT {columns} FROM about, recordings r {clause}", values)
    found = []
    for home, stored, duration, size, changed, content, choices in rows:
        path = follow_move(as_path(stored), as_path(home), folder)
        found.append(Recording(path, duration, size, changed, content, unpack_choices(choices)))
    return found


def find_recording(db: sqlite3.Connection, folder: Path, number: int) -> Recording:
    # SQLite has no checksums, but looking the path up again compares it with its copy in the unique index.
    clause = "WHERE id = ? AND id = (SELECT id FROM recordings WHERE path = r.path)"
    if not (found := read_recordings(db, folder, clause, number)):
        raise sqlite3.DatabaseError("a recording's entry is unreadable")
    return found[0]


def find_path(db: sqlite3.Connection, folder: Path, name: str) -> tuple[int, Recording] | None:
    """The number and the entry of a file that the index holds unchanged."""
    path, home = canonical(Path(name)), as_path(db.execute("SELECT home FROM about").fetchone()[0])
    before_move = [] if home == folder else [Path(os.path.normpath(home / os.path.relpath(path, folder)))]
    for stored in [path, *before_move]:
        for (number,) in db.execute("SELECT id FROM recordings WHERE path = ?", (bytes(stored),)):
            recording = find_recording(db, folder, number)
            if recording.path == path and not recording.fault():
                return number, recording
    return None


def is_superseded(db: sqlite3.Connection, folder: Path, recording: Recording) -> bool:
    """Whether its file is gone, and a copy's entry stands in for it: one that is at hand, or else the latest."""
    if os.path.lexists(recording.path) or not recording.path.is_absolute():
        return False
    twins = read_recordings(db, folder, "WHERE size = ? AND content = ? ORDER BY id", recording.size, recording.content)
    return twins[-1].path != recording.path or any(os.path.lexists(twin.path) for twin in twins)
