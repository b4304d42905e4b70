import numpy as np
import pytest
import torch

from paratok.augmentation import effects, synthetic

RATE = 16000


def tone(hertz, seconds=1.0):
    return torch.sin(2 * torch.pi * hertz * torch.arange(round(seconds * RATE)) / RATE)


def pitch(audio):
    return float(torch.fft.rfft(audio).abs().argmax()) * RATE / len(audio)


def decibels(a, b):
    return float(20 * (a.norm() / b.norm()).log10())


def test_noise_is_added_at_the_ratio_asked_for():
    audio = tone(300)
    assert decibels(audio, effects.add_noise(audio, torch.randn(999), 7) - audio) == pytest.approx(7, abs=0.01)
    assert torch.equal(effects.add_noise(audio, torch.zeros(10), 7), audio)


@pytest.mark.parametrize("exponent", [0, 1, 2])
def test_coloured_noise_falls_three_decibels_an_octave_for_each_unit(exponent):
    power = torch.fft.rfft(synthetic.coloured_noise(10 * RATE, exponent, np.random.default_rng(0))).abs().square()
    octave = 10 * (power[10_000:20_000].mean() / power[20_000:40_000].mean()).log10()
    assert float(octave) == pytest.approx(3.01 * exponent, abs=0.3)


def test_reverberation_is_convolution_from_the_direct_sound():
    audio, response = torch.randn(3000), torch.tensor([0.0, 0.1, 0.8, 0.0, -0.6])
    expected = np.convolve(audio, [0.8, 0.0, -0.6])[:3000]
    np.testing.assert_allclose(effects.reverberate(audio, response), expected, atol=1e-4)


def test_a_simulated_room_dies_away_in_its_time():
    response = synthetic.simulated_room(0.5, np.random.default_rng(0))
    assert response.abs().argmax() == 0
    assert decibels(response[2000:3000], response[6000:7000]) == pytest.approx(30, abs=5)


@pytest.mark.parametrize(
    ("change", "amount", "seconds", "hertz"),
    [
        (effects.change_speed, 1.25, 0.8, 500),
        (effects.stretch, 1.5, 1.5, 400),
        (effects.stretch, 0.8, 0.8, 400),
        (effects.shift_pitch, 12, 1, 800),
        (effects.shift_pitch, -3, 1, 336.4),
    ],
)
def test_length_and_pitch_change_as_asked(change, amount, seconds, hertz):
    changed = change(tone(400), amount)
    assert len(changed) == round(seconds * RATE)
    assert pitch(changed) == pytest.approx(hertz, abs=2)
    assert float(changed.std()) == pytest.approx(0.707, abs=0.1)


def test_the_telephone_keeps_its_band_alone():
    losses = [decibels(tone(hertz), effects.telephone(tone(hertz))) for hertz in (80, 1000, 6000)]
    assert losses[0] > 25 and abs(losses[1]) < 0.1 and losses[2] > 40


def test_overdrive_clips_at_the_old_peak():
    assert effects.overdrive(torch.tensor([0.1, -0.5, 0.02]), 20).tolist() == pytest.approx([0.5, -0.5, 0.2])
