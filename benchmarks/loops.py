"""Gradients through `ag.scan`, beside `jax.jit` of `lax.scan` and a Python loop in PyTorch.

The contenders take turns in short rounds, and a ratio is the median of the rounds' ratios. JAX
gets the faster of its scan with and without `jax.checkpoint`. A first result is timed in a new
process, after the import of the library. It takes about a minute.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from statistics import geometric_mean

import numpy as np
from loop_models import MODELS
from tables import table
from worker import seconds_each

ROUNDS = 5


def ours(model, length, native=False):
    import autograd as ag

    loss, point = model(np, np.asarray, ag.scan, length)
    return partial(ag.compile(ag.grad(loss), native=True) if native else ag.grad(loss), point)


def jaxs(model, length, checkpointed=False):
    import jax

    jax.config.update("jax_enable_x64", True)

    def scan(step, *args):
        return jax.lax.scan(jax.checkpoint(step) if checkpointed else step, *args)

    loss, point = model(jax.numpy, jax.numpy.asarray, scan, length)
    gradient, point = jax.jit(jax.grad(loss)), jax.numpy.asarray(point)
    return lambda: gradient(point).block_until_ready()


def pytorchs(model, length):
    import torch

    def scan(step, carry, xs, length):
        ys = []
        for x in [None] * length if xs is None else xs:
            carry, y = step(carry, x)
            ys.append(y)
        return carry, None if y is None else torch.stack(ys)

    loss, point = model(torch, torch.tensor, scan, length)
    point = torch.tensor(point, requires_grad=True)
    return lambda: torch.autograd.grad(loss(point), point)[0]


def race(name):
    """Milliseconds for PyTorch, `ag.grad`, JAX and native code, and our two ratios."""
    job = MODELS[name]
    works = [pytorchs(*job), ours(*job), jaxs(*job), jaxs(*job, True), ours(*job, native=True)]
    expected = np.asarray(works[0]())
    for work in 3 * works[1:]:  # a compiled function first replays at its third call
        np.testing.assert_allclose(work(), expected, 0, 1e-4 * abs(expected).max())

    def turn(work):
        time.sleep(0.05)  # the last contender's threads spin for a while
        return 1e3 * seconds_each(work, 0.1)

    times = np.array([[turn(work) for work in works] for _ in range(ROUNDS)]).T
    pytorch, plain, *both, native = times
    jax = min(both, key=np.median)
    columns = pytorch, plain, plain / pytorch, jax, native, native / jax
    return f"{name}, {job[1]:,} steps", *map(np.median, columns)


def first_result(contender, name, stretch):
    """Native code is timed up to its first replay, with the import of Numba."""
    model, length = MODELS[name]
    make = {"plain": ours, "jax": jaxs, "native": partial(ours, native=True)}[contender]
    __import__("jax" if contender == "jax" else "autograd")
    start = time.perf_counter()
    work = make(model, length * int(stretch))
    if contender != "native":
        start = time.perf_counter()
    for _ in range(3 if contender == "native" else 1):
        work()
    print(time.perf_counter() - start)


def first_results(name):
    def seconds(contender, cache, stretch=1):
        command = [sys.executable, __file__, contender, name, str(stretch)]
        return float(subprocess.check_output(command, env=os.environ | {"XDG_CACHE_HOME": cache}))

    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryDirectory() as another:
        jax, plain = seconds("jax", cache), seconds("plain", cache)
        native = seconds("native", cache), seconds("native", another, 10), seconds("native", cache)
    return name, jax, plain, plain / jax, *native


def with_means(rows, columns):
    """The rows, and then the geometric means of some of their columns."""
    seen = []
    for row in rows:
        seen.append(row)
        yield row
    means = [
        geometric_mean(x) if i in columns else None for i, x in enumerate(zip(*seen, strict=True))
    ]
    yield "Geometric mean", *means[1:]


if __name__ == "__main__":
    if sys.argv[1:]:
        sys.exit(first_result(*sys.argv[1:]))
    table(
        ["One gradient, ms", "PyTorch", "`ag.grad`", "ratio", "`jax.jit`", "native", "ratio"],
        with_means(map(race, MODELS), columns=(3, 6)),
    )
    natives = ["native", "native, 10 times the steps", "native, in a later process"]
    table(
        ["The first result, seconds", "`jax.jit`", "`ag.grad`", "ratio", *natives],
        with_means(map(first_results, MODELS), columns=(3,)),
    )
