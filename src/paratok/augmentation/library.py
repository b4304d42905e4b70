"""torchaudio, with a clear error where its wheel does not fit the installed torch."""

from paratok.errors import InputError

try:
    import torchaudio
except (OSError, RuntimeError) as error:
    raise InputError(
        f"torchaudio cannot load beside this build of torch ({error}). Install both from the same source, "
        "such as with: pip install --force-reinstall torch torchaudio"
    ) from error

__all__ = ["torchaudio"]
