"""Where the processes of one job leave their entries, for the index's one writer to take in."""

import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from paratok.retrieval.store.catalogue import Entry
from paratok.retrieval.store.recording import AudioFile
from paratok.storage.outputs import atomic_output


class Inbox:
    """What a stopped job left here is not encoded again."""

    def __init__(self, index: Path) -> None:
        self.folder = index / "inbox"
        self.waiting: dict[tuple[bytes, int, int], tuple[pa.Table, int]] = {}
        for path in self.folder.glob("*.arrow"):
            try:
                table = self._map(path.name)
            except pa.ArrowInvalid:  # cut short by a power failure
                continue
            if tuple(table.column_names) != Entry._fields:  # from a job of an older format
                continue
            keys = zip(*(table[column].to_pylist() for column in ("path", "size", "changed")), strict=True)
            self.waiting |= {key: (table, row) for row, key in enumerate(keys)}

    def __contains__(self, file: AudioFile) -> bool:
        return _key(file) in self.waiting

    def __getitem__(self, file: AudioFile) -> Entry:
        table, row = self.waiting[_key(file)]
        return Entry(**table.slice(row, 1).to_pylist()[0])

    def post(self, entries: list[Entry]) -> str:
        table = pa.table({name: [getattr(entry, name) for entry in entries] for name in Entry._fields})
        name = f"{uuid.uuid4().hex}.arrow"
        with (
            atomic_output(self.folder / name) as draft,
            draft.open("wb") as file,
            pa.ipc.new_file(file, table.schema) as out,
        ):
            out.write_table(table)
        return name

    def read(self, name: str) -> Iterator[Entry]:
        return (Entry(**row) for row in self._map(name).to_pylist())

    def clear(self) -> None:
        self.waiting.clear()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _map(self, name: str) -> pa.Table:
        with pa.memory_map(str(self.folder / name)) as file:
            return pa.ipc.open_file(file).read_all()


def _key(file: AudioFile) -> tuple[bytes, int, int]:
    return bytes(file.path), file.size, file.changed
