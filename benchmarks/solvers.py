"""Gradients through ODEs, beside HIPS autograd's, and through sparse matrices of growing size."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
import tracemalloc

import numpy
from tables import table

import autograd  # ours or HIPS autograd, whichever this Python has
import autograd.numpy as np
from autograd.scipy.integrate import odeint


def epidemic(y, t, p):
    infected, ill, recovered = p[0] * y[0] * y[2], p[1] * y[1], p[2] * y[2]
    return np.array([-infected, infected - ill, ill - recovered, recovered])


def lockdown(y, t, p):
    return epidemic(y, t, p if t < 30 else p * np.array([0.5, 1, 1]))


def chain(y, t, p):  # cells in a ring, which grow and spread
    return p[0] * (np.roll(y, 1) - 2 * y + np.roll(y, -1)) + p[1] * y * (1 - p[2] * y)


MIXING = numpy.random.default_rng(0).normal(size=(100, 100)) / 10


def network(y, t, p):  # every state draws on all the others
    return p[0] * np.tanh(p[1] * np.dot(MIXING, y)) - p[2] * y


BUMP = numpy.exp(-(numpy.linspace(-5, 5, 100) ** 2))
ODES = {
    "epidemic, 4 states, 100 times": (epidemic, [0.99, 0, 0.01, 0], numpy.linspace(0, 100, 100)),
    "epidemic, 4 states, 5 times": (epidemic, [0.99, 0, 0.01, 0], numpy.linspace(0, 60, 5)),
    "epidemic with an `if`, 100 times": (lockdown, [0.99, 0, 0.01, 0], numpy.linspace(0, 100, 100)),
    "ring, 100 states, 20 times": (chain, BUMP, numpy.linspace(0, 20, 20)),
    "dense network, 100 states, 20 times": (network, BUMP, numpy.linspace(0, 20, 20)),
}


def seconds(work, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def time_ode(name):
    f, y0, times = ODES[name]
    p, y0 = numpy.array([0.5, 0.2, 0.1]), numpy.array(y0)
    # HIPS autograd follows the entries of a tuple only if it has made that itself.
    pack = getattr(getattr(autograd, "builtins", None), "tuple", tuple)
    gradient = autograd.grad(lambda p: np.sum(odeint(f, y0, times, pack((p,))) ** 2))
    return {"gradient": gradient(p).tolist(), "seconds": seconds(lambda: gradient(p), 5)}


def in_a_process(python, name):
    environment = {key: x for key, x in os.environ.items() if key != "PYTHONPATH"}
    environment = os.environ if python == sys.executable else environment
    output = subprocess.check_output([python, __file__, "--ode", name], env=environment)
    return json.loads(output)


def ode_row(name, hips_python):
    ours = in_a_process(sys.executable, name)
    if not hips_python:
        return [name, ours["seconds"] * 1e3, None, None]
    hips = in_a_process(hips_python, name)
    numpy.testing.assert_allclose(ours["gradient"], hips["gradient"], 1e-3, err_msg=name)
    return [name, ours["seconds"] * 1e3, hips["seconds"] * 1e3, ours["seconds"] / hips["seconds"]]


def sparse_rows(nonzeros):
    """Heat on a square grid, whose matrix has five entries in a row."""
    from autograd.scipy import sparse  # HIPS autograd has none

    side = round((nonzeros / 5) ** 0.5)
    line = sparse.eye_array(side + 1, side) - sparse.eye_array(side + 1, side, k=-1)
    eye = sparse.eye_array(side)
    slopes = sparse.vstack([sparse.kron(line, eye), sparse.kron(eye, line)]).tocsr()
    laplacian, source = (slopes.T @ slopes).tocsr(), numpy.ones(side**2)

    def steps(u):
        for _ in range(20):
            u = u - 0.1 * (laplacian @ u)
        return np.sum(u**2)

    def assembled(conductances):
        return slopes.T @ sparse.diags_array(conductances) @ slopes

    edges = numpy.ones(slopes.shape[0])
    programs = {
        "20 products": (steps, source),
        "assembly and a product": (lambda k: np.sum((assembled(k) @ source) ** 2), edges),
        "assembly and `spsolve`": (lambda k: sparse.linalg.spsolve(assembled(k), source)[0], edges),
    }
    for name, (f, x) in programs.items():
        gradient = autograd.grad(f)
        tracemalloc.start()
        gradient(x)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        ours, plain = (seconds(lambda g=g, x=x: g(x), 3) for g in (gradient, f))
        yield [name, f"{laplacian.nnz:,}", ours * 1e3, ours / plain, f"{peak / laplacian.nnz:.0f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hips-python", help="the Python of an environment with HIPS autograd")
    parser.add_argument("--ode", choices=ODES, help="time only this one here, and print JSON")
    options = parser.parse_args()
    if options.ode:
        return print(json.dumps(time_ode(options.ode)))
    header = ["Gradient through `odeint`", "ms", "HIPS autograd, ms", "time / HIPS autograd's"]
    table(header, (ode_row(name, options.hips_python) for name in ODES))
    header = ["Sparse gradient", "nonzeros", "ms", "time / the value's", "NumPy's bytes a nonzero"]
    table(header, sorted([*sparse_rows(50_000), *sparse_rows(500_000)], key=lambda row: row[0]))


if __name__ == "__main__":
    main()
