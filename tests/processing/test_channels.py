import io

import av
import numpy as np
import pytest
import soundfile
from scipy.signal import fftconvolve

from paratok.errors import AudioError
from paratok.processing.audio import read_audio
from paratok.processing.channels import Choice, distinct_speech

MIX, LEFT, RIGHT = Choice(), Choice(None, 1), Choice(None, 2)


@pytest.fixture(scope="module")
def sounds(examples):
    talks = [read_audio(path) for path in sorted(examples.glob("*.flac"))]
    ann, bob, rng = np.concatenate(talks), np.concatenate(talks[::-1]), np.random.default_rng(0)
    room = rng.normal(size=6000) * np.exp(-np.arange(6000) / 900) / 30
    noise = rng.normal(size=len(ann)) * ann.std()
    return {
        "ann": ann,
        "bob": bob,
        "far": fftconvolve(ann, np.r_[np.zeros(300), 1, room])[: len(ann)] / 4 + noise / 60,
        "mirrored": -ann,
        "one word": np.where(np.abs(np.arange(len(ann)) - 100_000) < 5000, bob, 0) + noise / 300,
        "silence": 0 * ann,
        "hiss": noise / 100,
        "timecode": np.sign(np.sin(np.arange(len(ann)) * 0.6)) / 3,
    }


@pytest.mark.parametrize(
    ("channels", "expected"),
    [
        (["ann"], [MIX]),
        *((["ann", other], [MIX]) for other in ("ann", "far", "mirrored", "silence", "hiss")),
        (["silence", "silence"], [MIX]),
        (["ann", "bob"], [LEFT, RIGHT]),
        (["one word", "ann"], [LEFT, RIGHT]),
        (["timecode", "ann"], [RIGHT]),
        (["ann", "ann", "bob", "silence", "far", "hiss"], [LEFT, Choice(None, 3)]),
    ],
    ids=str,
)
def test_each_voice_is_chosen_once(channels, expected, sounds, tmp_path):
    soundfile.write(tmp_path / "a.wav", np.stack([sounds[name] for name in channels], 1), 16000, "FLOAT")
    assert distinct_speech(tmp_path / "a.wav") == expected


def test_a_second_voice_is_found_in_a_stream_that_starts_in_mono(sounds, encode):
    soundfile.write(both := io.BytesIO(), np.stack([sounds["ann"], sounds["bob"]], 1).repeat(3, 0), 48000, format="MP3")
    assert distinct_speech(encode(sounds["ann"], "mp3", "libmp3lame", 48000, live=True) + both.getvalue()) == [
        LEFT,
        RIGHT,
    ]


def test_tracks_are_chosen_and_read_apart(sounds, tmp_path):
    with av.open(path := tmp_path / "a.mkv", "w") as container:
        tracks = [container.add_stream("pcm_f32le", rate=16000, layout="mono") for _ in range(3)]
        for track, name in zip(tracks, ["ann", "ann", "bob"], strict=True):
            frame = av.AudioFrame.from_ndarray(sounds[name][None], format="flt", layout="mono")
            frame.sample_rate, frame.pts = 16000, 0
            container.mux([*track.encode(frame), *track.encode()])
    assert distinct_speech(path) == [Choice(1), Choice(3)]
    np.testing.assert_array_equal(read_audio(path, track=3), sounds["bob"])
    for choice, cause in ({"track": 4}, "no audio track 4; it has 3"), ({"channel": 2}, "no channel 2; it has 1"):
        with pytest.raises(AudioError, match=cause):
            read_audio(path, **choice)
