import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest

import paratok
from paratok.jobs import writers
from paratok.processing.audio import read_audio, write_wav

posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX names or signals")
NAMES = ["audio/a/[red]take é.flac", "audio/b/[red]take é.flac", "audio/blip.wav"]


@pytest.fixture
def tokenize(run, tiny_model, examples, tmp_path, monkeypatch):
    """The command, run beside a folder `audio` that holds NAMES."""
    monkeypatch.chdir(tmp_path)
    for name, source in zip(NAMES, ["roof-john.flac", "winter-ljspeech.flac"], strict=False):
        Path(name).parent.mkdir(parents=True)
        shutil.copy(examples / source, name)
    write_wav(NAMES[2], np.zeros(160))
    return lambda *arguments: run("tokenize", *arguments, "--model", tiny_model, "--precision", "float32")


@pytest.fixture(scope="module")
def tokenizer(tiny_model):
    return paratok.load(tiny_model, precision="float32")


def records(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def numbers(path):
    return [list(map(int, line.split())) for line in Path(path).read_text().splitlines()]


def test_json_lines(tokenize, tokenizer):
    result = tokenize("audio")
    about = {"fingerprint": tokenizer.fingerprint, "precision": "float32"}
    assert records(result) == [{"path": str(Path(name)), **tokenizer(name).to_dict(), **about} for name in NAMES]
    assert (result.exit_code, result.stderr) == (0, "")
    for whole, runs in zip(records(result), records(tokenize("audio", "--dedup")), strict=True):
        assert np.repeat(runs["tokens"], runs["durations"]).tolist() == whole["tokens"]


@pytest.mark.parametrize("dedup", [[], ["--dedup"]])
def test_every_format_holds_the_same(tokenize, dedup, monkeypatch):
    monkeypatch.setattr(writers, "ROW_GROUP", 100)
    expected = records(tokenize("audio", *dedup))
    for name in ("out/units.jsonl", "out/units.km", "out/units.parquet"):
        assert tokenize("audio", *dedup, "--output", name).stdout == ""
    assert list(map(json.loads, Path("out/units.jsonl").read_text().splitlines())) == expected
    assert pyarrow.parquet.read_table("out/units.parquet").to_pylist() == expected
    assert numbers("out/units.km") == [record["tokens"] for record in expected]
    assert not dedup or numbers("out/units.durations") == [record["durations"] for record in expected]
    assert json.loads(Path("out/units.km.json").read_text())["fingerprint"] == expected[0]["fingerprint"]
    root, *rows = Path("out/units.tsv").read_text(encoding="utf-8").splitlines()
    for name, (relative, samples) in zip(NAMES, (row.split("\t") for row in rows), strict=True):
        assert Path(root, relative).samefile(name)
        assert int(samples) == len(read_audio(name))


def test_features_are_one_array_with_its_lengths(tokenize, tokenizer):
    tokenize("audio", "--features", "features.npy")
    expected = [tokens.features for tokens in tokenizer(NAMES, features=True)]
    np.testing.assert_allclose(np.load("features.npy"), np.concatenate(expected), atol=1e-5)
    assert numbers("features.len") == [[len(features)] for features in expected]


def test_bad_files_are_named_and_the_rest_finished(tokenize):
    Path("audio/[bold]empty.wav").touch()
    Path("audio/cut.flac").write_bytes(Path(NAMES[0]).read_bytes()[:20000])
    result = tokenize("missing.mp3", "audio", "--output", "units.km")
    assert result.exit_code == 1
    causes = ["missing.mp3: no such file", "[bold]empty.wav: the file is empty", "cut.flac: "]
    assert [result.stderr.count(cause) for cause in causes] == [1, 1, 1]
    assert len(numbers("units.km")) == len(Path("units.tsv").read_bytes().splitlines()) - 1 == 4  # with what was cut
    lines = tokenize("missing.mp3", NAMES[0], "--format", "km").stdout.splitlines()
    assert list(map(bool, lines)) == [False, True]


@posix
def test_names_that_a_format_cannot_hold(tokenize):
    names = [os.fsdecode(b"caf\xe9.wav"), "tab\t.wav"]
    try:
        for name in names:
            shutil.copy(NAMES[2], name)
    except OSError:
        pytest.skip("this file system refuses the name")
    assert [record["path"] for record in records(tokenize(*names))] == names
    assert tokenize(*names, "-o", "a.parquet").exit_code == 0
    assert "tab\\t.wav: a manifest cannot" in tokenize(*names, "-o", "a.km").stderr
    assert Path("a.tsv").read_bytes().splitlines()[1:] == [b"caf\xe9.wav\t160"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["audio", "-o", "mine.tsv"], "already exists"),
        (["audio", "-o", "mine.km"], "mine.tsv: already exists"),
        (["audio", "-o", NAMES[2], "--overwrite"], "already an input"),
        (["audio", "-o", "x.npy", "--features", "x.npy"], "already an input or an output"),
        (["audio", "-o", "audio", "--overwrite"], "shards need a new or empty folder"),
        (["audio", "--format", "parquet"], "give --output"),
        (["missing.wav", "-o", "mine.tsv", "--overwrite"], "no such file"),
    ],
)
def test_a_refused_job_changes_nothing(tokenize, arguments, cause):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}

    Path("mine.tsv").write_text("mine")
    before, result = contents(), tokenize(*arguments)
    assert result.exit_code == 1
    assert cause in result.stderr
    assert contents() == before


def test_overwrite_replaces(tokenize):
    Path("out.jsonl").write_text("old")
    assert tokenize("audio", "-o", "out.jsonl", "--overwrite").exit_code == 0
    assert len(Path("out.jsonl").read_text().splitlines()) == 3


@posix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_job_leaves_nothing(tokenize, monkeypatch, number):
    monkeypatch.setattr(writers, "spaced", lambda _: signal.raise_signal(number))
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # which a background job lacks
    result = tokenize("audio", "-o", "units.km", "--features", "features.npy")
    signal.signal(signal.SIGINT, handler)
    assert (result.exit_code, result.stderr.strip()) == (128 + number, "")
    assert [path.name for path in Path().iterdir()] == ["audio"]


@posix
def test_a_closed_pipe_ends_quietly(tiny_model, examples):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "paratok", "tokenize", *examples.glob("*.flac"), "--model", tiny_model]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, timeout=300)
    os.close(writer)
    assert result.stderr == b""
