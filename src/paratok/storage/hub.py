"""Publishing a model's or a dataset's folder on the Hugging Face Hub: private unless asked, and over nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path

from huggingface_hub import HfApi

from paratok.errors import InputError

# A dataset's list of problems stays behind, as it holds local paths.
PUBLISHED = {"dataset": ["README.md", "data/*", "script/*"], "model": None}
UNPAID = (
    "the Hub wants a paid account for this. A Gradio Space on a CPU needs one, and paratok's app does not support the "
    "free ZeroGPU hardware; `paratok demo` runs it on your own machine"
)


def reserve(repository: str, kind: str, public: bool = False) -> str:
    """Makes sure that `repository` exists, is empty and is no more public than asked. Returns its full name.

    Call it before the long work as well, so that a missing token does not come to light hours later.
    """
    api = HfApi()
    with explained(f"cannot push to {repository}"):
        name = api.create_repo(repository, repo_type=kind, private=not public, exist_ok=True).repo_id
        info = api.model_info(name) if kind == "model" else api.dataset_info(name)
    if not info.private and not public:
        raise InputError(f"{name}: exists and is public; add --public if the {kind} may be shared")
    if any(file.rfilename != ".gitattributes" for file in info.siblings or []):
        raise InputError(f"{name}: already holds files; choose another name, or delete it on the Hub")
    return name


def push(folder: Path, repository: str, kind: str, public: bool = False) -> str:
    """Uploads the folder, and returns the repository's full name."""
    with explained(f"{folder} is complete, but its upload failed"):
        name = reserve(repository, kind, public)
        HfApi().upload_folder(
            repo_id=name,
            repo_type=kind,
            folder_path=folder,
            allow_patterns=PUBLISHED[kind],
            commit_message=f"Add {kind}",
        )
    return name


@contextmanager
def explained(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the client lets through the errors of whichever HTTP library it is built on
        unpaid = getattr(getattr(error, "response", None), "status_code", None) == HTTPStatus.PAYMENT_REQUIRED
        raise InputError(f"{what}: {UNPAID if unpaid else ' '.join(str(error).split())}") from error
