import json
import os
import subprocess
import sys

import numpy as np
import pytest
from transformers import AutoConfig, AutoFeatureExtractor, AutoModel, AutoProcessor, pipeline
from transformers.dynamic_module_utils import get_imports, get_relative_imports

import paratok
import paratok.auto
from paratok.inference import export
from paratok.processing.audio import read_audio

ELSEWHERE = """
import json, sys
sys.modules.update(dict.fromkeys(["paratok", "av", "numba"]))  # importing these now fails
import numpy, transformers
folder, samples = sys.argv[1], numpy.load(sys.argv[2])
model = transformers.AutoModel.from_pretrained(folder, trust_remote_code=True)
for kind in (transformers.AutoProcessor, transformers.AutoFeatureExtractor):
    inputs = kind.from_pretrained(folder, trust_remote_code=True)(samples, sampling_rate=22050, return_tensors="pt")
    print(json.dumps(model(**inputs).token_ids[0].tolist()))
"""


@pytest.fixture(scope="module")
def exported(tiny_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export") / "my model-1.0"
    export.export(str(tiny_model), folder)
    return folder


@pytest.fixture(scope="module")
def recording(examples):
    return examples / "roof-john.flac"


@pytest.fixture(scope="module")
def tokenizer(tiny_model):
    return paratok.load(tiny_model, "cpu", "float32")


def test_an_export_gives_the_same_tokens_without_paratok(exported, tokenizer, recording, tmp_path):
    np.save(tmp_path / "samples.npy", samples := read_audio(recording))
    command = [sys.executable, "-c", ELSEWHERE, exported, tmp_path / "samples.npy"]
    lines = subprocess.check_output(command, env=os.environ | {"HF_MODULES_CACHE": str(tmp_path)}).splitlines()
    assert list(map(json.loads, lines)) == [tokenizer(samples, 22050).ids.tolist()] * 2


def test_a_model_that_is_saved_again_carries_its_code_and_projection(exported, tmp_path):
    model = AutoModel.from_pretrained(exported)
    model.projection = b"for search"
    for part in model, AutoProcessor.from_pretrained(exported):
        part.save_pretrained(tmp_path)
    assert {file.name for file in tmp_path.glob("*.py")} == {file.name for file in exported.glob("*.py")}
    assert AutoModel.from_pretrained(tmp_path).projection == b"for search"


def test_each_remote_file_needs_only_transformers_and_its_siblings(exported):
    files = {file.stem: file for file in exported.glob("*.py")}
    assert len(files) >= 4
    for file in files.values():
        assert set(get_imports(file)) - sys.stdlib_module_names <= {"numpy", "torch", "transformers", "huggingface_hub"}
        assert "torch.ops" not in file.read_text()
        assert set(get_relative_imports(file)) <= set(files)


def test_a_models_own_code_is_never_run(tiny_model, tokenizer, tmp_path):
    export.export(str(tiny_model), tmp_path)
    for file in tmp_path.glob("*.py"):
        file.write_text("raise SystemExit('remote code ran')")
    assert paratok.load(tmp_path).fingerprint == tokenizer.fingerprint
    config = tmp_path / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"model_type": "stranger"}))
    with pytest.raises(paratok.InputError):
        paratok.load(tmp_path)


def test_the_auto_classes_are_registered(exported, tokenizer, recording):
    samples = read_audio(recording)
    assert AutoConfig.from_pretrained(exported).codebook_size == 20
    for kind in (AutoProcessor, AutoFeatureExtractor):
        inputs = kind.from_pretrained(exported)([samples, samples[:8000]], sampling_rate=16000, return_tensors="pt")
        output = AutoModel.from_pretrained(exported)(**inputs)
        assert output.token_ids[0].tolist() == tokenizer(recording).ids.tolist()
        assert output.frame_mask[1].sum() == 24


def test_the_pipeline_takes_one_recording_a_list_or_a_generator(exported, tokenizer, recording):
    pipe, expected = pipeline("speech-tokenization", model=str(exported), device="cpu"), tokenizer(recording)
    assert pipe(str(recording)) == expected.to_dict()
    assert pipe([recording, recording.read_bytes()], dedup=True, batch_size=2) == [expected.to_dict(dedup=True)] * 2
    (result,) = pipe((read_audio(path) for path in [recording]), sampling_rate=16000, features=True)
    assert result["features"].shape == (len(expected), 32)
    with pytest.raises(paratok.AudioError, match="sampling_rate"):
        pipe(np.zeros(16000))


def test_the_pipeline_takes_a_precision(exported, recording):
    pipe = pipeline("speech-tokenization", model=str(exported), device="cpu", precision="auto")
    assert pipe(str(recording)) == paratok.load(exported, "cpu")(recording).to_dict()


def test_the_command_never_overwrites(run, tiny_model, exported):
    again = run("export", tiny_model, exported)
    assert (again.exit_code, "already exists" in again.stderr) == (1, True)
