"""A failure never replaces a finished result, and what is left out is said."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from paratok.processing.audio import write_wav
from paratok.storage.outputs import atomic_output


@pytest.fixture
def tokenize(run, tiny_model, tmp_path, monkeypatch):
    """Runs beside a folder `audio` of six recordings, which `wav.scp` lists."""
    monkeypatch.chdir(tmp_path)
    Path("audio").mkdir()
    for number in range(6):
        write_wav(f"audio/{number}.wav", np.random.default_rng(number).normal(0, 0.1, 80_000))
    Path("wav.scp").write_text("".join(f"take{number} audio/{number}.wav\n" for number in range(6)))
    return lambda *arguments: run("tokenize", *arguments, "--model", tiny_model, "--precision", "float32")


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


@pytest.mark.parametrize("form", ["jsonl", "km"])
def test_shards_outlast_a_run_without_their_audio(form, tokenize):
    job = "wav.scp", "-o", "units/", "--format", form
    assert tokenize(*job).exit_code == 0
    finished = contents("units")
    Path("audio").rename("unplugged")
    again = tokenize(*job)
    assert (again.exit_code, contents("units")) == (1, finished) and "is kept as it was" in again.stderr
    Path("unplugged").rename("audio")
    Path("audio/0.wav").write_text("no longer audio")
    assert (tokenize(*job).exit_code, contents("units")) == (1, finished)
    Path("audio/0.wav").write_bytes(Path("audio/1.wav").read_bytes()[:50_000])
    assert (tokenize(*job).exit_code, contents("units")) == (1, finished)


def test_a_job_of_the_first_release_goes_on_without_the_kinds_that_it_passed_over(tokenize):
    tokenize("audio", "-o", "units/")
    finished = contents("units")
    Path("audio/film.ts").write_bytes(Path("audio/0.wav").read_bytes())
    Path("units/00000.jsonl").unlink()
    again = tokenize("audio", "-o", "units/")
    assert (again.exit_code, contents("units")) == (0, finished) and "without files such as" in again.stderr


def test_overwriting_keeps_a_result_whose_linked_drive_is_unplugged(tokenize):
    Path("drive").mkdir()
    Path("audio/5.wav").rename("drive/5.wav")
    Path("audio/drive").symlink_to("../drive")
    tokenize("audio", "-o", "out/units.jsonl")
    finished = contents("out")
    Path("drive").rename("unplugged")
    assert (tokenize("audio", "-o", "out/units.jsonl", "--overwrite").exit_code, contents("out")) == (1, finished)


@pytest.mark.parametrize("is_released", [False, True])
def test_an_emptied_shard_is_made_again(is_released, tokenize):
    tokenize("wav.scp", "-o", "units/")
    finished, receipt = contents("units"), Path("units/.job/00000.json")
    if is_released:
        receipt.write_text(json.dumps({k: v for k, v in json.loads(receipt.read_text()).items() if k != "sizes"}))
    Path("units/00000.jsonl").write_bytes(b"")
    assert (tokenize("wav.scp", "-o", "units/").exit_code, contents("units")) == (0, finished)


def test_overwriting_keeps_a_result_whose_audio_is_missing_and_drops_outdated_durations(tokenize):
    tokenize("wav.scp", "-o", "out/units.km", "--dedup")
    finished = contents("out")
    Path("audio/2.wav").rename("2.wav")
    assert (tokenize("wav.scp", "-o", "out/units.km", "--overwrite").exit_code, contents("out")) == (1, finished)
    Path("2.wav").rename("audio/2.wav")
    assert tokenize("wav.scp", "-o", "out/units.km", "--overwrite").exit_code == 0
    assert contents("out").keys() == finished.keys() - {"units.durations"}


def test_a_channel_can_be_chosen_and_what_is_left_out_is_said(tokenize):
    channels = np.stack([soundfile.read(f"audio/{number}.wav")[0] for number in (0, 1)], 1)
    soundfile.write("audio/both.wav", channels, 16000)
    chosen, alone = tokenize("audio/both.wav", "--channel", 2), tokenize("audio/1.wav")
    assert json.loads(chosen.stdout)["tokens"] == json.loads(alone.stdout)["tokens"] and not chosen.stderr
    Path("audio/short.3gpp").write_bytes(Path("audio/0.wav").read_bytes()[:-726])
    for name in "a.pdf", "b.PDF", "c.jpg":
        Path("audio", name).touch()
    result = tokenize("audio")
    assert (result.exit_code, len(result.stdout.splitlines())) == (0, 8)
    assert result.stderr.splitlines() == [
        "paratok: passed over files that are not named as recordings: 2 .pdf, 1 .jpg",
        "paratok: audio/both.wav: its 2 channels are mixed (see --channel)",
        "paratok: audio/short.3gpp: sound is missing or damaged from 0:00:04.98 to 0:00:05.00; the rest was read",
    ]


def test_the_next_job_clears_what_a_killed_one_left_but_not_a_living_one(tmp_path):
    killed = "with atomic_output('a') as draft: draft.touch(); os._exit(9)"
    subprocess.run([sys.executable, "-c", f"import os\nfrom paratok.storage.outputs import *\n{killed}"], cwd=tmp_path)
    assert len(list(tmp_path.iterdir())) == 1
    with atomic_output(tmp_path / "b") as living:
        living.touch()
        with atomic_output(tmp_path / "c") as draft:
            draft.touch()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["b", "c"]


def test_a_result_that_was_only_moved_aside_comes_back(tmp_path):
    (tmp_path / ".paratok-killed/.replaced/model").mkdir(parents=True)
    with atomic_output(tmp_path / "other") as draft:
        draft.touch()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "other"]


def test_files_are_synced_before_they_get_their_names(tmp_path, monkeypatch):
    synced = {}
    monkeypatch.setattr(os, "fsync", lambda file: synced.setdefault(os.fstat(file).st_ino, (tmp_path / "out").exists()))
    with atomic_output(tmp_path / "out") as draft:
        (draft / "model").mkdir(parents=True)
        (draft / "model/weights").write_bytes(b"1")
    assert synced[(tmp_path / "out/model/weights").stat().st_ino] is False
