import base64
import html
import re
import shutil
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

import paratok
from paratok.demo import pictures, uploads
from paratok.demo.archives import TokenizedUploads
from paratok.demo.results import Tabs
from paratok.evaluation.invariance import unit_edit_distance
from paratok.processing.audio import read_audio


@pytest.fixture(scope="module")
def results(tiny_model, index):
    tokenizer = paratok.load(tiny_model, "cpu", "float32")
    return Tabs(tokenizer, tokenizer, index)


@pytest.fixture(scope="module")
def john(examples):
    return str(examples / "harbour-john.flac")


def text(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def sounds(page):
    return [read_audio(base64.b64decode(data)) for data in re.findall(r'audio/wav;base64,([^"]+)', page)]


def search(results, query, start=0, end=0, source="examples", files=None, held=None):
    return results.search(query, start, end, source, files, True, held or TokenizedUploads())


def test_the_bit_rates_are_those_of_fixed_width_codes(results, john):
    tokens, shown = results.tokenizer(john), text(results.tokenize(john))
    assert "216 bit/s, every token" in shown  # 50 a second, from 20 codes
    assert f"{len(tokens.runs) * np.log2(20) / tokens.duration:.0f} bit/s, repeats merged" in shown


def test_agreement_is_the_evaluations_measure(results, john, examples):
    other = str(examples / "harbour-ljspeech.flac")
    a, b = results.tokenizer([john, other])
    assert f"{1 - unit_edit_distance([(a.ids, b.ids)]):.0%} agreement" in text(results.compare(john, other))
    assert text(results.compare(john, john)).count("100% agreement") == 2
    pairs = np.array(pictures.shared_runs(a, b))
    assert (a.runs.ids[pairs[:, 0]] == b.runs.ids[pairs[:, 1]]).all() and (np.diff(pairs, axis=0) > 0).all()


@pytest.mark.parametrize("snr_db", [0, 20])
def test_the_noise_is_as_loud_as_stated(results, john, snr_db):
    clean, noisy = sounds(results.compare(john, john, snr_db))
    speech = clean * (noisy @ clean) / (clean @ clean)
    assert 10 * np.log10(speech.var() / (noisy - speech).var()) == pytest.approx(snr_db, abs=0.5)


def test_a_tone_is_drawn_at_its_time_and_pitch():
    time = np.arange(32000, dtype=np.float32) / 16000
    uri = pictures.spectrogram(np.sin(2 * np.pi * 2000 * time) * np.exp(-(((time - 0.5) / 0.02) ** 2)))
    image = np.array(Image.open(BytesIO(base64.b64decode(uri.partition(",")[2]))).convert("L"))
    assert np.argwhere(image > 200).mean(0) / image.shape == pytest.approx([0.75, 0.25], abs=0.006)


@pytest.mark.parametrize(
    ("seconds", "message"), [(0, "silence.wav"), (0.01, "silence.wav: is too short"), (121, "longer than 2 minutes")]
)
def test_clips_of_the_wrong_length_are_refused(results, john, silence, seconds, message, tmp_path):
    for page in results.tokenize(silence(seconds)), results.compare(john, silence(seconds), 10):
        assert "alert" in page and message in text(page) and str(tmp_path) not in page


def test_digital_silence_has_tokens_and_no_hits(results, silence):
    assert "49 tokens" in text(results.tokenize(silence(1)))
    assert "No matches" in text(search(results, silence(1)))


def test_a_deleted_upload_is_asked_for_again(results, tmp_path):
    assert "gone.wav: uploads are deleted" in text(results.tokenize(str(tmp_path / "gone.wav")))


@pytest.mark.parametrize(("start", "end", "message"), [(2, 1, "end after"), (-1, 1, "at 0"), (50, 0, "no sound after")])
def test_impossible_spans_are_refused(results, john, start, end, message):
    assert message in text(search(results, john, start, end))


def test_a_long_query_needs_a_span(results, silence):
    long = silence(100)
    assert "at most 60 s" in text(search(results, long))
    assert "1:20.00 to 1:21.00" in text(search(results, long, 80, 81))


def test_a_hit_plays_its_own_stretch_of_the_recording(results, john):
    page = search(results, john, 1, 1.6, "uploads", [john])
    start, end = map(float, re.search(r"matches 1 harbour-john.flac (\S+) s to (\S+) s", text(page)).groups())
    assert (start, end) == pytest.approx((1, 1.6), abs=0.11)
    assert sounds(page)[1] == pytest.approx(read_audio(john, start=start - 0.25, end=end + 0.25), abs=1e-4)


def test_uploads_are_tokenized_once_and_forgotten_when_removed(results, john, tmp_path):
    held, namesake = TokenizedUploads(), shutil.copy(john, tmp_path)
    search(results, john, source="uploads", files=[john], held=held)
    first = held.held[john]
    assert search(results, john, source="uploads", files=[john, namesake], held=held).count('class="track"') == 2
    assert held.held[john] is first
    search(results, john, source="uploads", files=[namesake], held=held)
    assert list(held.held) == [namesake]


def test_the_limits_count_all_the_uploads_together(results, john, silence, monkeypatch):
    monkeypatch.setattr(uploads, "ARCHIVE_MINUTES", 0.1)
    held, files = TokenizedUploads(), [silence(4, "a.wav"), silence(4, "b.wav")]
    assert "alert" not in search(results, john, source="uploads", files=files[:1], held=held)
    assert "minutes in all" in search(results, john, source="uploads", files=files, held=held)
    assert "100 files" in search(results, john, source="uploads", files=[f"{n}.wav" for n in range(101)])


def test_an_index_plays_only_recordings_that_are_as_they_were(results, john, hostile):
    shown = text(search(results, john, source="index"))
    assert f"1 {hostile}" in shown and "changed.flac: has changed" in shown and shown.count("changed.flac") == 1


def test_a_folder_that_is_no_index_is_refused(run, tmp_path):
    result = run("demo", "--index", tmp_path)
    assert result.exit_code == 1 and "is not an index" in result.stderr
