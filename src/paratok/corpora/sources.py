"""From a corpus's name and folder to a source that can be prepared."""

import os
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

from datasets import DownloadManager

from paratok.corpora.folder import read_folder, read_noise
from paratok.corpora.layouts import CORPORA
from paratok.corpora.preparation import Preparation
from paratok.corpora.script import loading_script
from paratok.errors import InputError


def find_source(
    name: str,
    path: Path | None = None,
    textgrids: Path | None = None,
    parts: list[str] | None = None,
    tiers: Sequence[str] = (),
) -> Preparation:
    """`name` is "folder" or one of CORPORA. Without a `path`, the corpus's `parts` are downloaded."""
    names = ["folder", *CORPORA]
    if (name := name.lower()) not in names:
        raise InputError(
            f"no corpus is named {name!r}; choose from {', '.join(get_close_matches(name, names) or names)}"
        )
    if path and not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if textgrids and not textgrids.is_dir():
        raise InputError(f"{textgrids}: no such folder")
    if path and parts:
        raise InputError("--part chooses what to download; with a local copy, give the part's folder as SOURCE")
    if name in ("folder", "noise"):
        return _own(name, path, textgrids, tiers)
    corpus = CORPORA[name]
    if path and not path.is_dir():
        raise InputError(f"{path}: is not a folder; unpack the corpus first")
    roots = [path] if path else corpus.download(DownloadManager(record_checksums=False), parts)
    return Preparation(
        name,
        lambda: corpus.listing(roots),
        corpus.rule,
        corpus.credit,
        corpus.transcribed,
        textgrids or path,
        loading_script(),
        tiers=tiers,
    )


def _own(kind: str, path: Path | None, textgrids: Path | None, tiers: Sequence[str]) -> Preparation:
    if path is None:
        raise InputError(f"`prepare {kind}` needs a SOURCE: the folder of your recordings")
    folder = path if path.is_dir() else path.parent
    name = Path(os.path.abspath(folder)).name  # noqa: PTH100 (keeps a link's own name)
    if kind == "noise":
        return Preparation(name, lambda: read_noise(path), transcribed=False)
    return Preparation(name, lambda: read_folder(path, tiers, textgrids), textgrids=textgrids or folder, tiers=tiers)
