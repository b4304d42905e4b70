"""Channels, gaps, links and copies."""

import csv
import io
import json
import shutil
import sqlite3
from contextlib import closing

import av
import numpy as np
import pytest
import soundfile

import paratok
from paratok.errors import AudioWarning, LostAudioWarning
from paratok.processing.audio import read_audio, write_wav
from paratok.retrieval.index import Index


@pytest.fixture(scope="module")
def talks(examples):
    """Two of equal length, which say the same sentences at other times."""
    parts = [read_audio(path) for path in sorted(examples.glob("*.flac"))]
    return np.concatenate(parts), np.concatenate(parts[::-1])


@pytest.fixture
def new(tmp_path, tiny_model):
    return Index(tmp_path / "index", tiny_model, precision="float32")


def write_with_gap(path, samples, start, seconds):
    with av.open(path, "w") as container:
        track = container.add_stream("pcm_f32le", rate=16000, layout="mono")
        for first in range(0, len(samples), 1600):
            frame = av.AudioFrame.from_ndarray(samples[None, first : first + 1600], format="flt", layout="mono")
            frame.sample_rate, frame.pts = 16000, first + seconds * 16000 * (first >= start * 16000)
            container.mux(track.encode(frame))
    return path


def test_each_channel_is_searched_and_played_apart(tmp_path, examples, run):
    harbour, others = (
        read_audio(examples / "harbour-john.flac"),
        [examples / f"{n}-john.flac" for n in ("roof", "market")],
    )
    left = np.concatenate(list(map(read_audio, others)))
    right = np.pad(harbour, (32000, len(left) - len(harbour) - 32000))
    soundfile.write(call := tmp_path / "call.wav", np.stack([left, right], 1), 16000, "FLOAT")
    Index(index := tmp_path / "index", "wav2tok2").add(call)
    query = f"{examples / 'harbour-john.flac'}#t=1,1.8"
    hit = json.loads(run("search", index, query, "--top", 1, "--format", "jsonl", "--clips", tmp_path / "clips").stdout)
    assert (hit["track"], hit["channel"], hit["start"]) == (None, 2, pytest.approx(3, abs=0.1))
    (clip,) = (tmp_path / "clips").glob("*-channel2-*.wav")
    first = round((hit["start"] - 0.25) * 16000)
    np.testing.assert_allclose(read_audio(clip)[:8000], right[first : first + 8000], atol=1e-4)
    rows = csv.DictReader(io.StringIO(run("search", index, f"{call}#t=3,3.8&channel=2", "--format", "csv").stdout))
    assert {"start": "3.0", "end": "3.8", "channel": "2"}.items() <= next(rows).items()
    assert "(channel 1)" in run("search", index, f"{call}#t=0.5,1.2").stdout.splitlines()[2]
    with pytest.warns(AudioWarning, match="&channel=. is the next loudest"):
        Index(index).search(f"{call}#t=2.2,4")


def test_a_word_that_two_microphones_heard_is_one_hit(new, talks, tmp_path):
    other = np.concatenate([talks[0][:100_000], talks[1][100_000:]])
    soundfile.write(path := tmp_path / "both.wav", np.stack([talks[0], other], 1), 16000, "FLOAT")
    new.add(path)
    hits = new.search(f"{path}#t=1,2&channel=2", top=5, min_score=0)
    assert len(new.recordings()[0].choices) == 2 and len(hits) == 5
    assert [hit.channel for hit in hits if hit.start < 1.5 < hit.end] == [2]


def test_a_gap_is_heard_once_and_later_tokens_keep_their_times(talks, tmp_path, tiny_model):
    tokenizer, heard = paratok.load(tiny_model, precision="float32"), []
    tokenizer.model.register_forward_pre_hook(lambda model, inputs: heard.append(inputs[0].numel()))
    with pytest.warns(LostAudioWarning, match="from 0:00:05.00 to 1:00:05.00"):
        tokens = tokenizer(write_with_gap(tmp_path / "gap.mka", talks[0], 5, 3600), features=True)
    assert len(tokens) == len(tokens.features) == (len(talks[0]) + 3600 * 16000 - 400) // 320 + 1
    assert sum(heard) < 90 * 16000
    assert len(set(tokens.ids[1000:-2000])) == 1 < len(set(tokens.ids[-400:]))


@pytest.mark.filterwarnings("ignore::paratok.errors.LostAudioWarning")
def test_an_older_index_gives_the_players_times_without_encoding_again(new, talks, tmp_path):
    """Such an index holds the tokens of the sound without its gap."""
    write_wav(query := tmp_path / "query.wav", talks[0])
    new.add(query)
    gap = write_with_gap(tmp_path / "gap.mka", talks[0], 5, 10)
    file = paratok.retrieval.store.recording.AudioFile.at(gap)
    with closing(sqlite3.connect(new.path / "catalogue.sqlite")) as db, db:
        about = bytes(gap), file.size, file.changed, file.content
        db.execute("UPDATE recordings SET path = ?, size = ?, changed = ?, content = ?, choices = NULL", about)
    for _ in range(2):
        (hit,) = new.search(f"{query}#t=8,9", top=1, min_score=0)
        assert (hit.path, hit.start, hit.end) == (gap, pytest.approx(18, abs=0.1), pytest.approx(19, abs=0.1))
        own, second = new.search(f"{gap}#t=18,19", top=2, min_score=0)
        assert (own.start, own.end) == pytest.approx((18, 19)) and not second.start < 18.5 < second.end
        new.add(gap)


@pytest.mark.parametrize("is_unlinked", [False, True])
def test_recordings_are_removed_by_the_path_that_reached_them(is_unlinked, new, record, tmp_path):
    for seed, name in enumerate(["archive/kept.wav", "archive/withdrawn/a.wav", "drive/tapes/b.wav", "more/c.wav"]):
        record(tmp_path / name, seed)
    links = {"archive/withdrawn/tapes": "drive/tapes", "drive/tapes/more": "more", "archive/withdrawn/up": "archive"}
    for link, target in links.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    assert new.add(tmp_path / "archive") == {"indexed": 4}
    if is_unlinked:
        shutil.rmtree(tmp_path / "archive/withdrawn")
    assert new.remove(tmp_path / "archive/withdrawn") == 3
    assert [recording.path.name for recording in new.recordings()] == ["kept.wav"]


def test_a_deleted_original_is_not_listed_beside_its_copy(index, audio):
    copy = shutil.copytree(audio, audio.with_name("copy"))
    assert index.add(copy) == {"indexed": 6}
    shutil.rmtree(audio)
    hits = index.search(f"{copy / '0.wav'}#t=0.5,1.2", top=8, min_score=0)
    assert len(hits) == 8 and {hit.path.parent for hit in hits} == {copy}


@pytest.mark.parametrize("keeps_mount_point", [False, True])
def test_a_copy_leaves_the_entries_of_an_unplugged_drive(keeps_mount_point, index, audio):
    copy, unplugged = shutil.copytree(audio, audio.with_name("copy")), audio.rename(audio.with_name("unplugged"))
    if keeps_mount_point:
        audio.mkdir()
    index.add(copy)
    unplugged.replace(audio)
    index.remove(copy)
    assert index.search(f"{audio / '3.wav'}#t=0.5,1.2")[0].path == audio / "3.wav"
    assert len(index.recordings()) == 6


def test_open_files_and_lists_of_samples_are_queries(index, audio):
    expected = index.search(audio / "2.wav", top=1, min_score=0)
    assert index.search(io.BytesIO((audio / "2.wav").read_bytes()), top=1, min_score=0) == expected
    assert index.search(read_audio(audio / "2.wav").tolist(), top=1, min_score=0, sampling_rate=16000) == expected
    for single in audio / "2.wav", str(audio / "2.wav"), read_audio(audio / "2.wav"):
        assert [len(tokens) for tokens in index.tokenizer.stream(single, 16000)] == [99]
