"""A complete model folder, which transformers loads with `trust_remote_code=True` where paratok is not installed."""

import os
import shutil
from pathlib import Path

from transformers import PreTrainedModel
from transformers.utils import cached_file

from paratok.inference.checkpoints import fingerprint, load_model, locate, quietly
from paratok.processing.processor import WaveformProcessor
from paratok.storage.outputs import atomic_output

CARD = """\
---
library_name: transformers
pipeline_tag: feature-extraction
tags: [audio, speech-tokenization, paratok]
---

# Speech tokenizer

Turns speech into {config.frame_rate:g} tokens a second, from {config.codebook_size} codes.
Fingerprint: `{fingerprint}`.

```python
from transformers import AutoModel, AutoProcessor

model = AutoModel.from_pretrained(NAME, trust_remote_code=True)
processor = AutoProcessor.from_pretrained(NAME, trust_remote_code=True)
token_ids = model(**processor(samples, sampling_rate=16000, return_tensors="pt")).token_ids
```

`NAME` is this folder or its Hub id. Audio at other rates needs `soxr`. With paratok installed,
`paratok.load(NAME)("talk.m4a")` takes a file of any length, and runs none of the code in this folder.
"""


def export(name: str, folder: str | os.PathLike, onnx: bool = False) -> None:
    """Writes the model's weights, config, processor, code and card to a new folder."""
    with atomic_output(folder) as draft, quietly():
        draft.mkdir()
        model = load_model(name)
        model.save_pretrained(draft)
        for weights in draft.glob("*.safetensors"):  # safetensors writes files that only their owner can read
            shutil.copymode(draft / "config.json", weights)
        WaveformProcessor().save_pretrained(draft)
        (draft / "README.md").write_bytes(_card(name, model))
        if onnx:
            from paratok.inference.onnx_graph import save_onnx

            save_onnx(model, draft / "model.onnx")


def _card(name: str, model: PreTrainedModel) -> bytes:
    """The README.md beside the model's weights, which credits its training data; or else a short one."""
    if own := cached_file(locate(name), "README.md", _raise_exceptions_for_missing_entries=False):
        return Path(own).read_bytes()
    return CARD.format(config=model.config, fingerprint=fingerprint(model)).encode()
