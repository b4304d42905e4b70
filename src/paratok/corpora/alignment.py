"""Forced alignment of English with PocketSphinx, whose wheel holds the acoustic model."""

from collections.abc import Iterable
from functools import cache

import numpy as np
from pocketsphinx import Alignment, AlignmentEntry, Decoder

from paratok.corpora.schema import Interval
from paratok.errors import InputError
from paratok.phonetics.english import dictionary, pronounce
from paratok.processing.audio import SAMPLING_RATE

FRAME_RATE = 100
MAX_SECONDS = 120  # the phone search holds frames x states, which grows with the square of the length
MAX_MISFIT = 55  # in the decoder's log units; clear read speech has about 15
FLOOR = 0.001  # of the peak
MARGIN = 10  # frames of silence added at each end, for recordings that were trimmed to the first and last phone


def is_english(texts: Iterable[str]) -> bool:
    """Whether the dictionary knows four words in five of the normalised texts, with two to spare for a name."""
    unknown = [word not in dictionary() for text in texts for word in text.split()]
    return sum(unknown) <= len(unknown) / 5 + 2


def align(samples: np.ndarray, text: str, max_misfit: float = MAX_MISFIT) -> tuple[list[Interval], list[Interval]]:
    """The words and phones of normalised `text` in 16 kHz `samples`."""
    alignment = _search(_pcm(samples), text)
    if alignment is None or _misfit(alignment) > max_misfit:
        raise InputError("the transcript does not fit the speech")
    duration = len(samples) / SAMPLING_RATE
    words, phones = [], []
    for word in filter(_is_spoken, alignment):
        words.append(_interval(word, duration))
        phones += [_interval(phone, duration) for phone in word]
    return words, phones


def _search(pcm: bytes, text: str) -> Alignment | None:
    """The first pass finds the words, their pronunciations and the pauses; the second finds the phones."""
    decoder = _decoder()
    for word in text.split():
        if decoder.lookup_word(word) is None:
            for number, phones in enumerate(pronounce(word), 1):
                decoder.add_word(word if number == 1 else f"{word}({number})", phones, update=False)
    decoder.set_align_text(text)
    _decode(decoder, pcm)
    if decoder.hyp() is None or decoder.hyp().hypstr != text:
        return None
    try:
        decoder.set_alignment()
        _decode(decoder, pcm)
    except RuntimeError:  # no path reached the last state
        return None
    return decoder.get_alignment()


def _misfit(alignment: Alignment) -> float:
    """How far the path falls short of each frame's best state, over the frames of speech.

    A forced path exists for most wrong transcripts too: it hurries through the words, and calls the rest silence.
    """
    return -sum(word.score for word in alignment) / sum(word.duration for word in filter(_is_spoken, alignment))


def _is_spoken(word: AlignmentEntry) -> bool:
    return word.name[0] not in "<["


@cache
def _decoder() -> Decoder:
    # No language model and no dictionary: words are added as they come, which makes the decoder quick to start.
    return Decoder(lm=None, dict=None, bestpath=False, loglevel="FATAL")


def _decode(decoder: Decoder, pcm: bytes) -> None:
    decoder.reinit_feat()  # forgets the last recording's noise level, so that the order of the work changes nothing
    decoder.start_utt()
    decoder.process_raw(pcm, full_utt=True)
    decoder.end_utt()


def _pcm(samples: np.ndarray) -> bytes:
    """Near full scale, over a floor of noise: the model does not know the silence of a synthesiser or a gate."""
    padded = np.pad(samples / max(np.abs(samples).max(initial=0), 1e-9), MARGIN * SAMPLING_RATE // FRAME_RATE)
    return (30000 * (padded + np.random.default_rng(0).normal(0, FLOOR, len(padded)))).astype(np.int16).tobytes()


def _interval(entry: AlignmentEntry, duration: float) -> Interval:
    frames = entry.start - MARGIN, entry.start + entry.duration - MARGIN
    return Interval(entry.name.partition("(")[0], *(min(max(frame / FRAME_RATE, 0.0), duration) for frame in frames))
