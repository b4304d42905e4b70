"""Gaps and damage: what survives is at the time that a player shows."""

import io
import math
import struct
import tracemalloc

import numpy as np
import pytest
import soundfile
from scipy.signal import correlate

from paratok.errors import AudioError, LostAudioWarning
from paratok.processing.audio import audio_duration, read_audio, stream_audio

KINDS = {
    "m4a": {"format": "ipod", "codec": "aac", "options": {"movflags": "frag_keyframe", "frag_duration": "2000000"}},
    "mp4": {"format": "mp4", "codec": "aac"},
    "mkv": {"format": "matroska", "codec": "flac"},
    "webm": {"format": "webm", "codec": "libopus"},
    "opus": {"format": "ogg", "codec": "libopus"},
    "ts": {"format": "mpegts", "codec": "mp2"},
    "mp3": {"format": "mp3", "codec": "libmp3lame"},
    "mp3 stream": {"format": "mp3", "codec": "libmp3lame", "live": True},
    "adts": {"format": "adts", "codec": "aac"},
    "ac3": {"format": "ac3", "codec": "ac3", "rate": 32000},
    "flac": {"format": "flac", "codec": "flac"},
    "wavpack": {"format": "wv", "codec": "wavpack"},
    "wma": {"format": "asf", "codec": "wmav2"},
    "wav": {"format": "wav", "codec": "pcm_s16le"},
    "mp3 in wav": {"format": "wav", "codec": "libmp3lame"},
    "avi": {"format": "avi", "codec": "libmp3lame"},
}
ID3 = b"ID3\x03\0\0\0\0\x40\0" + bytes(np.random.default_rng(0).integers(256, size=8192, dtype=np.uint8))


@pytest.fixture(scope="module")
def talk(examples):
    """About 15 s in which nothing repeats."""
    return np.concatenate([soundfile.read(path, dtype="float32")[0] for path in sorted(examples.glob("*.flac"))])


@pytest.fixture(scope="module")
def files(talk, encode):
    made = {kind: encode(talk, **settings) for kind, settings in KINDS.items()}
    soundfile.write(vorbis := io.BytesIO(), talk, 16000, "VORBIS", format="OGG")
    soundfile.write(varying := io.BytesIO(), talk, 16000, format="MP3", bitrate_mode="VARIABLE", compression_level=0.4)
    return made | {"vorbis": vorbis.getvalue(), "variable mp3": varying.getvalue()}


ALL = [*KINDS, "vorbis", "variable mp3"]


def read(data, **options):
    losses = []
    return read_audio(data, lost=losses.extend, **options), losses


def delays(heard, original):
    """For each loud stretch of `heard` that is in `original`, the seconds by which it comes late."""
    found, size = [], 4000
    energies = np.sqrt(correlate(original.astype(float) ** 2, np.ones(size), "valid").clip(0)) + 1e-2
    for start in range(0, len(heard) - size, 5 * size):
        if (norm := np.linalg.norm((piece := heard[start : start + size]).astype(float))) > 1:
            likeness = correlate(original, piece, "valid") / energies / norm
            found += [(start - likeness.argmax()) / 16000] * bool(likeness.max() > 0.95)
    return np.array(found)


@pytest.mark.parametrize("kind", ["mp4", "mkv", "webm", "opus", "ts"])
def test_a_gap_is_silence_from_the_top_and_after_a_seek(kind, talk, files, encode):
    data = encode(talk, **KINDS[kind], skip=(5, 9))
    heard, losses = read(data)
    assert losses == [pytest.approx((5, 9), abs=0.4)]
    assert not heard[6 * 16000 : 8 * 16000].any()
    assert len(late := delays(heard[10 * 16000 :], read(files[kind])[0][10 * 16000 :])) > 1
    assert np.abs(late).max() < 0.04
    for start in 7.5, 11.5:
        span, _ = read(data, start=start, end=start + 3)
        assert len(span) == 3 * 16000
        assert np.abs(delays(span, heard) + start).max() < 0.003


@pytest.mark.parametrize(("format", "codec"), [("mp4", "aac"), ("matroska", "flac"), ("mpegts", "mp2")])
def test_sound_that_starts_late_keeps_the_time_of_its_video(format, codec, talk, encode):
    data = encode(talk, format, codec, picture="mpeg2video", skip=(0, 3))
    heard, losses = read(data)
    assert not losses
    assert np.abs(delays(heard, talk)).max() < 0.08
    assert np.abs(delays(read(data, start=8)[0], heard) + 8).max() < 0.003
    assert audio_duration(data) == pytest.approx(len(talk) / 16000, abs=0.15)


def test_a_long_gap_takes_no_memory(voice, encode):
    data = encode(voice, "matroska", "flac", jump=(1, 3 * 3600))
    tracemalloc.start()
    samples = sum(map(len, stream_audio(data, lost=lambda losses: None)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert samples / 16000 == pytest.approx(3 * 3600 + len(voice) / 16000, abs=0.01)
    assert peak < 10e6


@pytest.mark.parametrize("kind", ALL)
def test_sound_files_lose_nothing_even_with_tags(kind, files):
    heard, losses = read(files[kind])
    assert not losses
    if kind in ("mp3", "adts", "ac3", "flac", "wavpack", "wav"):
        tagged, losses = read(ID3 + files[kind] + b"TAG".ljust(128))
        np.testing.assert_array_equal(tagged[: len(heard) - 4000], heard[:-4000])
        assert not losses


@pytest.mark.parametrize("kind", ALL)
def test_after_random_damage_what_survives_is_in_its_place(kind, files):
    rng, original, kept = np.random.default_rng(0), read(files[kind])[0], 0
    for size in 1, 1, 512, 4096, 4096, 16384:
        data = bytearray(files[kind])
        header = data.index(b"movi") + 4 if kind == "avi" else 0  # which leads to the index, the only clock
        place = int(rng.integers(max(len(data) // 16, header), len(data) // 2))
        data[place : place + size] = bytes([data[place] ^ 255]) if size == 1 else bytes(size)
        try:
            heard, losses = read(bytes(data))
        except AudioError as error:
            assert "damaged" in str(error) or "NaN" in str(error)
            continue
        # With a varying bit rate and no count of the frames, the length of a hole is an estimate.
        slack = 0.1 + 0.15 * sum(b - a for a, b in losses if b < math.inf) * (kind == "adts")
        assert np.abs(delays(heard, original)).max() <= slack, (size, place, losses)
        if len(heard) > len(original) - 8000:
            kept += 1
            assert np.abs(delays(read(bytes(data), start=11)[0], heard) + 11).max(initial=0) < 0.03
        assert losses or size < 4096 or kind == "wav"
    assert kept >= 4


@pytest.mark.parametrize(
    "kind", [kind for kind in ALL if kind not in ("mp4", "mp3 stream", "ts", "ac3", "wma", "mp3 in wav", "avi")]
)
def test_a_file_that_was_cut_short_is_read_and_its_loss_is_named(kind, files):
    whole = read(files[kind])[0]
    with pytest.warns(LostAudioWarning, match=r"missing or damaged from 0:00:1\d"):
        heard = read_audio(files[kind][:-4501])
    assert len(whole) - 4 * 16000 < len(heard) < len(whole)
    np.testing.assert_allclose(heard[:-4000], whole[: len(heard) - 4000], atol=1e-4)


@pytest.mark.parametrize("format", ["WAV", "RF64", "AIFF", "W64", "AU", "CAF", "NIST"])
def test_a_short_lossless_file_says_how_much_it_lacks(format, talk):
    soundfile.write(file := io.BytesIO(), talk, 16000, "PCM_16", format=format)
    heard, losses = read(file.getvalue()[:-32000])
    assert len(heard) == len(talk) - 16000
    assert losses == [pytest.approx((len(heard) / 16000, len(talk) / 16000), abs=0.02)]
    assert len(read(file.getvalue()[:-726])[0]) == len(talk) - 363


@pytest.mark.parametrize(("format", "marker", "layout"), [("WAV", b"data", "<I"), ("AIFF", b"SSND", ">I")])
def test_sound_that_goes_on_past_its_stated_length_is_read(format, marker, layout, talk):
    soundfile.write(file := io.BytesIO(), talk, 16000, "PCM_16", format=format)
    data, whole = bytearray(file.getvalue()), read(file.getvalue())[0]
    np.testing.assert_array_equal(read(bytes(data) + b"LIST" + struct.pack(layout, 400) + b"x" * 400)[0], whole)
    struct.pack_into(layout, data, data.index(marker) + 4, 32000)
    np.testing.assert_array_equal(read(bytes(data))[0], whole)
    np.testing.assert_array_equal(read(bytes(data), start=9, end=10)[0], whole[9 * 16000 : 10 * 16000])


@pytest.mark.parametrize(("format", "place", "layout"), [("W64", 16, "<Q"), ("CAF", 4, ">Q")])
def test_so_it_is_in_wave64_and_caf(format, place, layout, talk):
    soundfile.write(file := io.BytesIO(), talk, 16000, "PCM_16", format=format)
    struct.pack_into(layout, data := bytearray(file.getvalue()), data.index(b"data") + place, 32028)
    heard, losses = read(bytes(data))
    np.testing.assert_array_equal(heard, read(file.getvalue())[0])
    assert not losses


@pytest.mark.parametrize(
    ("format", "codec"), [("ac3", "ac3"), ("eac3", "eac3"), ("adts", "aac"), ("mp3", "libmp3lame")]
)
def test_a_stream_may_switch_its_rate_and_its_channels(format, codec, talk, encode):
    parts = encode(talk, format, codec, 48000, live=True), encode(talk, format, codec, 32000, "stereo", live=True)
    for data in b"".join(parts), b"".join(parts[::-1]):
        heard, losses = read(data, channel=2)
        assert not losses
        assert len(heard) == pytest.approx(2 * len(talk), abs=4000)
        with pytest.raises(AudioError, match="has no channel 3; it has 2"):
            read(data, channel=3)


def test_zeros_in_amr_last_as_long_as_the_frames_that_they_replace():
    frame = b"\x3c" + bytes(range(1, 32))  # 20 ms at 12.2 kbit/s
    heard, losses = read(b"#!AMR\n" + 100 * frame + bytes(52 * len(frame)) + 100 * frame)
    assert len(heard) / 16000 == pytest.approx(5.04, abs=0.03)
    assert losses == [pytest.approx((2, 3.04), abs=0.05)]


def test_joined_files_follow_each_other(talk, files, encode):
    soundfile.write(slow := io.BytesIO(), talk[::2], 8000, "VORBIS", format="OGG")
    pairs = ("vorbis", files["vorbis"]), ("opus", files["opus"]), ("opus", files["vorbis"]), ("ts", files["ts"])
    for kind, second in [
        *pairs,
        ("vorbis", slow.getvalue()),
        ("mp3", ID3 + files["mp3"]),
        ("adts", ID3 + files["adts"]),
        ("wav", files["wav"]),
    ]:
        heard, losses = read(files[kind] + second)
        assert not losses, kind
        assert len(heard) == pytest.approx(2 * len(talk), abs=5000), kind


def test_a_damaged_timestamp_moves_nothing(files):
    data = bytearray(files["webm"])
    second = data.index(b"\x1f\x43\xb6\x75", data.index(b"\x1f\x43\xb6\x75") + 4)
    data[data.index(b"\xe7\x82", second) + 2] ^= 8  # the cluster's time, by two seconds
    np.testing.assert_array_equal(read(bytes(data))[0], read(files["webm"])[0])


def test_open_files_are_read_and_stay_open(files, tmp_path):
    (path := tmp_path / "a.flac").write_bytes(files["flac"])
    with path.open("rb") as file:
        for source in file, file, io.BytesIO(files["flac"]):
            np.testing.assert_array_equal(read_audio(source), read_audio(path))
    with path.open() as file, pytest.raises(AudioError, match=r"a\.flac: was opened as text"):
        read_audio(file)
