from pathlib import Path

import numpy as np
import pytest

from paratok.errors import AudioError, InputError
from paratok.jobs import segments
from paratok.jobs.clips import Clip
from paratok.jobs.manifests import find_clips
from paratok.jobs.segments import SegmentReader
from paratok.processing.audio import read_audio
from paratok.processing.waveform import join


@pytest.fixture
def listed(tmp_path, monkeypatch):
    """Writes the files, and reads the first as a manifest."""
    monkeypatch.chdir(tmp_path)
    Path("my audio").mkdir()

    def listed(files, encoding="utf-8", newline="\n"):
        for name, text in files.items():
            Path(name).write_text(text, encoding=encoding, newline=newline)
        return find_clips([Path(next(iter(files)))]).clips

    return listed


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-8", "\r")])
def test_fairseq_keeps_its_order_and_repeats(listed, encoding, newline):
    clips = listed({"a.tsv": 'my audio\t\nb é.wav\t8000\n\nsub/a.flac\t16000 \n"b é.wav"\t"8000"'}, encoding, newline)
    expected = [("b é.wav", 0.5), ("sub/a.flac", 1), ("b é.wav", 0.5)]
    assert clips == [Clip(str(Path("my audio", name)), seconds=seconds) for name, seconds in expected]


def test_kaldi_takes_the_segments_beside_it(listed):
    table = {"wav.scp": "one my audio/1.wav\ntwo\t2.wav\n"}
    assert listed(table) == [Clip("my audio/1.wav", "one"), Clip("2.wav", "two")]
    cut = {"segments": "b two 1.5 2\na one 3 -1\n"}
    assert listed(table | cut) == listed(cut) == [Clip("2.wav", "b", 1.5, 2, 0.5), Clip("my audio/1.wav", "a", 3)]


def test_fairseq_needs_no_counts(listed):
    clips = listed({"a.tsv": "my audio\ntape 1.wav\nb.wav\t\n"})
    assert clips == [Clip(str(Path("my audio", name))) for name in ("tape 1.wav", "b.wav")]


def test_kaldi_counts_channels_from_zero(listed):
    clips = listed({"wav.scp": "r r.wav", "segments": "a r 0 1 0\nb r 0 -1 1\nc r 0 1 -1\nd r 0 1"})
    assert [clip.channel for clip in clips] == [1, 2, None, None]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"wav.scp": "a a.wav\nb touch ran |\n"}, "line 2: is a command"),
        ({"wav.scp": "a a.wav\na b.wav\n"}, "a is listed twice"),
        ({"wav.scp": "a.wav\n"}, "nothing after it"),
        ({"wav.scp": "\n"}, "lists no recordings"),
        ({"segments": "a b 0 1"}, "wav.scp: No such file"),
        ({"wav.scp": "a a.wav", "segments": "x b 0 1"}, "no recording b"),
        ({"wav.scp": "a a.wav", "segments": "x a 0,5 1"}, "such as 1.25"),
        ({"wav.scp": "a a.wav", "segments": "x a 2 1"}, "not a span"),
        ({"wav.scp": "a a.wav", "segments": "x a 0 nan"}, "not a span"),
        ({"wav.scp": "a a.wav", "segments": "x a 0 1 left"}, "expected a channel"),
        ({"a.tsv": "a.wav\t100\n"}, "starts with its root"),
        ({"a.tsv": "elsewhere\na.wav\t100\n"}, "elsewhere does not exist"),
        ({"a.tsv": ".\na.wav 100\n"}, "line 2: expected a path, a tab"),
        ({"a.tsv": ".\0\n"}, "save it as UTF-8"),
    ],
)
def test_a_faulty_manifest_names_its_line(listed, files, cause):
    with pytest.raises(InputError, match=cause):
        listed(files)
    assert not Path("ran").exists()


@pytest.mark.parametrize("format", [("flac", "flac"), ("ogg", "libopus", 48000)])
def test_segments_in_any_order_are_slices_of_the_whole(tmp_path, voice, encode, monkeypatch, format):
    monkeypatch.setattr("paratok.processing.decoding.blocks.BLOCK", 4000)
    path, reader, rng = tmp_path / "long", SegmentReader(), np.random.default_rng(0)
    path.write_bytes(encode(np.tile(voice, 4), *format))
    whole = read_audio(path)
    for start in [*np.sort(rng.uniform(0, 10, 15)), *rng.uniform(0, 10, 8)]:
        end = start + rng.uniform(0, 2)
        expected = whole[round(start * 16000) : round(end * 16000)]
        np.testing.assert_allclose(join(reader.stream(str(path), start, end)), expected, atol=1e-5)
    for span in [(20, 21), (20, None), (12, 14)]:
        with pytest.raises(AudioError, match="ends before its segment"):
            join(reader.stream(str(path), *span))
    assert len(join(reader.stream(str(path), 12, None))) == len(whole) - 12 * 16000


def test_segments_that_go_forward_decode_their_recording_once(examples, monkeypatch):
    opened, stream = [], segments.stream_audio
    monkeypatch.setattr(
        segments, "stream_audio", lambda path, start, **_: opened.append(start) or stream(path, start=start)
    )
    reader = SegmentReader()
    for start in (0.2, 0.5, 1.5):
        assert len(join(reader.stream(str(examples / "roof-john.flac"), start, start + 0.5))) == 8000
    assert opened == [0.2]
