"""The eight workloads, as data that every contender starts from.

A contender is a module with some of `chain`, `mlp`, `rnn`, `hvp` and `pde`. Each takes this data
and returns a function that does one unit of work and gives numbers to compare.
"""

import itertools

import numpy as np

CHAIN_LINKS = 333  # of three operations each
LR, BATCHES = 1e-3, 4


def _mlp(sizes, batch, optimizer):
    rng = np.random.default_rng(0)
    params = []
    for n_in, n_out in itertools.pairwise(sizes):
        params += [rng.normal(0, n_in**-0.5, (n_out, n_in)).astype("f"), np.zeros(n_out, "f")]
    batches = [
        (rng.random((batch, sizes[0]), "f"), rng.integers(0, sizes[-1], batch))
        for _ in range(BATCHES)
    ]
    return params, itertools.cycle(batches), optimizer


def _rnn():
    """h = tanh(x[t] @ U + h @ W + b), and the gradient of sum(h*h) at the end in U, W and b."""
    rng = np.random.default_rng(0)
    params = [rng.normal(0, 32**-0.5, shape).astype("f") for shape in ((8, 32), (32, 32), (32,))]
    return params, rng.normal(size=(50, 16, 8)).astype("f"), np.zeros((16, 32), "f")


def _hvp():
    return tuple(np.random.default_rng(0).normal(size=(2, 1000)))


def rosenbrock(x):
    return (100.0 * (x[1:] - x[:-1] ** 2) ** 2 + (1.0 - x[:-1]) ** 2).sum()


def _pde():
    return tuple(np.random.default_rng(0).random((2, 100_000)))


def misfit(u, target):
    """How far one explicit step of a reaction-diffusion equation lands from the target."""
    left, middle, right = u[:-2], u[1:-1], u[2:]
    rate = 0.5 * (left - 2.0 * middle + right) + middle * (1.0 - middle) * (middle - 0.3)
    return ((middle + 0.1 * rate - target[1:-1]) ** 2).sum()


RATES = np.array([1.5, 1.0, 3.0, 1.0])


def final_state(zeros, p, steps, dt=0.01):
    """RK4 on predators and their prey, entry by entry."""

    def slope(y):
        dy = zeros(2)
        dy[0] = p[0] * y[0] - p[1] * y[0] * y[1]
        dy[1] = p[3] * y[0] * y[1] - p[2] * y[1]
        return dy

    y = zeros(2) + 1
    for _ in range(steps):
        k1 = slope(y)
        k2 = slope(y + dt / 2 * k1)
        k3 = slope(y + dt / 2 * k2)
        k4 = slope(y + dt * k3)
        y = y + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
    return (y * y).sum()


WORKLOADS = {
    "scalar chain": ("chain", lambda: (0.9, 0.1)),
    "2-16-16-2 SGD": ("mlp", lambda: _mlp([2, 16, 16, 2], 32, "sgd")),
    "784-128-10 SGD": ("mlp", lambda: _mlp([784, 128, 10], 32, "sgd")),
    "784-800-10 Adam": ("mlp", lambda: _mlp([784, 800, 10], 128, "adam")),
    "784-1024-1024-10 SGD": ("mlp", lambda: _mlp([784, 1024, 1024, 10], 512, "sgd")),
    "RNN gradient": ("rnn", _rnn),
    "Rosenbrock HVP": ("hvp", _hvp),
    "PDE step": ("pde", _pde),
}
