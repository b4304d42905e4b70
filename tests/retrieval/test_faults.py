"""Kills, full disks, second writers and damage."""

import multiprocessing
import random
import shutil
import signal
import sqlite3
import sys
import time
from contextlib import closing

import pytest

from paratok.errors import InputError
from paratok.retrieval.index import Index
from paratok.retrieval.store import catalogue, writer

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and resource limits")

# Small shards and a commit for each file, so that much of a run is spent in the steps that must be safe.
INDEXER = """
import resource, sys
from paratok.errors import InputError
from paratok.retrieval import index
from paratok.retrieval.matching import shard
from paratok.retrieval.store import writer

shard.SHARD_RUNS, writer.COMMIT_INTERVAL = 250, 0
resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
try:
    for _ in index.Index(path, model, precision="float32").update(files):
        pipe.send("step")
except InputError as error:
    pipe.send(str(error))
    sys.exit(1)
"""


def start_indexer(path, model, files, room=2**40):
    """A real process, forked from one that has done the slow imports."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["paratok.retrieval.index", "transformers.models.wav2vec2.modeling_wav2vec2"])
    ours, pipe = context.Pipe(duplex=False)
    values = {"path": path, "model": model, "files": files, "room": room, "pipe": pipe}
    process = context.Process(target=exec, args=(INDEXER, values))
    process.start()
    pipe.close()
    return process, ours


def contents(path):
    with catalogue.transaction(path) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return set(db.execute("SELECT path, duration, tokens FROM recordings"))


def assert_whole(path, reference):
    """The index opens, holds only whole files, and finds each of them."""
    assert contents(path) <= contents(reference.path)
    index = Index(path, precision="float32")
    index.tokenizer = reference.tokenizer
    held = {recording.path for recording in index.recordings()}
    hits = index.search(f"{reference.recordings()[0].path}#t=0,0.1", top=10_000, min_score=0)
    assert {hit.path for hit in hits} == held


@pytest.fixture
def files(tmp_path, record):
    # One length, so that the tokens do not depend on how a run happened to batch the files.
    return [record(tmp_path / "many" / f"{seed:03}.wav", seed, seconds=1) for seed in range(100)]


@pytest.fixture
def reference(tmp_path, tiny_model, files):
    index = Index(tmp_path / "reference", tiny_model, precision="float32")
    index.add(files)
    return index


@posix
def test_a_kill_at_any_moment_loses_nothing_that_was_done(tmp_path, tiny_model, files, reference):
    path, chance, sizes = tmp_path / "index", random.Random(0), [0]
    for attempt in range(14):
        process, pipe = start_indexer(path, tiny_model, files)
        if attempt < 3:  # while the index is being made
            time.sleep(chance.uniform(0, 0.3))
        else:
            for _ in range(min(sizes[-1] + chance.randint(1, 3), len(files))):
                assert pipe.recv() == "step"
            time.sleep(chance.uniform(0, 0.005))
        process.kill()
        process.join()
        assert process.exitcode in (0, -signal.SIGKILL)
        if path.exists():
            assert_whole(path, reference)
            sizes.append(len(contents(path)))
    assert sizes == sorted(sizes) and len(set(sizes)) > 2
    assert Index(path, precision="float32").add(files)["unchanged"] == sizes[-1]
    assert contents(path) == contents(reference.path)
    with catalogue.transaction(path) as db:
        assert {file.stem for file in path.glob("shards/*")} == {d for (d,) in db.execute("SELECT digest FROM shards")}


@posix
@pytest.mark.parametrize("room", [1_000, 20_000, 45_000])
def test_a_full_disk_stops_a_run_and_the_next_carries_on(tmp_path, tiny_model, files, reference, room):
    index = Index(tmp_path / "index", tiny_model, precision="float32")
    index.add(files[:5])
    process, pipe = start_indexer(index.path, tiny_model, files, room)
    while (message := pipe.recv()) == "step":
        pass
    process.join()
    assert "the next run carries on" in message
    assert_whole(index.path, reference)
    assert 5 <= len(index.recordings()) < len(files)
    index.add(files)
    assert contents(index.path) == contents(reference.path)


@posix
def test_a_full_disk_leaves_no_half_made_index(tmp_path, tiny_model, audio):
    process, pipe = start_indexer(tmp_path / "new" / "index", tiny_model, [audio / "0.wav"], room=20_000)
    assert "too large" in pipe.recv()
    process.join()
    assert not list((tmp_path / "new").iterdir())


@posix
def test_searching_while_another_process_indexes(tmp_path, tiny_model, files, reference):
    process, pipe = start_indexer(tmp_path / "index", tiny_model, files)
    pipe.recv()
    index, seen = Index(tmp_path / "index"), []
    index.tokenizer = reference.tokenizer
    while process.is_alive() or len(seen) < 2:
        hits = index.search(f"{files[0]}#t=0,0.1", top=10_000, min_score=0)
        seen.append(len({hit.path for hit in hits}))
        assert hits[0].score == pytest.approx(1)
    assert process.exitcode == 0 and seen == sorted(seen)


def test_a_second_writer_is_told_why_not_and_a_reader_sees_what_is_committed(index, audio, record, monkeypatch):
    monkeypatch.setattr(writer, "COMMIT_INTERVAL", 0)
    first = index.update([record(audio / "a.wav", seed=10), record(audio / "b.wav", seed=11)])
    next(first)
    other = Index(index.path, precision="float32")
    for write in other.add, other.remove:
        with pytest.raises(InputError, match="another process is writing"):
            write(audio)
    assert other.search(f"{audio}/a.wav#t=0,2", min_score=0)[0].path == audio / "a.wav"
    assert list(first) == ["indexed"]
    assert other.add(audio) == {"unchanged": 8}


def test_a_newer_format_is_refused(index):
    with closing(sqlite3.connect(index.path / catalogue.CATALOGUE)) as db:
        db.execute(f"PRAGMA user_version = {catalogue.FORMAT + 1}")
    with pytest.raises(InputError, match="upgrade paratok"):
        Index(index.path)


def flip(path, position):
    content = bytearray(path.read_bytes())
    content[position] ^= 0x10
    path.write_bytes(content)


DAMAGE = {
    "emptied": lambda path: path.write_bytes(b""),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "overwritten": lambda path: path.write_bytes(random.Random(0).randbytes(path.stat().st_size)),
    "deleted": lambda path: path.unlink(),
}


@pytest.mark.parametrize("damage", [*DAMAGE.values(), lambda path: flip(path, 1200)], ids=[*DAMAGE, "one bit"])
def test_a_damaged_shard_is_refused_and_then_rebuilt_without_the_audio(index, audio, tmp_path, damage):
    query = shutil.copy(audio / "0.wav", tmp_path)
    before = Index(index.path, precision="float32").search(query, min_score=0)
    shutil.rmtree(audio)
    damage(next(index.path.glob("shards/*")))
    with pytest.raises(InputError, match=r"damaged.*rebuilds it"):
        index.search(query)
    index.add([])
    assert index.search(query, min_score=0) == before


@pytest.mark.parametrize("damage", ["emptied", "truncated", "deleted"])
def test_damaged_sketches_are_refused_and_then_come_back_from_the_audio(index, audio, tmp_path, damage):
    query = shutil.copy(audio / "0.wav", tmp_path)
    DAMAGE[damage](next(index.path.glob("sketches/*")))
    with pytest.raises(InputError, match="damaged or missing"):
        index.search(query)
    index.add([])  # without the audio, the tokens still serve
    assert len({hit.path for hit in index.search(f"{query}#t=0,0.2", 1000, 0)}) == 6
    assert 0 < index.add(audio)["indexed"] < 6
    assert index.add(audio) == {"unchanged": 6}


@pytest.mark.parametrize("part", [catalogue.CATALOGUE, "model/config.json", "model/*.safetensors"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_catalogue_or_model_is_refused(index, audio, part, damage):
    copy = shutil.copytree(index.path, index.path.with_name("copy"))
    DAMAGE[damage](next(copy.glob(part)))
    with pytest.raises(InputError, match=r"damaged|not an index"):
        Index(copy).search(audio / "0.wav")


def test_one_wrong_bit_in_the_weights_is_refused(index, audio):
    copy = shutil.copytree(index.path, index.path.with_name("copy"))
    flip(next(copy.glob("model/*.safetensors")), -1)
    with pytest.raises(InputError, match="damaged"):
        Index(copy).search(audio / "0.wav")


def test_one_wrong_bit_in_the_catalogue_never_gives_a_wrong_hit(index, audio):
    def places():
        return [(hit.path, hit.start, hit.end, hit.score) for hit in index.search(f"{audio}/0.wav#t=0,0.2", 50, 0)]

    path, before, refused = index.path / catalogue.CATALOGUE, places(), 0
    used = [position for position, byte in enumerate(path.read_bytes()) if byte]
    for position in random.Random(0).sample(used, 150):
        flip(path, position)
        try:
            assert places() == before
        except InputError:
            refused += 1
        flip(path, position)
    assert refused
