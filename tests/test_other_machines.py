"""Faults of machines that the tests do not run on, as far as they can be shown without one."""

from pathlib import Path, PurePosixPath, PureWindowsPath
from urllib.parse import urlsplit

import pytest

from paratok.inference.checkpoints import load_model
from paratok.retrieval.store.catalogue import Entry, address
from paratok.retrieval.store.inbox import Inbox


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (PureWindowsPath(r"\\server\share\a b\c.sqlite"), "//server/share/a%20b/c.sqlite"),
        (PureWindowsPath(r"C:\a\c.sqlite"), "/C:/a/c.sqlite"),
        (PurePosixPath("/a?/c.sqlite"), "/a%3F/c.sqlite"),
    ],
)
def test_the_address_of_a_catalogue_has_no_host(path, expected):
    assert urlsplit(address(path))[:3] == ("file", "", expected)


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="lists open files as Linux does")
def test_no_file_is_renamed_while_it_is_open(run, examples, tmp_path, monkeypatch):
    """Windows refuses that."""
    renamed = []

    def closed_first(rename):
        def checked(path, target):
            assert path.resolve() not in {link.resolve() for link in Path("/proc/self/fd").iterdir()}
            renamed.append(Path(target).suffix)
            return rename(path, target)

        return checked

    for name in "rename", "replace":
        monkeypatch.setattr(Path, name, closed_first(getattr(Path, name)))
    Inbox(tmp_path).post([Entry(b"a", 1, 1, b"", 1.0, 1, b"", b"", b"")])
    assert not run("prepare", "folder", examples, "--align", "never", "--jobs", 1, "--output", tmp_path / "d").exit_code
    assert {".arrow", ".parquet"} <= set(renamed)


def test_training_fetches_no_kernels(tiny_model, monkeypatch):
    asked = []
    monkeypatch.setattr("transformers.PreTrainedModel.set_use_kernels", lambda _, wanted, *rest: asked.append(wanted))
    load_model(tiny_model).train()
    assert asked == [False]
