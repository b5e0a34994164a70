"""A gradient through an array that is filled row by row, beside PyTorch's."""

import statistics
from functools import partial

import torch
from scaling import peak, seconds
from tables import table

import autograd as ag
import autograd.numpy as np

START = np.linspace(0, 1, 128)


def heat(zeros, start, steps):
    u = zeros((steps + 1, len(start)))
    u[0] = start
    for i in range(steps):
        u[i + 1, 1:-1] = u[i, 1:-1] + 0.2 * (u[i, 2:] - 2 * u[i, 1:-1] + u[i, :-2])
    return (u[-1] ** 2).sum()


def ours(steps):
    return ag.grad(heat, 1)(np.zeros, START, steps)


def pytorch(steps):
    start = torch.tensor(START, requires_grad=True)
    heat(partial(torch.zeros, dtype=torch.float64), start, steps).backward()
    return start.grad


def row(steps, rounds):
    jobs = [(ours, steps // 10), (ours, steps), (pytorch, steps)]
    times = [[seconds(*job) for job in jobs] for _ in range(rounds)]
    return [
        f"{steps:,}",
        statistics.median(whole for _, whole, _ in times),
        statistics.median(whole / theirs for _, whole, theirs in times),
        statistics.median(whole / tenth for tenth, whole, _ in times),
        peak(ours, steps) / peak(ours, steps // 10),
    ]


if __name__ == "__main__":
    np.testing.assert_allclose(ours(100), pytorch(100))
    table(
        ["Rows", "Seconds", "Share of PyTorch's", "Time / a tenth's", "Memory / a tenth's"],
        [row(1000, rounds=9), row(10_000, rounds=1)],
    )
