"""The `speech-tokenization` pipeline."""

from collections.abc import Iterable, Iterator
from typing import Any

from torch.utils.data import Dataset
from transformers import Pipeline

from paratok.contract import Tokens
from paratok.errors import AudioError
from paratok.inference.batching import or_raise, tokenize
from paratok.inference.precision import optimize
from paratok.processing.audio import Source
from paratok.processing.waveform import is_batch


class SpeechTokenizationPipeline(Pipeline):
    """Recordings -> dicts of `tokens`, `frame_rate` and `duration`.

    The model runs in its own dtype, unless the pipeline is made with a `precision`, which converts it in place.
    Takes `sampling_rate` (for arrays), `dedup`, `features` and `logits`. Each stage passes on a lazy stream of all the
    recordings, so that they are batched by length; `batch_size` has no effect.
    """

    _load_processor: Any = False
    _load_feature_extractor = _load_image_processor = _load_video_processor = _load_tokenizer = _load_processor

    def __init__(self, *args: Any, precision: str | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if precision:
            optimize(self.model, str(self.device), precision)

    def __call__(self, inputs: Any, *args: Any, num_workers: Any = None, batch_size: Any = None, **kwargs: Any) -> Any:
        """A dict for a recording, a list for a list, and an iterator for an iterator or a torch dataset."""
        _, forward, postprocess = self._sanitize_parameters(**kwargs)
        lazy, several = isinstance(inputs, Iterator | Dataset), is_batch(inputs)
        results = self.run_single(
            inputs if lazy or several else [inputs],
            {},
            {**self._forward_params, **forward},
            {**self._postprocess_params, **postprocess},
        )
        return results if lazy else list(results) if several else next(results)

    def _sanitize_parameters(self, **kwargs: Any) -> tuple[dict, dict, dict]:
        stages = (), ("sampling_rate", "features", "logits"), ("dedup",)
        pre, forward, post = ({name: kwargs.pop(name) for name in names if name in kwargs} for names in stages)
        if kwargs:
            raise TypeError(f"speech-tokenization has no parameter {', '.join(kwargs)}")
        return pre, forward, post

    def preprocess(self, input_: Iterable[Source], **_: Any) -> Any:
        return iter(input_)

    def _forward(self, input_tensors: Any, **parameters: Any) -> Any:
        return tokenize(self.model, input_tensors, **parameters)

    def postprocess(self, model_outputs: Iterable[Tokens | AudioError], dedup: Any = False, **_: Any) -> Any:
        for tokens in map(or_raise, model_outputs):
            arrays = {"features": tokens.features, "logits": tokens.logits}
            yield tokens.to_dict(dedup) | {name: array for name, array in arrays.items() if array is not None}
