"""An index that the first release wrote."""

import shutil
from pathlib import Path

import pytest

from paratok.retrieval.index import Index
from paratok.retrieval.store import catalogue


@pytest.fixture
def old(tmp_path, record):
    for seed in range(3):
        record(tmp_path / "audio" / f"{seed}.wav", seed)
    return Index(shutil.copytree(Path(__file__).parent / "released/index", tmp_path / "index"), precision="float32")


def finds(index, path, top=1):
    """Through a copy, since a span of an indexed file would be known without a search.

    The model is random, so scores with and without sketches do not compare: in a mixed index, `top` spans both kinds.
    """
    query = shutil.copy(path, index.path.parent / "query.wav")
    hits = [(hit.path, hit.start, hit.end) for hit in index.search(f"{query}#t=0.5,1.2", top, min_score=0)]
    best = next((hit for hit in hits if hit[0] == path), None)
    return best == (path, pytest.approx(0.5, abs=0.07), pytest.approx(1.2, abs=0.07))


def sketched(index):
    with catalogue.transaction(index.path) as db:
        return db.execute("SELECT count(*) FROM sketches").fetchone()[0]


def test_it_is_searched_as_it_is(old, tmp_path):
    before = {file: file.read_bytes() for file in old.path.rglob("*") if file.is_file()}
    assert all(finds(old, path) for path in (tmp_path / "audio").iterdir())
    assert {file: file.read_bytes() for file in old.path.rglob("*") if file.is_file()} == before


def test_it_grows_with_its_own_model_and_without_its_old_audio(old, tmp_path, record):
    about = old.about()
    assert old.add(record(tmp_path / "new.wav", seed=9)) == {"indexed": 1}
    assert (old.about(), len(old.recordings()), sketched(old)) == (about, 4, 1)
    assert all(finds(old, path, top=20) for path in [*(tmp_path / "audio").iterdir(), tmp_path / "new.wav"])


def test_indexing_again_adds_the_sketches_of_the_audio_that_is_at_hand(old, tmp_path):
    old.add([])  # notes where the index and its audio are now
    (tmp_path / "audio/0.wav").unlink()
    (tmp_path / "audio/1.wav").rename(tmp_path / "audio/renamed.wav")
    assert old.add(tmp_path / "audio") == {"indexed": 2}
    assert [recording.path.name for recording in old.recordings()] == ["0.wav", "2.wav", "renamed.wav"]
    assert sketched(old) == 2 and finds(old, tmp_path / "audio/renamed.wav", top=20)
    assert old.add(tmp_path / "audio") == {"unchanged": 2}
