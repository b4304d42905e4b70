"""A prepared dataset on disk: Parquet shards under data/, and a card that lists them."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import datasets
import pyarrow as pa
import pyarrow.parquet as pq
from huggingface_hub import DatasetCard

from paratok.corpora.schema import FEATURES, SPLITS
from paratok.errors import InputError

FORMAT = 1
# Only the audio feature is named, and the rest inferred: the names of list features differ between `datasets` releases.
SCHEMA = FEATURES.arrow_schema.with_metadata(
    {"huggingface": json.dumps({"info": {"features": {"audio": {"_type": "Audio", "decode": False}}}})}
)
ROW_GROUP_BYTES = 4 << 20  # what a writer or a streaming reader holds at once
SHARD_BYTES = 500 << 20


def open_prepared(name: str | Path, split: str | None = None) -> datasets.Dataset:
    """One split of a prepared dataset, from a folder or the Hub; or all of its splits in turn."""
    splits = open_splits(name)
    if split is None:
        return datasets.concatenate_datasets(list(splits.values()))
    if split not in splits:
        raise InputError(f"{name}: has no {split} split, only {' and '.join(splits)}")
    return splits[split]


def open_splits(name: str | Path) -> dict[str, datasets.Dataset]:
    local = isinstance(name, Path) or Path(name).exists() or str(name).count("/") != 1
    try:
        card = DatasetCard((Path(name) / "README.md").read_text("utf-8")) if local else DatasetCard.load(name)
        version = card.data.to_dict()["paratok_format"]
    except (KeyError, OSError, ValueError) as error:
        where = "" if local else ", here or on the Hub"
        raise InputError(f"{name}: is not a prepared dataset{where}; `paratok prepare` makes one") from error
    if version > FORMAT:
        raise InputError(f"{name}: has format {version}, and this release reads up to {FORMAT}; upgrade paratok")
    # Absolute, since a folder named "json" or "parquet" would be taken for the loader of that name.
    return dict(datasets.load_dataset(str(Path(name).absolute() if local else name)))


@dataclass
class Tally:
    """What a split holds."""

    utterances: int = 0
    timed: int = 0
    seconds: float = 0.0
    speakers: set[str] = field(default_factory=set)

    def __str__(self) -> str:
        counts = _count(self.utterances, "utterance"), _count(len(self.speakers - {""}), "speaker")
        return f"{counts[0]} ({self.timed} with times), {self.seconds / 3600:.2f} h, {counts[1]}"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


class SplitWriter:
    """Appends rows to the shards of one split, a row group at a time."""

    def __init__(self, folder: Path, split: str) -> None:
        self.folder, self.split = folder, split
        self.tally = Tally()
        self.rows: list[dict[str, Any]] = []
        self.shard: pq.ParquetWriter | None = None
        self.shards = self.row_bytes = self.shard_bytes = 0

    def add(self, row: dict[str, Any]) -> None:
        self.rows.append(row)
        self.row_bytes += len(row["audio"]["bytes"])
        self.tally.utterances += 1
        self.tally.timed += bool(row["words"] or row["phones"])
        self.tally.seconds += row["duration"]
        self.tally.speakers.add(row["speaker"])
        if self.row_bytes >= ROW_GROUP_BYTES:
            self._flush()
        if self.shard_bytes >= SHARD_BYTES:
            self.close()

    def close(self) -> None:
        if self.rows:
            self._flush()
        if self.shard:
            self.shard.close()
        self.shard, self.shard_bytes = None, 0

    def _flush(self) -> None:
        if self.shard is None:
            self.shard = pq.ParquetWriter(self.folder / f"{self.split}-{self.shards:05}.parquet", SCHEMA)
            self.shards += 1
        self.shard.write_table(pa.Table.from_pylist(self.rows, SCHEMA))
        self.shard_bytes += self.row_bytes
        self.rows, self.row_bytes = [], 0


def write_rows(rows: Iterable[tuple[str, dict[str, Any]]], folder: Path) -> tuple[dict[str, Tally], list[str]]:
    """Writes (split, row) pairs under `folder`. Returns the tally of each split that has rows, and the phone set."""
    (folder / "data").mkdir(parents=True)
    phones: set[str] = set()
    with ExitStack() as stack:
        writers = {split: stack.enter_context(closing(SplitWriter(folder / "data", split))) for split in SPLITS}
        for split, row in rows:
            writers[split].add(row)
            phones.update(phone["phone"] for phone in row["phones"])
    for shard in list((folder / "data").iterdir()):
        # datasets keys its cache on the card, which names the shards: new content must mean new names.
        with shard.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        shard.rename(shard.with_stem(f"{shard.stem}-{digest[:12]}"))
    return {split: writer.tally for split, writer in writers.items() if writer.tally.utterances}, sorted(phones)
