import shutil

import numpy as np
import pytest
import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoConfig, AutoModel

from paratok.errors import InputError
from paratok.inference.checkpoints import SMALL_WEIGHTS, fingerprint, load_model, save_small
from paratok.inference.precision import optimize
from paratok.modeling.configuration_pint import PintConfig
from paratok.modeling.linear import HAS_ONEDNN
from paratok.modeling.modeling_pint import PintModel

LARGE = {"do_stable_layer_norm": True, "feat_extract_norm": "layer", "conv_bias": True}
KINDS = [(kind, style) for kind in ("hubert", "wavlm", "wav2vec2") for style in ({}, LARGE)]


def encoder_config(kind="wav2vec2", **style):
    sizes = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 64}
    convolutions = {"conv_dim": [16] * 7, "num_conv_pos_embeddings": 16, "num_conv_pos_embedding_groups": 2}
    return AutoConfig.for_model(kind, **sizes, **convolutions, **style)


def make(kind="wav2vec2", style=None, **settings):
    torch.manual_seed(0)
    model = PintModel(PintConfig(encoder_config=encoder_config(kind, **style or {}), codebook_size=20, **settings))
    with torch.no_grad():  # or norms and biases would be ones and zeros, which hide mistakes
        for weight in model.parameters():
            weight += 0.1 * torch.randn_like(weight)
    return model.eval()


def noise(*lengths):
    return [torch.randn(length, generator=torch.Generator().manual_seed(length)) for length in lengths]


def batch(waveforms):
    masks = [torch.ones(len(waveform), dtype=torch.long) for waveform in waveforms]
    return pad_sequence(waveforms, batch_first=True), pad_sequence(masks, batch_first=True)


@pytest.mark.parametrize(("kind", "style"), KINDS)
def test_features_are_those_of_the_layers_in_transformers(kind, style):
    model, (waveform,) = make(kind, style, taps=[1, 3]), noise(100_123)
    outputs = []
    for layer in model.encoder.encoder.layers:
        layer.register_forward_hook(lambda _, __, out: outputs.append(out[0] if isinstance(out, tuple) else out))
    model.encoder(waveform[None])
    expected = torch.cat([outputs[0], outputs[2]], dim=-1)
    torch.testing.assert_close(model(waveform[None]).last_hidden_state, expected, atol=2e-4, rtol=1e-3)


def test_adapters_run_unless_the_model_was_made_without_them(tmp_path):
    source = make(style=LARGE | {"adapter_attn_dim": 4})
    source.encoder.save_pretrained(tmp_path)
    model, (waveform,) = PintModel.from_encoder(str(tmp_path)), noise(8000)
    theirs = AutoModel.from_pretrained(tmp_path)(waveform[None]).last_hidden_state
    ours, without = (m.encoder.encoder.layer_norm(m(waveform[None]).last_hidden_state) for m in (model, source))
    torch.testing.assert_close(ours, theirs, atol=2e-4, rtol=1e-3)
    assert (without - theirs).abs().max() > 0.1


def test_gradients_are_those_of_transformers():
    model, (waveform,) = make(), noise(9000)
    weights = [weight for name, weight in model.encoder.named_parameters() if "masked" not in name]
    ours, theirs = (
        torch.autograd.grad(run(waveform[None]).last_hidden_state.sin().sum(), weights)
        for run in (model, model.encoder)
    )
    for mine, expected in zip(ours, theirs, strict=True):
        torch.testing.assert_close(mine, expected, atol=2e-3, rtol=2e-3)


@pytest.mark.parametrize(("kind", "style"), KINDS)
def test_a_batch_changes_nothing(kind, style):
    model, waveforms = make(kind, style, context_layers=2, context_width=16), noise(16_000, 160, 320_000, 400, 0)
    together = model(*batch(waveforms))
    for row, waveform in enumerate(waveforms):
        alone, mask = model(waveform[None]), together.frame_mask[row]
        assert mask.sum() == model.config.frame_count(len(waveform))
        assert torch.equal(together.token_ids[row, mask], alone.token_ids[0])
        torch.testing.assert_close(together.logits[row, mask], alone.logits[0], atol=1e-4, rtol=1e-4)
        assert (together.token_ids[row, ~mask] == -100).all()


def test_frame_counts_are_those_of_the_convolutions():
    model = make()
    for samples in [400, 719, 720, 82_319, 82_320, *np.random.default_rng(0).integers(400, 90_000, 8).tolist()]:
        expected = model.encoder.feature_extractor(torch.zeros(1, samples)).shape[-1]
        assert model(torch.zeros(1, samples)).token_ids.shape[1] == model.config.frame_count(samples) == expected


@pytest.mark.parametrize("depth", range(4))
def test_the_model_can_be_split_after_any_layer(depth):
    model, (waveform,) = make(taps=[1, 2, 3]), noise(8000)
    *inputs, mask = model.align(waveform[None])
    assert torch.equal(
        model.upper(model.lower(*inputs, mask, depth), mask, depth), model(waveform[None]).last_hidden_state
    )


@pytest.mark.parametrize("settings", [{"taps": [1]}, {"taps": [0, 3]}, {"encoder_config": {"model_type": "bert"}}])
def test_a_wrong_config_is_refused(settings):
    with pytest.raises(ValueError, match=r"taps|encoder"):
        PintConfig(**{"encoder_config": encoder_config()} | settings)


@pytest.mark.parametrize("kind", ["hubert", "wavlm", "wav2vec2"])
def test_both_forms_load_as_they_were_saved(kind, tmp_path):
    AutoModel.from_config(encoder_config(kind)).save_pretrained(tmp_path / "encoder")
    model = PintModel.from_encoder(str(tmp_path / "encoder"), layers=2, context_layers=1, context_width=16)
    with torch.no_grad():
        model.encoder.encoder.layers[1].feed_forward.output_dense.weight += 0.1
    model.save_pretrained(tmp_path / "plain")
    save_small(model, tmp_path / "small")
    assert (tmp_path / "small" / SMALL_WEIGHTS).stat().st_size < (
        tmp_path / "plain/model.safetensors"
    ).stat().st_size / 2
    (waveform,) = noise(8000)
    for form in ("plain", "small"):
        loaded = load_model(tmp_path / form)
        assert torch.equal(loaded(waveform[None]).logits, model(waveform[None]).logits)
        assert fingerprint(loaded) == fingerprint(model)
    shutil.rmtree(tmp_path / "encoder")
    save_small(load_model(tmp_path / "plain"), tmp_path / "copy")
    assert fingerprint(load_model(tmp_path / "copy")) == fingerprint(model)


def test_damaged_weights_are_refused(tmp_path):
    model = make()
    save_small(model, tmp_path)
    weights = tmp_path / SMALL_WEIGHTS
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(InputError, match="weights cannot be read"):
        load_model(tmp_path)
    model.head = torch.nn.Identity()
    save_small(model, tmp_path)
    with pytest.raises(InputError, match="lack head"):
        load_model(tmp_path)


@pytest.mark.parametrize("precision", ["bfloat16", "int8"])
@pytest.mark.parametrize(("kind", "style"), KINDS)
def test_lower_precisions_stay_close(kind, style, precision):
    if precision == "int8" and not HAS_ONEDNN:
        pytest.skip("this processor has no int8 instructions")
    reference, fast = (make(kind, style, context_layers=1, context_width=16) for _ in range(2))
    optimize(fast, "cpu", precision)
    inputs = batch(noise(30_000, 400, 5000))
    with torch.inference_mode():
        expected, found = (model(*inputs).last_hidden_state.float() for model in (reference, fast))
    assert (found - expected).norm() < 0.08 * expected.norm()
