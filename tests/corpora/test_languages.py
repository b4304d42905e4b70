"""Alignment in other languages than English."""

from itertools import combinations_with_replacement, pairwise

import numpy as np
import pyarrow.parquet
import pytest

from paratok.corpora.prepared import open_prepared
from paratok.kernels.viterbi import viterbi
from paratok.processing.audio import read_audio, write_wav


@pytest.mark.parametrize("seed", range(20))
def test_viterbi_finds_the_best_of_all_paths(seed):
    rng = np.random.default_rng(seed)
    scores, classes = rng.normal(size=(rng.integers(1, 7), 3)), rng.integers(0, 3, 5)
    skips = rng.choice([0, 1, np.inf], 5)

    def total(path):
        return scores[range(len(path)), classes[list(path)]].sum() - np.delete(skips, list(path)).sum()

    best, found = max(map(total, combinations_with_replacement(range(5), len(scores)))), viterbi(scores, classes, skips)
    assert (total(found) if len(found) else -np.inf) == pytest.approx(best)


def test_a_stated_language_is_aligned_and_the_rest_are_kept(speech, tmp_path, run):
    rows = pyarrow.parquet.read_table(speech / "train/languages/metadata.parquet").to_pylist()
    row = next(row for row in rows if row["language"] == "tr")
    samples = read_audio(speech / "train/languages" / row["file_name"])
    text = row["text"].replace('"', "")
    cases = [("a", 0, "tr", text), ("late", 1, "", text), ("unknown", 0, "xx", text), ("digits", 0, "tr", f"{text} 5")]
    for name, delay, _, _ in cases:
        write_wav(tmp_path / f"{name}.wav", np.pad(samples, (delay * 16000, 0)))
    lines = [f'{name}.wav,{language},"{text}"' for name, _, language, text in cases]
    (tmp_path / "t.csv").write_text("\n".join(["file,language,text", *lines]), encoding="utf-8")
    result = run(
        "prepare", "folder", tmp_path / "t.csv", "-o", tmp_path / "out", "--language", "tr", "--split", "train"
    )
    assert result.exit_code == 0 and "no pronouncer" in result.stderr and "digits" in result.stderr
    first, late, *others = open_prepared(tmp_path / "out")
    assert [word["word"] for word in first["words"]] == first["group"].split()
    assert all(a["start"] < a["end"] <= b["start"] for a, b in pairwise(first["phones"]))
    assert [w["start"] - 1 for w in late["words"]] == pytest.approx([w["start"] for w in first["words"]], abs=0.07)
    assert [row["words"] for row in others] == [[], []]
    assert "by pint-multilingual" in (tmp_path / "out/README.md").read_text()
