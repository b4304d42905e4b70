from copy import deepcopy

import pytest
import torch
from torch import nn

from paratok.training.optimizers import ROUNDS, Muon


def stepped(make, shape):
    torch.manual_seed(0)
    start, idle = torch.randn(shape), nn.Parameter(torch.ones(shape))
    optimizer = make([matrix := nn.Parameter(start.clone()), idle])
    optimizer.param_groups[0].update(lr=0.01, weight_decay=0.1)
    for _ in range(3):
        matrix.grad = torch.randn(shape)
        optimizer.step()
    assert idle.eq(1).all()
    return matrix.detach() - start, optimizer


def torchs(matrices):
    return torch.optim.Muon(matrices, adjust_lr_fn="match_rms_adamw", ns_steps=ROUNDS)


@pytest.mark.parametrize("shape", [(32, 96), (96, 32), (100, 100)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_muon_steps_as_torchs_does(shape, dtype):
    ours, theirs = (stepped(make, shape)[0] for make in (lambda matrices: Muon(matrices, dtype), torchs))
    assert (ours - theirs).norm() < 0.05 * theirs.norm()


def test_muon_carries_on_from_the_state_that_released_runs_stored():
    _, theirs = stepped(torchs, (32, 96))
    their_matrices = theirs.param_groups[0]["params"]
    ours = Muon(matrices := [nn.Parameter(own.detach().clone()) for own in their_matrices], torch.float32)
    ours.load_state_dict(deepcopy(theirs.state_dict()))
    for optimizer, matrix in (ours, matrices[0]), (theirs, their_matrices[0]):
        matrix.grad = torch.zeros(32, 96)  # so only the momentum moves it
        optimizer.step()
    torch.testing.assert_close(matrices[0], their_matrices[0], atol=3e-4, rtol=0)
