"""Changing an index's folder. The catalogue holds the truth; shard files are derived from it, and never edited."""

import hashlib
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from paratok.errors import InputError
from paratok.retrieval.catalogue import Entry, as_path, follow_move, pack_shard, transaction
from paratok.retrieval.reader import map_shard, shard_file
from paratok.retrieval.recording import AudioFile
from paratok.retrieval.shard import has_room

COMMIT_INTERVAL = 1.0  # Seconds. A commit for each short file would wait on the disk longer than on the model.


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
        """Refuses a damaged catalogue, and marks damaged shard files to be packed again."""
        (verdict,) = self.db.execute("PRAGMA integrity_check(1)").fetchone()
        if verdict != "ok":
            raise sqlite3.DatabaseError(verdict.splitlines()[-1])
        for digest in self._digests():
            if map_shard(self.folder, digest) is None:
                self.db.execute("UPDATE shards SET digest = NULL WHERE digest = ?", (digest,))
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
        """Whether the file's tokens are in the index already. A file that was only touched or renamed is noted anew."""
        path = bytes(file.path)
        entry = self.db.execute("SELECT size, changed FROM recordings WHERE path = ?", (path,)).fetchone()
        if entry == (file.size, file.changed):
            return True
        twin = self._twin(file)
        if twin is not None:
            self.db.execute("DELETE FROM recordings WHERE path = ? AND id != ?", (path, twin))
            self.db.execute("UPDATE recordings SET path = ?, changed = ? WHERE id = ?", (path, file.changed, twin))
            self._commit_if_due()
        return twin is not None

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
        shard, size = self.db.execute("SELECT max(id), runs FROM shards").fetchone()
        if shard is None or not has_room(size, entry.runs):
            self.pack()
            shard = (shard or 0) + 1
        self.db.execute("DELETE FROM recordings WHERE path = ?", (entry.path,))
        self.db.execute("INSERT OR IGNORE INTO shards VALUES (?, 0, NULL)", (shard,))
        self.db.execute("INSERT INTO recordings VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", (*entry[:5], shard, *entry[5:]))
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
        """Commits, writes the file of each shard that has changed, and deletes the files that are out of date."""
        self.db.commit()
        # A commit waits for every search in progress, so none can still be about to open one of these.
        current = {shard_file(self.folder, digest) for digest in self._digests()}
        for file in set(self.folder.glob("shards/*.npy")) - current:
            with suppress(PermissionError):  # Windows keeps a file that is mapped; a later run deletes it
                file.unlink()
        for (shard,) in self.db.execute("SELECT id FROM shards WHERE digest IS NULL").fetchall():
            content = pack_shard(self.db, shard).serialize()
            digest = hashlib.sha256(content).hexdigest()
            _write_durably(shard_file(self.folder, digest), content)
            self.db.execute("UPDATE shards SET digest = ? WHERE id = ?", (digest, shard))
            self.db.commit()

    def _digests(self) -> list[str]:
        return [digest for (digest,) in self.db.execute("SELECT digest FROM shards WHERE digest IS NOT NULL")]

    def _commit_if_due(self) -> None:
        if time.monotonic() - self.committed >= COMMIT_INTERVAL:
            self.db.commit()
            self.committed = time.monotonic()


def _write_durably(path: Path, content: bytes) -> None:
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
