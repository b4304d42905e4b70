import numpy as np
import pyarrow.parquet as pq
import pytest
from rapidfuzz.distance import Levenshtein

from paratok.corpora import rows
from paratok.corpora.alignment import align
from paratok.errors import InputError
from paratok.phonetics import english as pronunciation
from paratok.phonetics.text import normalise
from paratok.processing.audio import read_audio

TEXT = "the captain pointed his telescope across the harbour"


@pytest.fixture(scope="module")
def word(examples):
    return read_audio(examples / "telescope-ljspeech.flac")


@pytest.fixture(scope="module")
def sentence(examples):
    return read_audio(examples / "harbour-john.flac")


def test_planted_words_are_found_where_they_were_put(word):
    silence = np.zeros(8000, np.float32)
    (alone,), phones = align(word, "telescope")
    words, _ = align(np.concatenate([silence, word, silence, word]) / 1000, "telescope telescope")
    assert " ".join(phone.label for phone in phones) == "T EH L AH S K OW P"
    assert (phones[0].start, phones[-1].end) == alone[1:]
    expected = [alone.start + 0.5, alone.start + 1 + len(word) / 16000]
    assert [found.start for found in words] == pytest.approx(expected, abs=0.06)


def test_an_unknown_word_is_pronounced_and_order_changes_nothing(sentence, word):
    known, _ = align(sentence, TEXT)
    guessed, _ = align(sentence, TEXT.replace("telescope", "tellescoap"))
    assert guessed[4].label == "tellescoap"
    assert guessed[4][1:] == pytest.approx(known[4][1:], abs=0.03)
    align(word, "telescope")
    assert align(sentence, TEXT)[0] == known


@pytest.mark.parametrize("text", ["fresh bread is sold at the market every morning", "the captain", TEXT * 5])
def test_a_wrong_transcript_is_refused(sentence, text):
    with pytest.raises(InputError, match="does not fit"):
        align(sentence, text)


@pytest.mark.parametrize("samples", [0, 100, 16000])
def test_silence_is_refused(samples):
    with pytest.raises(InputError, match="does not fit"):
        align(np.zeros(samples, np.float32), "hello there")


def test_pronunciations():
    assert pronunciation.pronounce("café") == pronunciation.pronounce("cafe")
    assert pronunciation.pronounce("telescope's") == ["T EH L AH S K OW P S"]
    assert pronunciation.pronounce("xkcd") == ["EH K S K EY S IY D IY"]
    assert len(pronunciation.ARPABET) == 39
    with pytest.raises(InputError, match="cannot pronounce"):
        pronunciation.pronounce("привет")


def test_analogy_on_words_that_it_has_not_seen():
    words = pronunciation._spellings().strip("#").split("#")
    others = f"#{'#'.join(words[60:])}#"
    pairs = [(pronunciation.by_analogy(word, others), pronunciation.dictionary()[word][0]) for word in words[:60]]
    errors = sum(Levenshtein.distance(ours.split(), true.split()) for ours, true in pairs)
    assert errors / sum(len(true.split()) for _, true in pairs) < 0.13


def test_what_fails_to_align_is_kept_and_reported(make, prepare, examples, monkeypatch):
    monkeypatch.setattr(rows, "MAX_SECONDS", 10)
    audio = (examples / "harbour-john.flac").read_bytes()
    files = {
        "a.flac": audio,
        "a.txt": TEXT.upper(),
        "b.flac": audio,
        "b.txt": "Good night.",
        "c.wav": 11,
        "c.txt": "Long.",
    }
    result = prepare("folder", make(files), align="auto")
    assert " ".join(word["word"] for word in result.rows["a.flac"]["words"]) == TEXT
    assert (result.exit_code, result.rows["b.flac"]["phones"], result.rows["c.wav"]["duration"]) == (0, [], 11)
    assert "b.flac: not aligned" in result.stderr and "c.wav: not aligned: longer than 10 s" in result.stderr


def test_other_languages_get_no_english_phones(make, prepare):
    folder = make({"a.wav": 1, "a.txt": "Der Kapitän richtete sein Fernrohr über den nächtlichen Hafen und schwieg."})
    result = prepare("folder", folder, align="auto")
    assert result.rows["a.wav"]["phones"] == [] and "do not look like English" in result.stderr


def test_real_speech(speech):
    folder, errors = speech / "train/arctic", []
    for row in pq.read_table(folder / "metadata.parquet").to_pylist()[::150]:
        words, _ = align(read_audio(folder / row["file_name"]), normalise(row["text"]))
        for ours, given in zip(words, row["words"], strict=True):
            errors += [abs(ours.start - given["start"]), abs(ours.end - given["end"])]
    assert np.median(errors) <= 0.011 and np.mean(np.array(errors) <= 0.051) >= 0.94
