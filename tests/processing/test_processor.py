import numpy as np
import pytest
import torch
from transformers import Wav2Vec2FeatureExtractor

from paratok.processing.audio import read_audio
from paratok.processing.processor import WaveformProcessor
from paratok.processing.waveform import normalize


def test_a_batch_holds_what_the_audio_door_gives(voice):
    recordings = [np.stack([voice, voice / 3]), (voice[:9000] * 32767).astype(np.int16), voice[:5000].tolist(), []]
    batch = WaveformProcessor()(recordings, sampling_rate=44100, return_tensors="pt")
    for recording, values, mask in zip(recordings, batch["input_values"], batch["attention_mask"].bool(), strict=True):
        np.testing.assert_array_equal(values[mask], normalize(read_audio(recording, 44100)))
        assert not values[~mask].any()


@pytest.mark.parametrize("kind", [np.asarray, torch.tensor])
def test_stacked_recordings_are_a_batch_as_in_transformers(voice, kind):
    stacked = np.stack([voice, voice[::-1]])
    theirs = Wav2Vec2FeatureExtractor()(stacked, sampling_rate=16000, return_tensors="np").input_values
    np.testing.assert_allclose(WaveformProcessor()(kind(stacked), 16000, "np").input_values, theirs, atol=1e-3)


def test_channels_are_mixed_only_where_they_cannot_be_a_batch(voice):
    stereo = np.stack([voice, voice])
    for audio in stereo.T, [stereo], stereo[None]:
        assert WaveformProcessor()(audio, 16000, "np").input_values.shape == (1, len(voice))
    with pytest.raises(ValueError, match="could be a batch"):
        WaveformProcessor()(np.zeros((2, 6)), 16000)
    with pytest.raises(ValueError, match="sampling_rate"):
        WaveformProcessor()(voice)


def test_no_audio_is_an_empty_row():
    assert WaveformProcessor()(np.zeros(0), 16000, "pt")["input_values"].shape == (1, 0)


@pytest.mark.parametrize("gain", [1e-12, 1e-5, 32768])
def test_level_and_offset_do_not_matter(gain, voice):
    np.testing.assert_allclose(normalize((voice + 0.1) * gain), (voice - voice.mean()) / voice.std(), atol=1e-4)
    assert not normalize(np.full(1000, gain, np.float32)).any()
