"""Four bidirectional Mamba-2 layers on one-second windows: ours beside transformers' CPU path, on the same weights.

python benchmarks/mamba_speed.py
"""

import time

import torch
from transformers import Mamba2Config
from transformers.models.mamba2.modeling_mamba2 import Mamba2Mixer

from paratok.inference.precision import cpu_has_bfloat16
from paratok.modeling.configuration_wav2tok2 import Wav2Tok2Config
from paratok.modeling.modeling_wav2tok2 import Wav2Tok2Model

SHAPE = {"hidden_size": 96, "expand": 8, "state_size": 128, "head_dim": 48}  # BEST-STD's: 2M parameters
WINDOWS, FRAMES = 8, 100


class Stock(Mamba2Mixer):
    def __init__(self, mixer, chunk_size):
        super().__init__(Mamba2Config(**SHAPE, num_heads=16, n_groups=1, chunk_size=chunk_size), layer_idx=0)
        self.load_state_dict(mixer.state_dict())

    def forward(self, hidden, mask):
        return super().forward(hidden)


def encoder(chunk_size=None):
    torch.manual_seed(0)
    model = Wav2Tok2Model(Wav2Tok2Config(**SHAPE)).eval()
    for layer in model.layers if chunk_size else []:
        layer.forwards, layer.backwards = Stock(layer.forwards, chunk_size), Stock(layer.backwards, chunk_size)
    return model


@torch.inference_mode()
def main():
    sides = {f"transformers float32, chunks of {size}": encoder(size) for size in (16, 32, 64)}
    sides["paratok float32"] = encoder()
    if cpu_has_bfloat16():
        sides["transformers bfloat16, chunks of 32"] = encoder(32).bfloat16()
        sides["paratok bfloat16"] = encoder().bfloat16()
    windows, rates = torch.randn(WINDOWS, FRAMES, 96), dict.fromkeys(sides, 0.0)
    for _ in range(4):
        for name, model in sides.items():
            start = time.perf_counter()
            model.encode(windows, torch.ones(WINDOWS, FRAMES, dtype=torch.bool))
            rates[name] = max(rates[name], WINDOWS / (time.perf_counter() - start))
    stock = max(rate for name, rate in rates.items() if name.startswith("transformers float32"))
    print(f"{torch.get_num_threads()} threads")
    for name, rate in rates.items():
        print(f"{name:36} {rate:6.0f} windows a second  {rate / stock:4.1f} times transformers' best in float32")


if __name__ == "__main__":
    main()
