"""What the frozen layers gave, on disk, so that each copy of a recording is encoded once."""

import hashlib
import os
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

Cached = dict[str, Tensor]


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def compress(states: Tensor) -> Cached:
    """(frames, width) -> a byte a value, with a scale a channel."""
    scales = (states.abs().amax(0).float() / 127).clamp(min=1e-8)
    return {"codes": (states / scales).round().to(torch.int8).cpu(), "scales": scales.cpu()}


def expand(cached: Cached, dtype: torch.dtype = torch.float32) -> Tensor:
    return cached["codes"].to(dtype).mul_(cached["scales"].to(dtype))


class FeatureCache:
    """A folder of entries within a budget; those unused for longest make way. Processes may share it."""

    def __init__(self, folder: Path, gigabytes: float, identity: str) -> None:
        """`identity` names the layers whose output this is, so that models too may share the folder."""
        self.folder, self.budget, self.identity = folder, gigabytes * 1e9, identity
        self.written = 0
        folder.mkdir(parents=True, exist_ok=True)
        self.evict()

    def fetch(self, key: str, make: Callable[[], Cached]) -> Cached:
        path = self.folder / f"{digest(self.identity, key)}.features"
        with suppress(FileNotFoundError, SafetensorError):  # new, evicted, or cut short by a crash
            os.utime(path)
            return load(path.read_bytes())
        entry, draft = make(), path.with_stem(uuid.uuid4().hex)
        self.written += draft.write_bytes(save(entry))
        with suppress(FileNotFoundError):  # a tiny budget, and another process has evicted it already
            draft.replace(path)
        if self.written > 0.01 * self.budget:
            self.evict()
        return entry

    def evict(self) -> None:
        """Shrink to nine tenths of the budget, which leaves every process room to write until its next look."""
        files = []
        for path in self.folder.glob("*.features"):
            with suppress(FileNotFoundError):  # another process was quicker
                files.append((path.stat(), path))
        excess, self.written = sum(stat.st_size for stat, _ in files) - 0.9 * self.budget, 0
        for stat, path in sorted(files, key=lambda file: file[0].st_mtime_ns):
            if excess <= 0:
                break
            path.unlink(missing_ok=True)
            excess -= stat.st_size
