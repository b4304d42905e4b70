"""A fingerprint must change whenever the tokens do."""

import zlib

import pytest

import paratok
from paratok.contract import is_same_model
from paratok.inference.checkpoints import fingerprint, load_model
from paratok.inference.windows import Windowing
from paratok.processing.audio import read_audio
from paratok.processing.waveform import join

# If a checksum changes and its fingerprint does not, stored tokens would silently mix with others.
PINNED = {
    "pint": ("caecee8745a9c8a6", 93967996),
    "pint-multilingual": ("5597ac12a819b304", 283941068),
    "wav2tok2": ("f63ee2fd81b148ea", 242852214),
}


@pytest.mark.parametrize("name", PINNED)
def test_the_bundled_models_give_the_tokens_of_their_fingerprints(name, examples):
    """On just over 30 s, so that the windows count too."""
    speech = join(read_audio(path) for path in sorted(examples.glob("*.flac")) * 3)[:490_000]
    tokenizer = paratok.load(name, "cpu", "float32")
    assert (tokenizer.fingerprint, zlib.crc32(tokenizer(speech, 16_000).ids.astype("u2").tobytes())) == PINNED[name]


@pytest.mark.parametrize("windowing", [Windowing(size=700), Windowing(context=20), Windowing(longest=1000)])
def test_windowing_counts(tiny_model, windowing):
    model = load_model(tiny_model)
    assert not is_same_model(fingerprint(model), fingerprint(model, windowing))


@pytest.mark.parametrize(
    "setting", [{"hidden_act": "relu"}, {"num_attention_heads": 4}, {"do_stable_layer_norm": True}]
)
def test_the_encoders_settings_count_and_earlier_fingerprints_still_match(tiny_model, setting):
    model = load_model(tiny_model)
    before = fingerprint(model)
    model.config.encoder_config.update(setting)
    assert not is_same_model(before, fingerprint(model)) and is_same_model(before[:16], before)
