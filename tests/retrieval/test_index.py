import os
import shutil

import numpy as np
import pytest
import torch

from paratok.errors import AudioError, InputError
from paratok.inference.checkpoints import load_model
from paratok.retrieval.index import Index
from paratok.retrieval.queries.encoding import encode_query
from paratok.retrieval.ranking import TokenArchive
from paratok.retrieval.store import catalogue
from paratok.retrieval.store.reader import ArchiveCache


def names(index):
    return [recording.path.name for recording in index.recordings()]


def best(index, query):
    return index.search(f"{query}#t=0,2", top=1, min_score=0)[0]


def reopened(path):
    return Index(path, precision="float32")


@pytest.mark.parametrize("method", ["align", "jaccard"])
def test_an_index_ranks_as_the_tokens_in_memory_do(index, audio, method):
    files = sorted(audio.iterdir())
    tokenizer = index.tokenizer
    memory = TokenArchive(
        tokenizer.stream(files, projection=tokenizer.projection), tokenizer.config, tokenizer.projection
    )
    query = f"{shutil.copy(files[3], audio.parent)}#t=0.5,1"
    matches = memory.search(encode_query(index.tokenizer, query), 20, 0, method)
    hits = reopened(index.path).search(query, 20, 0, method)
    assert [(hit.path, hit.start, hit.end, hit.score) for hit in hits] == [(files[n], *rest) for n, *rest in matches]
    assert (hits[0].path, hits[0].start, hits[0].end) == (files[3], *(pytest.approx(t, abs=0.05) for t in (0.5, 1)))
    assert len(list(index.path.glob("shards/*"))) > 1


def test_searching_changes_nothing(index, audio):
    before = {file: file.read_bytes() for file in index.path.rglob("*") if file.is_file()}
    assert index.search(audio / "0.wav", min_score=0) == index.search(audio / "0.wav", min_score=0)
    assert {file: file.read_bytes() for file in index.path.rglob("*") if file.is_file()} == before


def test_only_new_and_changed_files_are_encoded(index, audio, record):
    assert index.add(audio) == {"unchanged": 6}
    status = (audio / "1.wav").stat()
    record(audio / "1.wav", seed=11)
    os.utime(audio / "1.wav", ns=(status.st_atime_ns, status.st_mtime_ns))  # the same size and time, other bytes
    record(audio / "more" / "1.wav", seed=12)
    (audio / "2.wav").touch()
    (audio / "3.wav").rename(audio / "renamed.wav")
    assert index.add(audio) == {"indexed": 2, "unchanged": 5}
    assert names(index) == ["0.wav", "1.wav", "2.wav", "4.wav", "5.wav", "1.wav", "renamed.wav"]
    for file in audio.rglob("*.wav"):
        assert best(index, file).path == file


def test_a_file_renamed_over_another_replaces_it(index, audio):
    (audio / "0.wav").replace(audio / "1.wav")
    index.add(audio)
    assert names(index) == [f"{n}.wav" for n in range(1, 6)]
    assert best(index, audio / "1.wav").path == audio / "1.wav"


def test_a_copy_is_a_recording_of_its_own_but_another_spelling_is_not(index, audio, monkeypatch):
    shutil.copy(audio / "0.wav", audio / "copy.wav")
    (audio.parent / "link").symlink_to(audio)
    monkeypatch.chdir(audio)
    assert index.add([".", "../audio/copy.wav", audio.parent / "link"])["indexed"] == 1
    assert len(index.recordings()) == 7


def test_bad_files_are_named_after_the_rest_are_added(index, audio, record):
    (audio / "a.wav").write_text("not audio")
    record(audio / "b.wav", seed=20)
    record(audio / "short.wav", seed=21, seconds=0.01)
    with pytest.raises(AudioError, match=r"(?s)missing\.wav.*a\.wav"):
        index.add([audio, audio / "missing.wav"])
    assert names(index)[6:] == ["b.wav", "short.wav"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_refused_rather_than_waited_for(index, audio):
    os.mkfifo(audio / "pipe.wav")
    with pytest.raises(AudioError, match="not a regular file"):
        index.add(audio)


def test_a_file_that_is_still_being_written_is_not_taken(index, audio, record):
    steps = index.update([record(audio / "a.wav", seed=30), record(audio / "b.wav", seed=31)])
    assert next(steps) == "indexed"
    record(audio / "b.wav", seed=32, seconds=3)
    assert "changed while" in str(*steps)
    assert "b.wav" not in names(index)


def test_removing_files_and_folders(index, audio, record):
    index.add([record(audio / "sub" / "a.wav", seed=40), record(audio / "sub2" / "b.wav", seed=41)])
    query = shutil.move(audio / "0.wav", audio.parent)
    with pytest.raises(InputError, match="nothing was removed"):
        index.remove([audio / "1.wav", audio / "su"])
    assert index.remove([audio / "0.wav", audio / "sub", audio / "sub" / "a.wav"]) == 2
    assert names(index) == [*(f"{n}.wav" for n in range(1, 6)), "b.wav"]
    assert audio / "0.wav" not in {hit.path for hit in index.search(query, top=100, min_score=0)}
    assert index.remove(audio) == 6
    assert not list(index.path.glob("sketches/*"))
    assert index.search(query, min_score=0) == [] and not list(index.path.glob("shards/*"))
    assert (audio / "1.wav").exists()


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_an_index_that_travels_with_its_audio(index, audio, tmp_path, carry):
    there = tmp_path / "else" / "where #1?"
    carry(audio.parent, there)
    moved = reopened(there / "index")
    assert best(moved, there / "audio" / "2.wav").path == there / "audio" / "2.wav"
    assert not any(recording.fault() for recording in moved.recordings())
    assert moved.add(there / "audio") == {"unchanged": 6}
    assert {recording.path.parent for recording in moved.recordings()} == {there / "audio"}


def test_an_index_that_moves_alone(index, audio, tmp_path):
    moved = reopened(shutil.move(index.path, tmp_path / "moved"))
    assert best(moved, audio / "2.wav").path == audio / "2.wav"
    assert moved.add(audio) == {"unchanged": 6}


def test_new_weights_under_the_same_name_neither_strand_nor_mismatch_an_index(audio, tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    index = Index(tmp_path / "index", folder, precision="float32")
    index.add(audio / "0.wav")
    before = index.search(audio / "0.wav", min_score=0)
    model = load_model(str(folder))
    with torch.no_grad():
        model.head.weight.neg_()
    model.save_pretrained(folder)
    with pytest.raises(InputError, match="another model"):
        Index(index.path, folder)
    assert reopened(index.path).search(audio / "0.wav", min_score=0) == before
    assert reopened(index.path).add(audio) == {"indexed": 5, "unchanged": 1}


def test_only_a_new_or_empty_folder_becomes_an_index(audio, tiny_model, tmp_path):
    for taken in audio, audio / "0.wav":
        with pytest.raises(InputError, match="is not an index"):
            Index(taken, tiny_model).add(audio)
    assert len(list(audio.iterdir())) == 6
    with pytest.raises(InputError, match="is not an index"):
        Index(tmp_path / "typo").search(np.zeros(16000), sampling_rate=16000)
    assert not (tmp_path / "typo").exists()
    (tmp_path / "empty").mkdir()
    assert Index(tmp_path / "empty", tiny_model).add(audio) == {"indexed": 6}


def test_an_empty_path_removes_nothing(index, audio, monkeypatch, run):
    monkeypatch.chdir(audio)
    assert "nothing was removed" in run("remove", index.path, "").stderr
    assert len(index.recordings()) == 6


def test_an_index_that_was_rebuilt_with_another_model_refuses_its_old_object(index, audio, record):
    shutil.rmtree(index.path)
    Index(index.path, "wav2tok2").add(audio / "0.wav")
    for use in index.add, index.search:
        with pytest.raises(InputError, match="rebuilt with another model"):
            use(audio / "1.wav")
    assert names(reopened(index.path)) == ["0.wav"]


@pytest.mark.parametrize("method", ["align", "jaccard"])
def test_a_span_finds_itself_first_even_among_its_copies(index, audio, tmp_path, method):
    copies = [shutil.copy(audio / "0.wav", audio / f"copy-{n}.wav") for n in range(3)]
    index.add(audio)
    moved = reopened(shutil.move(audio.parent, tmp_path / "moved") / "index")
    for copy in (tmp_path / "moved" / "audio" / copy.name for copy in copies):
        first, *others = moved.search(f"{copy}#t=0.31,0.9", min_score=0, method=method)
        assert (first.path, first.start, first.end, first.score) == (copy, 0.31, 0.9, 1)
        assert not any(hit.path == copy and hit.start < 0.9 and hit.end > 0.31 for hit in others)


def test_sketches_stay_with_their_recordings_through_removals_and_additions(index, audio, record, tiny_model, tmp_path):
    index.remove([audio / "0.wav", audio / "3.wav"])
    index.add([record(audio / "1.wav", seed=50), record(audio / "new.wav", seed=51)])
    with catalogue.transaction(index.path) as db:
        shards, paths = (
            ArchiveCache(index.path).current(db, index.tokenizer.config).shards,
            dict(db.execute("SELECT id, path FROM recordings")),
        )
        assert not db.execute("SELECT count(bits) FROM sketches").fetchone()[0]
    for shard in shards:
        files = [os.fsdecode(paths[number]) for number in shard.recordings]
        fresh = index.tokenizer.stream(files, projection=index.tokenizer.projection)
        assert (shard.sketch == np.concatenate([tokens.sketch for tokens in fresh])).mean() > 0.99
    assert len(list(index.path.glob("sketches/*"))) == len(shards)
