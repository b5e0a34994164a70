"""Jacobians, Hessians, per-sample gradients and convolutions, beside torch.func and jax.jit.

The contenders take turns in short rounds, and a ratio is the median of the rounds' ratios.
PyTorch and JAX each get their faster mode, forward or reverse, and their own convolution.
"""

import statistics
import time
import tracemalloc
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from tables import table
from worker import seconds_each

import autograd as ag

jax.config.update("jax_enable_x64", True)
rng = np.random.default_rng(0)


def normal(*shape, scale=1.0):
    return (scale * rng.normal(size=shape)).astype(np.float32)


def residuals(xp, p, t, y):
    """Three Gaussian peaks on a flat background."""
    peaks = [p[i] * xp.exp(-(((t - p[i + 1]) / p[i + 2]) ** 2)) for i in (0, 3, 6)]
    return peaks[0] + peaks[1] + peaks[2] + p[9] - y


def rosenbrock(x):
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def sample_loss(xp, weights, x, one_hot):
    w1, b1, w2, b2 = weights
    logits = xp.tanh(x @ w1 + b1) @ w2 + b2
    return xp.log(xp.exp(logits).sum()) - (logits * one_hot).sum()


def convolve(images, kernels):
    return np.einsum("ncxyij,ocij->noxy", sliding_window_view(images, (3, 3), (2, 3)), kernels)


def jax_convolve(images, kernels):
    return jax.lax.conv(images, kernels, (1, 1), "VALID")


def convolution_loss(activation, convolve, kernels, images):
    return (convolve(activation(convolve(images, kernels[0])), kernels[1]) ** 2).mean()


EACH = (None, 0, 0)
# For each job: its arguments, then our function, PyTorch's and JAX's.
JOBS = {
    "Jacobian, 2,000 × 10": (
        (rng.uniform(1, 2, 10), np.linspace(0, 3, 2000), rng.normal(size=2000)),
        ag.jacobian(partial(residuals, np)),
        torch.func.jacfwd(partial(residuals, torch)),
        jax.jacfwd(partial(residuals, jnp)),
    ),
    "Hessian of Rosenbrock, n = 300": (
        (rng.normal(size=300),),
        ag.hessian(rosenbrock),
        torch.func.hessian(rosenbrock),
        jax.hessian(rosenbrock),
    ),
    "128 gradients, 64-32-10": (
        (
            [normal(64, 32, scale=0.1), normal(32), normal(32, 10, scale=0.1), normal(10)],
            normal(128, 64),
            np.eye(10, dtype=np.float32)[rng.integers(10, size=128)],
        ),
        ag.vmap(ag.grad(partial(sample_loss, np)), EACH),
        torch.func.vmap(torch.func.grad(partial(sample_loss, torch)), EACH),
        jax.vmap(jax.grad(partial(sample_loss, jnp)), EACH),
    ),
    "two 3×3 convolutions": (
        ([normal(8, 1, 3, 3, scale=0.3), normal(16, 8, 3, 3, scale=0.1)], normal(32, 1, 28, 28)),
        ag.grad(partial(convolution_loss, lambda x: np.maximum(x, 0), convolve)),
        torch.func.grad(partial(convolution_loss, torch.relu, torch.nn.functional.conv2d)),
        jax.grad(partial(convolution_loss, jax.nn.relu, jax_convolve)),
    ),
}


def contenders(args, ours, pytorchs, jaxs):
    jitted, on_device = jax.jit(jaxs), ag.tree_map(jnp.asarray, args)
    return [
        partial(pytorchs, *ag.tree_map(torch.tensor, args)),
        partial(ours, *args),
        partial(ag.compile(ours), *args),
        lambda: jax.block_until_ready(jitted(*on_device)),
    ]


def race(name, job, rounds=11):
    works = contenders(*job)
    expected = ag.flatten(ag.tree_map(np.asarray, works[0]()))[0]
    for work in 3 * works:  # a compiled function first replays at its third call
        found = ag.flatten(ag.tree_map(np.asarray, work()))[0]
        np.testing.assert_allclose(found, expected, 0, 1e-4 * abs(expected).max())

    def turn(work):
        time.sleep(0.15)  # the last contender's threads spin for a while
        work()
        return seconds_each(work, 0.15)

    times = np.array([[turn(work) for work in works] for _ in range(rounds)])
    return name, 1e3 * np.median(times[:, 0]), *np.median(times[:, 1:] / times[:, :1], 0)


def simulation(rate, blocked, blocks=250, steps=200):
    def block(u):
        for _ in range(steps):
            u = u + rate * (np.roll(u, 1) - 2 * u + np.roll(u, -1)) + 0.001 * u * (1 - u)
        return u

    u = np.linspace(0, 1, 256)
    for _ in range(blocks):
        u = blocked(block)(u)
    return np.sum(u * u)


def checkpointing(name, blocked):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        ag.grad(simulation)(0.2, blocked)
        times.append(time.perf_counter() - start)
    tracemalloc.start()
    ag.grad(simulation)(0.2, blocked)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return name, statistics.median(times), peak / 1e6


if __name__ == "__main__":
    table(
        ["Time, as a share of PyTorch's", "PyTorch, ms", "eager", "compiled", "`jax.jit`"],
        (race(name, job) for name, job in JOBS.items()),
    )
    table(
        ["50,000 steps on 256 cells", "seconds", "peak MB"],
        [checkpointing("whole", lambda f: f), checkpointing("250 checkpoints", ag.checkpoint)],
    )
