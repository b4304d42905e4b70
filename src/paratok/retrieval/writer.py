"""Changing an index's folder. The catalogue says what it holds; the files that it names are never edited."""

import hashlib
import os
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import accumulate
from pathlib import Path

import filelock
import numpy as np

from paratok.errors import InputError
from paratok.inference.projection import Projection
from paratok.retrieval.catalogue import UPGRADE, Entry, as_path, follow_move, is_current, transaction
from paratok.retrieval.reader import ROW_BYTES, map_whole, pack_shard, shard_file, sketch_file
from paratok.retrieval.recording import AudioFile
from paratok.retrieval.shard import has_room

COMMIT_INTERVAL = 1.0  # Seconds. A commit for each short file would wait on the disk longer than on the model.
IN_SHARD = "SELECT id FROM recordings WHERE shard = ?"


@contextmanager
def writing(folder: Path) -> Iterator["Writer"]:
    """The index's only writer. The operating system drops the lock if the process dies."""
    with transaction(folder) as db:
        db.rollback()  # or this connection would hold up the commits of a writer that is at work
        try:
            lock = filelock.FileLock(folder / "writer.lock", timeout=0).acquire()
        except filelock.Timeout:
            raise InputError(f"{folder}: another process is writing to it; try again when that has finished") from None
        with lock:
            writer = Writer(folder, db)
            writer.check()
            writer.follow_move()
            yield writer
            writer.pack()


class Writer:
    def __init__(self, folder: Path, db: sqlite3.Connection) -> None:
        self.folder, self.db, self.committed = folder, db, time.monotonic()
        db.execute("PRAGMA cache_spill = OFF")  # a spill locks searches out until the next commit
        db.execute("PRAGMA secure_delete = ON")  # removed speech leaves no tokens behind

    def check(self) -> None:
        """Refuses a damaged catalogue, and upgrades an old one. A shard with a damaged file is packed again."""
        (verdict,) = self.db.execute("PRAGMA integrity_check(1)").fetchone()
        if verdict != "ok":
            raise sqlite3.DatabaseError(verdict.splitlines()[-1])
        if not is_current(self.db):
            self.db.executescript(UPGRADE)
        for shard, digest, sketch in self.db.execute("SELECT id, digest, sketch_digest FROM shards").fetchall():
            if digest and map_whole(shard_file(self.folder, digest)) is None:
                self.db.execute("UPDATE shards SET digest = NULL WHERE id = ?", (shard,))
            if sketch and map_whole(sketch_file(self.folder, sketch)) is None:  # only the audio can bring it back
                self.db.execute("UPDATE shards SET sketched = 0, sketch_digest = NULL WHERE id = ?", (shard,))
                self.db.execute(f"DELETE FROM sketches WHERE recording IN ({IN_SHARD})", (shard,))
        self.db.commit()

    def keep(self, projection: Projection) -> None:
        self.db.execute(
            "UPDATE about SET projection = ? WHERE projection IS NULL", (zlib.compress(projection.serialize()),)
        )
        self.db.commit()

    def follow_move(self) -> None:
        """After the index has moved, records where it and its recordings are now."""
        home = as_path(self.db.execute("SELECT home FROM about").fetchone()[0])
        if home != self.folder:
            self.db.create_function("moved", 1, lambda path: bytes(follow_move(as_path(path), home, self.folder)))
            self.db.execute("UPDATE OR IGNORE recordings SET path = moved(path)")
            self.db.execute("UPDATE about SET home = ?", (bytes(self.folder),))
            self.db.commit()

    def knows(self, file: AudioFile) -> bool:
        """Whether the file's tokens and sketch are in the index. One that was only touched or renamed is noted anew."""
        path = bytes(file.path)
        entry = self.db.execute("SELECT size, changed FROM recordings WHERE path = ?", (path,)).fetchone()
        if entry == (file.size, file.changed):
            return has_sketch(self.db, file)
        twin = self._twin(file)
        if twin is not None:
            self.db.execute("DELETE FROM recordings WHERE path = ? AND id != ?", (path, twin))
            self.db.execute("UPDATE recordings SET path = ?, changed = ? WHERE id = ?", (path, file.changed, twin))
            self._commit_if_due()
        return twin is not None and has_sketch(self.db, file)

    def _twin(self, file: AudioFile) -> int | None:
        """The entry with this file's bytes and either its path or a path that is gone."""
        if not self.db.execute("SELECT 1 FROM recordings WHERE size = ?", (file.size,)).fetchone():
            return None
        rows = self.db.execute(
            "SELECT path, id FROM recordings WHERE size = ? AND content = ?", (file.size, file.content)
        )
        twins = {as_path(path): number for path, number in rows if as_path(path).is_absolute()}  # no dataset's rows
        return twins.get(file.path) or next((twins[path] for path in twins if not os.path.lexists(path)), None)

    def put(self, entry: Entry) -> None:
        """Adds a recording, in place of any at its path."""
        shard, size, sketched = self.db.execute("SELECT max(id), runs, sketched FROM shards").fetchone()
        if not sketched or not has_room(size, entry.runs):
            self.pack()
            shard = (shard or 0) + 1
        self.db.execute("DELETE FROM recordings WHERE path = ?", (entry.path,))
        self.db.execute("INSERT OR IGNORE INTO shards (id, runs, sketched) VALUES (?, 0, 1)", (shard,))
        row = *entry[:5], shard, entry.runs, entry.tokens
        number = self.db.execute("INSERT INTO recordings VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", row).lastrowid
        self.db.execute(
            "INSERT INTO sketches VALUES (?, NULL, ?, ?)", (number, len(entry.sketch) // ROW_BYTES, entry.sketch)
        )
        self._commit_if_due()

    def under(self, path: Path) -> set[int]:
        """The recording at a path, or those in it."""
        inside = bytes(path / "_")[:-1]
        bounds = bytes(path), inside, inside[:-1] + bytes([inside[-1] + 1])
        rows = self.db.execute("SELECT id FROM recordings WHERE path = ? OR (path >= ? AND path < ?)", bounds)
        return {number for (number,) in rows}

    def remove(self, numbers: set[int]) -> None:
        self.db.executemany("DELETE FROM recordings WHERE id = ?", zip(numbers, strict=True))

    def pack(self) -> None:
        """Commits, writes the files of each shard that has changed, and deletes the files that are out of date."""
        self.db.commit()
        self._sweep()
        for (number,) in self.db.execute("SELECT id FROM shards WHERE digest IS NULL").fetchall():
            shard = pack_shard(self.db, self.folder, number)
            digest = _store(partial(shard_file, self.folder), shard.serialize())
            self.db.execute("UPDATE shards SET digest = ? WHERE id = ?", (digest, number))
            if shard.sketch is not None:
                self._move_sketches(number, shard.sketch)
            self.db.commit()
            self._sweep()

    def _move_sketches(self, shard: int, sketch: np.ndarray) -> None:
        about = _store(partial(sketch_file, self.folder), sketch.tobytes()), len(sketch), shard
        self.db.execute("UPDATE shards SET sketch_digest = ?, sketch_rows = ? WHERE id = ?", about)
        sizes = f"SELECT recording, rows FROM sketches WHERE recording IN ({IN_SHARD}) ORDER BY recording"
        numbers, rows = zip(*self.db.execute(sizes, (shard,)), strict=True)
        # Deleted and inserted again, as SQLite would not give back the room that shrunken rows leave.
        self.db.execute(f"DELETE FROM sketches WHERE recording IN ({IN_SHARD})", (shard,))
        places = zip(numbers, accumulate(rows, initial=0), rows, strict=False)
        self.db.executemany("INSERT INTO sketches VALUES (?, ?, ?, NULL)", places)

    def _sweep(self) -> None:
        """A commit waits for every search in progress, so none can still be about to open one of these files."""
        current = {digest for row in self.db.execute("SELECT digest, sketch_digest FROM shards") for digest in row}
        for file in [*self.folder.glob("shards/*.npy"), *self.folder.glob("sketches/*.bits")]:
            if file.stem not in current:
                with suppress(PermissionError):  # Windows keeps a file that is mapped; a later run deletes it
                    file.unlink()

    def _commit_if_due(self) -> None:
        if time.monotonic() - self.committed >= COMMIT_INTERVAL:
            self.db.commit()
            self.committed = time.monotonic()


def has_sketch(db: sqlite3.Connection, file: AudioFile) -> bool:
    found = db.execute("SELECT 1 FROM recordings JOIN sketches ON recording = id WHERE path = ?", (bytes(file.path),))
    return bool(found.fetchone())


def _store(place: Callable[[str], Path], content: bytes) -> str:
    """Writes a file durably under its hash, and returns that. One that is there already may be in use, and stays."""
    digest = hashlib.sha256(content).hexdigest()
    if map_whole(path := place(digest)) is None:
        path.parent.mkdir(exist_ok=True)
        with path.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    return digest
