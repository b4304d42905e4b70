"""Publishes the app as a Hugging Face Space. The package's source goes with it, so it needs no package index."""

from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi

from paratok.errors import InputError
from paratok.storage.hub import explained

PACKAGE = Path(__file__).parent.parent
OWN_FILES = "README.md", "app.py", "requirements.txt", "../LICENSE"
NEW_SPACE = {".gitattributes", "README.md"}  # what the Hub puts in one


def space_files(folder: Path) -> dict[str, Path]:
    """Each file's name in the Space, and where it is here."""
    files = {Path(name).name: folder / name for name in OWN_FILES}
    if missing := [path for path in files.values() if not path.is_file()]:
        raise InputError(f"{missing[0]}: not found; run this in paratok's folder, or give --folder")
    for path in sorted(filter(Path.is_file, PACKAGE.rglob("*"))):
        name = path.relative_to(PACKAGE.parent)
        if not any(part.startswith(".") or part == "__pycache__" for part in name.parts):
            files[name.as_posix()] = path
    return files


def publish(folder: Path, repository: str, public: bool = False) -> str:
    """Creates or updates the Space in one commit, and returns its address."""
    files, api = space_files(folder), HfApi()
    with explained(f"cannot publish {repository}"):
        url = api.create_repo(repository, repo_type="space", space_sdk="gradio", private=not public, exist_ok=True)
        info = api.space_info(url.repo_id)
        there = {file.rfilename for file in info.siblings or []}
        if not info.private and not public:
            raise InputError("it is public; add --public to update it")
        if info.private and public:
            raise InputError("it is private; make it public in its settings on the Hub, or leave out --public")
        if there - NEW_SPACE and "paratok/__init__.py" not in there:
            raise InputError("it holds another app; choose another name")
        added = [CommitOperationAdd(name, path) for name, path in files.items()]
        stale = [CommitOperationDelete(name) for name in sorted(there - files.keys()) if name.startswith("paratok/")]
        api.create_commit(url.repo_id, [*added, *stale], repo_type="space", commit_message="Publish paratok's demo")
    return str(url)
