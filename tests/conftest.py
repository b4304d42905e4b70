import os
from pathlib import Path
from types import SimpleNamespace

import pytest
import soundfile


@pytest.fixture(scope="session")
def speech():
    """The folder of real speech that PARATOK_SPEECH names."""
    if not os.environ.get("PARATOK_SPEECH"):
        pytest.skip("set PARATOK_SPEECH to a folder of real speech")
    return Path(os.environ["PARATOK_SPEECH"]).resolve()


@pytest.fixture(scope="session")
def examples():
    """The folder of synthesised recordings that ships with the package."""
    import paratok

    return Path(paratok.__file__).parent / "examples"


@pytest.fixture(scope="session")
def voice(examples):
    """About three seconds of speech at 16 kHz, read without paratok."""
    return soundfile.read(examples / "roof-john.flac", dtype="float32")[0]


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """The folder of a small PintModel with random weights and 20 codes."""
    import torch
    from transformers import Wav2Vec2Config

    from paratok.modeling.configuration_pint import PintConfig
    from paratok.modeling.modeling_pint import PintModel

    encoder = Wav2Vec2Config(
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=64,
        conv_dim=[16] * 7,
        num_conv_pos_embeddings=16,
        num_conv_pos_embedding_groups=2,
    )
    folder = tmp_path_factory.mktemp("tiny_model")
    with torch.random.fork_rng():
        torch.manual_seed(0)
        PintModel(PintConfig(encoder_config=encoder, codebook_size=20)).save_pretrained(folder)
    return folder


@pytest.fixture
def run(capsys):
    """Calls the command in this process: `run("tokenize", path)` has `.exit_code`, `.stdout` and `.stderr`."""
    from paratok.cli.app import main

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        stdout, stderr = capsys.readouterr()
        return SimpleNamespace(exit_code=stopped.value.code or 0, stdout=stdout, stderr=stderr)

    return run
