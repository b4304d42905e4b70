import numpy as np
import pytest
import torch
from scipy.signal import correlate

from paratok.augmentation.codecs import CODECS, has_amr, through_codec
from paratok.errors import InputError
from paratok.processing.audio import read_audio
from paratok.training.augmentation import Augmenter
from paratok.training.recipe import Augmentation, load_recipe


@pytest.mark.parametrize("codec", CODECS)
def test_a_codec_changes_the_sound_but_not_its_timing(examples, codec):
    if codec == "amr" and not has_amr():
        pytest.skip("needs sox with AMR")
    samples = read_audio(examples / "harbour-john.flac")
    coded, again = (through_codec(samples, codec, np.random.default_rng(0)) for _ in range(2))
    assert np.array_equal(coded, again) and len(coded) == len(samples)
    assert abs(correlate(coded, samples).argmax() - len(samples) + 1) <= 2
    assert 0.6 < np.corrcoef(coded, samples)[0, 1] < 0.9999


def test_babble_is_added_at_its_level():
    quiet = dict.fromkeys(["speed", "pitch", "room", "noise", "channel"], 0)
    audio, *voices = torch.randn(4, 8000, generator=torch.Generator().manual_seed(0))
    augmenter = Augmenter(Augmentation(**quiet, babble=1, babble_snr_db=[20, 20]), voices=voices)
    assert float((augmenter(audio, np.random.default_rng(0)).audio - audio).norm() / audio.norm()) == pytest.approx(0.1)


@pytest.mark.parametrize("override", ["codecs.ogg=0.1", "codecs.gsm=2", "babble=0.1"])
def test_a_wrong_augmentation_is_refused(override):
    with pytest.raises(InputError, match=r"codec|babble"):
        load_recipe("pint-bundled", [f"data.augmentation.{override}"])
