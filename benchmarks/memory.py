"""The time and the peak memory of a gradient through large arrays, beside PyTorch.

Each figure comes from a process of its own, on one thread. Memory is the growth of the peak
resident set over the first gradient, which needs Linux. Most of PyTorch's is fragmentation of the
heap, so it is measured twice: as it comes, and with glibc told to map each array on its own.
"""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from tables import table

SIDE = 256
INNER = (slice(1, -1), slice(1, -1))
UNFRAGMENTED = {"MALLOC_MMAP_THRESHOLD_": "65536"}


def copied(x):
    return x.clone() if hasattr(x, "clone") else x.copy()


def neighbours(u):
    return u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]


def diffusion(xp, start):
    """100 steps of a linear stencil, written in place."""
    u = copied(start)
    for _ in range(100):
        u[INNER] = 0.6 * u[INNER] + 0.1 * neighbours(u)
    return (u * u).sum()


def reaction(xp, a, b):
    """50 steps of the Gray-Scott equations."""
    for _ in range(50):
        p, q = a[INNER], b[INNER]
        made = p * q * q
        next_a, next_b = copied(a), copied(b)
        next_a[INNER] = p + 0.16 * (neighbours(a) - 4 * a[INNER]) - made + 0.035 * (1 - p)
        next_b[INNER] = q + 0.08 * (neighbours(b) - 4 * b[INNER]) + made - 0.095 * q
        a, b = next_a, next_b
    return (a * b).sum()


def columns(xp, data):
    """Each column of a centred table against all the later ones."""
    centred = copied(data)
    centred -= centred.mean(0)
    overlaps = [centred[:, j] @ centred[:, j + 1 :] for j in range(data.shape[1] - 1)]
    return sum(xp.tanh(overlap / len(data)).sum() for overlap in overlaps)


def residual(xp, h, *weights):
    """32 residual blocks."""
    for k in range(0, len(weights), 4):
        w1, b1, w2, b2 = weights[k : k + 4]
        h = h + 0.1 * (xp.tanh(h @ w1 + b1) @ w2 + b2)
    return (h * h).mean()


def shapes(side):
    block = [(side // 2, side // 2), (side // 2,)]
    return {
        diffusion: [(side, side)],
        reaction: [(side, side)] * 2,
        columns: [(4 * side, side)],
        residual: [(4 * side, side // 2), *block * 64],
    }


def arguments(program, side):
    rng = np.random.default_rng(0)
    first, *others = shapes(side)[program]
    scale = 1 / side if program is residual else 0.5
    return [0.5 * rng.random(first), *(scale * rng.random(shape) for shape in others)]


def gradient_of(program, library):
    if library == "ours":
        import autograd as ag

        return ag.grad(lambda arrays: program(np, *arrays))
    import torch

    def gradient(arrays):
        tensors = [torch.from_numpy(x).requires_grad_() for x in arrays]
        return [g.numpy() for g in torch.autograd.grad(program(torch, *tensors), tensors)]

    return gradient


def resident_megabytes(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def measure(name, library):
    program = globals()[name]
    gradient = gradient_of(program, library)
    gradient(arguments(program, 8))  # which loads the code
    arrays = arguments(program, SIDE)
    before = resident_megabytes("VmRSS")
    size = sum(float(abs(g).sum()) for g in gradient(arrays))
    peak = resident_megabytes("VmHWM") - before
    times = []
    for _ in range(5):
        start = time.perf_counter()
        gradient(arrays)
        times.append(time.perf_counter() - start)
    return {"size": size, "MB": peak, "ms": 1e3 * min(times)}


def in_a_new_process(name, library, **settings):
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"} | settings
    command = [sys.executable, __file__, "--measure", name, library]
    return json.loads(subprocess.check_output(command, env=environment))


def row(name, release):
    ours, theirs = (in_a_new_process(name, library) for library in ("ours", "torch"))
    np.testing.assert_allclose(ours["size"], theirs["size"], 1e-9)
    needed = in_a_new_process(name, "torch", **UNFRAGMENTED)["MB"]
    cells = [name, ours["MB"], theirs["MB"], needed, ours["ms"] / theirs["ms"]]
    if release:
        earlier = in_a_new_process(name, "ours", PYTHONPATH=release)
        cells += [ours["MB"] / earlier["MB"], ours["ms"] / earlier["ms"]]
    return cells


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", help="a checkout of an earlier release, to compare with")
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        return print(json.dumps(measure(*options.measure)))
    header = ["Gradient", "MB", "PyTorch, MB", "the same, unfragmented", "time / PyTorch"]
    rows = [row(program.__name__, options.release) for program in shapes(SIDE)]
    if options.release:
        header += ["memory / that release", "time / that release"]
    ratios = itertools.islice(zip(*rows, strict=True), 4, None)
    means = ["geometric mean", None, None, None, *map(statistics.geometric_mean, ratios)]
    return table(header, [*rows, means])


if __name__ == "__main__":
    main()
