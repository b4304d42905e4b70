import csv
import json
import shutil

import numpy as np
import pytest
from praatio import textgrid

from paratok.processing.audio import read_audio, write_wav
from paratok.processing.clock import to_clock
from paratok.retrieval.queries.fragments import Fragment

ODD = '=SUM(1;2) [red] "é", 1:2.wav'


@pytest.fixture
def archive(tmp_path, monkeypatch, run, tiny_model):
    """The working folder holds `audio`, and `index` made from it."""
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["a/take.wav", "b/take.wav", ODD]):
        path = tmp_path / "audio" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        write_wav(path, np.random.default_rng(seed).normal(0, 0.1, 32000))
    result = run("index", "index", "audio", "--model", tiny_model, "--precision", "float32")
    assert (result.exit_code, result.stdout) == (0, "") and "3 indexed" in result.stderr
    return tmp_path / "audio"


@pytest.fixture
def search(run, archive):
    return lambda *arguments: run("search", "index", *arguments, "--precision", "float32")


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.mark.parametrize("method", ["align", "jaccard"])
def test_each_query_gets_its_own_hits(search, archive, method):
    queries = ["audio/a/take.wav#t=0.5,1", "./audio/b/take.wav#t=1,1.5"]
    hits = lines(search(*queries, "--format", "jsonl", "--top", 2, "--min-score", 0, "--method", method))
    assert [hit["query"] for hit in hits] == [queries[0]] * 2 + [queries[1]] * 2
    start, end = pytest.approx(1, abs=0.05), pytest.approx(1.5, abs=0.05)
    assert hits[2] == {"query": queries[1], "path": str(archive / "b/take.wav"), "start": start, "end": end, "score": 1}


def test_examples_combine_into_one_query(search):
    queries = ["audio/a/take.wav#t=0.5,1", "audio/a/take.wav#t=0.5,1.02"]
    (hit,) = lines(search(*queries, "--combine", "--format", "jsonl", "--top", 1))
    assert hit["query"] == " + ".join(queries) and hit["start"] == pytest.approx(0.5, abs=0.05)


def test_names_stay_text(search, archive):
    shutil.copy(archive / ODD, ODD)
    assert f"audio/{ODD}\n" in search(ODD, "--min-score", 0).stdout
    (row,) = csv.DictReader(search(f"{ODD}#t=0,2", "--format", "csv", "--top", 1, "--min-score", 0).stdout.splitlines())
    assert (row["query"], row["path"]) == (f"'{ODD}#t=0,2", str(archive / ODD))


def test_a_printed_time_can_be_used_in_a_span():
    assert to_clock(3599.999) == "1:00:00.00"
    assert Fragment.of(f"a#t={to_clock(3723.45)}").start == pytest.approx(3723.45)


def test_a_query_without_speech_is_told_so(search, run, archive):
    write_wav(archive / "silence.wav", np.zeros(32000))
    run("index", "index", "audio")
    result = search("audio/silence.wav", "--min-score", 0)
    assert (result.exit_code, result.stdout) == (0, "") and "no speech" in result.stderr


def test_a_bad_file_is_named_and_the_rest_are_finished(search, run, archive):
    (archive / "empty.wav").touch()
    shutil.copy(archive / ODD, archive / "new.wav")
    result = run("index", "index", "audio")
    assert (
        result.exit_code == 1 and "empty.wav" in result.stderr and "1 indexed, 3 unchanged, 1 failed" in result.stderr
    )
    result = search("audio/empty.wav", "audio/a/take.wav#t=0,1", "--format", "jsonl")
    assert result.exit_code == 1 and "empty.wav" in result.stderr and lines(result)


def test_clips_and_labels_hold_the_hits(search, archive, tmp_path):
    outputs = "--clips", "clips", "--audacity", "labels", "--praat", "labels"
    query = f"audio/{ODD}#t=0.5,0.7"
    hits = lines(search(query, "--format", "jsonl", "--min-score", 0, "--top", 99, *outputs))
    clips = sorted((tmp_path / "clips").iterdir())
    assert len(clips) == len(hits)
    assert np.array_equal(
        read_audio(clips[0]), read_audio(archive / ODD, start=hits[0]["start"] - 0.25, end=hits[0]["end"] + 0.25)
    )
    for name in "a/take.wav", "b/take.wav", ODD:
        times = sorted((hit["start"], hit["end"]) for hit in hits if hit["path"] == str(archive / name))
        labels = (tmp_path / "labels" / f"{name}.txt").read_text("utf-8").splitlines()
        assert [tuple(map(float, label.split("\t")[:2])) for label in labels] == times != []
        (tier,) = textgrid.openTextgrid(tmp_path / "labels" / f"{name}.TextGrid", includeEmptyIntervals=False).tiers
        assert tier.name == query.removeprefix("audio/") and [(start, end) for start, end, _ in tier.entries] == times
    again = search(query, *outputs)
    assert (again.exit_code, again.stdout) == (1, "") and "already exists" in again.stderr


def test_no_clip_is_cut_from_a_file_that_has_changed(search, archive, tmp_path):
    shutil.move(archive / ODD, "query.wav")
    shutil.copy(archive / "a/take.wav", archive / ODD)
    result = search("query.wav#t=0,1", "--top", 1, "--min-score", 0, "--clips", "clips")
    assert result.exit_code == 1 and "has changed" in result.stderr
    assert not list((tmp_path / "clips").iterdir())


def test_remove_and_summary(run, archive):
    assert "1 removed" in run("remove", "index", "audio/a").stderr
    summary = run("summary", "index", "--files").stdout
    assert "recordings  2\nduration    0:00:04.00\n" in summary
    assert summary.splitlines()[4:] == [f"0:00:02.00  {archive / name}" for name in (ODD, "b/take.wav")]


@pytest.mark.parametrize("command", [("search", "audio", "index"), ("index", "audio", "index"), ("summary", "typo")])
def test_what_is_not_an_index_is_refused(run, archive, command):
    assert run(*command).exit_code == 1
    assert len(list(archive.iterdir())) == 3
