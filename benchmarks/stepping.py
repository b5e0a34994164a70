"""A gradient through a time-stepping loop on two variables, beside PyTorch's."""

from functools import partial

import torch
from scaling import seconds
from tables import table
from workloads import RATES, final_state

import autograd as ag
import autograd.numpy as np


def ours(steps):
    return ag.grad(final_state, 1)(np.zeros, RATES, steps)


def pytorch(steps):
    p = torch.tensor(RATES, requires_grad=True)
    final_state(partial(torch.zeros, dtype=torch.float64), p, steps).backward()
    return p.grad


def row(steps, rounds):
    times = np.array([[seconds(job, steps) for job in (ours, pytorch)] for _ in range(rounds)])
    return f"{steps:,}", 1e3 * np.median(times[:, 0]) / steps, np.median(times[:, 0] / times[:, 1])


if __name__ == "__main__":
    np.testing.assert_allclose(ours(40), pytorch(40))
    rows = (row(steps, rounds) for steps, rounds in [(40, 31), (400, 11), (4000, 3)])
    table(["RK4 steps", "ms a step", "Share of PyTorch's"], rows)
