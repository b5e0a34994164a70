"""A gradient through an array that is filled row by row: beside PyTorch's, and through views."""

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


def by_a_held_slice(u, rate):
    inner = u[:, 1:-1]
    for i in range(len(u) - 1):
        inner[i + 1] = inner[i] * rate


def by_zipped_rows(u, rate):
    for old, new in zip(u[:-1], u[1:], strict=True):  # noqa: RUF007
        new[:] = old * rate


def by_a_transpose(u, rate):
    for i in range(len(u) - 1):
        u.T[:, i + 1] = u.T[:, i] * rate


def by_a_reshape(u, rate):
    for i in range(len(u) - 1):
        u.reshape(len(u), 2, -1)[i + 1] = u[i].reshape(2, -1) * rate


def through(fill):
    def last_row(rate, rows):
        u = np.ones((rows, len(START)))
        fill(u, rate)
        return u[-1].sum()

    return lambda rows: ag.grad(last_row)(0.999, rows)


def beside_an_old_detach(rows):
    u = ag.Tensor(np.zeros((rows, len(START))))
    u[0] = 1.0
    old = u.detach()
    for i in range(10 * rows):
        u[i % rows] = START
    return old


WAYS = {
    "a held slice": through(by_a_held_slice),
    "zipped rows": through(by_zipped_rows),
    "a transpose": through(by_a_transpose),
    "a reshape": through(by_a_reshape),
    "under `detect_anomaly`": ag.detect_anomaly()(ours),
    "beside an old `.detach()`": beside_an_old_detach,
}


def growth(name, job, rows=1000):
    times = [(seconds(job, rows // 10), seconds(job, rows)) for _ in range(3)]
    most = peak(job, rows)
    return [
        name,
        statistics.median(whole for _, whole in times),
        most / 1e6,
        statistics.median(whole / tenth for tenth, whole in times),
        most / peak(job, rows // 10),
    ]


if __name__ == "__main__":
    np.testing.assert_allclose(ours(100), pytorch(100))
    ratios = ["Time / a tenth's", "Memory / a tenth's"]
    table(["Rows", "Seconds", "Share of PyTorch's", *ratios], [row(1000, 9)])
    table(["1,000 rows", "Seconds", "Peak MB", *ratios], map(growth, WAYS, WAYS.values()))
