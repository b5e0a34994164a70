"""Time and peak memory at one and ten times the size: a linear cost gives ratios near 10."""

import statistics
import time
import tracemalloc

import numpy as np
from tables import table

import autograd as ag
import nn


def chain(x, n):
    for _ in range(n):
        x = np.sin(x)
    return x


def sum_by_index(x):
    return sum(x[i] for i in range(len(x)))


def fit(samples, classes, epochs):
    X, y = np.ones((samples, 4), np.float32), np.arange(samples) % classes
    model = nn.Linear(4, classes, rng=0)
    options = {"loss": nn.cross_entropy, "validation": (X, y), "batch_size": 256, "progress": False}
    nn.fit(model, X, y, optimizer=nn.SGD(model.parameters(), 0.01), epochs=epochs, **options)


JOBS = {
    "a chain: build, differentiate, free": (100_000, lambda n: ag.grad(chain)(1.0, n)),
    "`x[i]` in a loop over `x`": (10_000, lambda n: ag.grad(sum_by_index)(np.ones(n))),
    "tracing a chain's gradient": (1_000, lambda n: ag.compile(ag.grad(chain))(1.0, n)),
    "drawing a chain": (10_000, lambda n: ag.draw(chain(ag.Tensor(1.0, True), n))._repr_svg_()),
    "`fit` with 2,000 classes, by samples": (2_500, lambda n: fit(n, 2000, epochs=1)),
    "`fit` on two samples, by epochs": (1_000, lambda n: fit(2, 2, epochs=n)),
}


def seconds(job, n):
    start = time.perf_counter()
    job(n)
    return time.perf_counter() - start


def peak(job, n):
    tracemalloc.start()
    job(n)
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return most


def row(name, n, job):
    job(10)
    pairs = [(seconds(job, n), seconds(job, 10 * n)) for _ in range(5)]
    ratio = statistics.median(large / small for small, large in pairs)
    longer = statistics.median(large for _, large in pairs)
    return name, f"{n:,} and {10 * n:,}", longer, ratio, peak(job, 10 * n) / peak(job, n)


if __name__ == "__main__":
    table(
        ["Job", "Sizes", "Seconds, larger", "Time ratio", "Memory ratio"],
        (row(name, *job) for name, job in JOBS.items()),
    )
