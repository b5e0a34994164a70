"""What it costs a compiled function to follow its surroundings."""

import time
import types

import numpy as np
from tables import table

import autograd as ag
import nn


def best(*jobs, calls, rounds=25):
    """Microseconds a call for each job. They take turns, so that all meet the same machine."""
    times = np.empty((rounds, len(jobs)))
    for i, k in np.ndindex(times.shape):
        job, start = jobs[k], time.perf_counter()
        for _ in range(calls):
            job()
        times[i, k] = time.perf_counter() - start
    return 1e6 * times.min(0) / calls


def its_test(compiled):
    """The test of the surroundings that comes before each replay of the latest program."""
    assert "ran eagerly" not in compiled.source
    return compiled.func.__self__.last.around.holds


def training_step(make_optimizer, settings=None):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(32, 2)).astype(np.float32), rng.integers(2, size=32)
    model = nn.MLP([2, 16, 16, 2], rng=0)
    optimizer = make_optimizer(model.parameters(), 0.01)

    def step(x, y):
        optimizer.zero_grad()
        loss = nn.cross_entropy(model(x), y)
        (settings.weight * loss if settings else loss).backward()
        optimizer.step()
        return loss

    return step, (x, y)


def step_row(make_optimizer):
    step, batch = training_step(make_optimizer)
    compiled = ag.compile(step)
    for _ in range(5):
        compiled(*batch)
    whole, test = best(lambda: compiled(*batch), its_test(compiled), calls=500)
    return f"2-16-16-2, {make_optimizer.__name__}", whole, test, test / whole


def array_row(megabytes, order):
    data = np.ones((1000, 125 * megabytes), order=order)
    compiled = ag.compile(lambda v: v @ data)
    for _ in range(3):
        compiled(np.ones(1000))
    test, total, copy = best(its_test(compiled), data.sum, lambda: data.copy("K"), calls=3)
    return f"{megabytes} MB, {order} order", test, test / total, test / copy


def restless_row(period, calls):
    def seconds(prepare):
        settings = types.SimpleNamespace(weight=1.0)
        step, batch = training_step(nn.SGD, settings)
        step, start = prepare(step), time.perf_counter()
        for i in range(calls):
            settings.weight = 1 / (1 + i // period)
            step(*batch)
        return time.perf_counter() - start

    eager, compiled = np.min([[seconds(nn.identity), seconds(ag.compile)] for _ in range(3)], 0)
    return compiled / eager


if __name__ == "__main__":
    table(["Step", "Compiled, µs", "Its test, µs", "Share"], map(step_row, [nn.SGD, nn.Adam]))
    rows = (array_row(*case) for case in [(1, "C"), (8, "C"), (8, "F"), (64, "C")])
    table(["Closed-over array", "Test, µs", "Share of `.sum()`", "Share of `.copy()`"], rows)
    rows = ((str(n), restless_row(n, 300), restless_row(n, 3000)) for n in [1, 10, 100, 1000])
    table(["Calls between changes", "Share of eager time, 300 calls", "3,000 calls"], rows)
