# ruff: noqa: F811 (the imported fixture)
import shutil

import datasets
import pytest

from paratok.corpora import preparation, prepared
from paratok.corpora.prepared import open_prepared
from paratok.corpora.schema import CorpusEntry
from paratok.errors import InputError
from tests.hub_stand_in import Repository, hub  # noqa: F401


@pytest.fixture
def corpus(make):
    table = "file,text\n" + "".join(f"{number}.wav,sentence {number // 2}\n" for number in range(40))
    return make({f"{number}.wav": 0.05 for number in range(40)} | {"metadata.csv": table})


def test_shards_load_and_stream(corpus, prepare, monkeypatch):
    monkeypatch.setattr(prepared, "ROW_GROUP_BYTES", 4000)
    monkeypatch.setattr(prepared, "SHARD_BYTES", 16000)
    result = prepare("folder", corpus, "--split", "validation")
    assert result.stdout == "validation: 40 utterances (0 with times), 0.00 h, 1 speaker\n"
    assert len(list(result.output.glob("data/*"))) == 4
    loaded = open_prepared(result.output)
    assert list(datasets.load_dataset(str(result.output), split="validation", streaming=True)) == list(loaded)
    assert loaded.features["audio"] == datasets.Audio(decode=False)
    assert list(loaded["audio"]) == [
        {"bytes": (corpus / f"{n}.wav").read_bytes(), "path": f"{n}.wav"} for n in range(40)
    ]
    with pytest.raises(InputError, match="has no train split, only validation"):
        open_prepared(result.output, "train")


def test_workers_write_the_same_files(corpus, prepare, examples):
    shutil.copy(examples / "telescope-ljspeech.flac", corpus)
    (corpus / "metadata.csv").write_text((corpus / "metadata.csv").read_text() + "telescope-ljspeech.flac,telescope")
    results = [prepare("folder", corpus, "--jobs", jobs, align="auto") for jobs in (1, 2)]
    assert results[1].rows["telescope-ljspeech.flac"]["phones"]
    assert len({(result.output / "README.md").read_text() for result in results}) == 1  # it has each shard's digest


def test_a_dataset_made_again_is_not_read_from_the_old_cache(make, run, tmp_path):
    for text in ("first", "later"):
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        run("prepare", "folder", make({"a.wav": 1, "a.txt": text}), "-o", tmp_path / "out", "--align", "never")
        assert open_prepared(tmp_path / "out")[0]["text"] == text


def test_the_output_is_whole_or_absent_and_never_replaced(corpus, run, tmp_path):
    def interrupted():
        yield from (CorpusEntry(str(number), corpus / "0.wav", "a", "hi") for number in range(40))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        preparation.prepare(preparation.Preparation("x", interrupted), tmp_path / "out", "never")
    assert list(tmp_path.iterdir()) == [corpus]
    assert "already exists" in run("prepare", "folder", corpus, "-o", corpus).stderr


def test_other_folders_and_later_formats_are_refused(corpus, prepare):
    card = prepare("folder", corpus).output / "README.md"
    card.write_text(card.read_text().replace("paratok_format: 1", "paratok_format: 2"))
    with pytest.raises(InputError, match="upgrade paratok"):
        open_prepared(card.parent)
    with pytest.raises(InputError, match="is not a prepared dataset"):
        open_prepared(corpus)


@pytest.mark.parametrize("public", [False, True])
def test_push(hub, corpus, prepare, monkeypatch, public):
    monkeypatch.setattr(datasets.config, "HF_ENDPOINT", hub.url)
    (corpus / "0.wav").unlink()
    result = prepare("folder", corpus, "--split", "train", "--push", "words", *["--public"] * public)
    repository = hub.repositories["dataset", "tester/words"]
    assert repository.private is not public
    assert (result.output / "problems.txt").exists() and "problems.txt" not in repository.files
    assert not any(str(corpus.parent).encode() in content for content in repository.files.values())
    assert list(open_prepared("tester/words")) == list(open_prepared(result.output))


@pytest.mark.parametrize(
    ("repository", "token", "message"),
    [
        (Repository(private=False), None, "is public"),
        (Repository(True, {"data.csv": b"theirs"}), None, "already holds files"),
        (Repository(private=True), "hf_wrong", "Invalid credentials"),
    ],
)
def test_a_push_that_cannot_be_right_stops_before_the_work(
    hub, corpus, prepare, monkeypatch, repository, token, message
):
    hub.repositories["dataset", "lab/words"], before = repository, dict(repository.files)
    if token:
        monkeypatch.setenv("HF_TOKEN", token)
    result = prepare("folder", corpus, "--push", "lab/words")
    assert result.exit_code == 1 and message in result.stderr
    assert repository.files == before and not result.output.exists()
