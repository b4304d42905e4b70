import os

import numpy as np
import pytest

from paratok.corpora.prepared import open_prepared
from paratok.corpora.schema import CorpusEntry, Problem
from paratok.corpora.synthesis import Synthesiser, prompt, read_transcripts
from paratok.processing.audio import read_audio


def test_a_voice_that_misreads_is_replaced(examples):
    word, babble = (read_audio(examples / name) for name in ("telescope-ljspeech.flac", "market-john.flac"))
    synthesiser = Synthesiser(
        lambda text, voice, speed: word if voice in "ab" else babble, list("abcd"), count=2, seed=1
    )
    results = list(synthesiser.read([("Telescope!", "test")]))
    readings = [result for result in results if isinstance(result, CorpusEntry)]
    assert {(reading.speaker, reading.group, reading.split, len(reading.phones)) for reading in readings} == {
        (voice, "telescope", "test", 8) for voice in "ab"
    }
    assert any(isinstance(result, Problem) for result in results)


def test_draws_depend_on_the_seed_and_the_text_alone():
    def draws(texts, seed):
        calls = []
        speak = lambda *call: calls.append(call) or np.zeros(160, np.float32)  # noqa: E731
        list(
            Synthesiser(speak, list("abcdefgh"), 3, (0.8, 1.2), seed, english=False).read(
                (text, None) for text in texts
            )
        )
        return calls

    both = draws(["un", "deux"], 0)
    assert both[3:] == draws(["deux"], 0) != draws(["deux"], 1)
    assert len({voice for _, voice, _ in both[:3]}) == 3 and all(0.8 <= speed <= 1.2 for *_, speed in both)


def test_prompts():
    assert [prompt(text) for text in ("Well, it's so!", "TELL US", "Room 12")] == [
        "Well, it's so!",
        "tell us",
        "room twelve",
    ]


def test_texts_and_words_come_with_their_splits(make, prepare, run):
    rows = [
        "a.wav,the cat,train",
        "b.wav,The cat!,train",
        "c.wav,the dog,train",
        "d.wav,the dog,test",
        "e.wav,held,test",
    ]
    folder = make({f"{name}.wav": 0.1 for name in "abcde"} | {"t.csv": "\n".join(["file,text,split", *rows])})
    output = prepare("folder", folder).output
    expected = {("the cat", "train"), ("the dog", "test"), ("held", "test")}
    assert set(read_transcripts(str(output))) == set(read_transcripts(str(folder / "t.csv"))) == expected
    words = run("vocabulary", output, "--frequent", 1, "--others", 5).stdout.split()
    assert (words[0], sorted(words[1:])) == ("the", ["cat", "dog"])
    lines = make({"lines.txt": "\ufeffOne, two.\r\n\r\none two\r\n3"}) / "lines.txt"
    assert read_transcripts(str(lines)) == [("One, two.", None), ("3", None)]


@pytest.mark.skipif(
    not os.environ.get("PARATOK_SYNTHESIS"), reason="set PARATOK_SYNTHESIS=1 to download and run voices"
)
@pytest.mark.parametrize(("engine", "voice"), [("piper", "en_US-john-medium"), ("kokoro", "am_michael")])
def test_real_voices(make, run, tmp_path, engine, voice):
    """PARATOK_KOKORO_VOICES can name a folder of Kokoro's voices."""
    folder = engine == "kokoro" and os.environ.get("PARATOK_KOKORO_VOICES")
    options = ["--engine", engine, "--voice", voice, "--jobs", 1, *(["--voice-dir", folder] if folder else [])]
    for name in ("first", "again"):
        assert (
            run("synthesize", make({"t.txt": "WE SAW 2 SHIPS"}) / "t.txt", "-o", tmp_path / name, *options).exit_code
            == 0
        )
    (row,) = open_prepared(tmp_path / "first")
    assert [word["word"] for word in row["words"]] == ["we", "saw", "two", "ships"]
    assert [row] == list(open_prepared(tmp_path / "again"))
