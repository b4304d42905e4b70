"""The bundled model on real speech: what its codes, and not the ranking alone, must provide."""

from collections import defaultdict

import numpy as np
import pyarrow.parquet
import pytest

import paratok
from paratok.processing.audio import read_audio, write_wav


@pytest.fixture(scope="module")
def rows(speech):
    folder = speech / "dev/librispeech"
    table = pyarrow.parquet.read_table(folder / "metadata.parquet").to_pylist()
    return [row | {"path": folder / row["file_name"]} for row in table if row["duration"] < 7]


def uses(rows, *terms):
    """(row, start, end) of the words in a row, once for each speaker."""
    found = defaultdict(list)
    for row in rows:
        for at in range(len(row["words"])):
            words = row["words"][at : at + len(terms)]
            if tuple(word["word"] for word in words) == terms:
                found[row["speaker"]].append((row, words[0]["start"], words[-1]["end"]))
    return [spoken[0] for spoken in found.values()]


def span(row, start, end):
    return f"{row['path']}#t={start},{end}"


def test_a_whole_word_outranks_the_inside_of_a_longer_one(rows, tmp_path):
    query, *whole = uses(rows, "other")[:4]
    inside = uses(rows, "mother")[:2] + uses(rows, "another")[:2]
    index = paratok.Index(tmp_path / "index")
    index.add([row["path"] for row, _, _ in whole + inside])
    hits = index.search(span(*query), top=3, min_score=0)
    assert {hit.path for hit in hits} == {row["path"] for row, _, _ in whole}


def test_a_phrase_is_found_at_its_times_across_a_long_recording(rows, tmp_path):
    query, *others = uses(rows, "there", "was")[:9]
    pieces = [read_audio(row["path"]) for row, _, _ in others]
    offsets = np.cumsum([0, *map(len, pieces[:-1])]) / 16_000
    assert offsets[-1] > 25  # so that the recording is cut into windows
    write_wav(tmp_path / "long.wav", np.concatenate(pieces))
    index = paratok.Index(tmp_path / "index")
    index.add(tmp_path / "long.wav")
    found = sorted((hit.start, hit.end) for hit in index.search(span(*query), top=8, min_score=0))
    expected = [(offset + start, offset + end) for offset, (_, start, end) in zip(offsets, others, strict=True)]
    np.testing.assert_allclose(found, expected, atol=0.1)


def test_the_light_model_finds_a_word_in_other_voices(rows, tmp_path):
    query, *others = uses(rows, "little")[:7]
    lacking = [row["path"] for row in rows[::12] if all(word["word"] != "little" for word in row["words"])]
    index = paratok.Index(tmp_path / "index", "wav2tok2")
    index.add(lacking + [row["path"] for row, _, _ in others])
    assert {hit.path for hit in index.search(span(*query), top=3, min_score=0)} <= {row["path"] for row, _, _ in others}
