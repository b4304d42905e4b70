"""Soft-DTW (Cuturi and Blondel, 2017) over a ragged batch of cost matrices, with its gradient.

The recurrence runs on the CPU whatever the device, one pair a thread. Tables are flat, and costs are in units of gamma.
The forward pass keeps the share of its soft minimum that each of a cell's predecessors took, so the backward pass
needs no exponentials.
"""

import math
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from numba import float32, njit
from torch import Tensor

BAND = 8  # rows swept together
DIAGONAL, ABOVE, LEFT = range(3)


@njit
def weight(exponent: float) -> float | np.float32:
    """Beside a weight of 1, float32 cannot tell these small ones from 0."""
    return math.exp(float32(exponent)) if exponent > -17 else float32(0)


@njit(inline="always", error_model="numpy")
def forward_cell(costs: np.ndarray, totals: np.ndarray, shares: np.ndarray, at: int, i: int, j: int, m: int) -> None:
    """`at` is where cell (i, j) lies, in a matrix of m columns."""
    diagonal = totals[at - m - 1] if i > 0 and j > 0 else (0.0 if i == j else math.inf)
    above = totals[at - m] if i > 0 else math.inf
    left = totals[at - 1] if j > 0 else math.inf
    # The least of the three weighs 1, so two exponentials are enough.
    low, high = (above, left) if above < left else (left, above)
    least, middle = (diagonal, low) if diagonal < low else (low, diagonal)
    second, third = weight(least - middle), weight(least - high)
    whole = float32(1) + second + third
    totals[at], scale = costs[at] + least - math.log(whole), float32(1) / whole
    of_diagonal, of_low = (scale, second * scale) if diagonal < low else (second * scale, scale)
    shares[at, DIAGONAL] = of_diagonal
    shares[at, ABOVE], shares[at, LEFT] = (of_low, third * scale) if above < left else (third * scale, of_low)


@njit(inline="always", error_model="numpy")
def backward_cell(shares: np.ndarray, alignment: np.ndarray, at: int, i: int, j: int, n: int, m: int) -> None:
    """The chance that the path crosses a cell is what its successors hand back."""
    chance = 1.0 if i == n - 1 and j == m - 1 else 0.0
    if i < n - 1:
        chance += alignment[at + m] * shares[at + m, ABOVE]
    if j < m - 1:
        chance += alignment[at + 1] * shares[at + 1, LEFT]
    if i < n - 1 and j < m - 1:
        chance += alignment[at + m + 1] * shares[at + m + 1, DIAGONAL]
    alignment[at] = chance if chance > 1e-20 else 0.0  # denormal numbers would slow the products that follow


@njit(cache=True, nogil=True, error_model="numpy")
def sweep(costs: np.ndarray, alignment: np.ndarray, shape: tuple[int, int]) -> float:
    """Returns one pair's soft minimum, and fills in the expected alignment, which is its gradient."""
    (n, m), totals, shares = shape, np.empty(len(costs)), np.empty((len(costs), 3), np.float32)
    # Along a row each cell waits for the last one's logarithm; along a short anti-diagonal they overlap.
    for top in range(0, n, BAND):
        for diagonal in range(top, top + BAND + m - 1):
            for i in range(max(top, diagonal - m + 1), min(top + BAND, n, diagonal + 1)):
                forward_cell(costs, totals, shares, i * m + diagonal - i, i, diagonal - i, m)
    for i in range(n - 1, -1, -1):
        for j in range(m - 1, -1, -1):
            backward_cell(shares, alignment, i * m + j, i, j, n, m)
    return totals[-1]


class SoftDtw(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, gamma: float, *costs: Tensor) -> Tensor:
        cells, device = [cost.numel() for cost in costs], costs[0].device
        flat = torch.cat([cost.flatten() for cost in costs]).float().div_(gamma).cpu()
        alignment = torch.empty_like(flat)
        tables = ([part.numpy() for part in whole.split(cells)] for whole in (flat, alignment))
        with ThreadPoolExecutor(torch.get_num_threads() if device.type == "cpu" else os.cpu_count()) as threads:
            totals = list(threads.map(sweep, *tables, (tuple(cost.shape) for cost in costs)))
        parts = alignment.to(device).split(cells)
        context.save_for_backward(*(part.view(cost.shape) for part, cost in zip(parts, costs, strict=True)))
        return gamma * torch.tensor(totals, dtype=torch.float32, device=device)

    @staticmethod
    def backward(context: Any, gradients: Tensor) -> tuple[Tensor | None, ...]:
        return None, *(gradient * part for gradient, part in zip(gradients, context.saved_tensors, strict=True))


def soft_dtw(costs: Sequence[Tensor], gamma: float) -> Tensor:
    """The soft minimum, over all warping paths, of the summed cost: one value for each (n, m) matrix."""
    if gamma <= 0 or not costs or any(cost.ndim != 2 or cost.numel() == 0 for cost in costs):
        raise ValueError("soft-DTW needs a gamma above 0 and one or more matrices, none of them empty")
    return SoftDtw.apply(gamma, *costs)
