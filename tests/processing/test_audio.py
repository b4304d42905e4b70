import io
import os
import select
import socket
import struct
import threading
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import soxr
import torch

from paratok.errors import AudioError, AudioWarning
from paratok.processing.audio import audio_duration, estimate_duration, read_audio, stream_audio, write_wav
from paratok.processing.folders import find_audio

ENCODED = {
    "phone m4a": {"format": "ipod", "codec": "aac", "rate": 44100},
    "browser webm": {"format": "webm", "codec": "libopus", "rate": 48000, "live": True},
    "webm": {"format": "webm", "codec": "libopus", "rate": 48000, "layout": "stereo"},
    "mp4 video": {"format": "mp4", "codec": "aac", "rate": 48000, "layout": "stereo", "picture": "mpeg4"},
    "mkv video": {"format": "matroska", "codec": "flac", "picture": "mpeg4"},
    "mp3": {"format": "mp3", "codec": "libmp3lame", "rate": 22050},
    "mp3 with cover": {"format": "mp3", "codec": "libmp3lame", "rate": 44100, "layout": "stereo", "picture": "png"},
    "mp3 stream": {"format": "mp3", "codec": "libmp3lame", "live": True},
    "opus": {"format": "ogg", "codec": "libopus", "rate": 48000},
    "adts": {"format": "adts", "codec": "aac"},
    "5.1": {"format": "ac3", "codec": "ac3", "rate": 48000, "layout": "5.1"},
    "7.1": {"format": "mp4", "codec": "aac", "layout": "7.1"},
    "broadcast": {"format": "mpegts", "codec": "mp2", "rate": 48000},
    "wma": {"format": "asf", "codec": "wmav2", "rate": 44100},
    "piped wav": {"format": "wav", "codec": "pcm_s16le", "live": True},
    "piped flac": {"format": "flac", "codec": "flac", "live": True},
}
SAVED = [
    *(("WAV", kind) for kind in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW")),
    *(("FLAC", "PCM_24"), ("NIST", "PCM_16"), ("NIST", "ULAW"), ("AIFF", "PCM_16"), ("AU", "ULAW")),
    *(("W64", "PCM_16"), ("RF64", "PCM_16"), ("CAF", "PCM_16"), ("OGG", "VORBIS")),
]


def saved(samples, rate=16000, format="WAV", subtype=None):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, subtype, format=format)
    return file.getvalue()


def likeness(decoded, original):
    """The best correlation over all delays, since lossy codecs add one."""
    size = len(decoded) + len(original)
    products = np.fft.irfft(np.fft.rfft(decoded, size) * np.fft.rfft(original, size).conj(), size)
    return products.max() / np.linalg.norm(decoded) / np.linalg.norm(original)


@pytest.mark.parametrize("kind", ENCODED)
def test_formats_are_read(kind, voice, encode):
    data = encode(voice, **ENCODED[kind])
    samples = read_audio(data)
    assert samples.dtype == np.float32
    assert len(samples) / 16000 == pytest.approx(len(voice) / 16000, abs=0.15)
    assert audio_duration(data) == pytest.approx(len(samples) / 16000, abs=0.1)
    assert likeness(samples, voice) > 0.95


@pytest.mark.parametrize(("format", "subtype"), SAVED)
def test_sample_types_match_libsndfile_under_any_name(format, subtype, voice, tmp_path):
    path = tmp_path / "SA1.WAV"
    path.write_bytes(saved(voice, format=format, subtype=subtype))
    np.testing.assert_allclose(read_audio(path), soundfile.read(path)[0], atol=1e-5)


@pytest.mark.parametrize("rate", [8000, 16000, 44100, 48000])
def test_every_kind_of_source_gives_the_same_samples(rate, voice, tmp_path):
    wave = np.tile(soxr.resample(voice, 16000, rate), 3)  # several blocks
    stereo = (np.stack([wave, np.roll(wave, 99) / 2], 1) * 32767).astype(np.int16)
    path = tmp_path / "a.wav"
    path.write_bytes(data := saved(stereo, rate))
    expected = read_audio(path)
    np.testing.assert_allclose(expected, soxr.resample(stereo.mean(1) / 32768, rate, 16000), atol=1e-5)
    decoder = SimpleNamespace(get_all_samples=lambda: SimpleNamespace(data=torch.tensor(stereo.T), sample_rate=rate))
    cells = {"bytes": data, "path": "gone.wav"}, {"bytes": None, "path": str(path)}, decoder
    for source in (str(path), data, {"array": stereo, "sampling_rate": rate}, *cells):
        np.testing.assert_array_equal(read_audio(source), expected)
    for array in (stereo, stereo.T, stereo / 32768, stereo.astype(np.int32) << 16, torch.tensor(stereo.T[None])):
        np.testing.assert_array_equal(read_audio(array, rate), expected)


def test_unsigned_samples_are_centred(voice):
    np.testing.assert_allclose(read_audio((voice * 128 + 128.5).astype(np.uint8), 16000), voice, atol=1 / 255)


@pytest.mark.parametrize("gains", [(1, 0), (0, 1), (1, 1), (1, -1), (0, 0, 1, 0, 0, 0)])
def test_speech_survives_any_channel_layout(gains, voice):
    channels = np.outer(voice, gains).astype(np.float32)
    expected = voice * np.abs(gains).mean()
    np.testing.assert_allclose(read_audio(channels, 16000), expected, atol=1e-6)
    np.testing.assert_allclose(read_audio(saved(channels, subtype="FLOAT")), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("source", "rate", "cause"),
    [
        (np.zeros(100), None, "pass sampling_rate"),
        (np.zeros(100), 16, "16 Hz is outside"),
        (np.zeros((16, 1000)), 16000, "several as a list"),
        (np.zeros((2, 2, 1000)), 16000, "not one recording"),
        (np.array([0, np.nan]), 16000, "NaN"),
        (saved(np.array([0, np.inf] * 100), subtype="FLOAT"), None, "NaN or infinite"),
        (None, None, "not an array of samples"),
        ({"text": "hello"}, 16000, "not an array of samples"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_sources_name_their_cause(source, rate, cause):
    with pytest.raises(AudioError, match=cause):
        read_audio(source, rate)


def test_bad_files_are_named_with_their_cause(tmp_path, voice, encode):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "notes.mp3").write_text("Minutes of the meeting\n" * 100)
    (tmp_path / "folder.wav").mkdir()
    (tmp_path / "header.wav").write_bytes(saved(voice)[:20])
    (tmp_path / "silent.mp4").write_bytes(encode(voice[:1], "mp4", "aac", picture="mpeg4").replace(b"trak", b"free"))
    causes = {"empty.wav": "empty", "notes.mp3": "not audio", "folder.wav": "a folder", "header.wav": "header"}
    for name, cause in (causes | {"missing.wav": "no such file", "silent.mp4": "no audio track"}).items():
        for read in (read_audio, audio_duration):
            with pytest.raises(AudioError, match=f"{name}: .*{cause}"):
                read(tmp_path / name)


@pytest.mark.parametrize("length", [0, 0x7FFFF000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF])
def test_a_wav_from_a_pipe_is_not_truncated(length, voice):
    data = saved(voice)
    piped = data[:40] + struct.pack("<I", length) + data[44:]
    np.testing.assert_array_equal(read_audio(piped), read_audio(data))
    assert audio_duration(piped) == pytest.approx(len(voice) / 16000)


def test_joined_mp3s_are_read_to_the_end(voice, encode):
    joined = encode(voice, **ENCODED["mp3"]) + encode(voice, "mp3", "libmp3lame", 44100, "stereo") + b"TAG".ljust(128)
    samples = read_audio(joined)
    assert likeness(samples[-len(voice) - 2000 :], voice) > 0.95
    assert len(samples) == pytest.approx(2 * len(voice), rel=0.05)
    assert len(read_audio(joined, start=15)) == 0  # FFmpeg's guess at the duration is longer still


@pytest.mark.filterwarnings("ignore::paratok.errors.LostAudioWarning")
def test_damage_never_escapes_as_another_error(voice, encode):
    rng, refused = np.random.default_rng(0), 0
    originals = [encode(voice[:8000], **ENCODED[kind]) for kind in ("phone m4a", "webm", "mp3", "opus")]
    for original in [*originals, *(saved(voice[:8000], format=format) for format in ("WAV", "FLAC", "NIST"))]:
        for _ in range(20):
            data = np.frombuffer(original, np.uint8).copy()
            data[rng.integers(rng.choice([64, len(data)]), size=3)] = rng.integers(256, size=3)
            try:
                assert np.isfinite(read_audio(data.tobytes())).all()
            except AudioError:
                refused += 1
    assert refused > 5


def test_urls_and_playlists_are_never_followed(tmp_path, voice, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_wav("secret.wav", voice)
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.mp3"
        hls = "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXT-X-MEDIA-SEQUENCE:0\n#EXTINF:3,\n{}\n#EXT-X-ENDLIST\n"
        Path("remote.m3u8").write_text(hls.format(url))
        Path("local.m3u8").write_text(hls.format("secret.wav"))
        Path("list.wav").write_text("ffconcat version 1.0\nfile secret.wav\n")
        for source in (url, "concat:secret.wav", "file:secret.wav", "remote.m3u8", "local.m3u8", "list.wav"):
            with pytest.raises(AudioError):
                read_audio(source)
        assert not select.select([server], [], [], 0)[0]


@pytest.mark.skipif(os.name == "nt", reason="Windows allows few of these names")
@pytest.mark.parametrize("name", ["a b é.wav", "[1] *.wav", "http:a.wav", "=1.wav", "%d.wav", "a\nb.wav", b"\xe9.wav"])
def test_odd_names_are_plain_files(name, voice, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = os.fsdecode(name)
    try:
        Path(name).touch()
    except OSError:
        pytest.skip("this file system refuses the name")
    with pytest.raises(AudioError) as caught:
        read_audio(name)
    assert str(caught.value).isprintable()
    write_wav(name, voice)
    np.testing.assert_array_equal(read_audio(*find_audio(".")), voice)


@pytest.mark.skipif(os.name == "nt", reason="no named pipes")
def test_a_named_pipe_is_read(tmp_path, voice):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[saved(voice)], daemon=True).start()
    np.testing.assert_array_equal(read_audio(pipe), voice)


@pytest.mark.parametrize("kind", ["WAV", "FLAC", "NIST", "AIFF", "W64", "mp3", "phone m4a", "opus", "browser webm"])
def test_a_span_is_a_slice_of_the_whole(kind, voice, encode):
    long = np.tile(voice, 3)
    data = encode(long, **ENCODED[kind]) if kind in ENCODED else saved(soxr.resample(long, 16000, 44100), 44100, kind)
    whole = read_audio(data)
    for start, end in [(0, 0.5), (1.25, 1.25), (3.3, 4.1), (7.77, None), (9, 99), (99, None)]:
        expected = whole[round(start * 16000) : end and round(end * 16000)]
        # AAC fills some bands with noise, from a generator that a seek restarts.
        np.testing.assert_allclose(
            read_audio(data, start=start, end=end), expected, atol=0.05 if "m4a" in kind else 1e-5
        )
    with pytest.raises(AudioError, match="not a span"):
        read_audio(data, start=2, end=1)


def test_streaming_holds_only_a_block(tmp_path):
    soundfile.write(path := tmp_path / "long.flac", np.zeros(600 * 16000, np.int16), 16000)
    tracemalloc.start()
    samples = sum(map(len, stream_audio(path)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert samples == 600 * 16000
    assert peak < samples * 4 / 8


def test_no_samples_is_an_empty_recording():
    assert len(read_audio(saved(np.zeros(0)))) == len(read_audio([], 44100)) == 0


def test_folders_give_their_recordings_once_and_in_order(tmp_path):
    recordings = ["a/x.WAV", "b/x.WAV", "b/y.m4a", "top.mp3"]
    for name in [*recordings, ".DS_Store", "a/._x.WAV", "a/x.txt", "a/x.TextGrid", "b/cover.jpg", ".trash/z.wav"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    if os.name != "nt":
        (tmp_path / "b" / "loop").symlink_to(tmp_path)
    given = [tmp_path, tmp_path / "top.mp3", tmp_path / "a/x.txt", tmp_path / "missing.wav"]
    with pytest.warns(AudioWarning, match="1 .textgrid, 1 .jpg"):
        assert find_audio(given) == [tmp_path / name for name in [*recordings, "a/x.txt", "missing.wav"]]


def test_a_folder_without_recordings_is_an_error(tmp_path):
    with pytest.raises(AudioError, match="no recordings"):
        find_audio([tmp_path])


def test_tags_that_are_not_utf8_do_no_harm(voice):
    plain = saved(voice, format="WAV")
    tagged = plain[:36] + b"LIST\x10\0\0\0INFOINAM\x04\0\0\0\xe9t\xe9\0" + plain[36:]
    np.testing.assert_array_equal(read_audio(tagged), read_audio(plain))


@pytest.mark.parametrize("kind", ["phone m4a", "webm", "mp3", "opus"])
def test_durations_are_estimated_without_decoding(kind, voice, encode, tmp_path):
    for data in encode(voice, **ENCODED[kind]), saved(voice, format="WAV"):
        (tmp_path / "a").write_bytes(data)
        assert estimate_duration(str(tmp_path / "a")) == pytest.approx(len(voice) / 16000, abs=0.2)
    assert estimate_duration(str(tmp_path / "gone")) == 0
