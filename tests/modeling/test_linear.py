import pytest
import torch
from torch.nn import functional

from paratok.modeling.linear import linear


@pytest.mark.parametrize("shape", [(80,), (0, 80), (7, 80), (3, 5, 80)])
@pytest.mark.parametrize("biased", [False, True])
def test_products_and_their_gradients_are_those_of_torch(shape, biased, monkeypatch):
    monkeypatch.setattr("paratok.modeling.linear.REPAYS_COPIES", True)
    torch.manual_seed(0)
    inputs = [torch.randn(size, requires_grad=True) for size in (shape, (170, 80), 170)][: 2 + biased]
    outputs = [function(*inputs) for function in (linear, functional.linear)]
    results = ([out, *torch.autograd.grad(out.sin().sum(), inputs)] for out in outputs)
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-4)
