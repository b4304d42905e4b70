"""What is stored of a recording, and what becomes of a row whose recording is damaged."""

import io

import av
import numpy as np
import pytest
import soundfile

from paratok.corpora.builder import ParallelSpeech
from paratok.corpora.rows import load
from paratok.corpora.schema import CorpusEntry, Interval, Problem
from paratok.processing.audio import read_audio

SECRET = "Ann Private"


@pytest.fixture(scope="module")
def tagged(examples):
    """The bytes of a file of speech with tags, and perhaps with a picture, a second track or a late start."""
    voice = soundfile.read(examples / "roof-john.flac", dtype="float32")[0][:24000]

    def tagged(format, codec, picture=None, tracks=1, late=0):
        file = io.BytesIO()
        with av.open(file, "w", format=format) as container:
            container.metadata.update(artist=SECRET, comment=SECRET)
            sounds = [container.add_stream(codec, rate=16000, layout="mono") for _ in range(tracks)]
            for sound in sounds:
                sound.metadata["title"] = SECRET
            if picture:
                video = container.add_stream(picture, rate=1, width=16, height=16)
                image = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8), format="rgb24")
                container.mux([*video.encode(image.reformat(format="yuv420p")), *video.encode()])
            for sound in sounds:
                frame = av.AudioFrame.from_ndarray(voice[None], format="flt", layout="mono")
                frame.sample_rate, frame.pts = 16000, 16000 * late
                container.mux([*sound.encode(frame), *sound.encode()])
        return file.getvalue()

    return tagged


def stored(audio, **fields):
    return load(CorpusEntry("a", audio, "ann", **{"text": "one two"} | fields), transcribed=True, aligning="never")


@pytest.mark.parametrize(
    ("kind", "trailer", "suffix"),
    [
        (("wav", "pcm_s24le"), False, ".wav"),
        (("flac", "flac"), True, ".flac"),
        (("aiff", "pcm_s16be"), False, ".flac"),
        (("mp3", "libmp3lame"), False, ".mp3"),
        (("mp3", "libmp3lame"), True, None),
        (("ogg", "libopus"), False, ".opus"),
        (("mp4", "aac", "mpeg4", 2), False, ".m4a"),
        (("matroska", "libopus", "mpeg4"), False, None),
        (("mp4", "aac", "mpeg4", 1, 2), False, ".flac"),
    ],
)
def test_only_the_sound_is_stored_and_on_the_same_clock(tagged, kind, trailer, suffix):
    source = tagged(*kind) + (b"TAG" + SECRET.encode()).ljust(128, b"\0") * trailer
    sound = stored(source).sound
    with av.open(io.BytesIO(sound.encoded)) as container:
        assert [stream.type for stream in container.streams] == ["audio"]
    assert SECRET.encode() in source and SECRET.encode() not in sound.encoded
    before, after = read_audio(source), read_audio(sound.encoded)
    assert sound.suffix == (suffix or sound.suffix) and sound.duration == len(after) / 16000
    assert abs(len(after) - len(before)) < 400
    np.testing.assert_allclose(after[:23000], before[:23000], atol=1e-4)


def test_the_builder_stores_no_tags(make, tagged):
    folder = make({"a.wav": tagged("wav", "pcm_s16le"), "b.flac": tagged("flac", "flac")})
    builder = ParallelSpeech(config_name="noise", data_dir=str(folder))
    builder.download_and_prepare()
    for row, path in zip(builder.as_dataset("train"), sorted(folder.iterdir()), strict=True):
        assert SECRET.encode() not in row["audio"]["bytes"]
        np.testing.assert_array_equal(read_audio(row["audio"]), read_audio(path))


EARLY = [Interval("one", 0.1, 0.4), Interval("two", 0.4, 0.9)]


@pytest.mark.parametrize(
    ("missing", "fields", "kept"),
    [
        (726, {}, True),
        (16000, {}, False),
        (16000, {"words": EARLY}, True),
        (16000, {"words": EARLY[:1]}, False),
        (16000, {"words": [*EARLY, Interval("<unk>", 1.5, 1.9)]}, False),
        (16000, {"words": [EARLY[0], Interval("two", 1.4, 1.9)]}, False),
        (16000, {"span": (0.2, 1.4)}, True),
        (16000, {"span": (0.2, 1.8)}, False),
        (16000, {"span": (0.2, 1.8), "words": EARLY}, True),
    ],
)
def test_a_row_is_left_out_if_its_loss_could_hold_a_word(make, missing, fields, kept):
    result = stored((make({"a.wav": 2}) / "a.wav").read_bytes()[:-missing], **fields)
    assert isinstance(result, Problem) != kept
    assert kept or "missing or damaged from 0:00:01.50" in result.message


def test_a_loss_is_named_and_noise_is_kept(make, prepare):
    folder = make({"a.wav": 2})
    (folder / "a.wav").write_bytes((folder / "a.wav").read_bytes()[:-16000])
    result = prepare("noise", folder)
    assert (result.exit_code, result.rows["a.wav"]["duration"]) == (0, 1.5)
    assert "kept: a.wav: sound is missing or damaged from 0:00:01.50" in result.stderr
