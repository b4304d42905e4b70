import base64
import html
import re
import shutil
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import paratok
from paratok.augmentation.synthetic import coloured_noise
from paratok.demo import pictures, results, uploads
from paratok.demo.archives import Archive, UploadArchive
from paratok.demo.sound import Sound
from paratok.demo.workbench import Workbench
from paratok.errors import InputError
from paratok.evaluation.invariance import unit_edit_distance
from paratok.processing.audio import read_audio, write_wav

JOHN = "harbour-john.flac"


@pytest.fixture(scope="module")
def model(index):
    return index.tokenizer


@pytest.fixture(autouse=True)
def upload(tmp_path, monkeypatch):
    """Puts samples, or a copy of a file, where uploads lie."""
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))

    def upload(sound, name="mine.wav"):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(sound, path) if isinstance(sound, Path) else write_wav(path, sound)
        return [str(path)]

    return upload


@pytest.fixture
def bench(index, model):
    return Workbench({"examples": Archive(index)}, model)


def text(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def sounds(page):
    return [read_audio(base64.b64decode(data)) for data in re.findall(r'audio/wav;base64,([^"]+)', page)]


def test_the_bit_rates_are_those_of_fixed_width_codes_and_runs_show_phones(model, examples):
    tokens, page = model(examples / JOHN), results.tokenize(model, [JOHN])
    bits = np.log2(model.codebook_size)
    assert f"{50 * bits:.0f} bit/s, every token" in text(page)
    assert f"{len(tokens.runs) * bits / tokens.duration:.0f} bit/s, repeats merged" in text(page)
    assert "<i>HH</i>" in page and 'download="harbour-john-runs.jsonl"' in page


def test_agreement_is_the_evaluations_measure(model, examples):
    a, b = model([examples / JOHN, examples / (other := "harbour-ljspeech.flac")])
    shown = text(results.compare([model], [JOHN], [other]))
    assert f"{1 - unit_edit_distance([(a.ids, b.ids)]):.0%} agreement" in shown
    pairs = np.array(pictures.shared_runs(a, b))
    assert (a.runs.ids[pairs[:, 0]] == b.runs.ids[pairs[:, 1]]).all() and (np.diff(pairs, axis=0) > 0).all()


@pytest.mark.parametrize("snr_db", [0, 20])
def test_the_noise_is_as_loud_as_stated(model, snr_db):
    clean, noisy = sounds(results.compare([model], [JOHN], [JOHN], snr_db))
    speech = clean * (noisy @ clean) / (clean @ clean)
    assert 10 * np.log10(speech.var() / (noisy - speech).var()) == pytest.approx(snr_db, abs=0.5)


def test_a_tone_is_drawn_at_its_time_and_pitch():
    time = np.arange(32000, dtype=np.float32) / 16000
    uri = pictures.spectrogram(np.sin(2 * np.pi * 2000 * time) * np.exp(-(((time - 0.5) / 0.02) ** 2)))
    image = np.array(Image.open(BytesIO(base64.b64decode(uri.partition(",")[2]))).convert("L"))
    assert np.argwhere(image > 200).mean(0) / image.shape == pytest.approx([0.75, 0.25], abs=0.006)


@pytest.mark.parametrize(("colour", "level"), [(0, 0), (0, 1e-3), (1, 1e-3), (2, 1e-2)])
def test_silence_and_hiss_have_no_speech_in_any_tab(model, bench, upload, colour, level):
    given = upload(level * coloured_noise(48_000, colour, np.random.default_rng(0)).numpy())
    for page in results.tokenize(model, given), results.compare([model], given, given, 10):
        assert text(page) == "mine.wav: No speech in this recording"
    for _ in range(2):  # the second time, the file is known
        with pytest.raises(InputError, match="No speech in this recording"):
            bench.speak(given)
    bench.look_in("uploads", given)
    assert bench.problems == ["mine.wav: No speech in this recording"]


def test_a_long_clip_is_shown_in_part_and_a_short_one_refused(model, upload, voice, monkeypatch):
    monkeypatch.setattr(uploads, "CLIP_MINUTES", 1)
    page = results.compare([model], upload(np.tile(voice, 25)), [JOHN])
    assert "mine.wav (its first" in text(page) and len(sounds(page)[0]) == 60 * 16_000
    assert "mine.wav: is too short" in text(results.tokenize(model, upload(voice[:100])))


def test_only_uploads_and_examples_can_be_named(model, index, tmp_path):
    for path in tmp_path / "gone.wav", index.recordings()[0].path, f"../examples/{JOHN}":
        assert "upload it again" in text(results.tokenize(model, [str(path)]))


def test_any_range_of_the_wav_is_that_of_the_whole(examples, voice):
    sound, whole = Sound(examples / "roof-john.flac", "", len(voice) / 16000), BytesIO()
    write_wav(whole, voice)
    assert sound.wav_size == len(whole.getvalue())
    for first, last in (0, 1), (0, 999), (43, 44), (45, 45), (5001, 20_000), (30_000, sound.wav_size - 1):
        assert sound.wav_bytes(first, last) == whole.getvalue()[first : last + 1]


def test_an_uploaded_word_gets_the_hits_of_the_command(bench, index, upload, examples):
    bench.speak(given := upload(read_audio(examples / JOHN, start=0.1, end=0.65)))
    bench.search()
    assert bench.found.hits[: bench.found.confident] == index.search(given[0], top=100) and bench.found.confident >= 24
    shown = text(results.hits(bench))
    assert "1984/side-a.wav" in shown and "1985/grown.flac: has changed" in shown and "Page 1 of 2" in shown
    assert str(index.path.parent) not in shown


def test_hits_in_a_moved_recording_are_counted_and_the_others_shown(model, examples, tmp_path, monkeypatch):
    monkeypatch.setattr("paratok.demo.archives.FIRST_HITS", 2)
    write_wav(tmp_path / "many.wav", np.tile(read_audio(examples / JOHN), 4))
    (tmp_path / "index").mkdir()
    archive = paratok.Index.borrowing(tmp_path / "index", model)
    archive.add([tmp_path / "many.wav", shutil.copy(examples / "harbour-ljspeech.flac", tmp_path)])
    (tmp_path / "many.wav").unlink()
    found = Archive(archive).search([f"{examples / JOHN}#t=0.12,1.5"])
    assert {hit.path.name for hit in found.hits} == {"harbour-ljspeech.flac"}
    assert re.fullmatch(r"many.wav: is in the index, but .* cannot be played: 4", *found.problems)


@pytest.mark.parametrize(
    ("start", "end", "expected"),
    [
        ("4:10", "4:10,6", (250, 250.6)),
        ("250.1 s", "0:04:11", (250.1, 251)),
        ("2", "1", "end after"),
        ("0", "", "at most 60 s"),
        ("10", "11", "No speech in the span"),
        ("-1", "1", "write a time"),
        ("11:00", "", "ends at 10:00"),
    ],
)
def test_typed_spans(bench, start, end, expected):
    bench.open_recording("1984/side-a.wav")
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            bench.mark(start, end)
    else:
        bench.mark(start, end)
        assert bench.span == expected
        bench.speak([JOHN])
        assert bench.span is None


def test_uploads_are_encoded_once_named_apart_and_limited(model, upload, examples, monkeypatch):
    archive, shares = UploadArchive(model), []
    given = upload(examples / JOHN, "a/rec.wav") + upload(examples / "roof-john.flac", "b/rec.wav")
    for _ in range(2):
        assert not archive.hold(given, lambda share, task: shares.append(share))
        assert [archive.name(own.path) for own in archive.index.recordings()] == ["rec.wav", "rec (2).wav"]
        assert shares == [] or shares[-1] > 0.95
        shares.clear()
    archive.hold(given[1:], print)
    assert [str(own.path) for own in archive.index.recordings()] == given[1:]
    monkeypatch.setattr(uploads, "ARCHIVE_MINUTES", 0.07)
    with pytest.raises(InputError, match="minutes in all"):
        archive.hold(given, print)


def test_markers_never_cover_each_other():
    assert pictures.rows_apart([250, 259, 268, 500, 340], 600) == [0, 1, 2, 0, 0]


def test_a_folder_that_is_no_index_is_refused(run, tmp_path):
    result = run("demo", "--index", tmp_path)
    assert result.exit_code == 1 and "is not an index" in result.stderr
