import numpy as np
import pytest
import torch

from paratok.kernels.int8 import exponentiate_rows, gelu, quantize_rows


@pytest.mark.parametrize("top", [127, 255])
def test_rows_come_back_to_within_half_a_step(top):
    rng = np.random.default_rng(0)
    for scale in (0, 1e-12, 1, 1e12):
        values = (scale * (rng.standard_normal(1000) + rng.normal(0, 3))).astype(np.float32)
        gains = rng.uniform(0.5, 2, 100).astype(np.float32)
        codes, (steps, floors) = np.empty((16, 100), np.uint8), np.empty((2, 16), np.float32)
        quantize_rows(values, 60, gains, top, codes, steps, floors)
        rows = np.stack([values[60 * i : 60 * i + 100] for i in range(16)]) * gains
        assert (np.abs(codes * steps[:, None] + floors[:, None] - rows) <= 0.501 * steps[:, None]).all()
        assert (steps <= np.abs(rows).max(1) / (top // 2 - 1) + 2e-20).all() and codes.max() <= top


def test_gelu_is_as_close_as_it_says():
    values = torch.linspace(-30, 30, 20_001)
    ours = values.numpy().copy()
    gelu(ours)
    np.testing.assert_allclose(ours, torch.nn.functional.gelu(values), atol=1e-3)


@pytest.mark.parametrize("shift", [-200, 0, 50])
def test_powers_of_two_are_as_close_as_they_say(shift):
    scores = (shift + 8 * torch.randn(50, 77, generator=torch.Generator().manual_seed(0))).bfloat16()
    expected = (scores.float() - scores.float().amax(1, keepdim=True)).exp2()
    sums = exponentiate_rows(scores.view(torch.int16).numpy(), 77)
    torch.testing.assert_close(scores.float(), expected, rtol=0.01, atol=1e-18)
    np.testing.assert_allclose(sums, scores.float().sum(1), rtol=1e-5)
