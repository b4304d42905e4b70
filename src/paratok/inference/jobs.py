"""From clips to their tokens, and into one set of token files."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

from paratok.errors import AudioError
from paratok.inference.batching import or_raise
from paratok.inference.projection import Projection
from paratok.inference.tokenizer import Tokenizer
from paratok.processing.audio import Decoded, Source
from paratok.processing.clips import Clip
from paratok.processing.segments import SegmentReader
from paratok.processing.tokens import Tokens
from paratok.processing.writers import TokenFiles

Progress: TypeAlias = Callable[[float], None]  # hears of each stretch of seconds done


def tokenize_clips(
    tokenizer: Tokenizer,
    clips: Iterable[Clip],
    features: bool = False,
    progress: Progress = lambda seconds: None,
    projection: Projection | None = None,
) -> Iterator[tuple[Clip, Tokens | AudioError]]:
    reader, waiting = SegmentReader(), deque[Clip]()

    def source(clip: Clip) -> Source:
        waiting.append(clip)
        if clip.start is not None:
            return Decoded(reader.stream(clip.path, clip.start, clip.end))
        return clip.cell or clip.path

    for result in tokenizer.stream(map(source, clips), features=features, progress=progress, projection=projection):
        yield waiting.popleft(), result


def write_tokens(tokenizer: Tokenizer, files: TokenFiles, progress: Progress) -> Iterator[AudioError | None]:
    """Yields once for each clip: what was wrong with it, if anything."""
    about = {"fingerprint": tokenizer.fingerprint, "precision": tokenizer.precision}
    for clip, result in tokenize_clips(tokenizer, files.clips, files.write_features is not None, progress):
        try:
            files.write(clip, or_raise(result), about)
        except AudioError as error:
            files.skip()
            yield error
        else:
            yield None
