"""Speech tokens that depend on what was said, not on who said it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from paratok.errors import AudioError, InputError
    from paratok.inference.tokenizer import Tokenizer, load
    from paratok.processing.tokens import Tokens
    from paratok.retrieval.index import Index
    from paratok.retrieval.typed import Text

__all__ = ["AudioError", "Index", "InputError", "Text", "Tokenizer", "Tokens", "load"]

# Resolved on first use, so that `paratok --help` needs no torch.
_MODULES = {
    "AudioError": "errors",
    "Index": "retrieval.index",
    "InputError": "errors",
    "Text": "retrieval.typed",
    "Tokenizer": "inference.tokenizer",
    "Tokens": "processing.tokens",
    "load": "inference.tokenizer",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'paratok' has no attribute {name!r}")
    return getattr(import_module(f"paratok.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
