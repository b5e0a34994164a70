"""Random steps, on small and on large arrays, against the plain loop."""

import random

import numpy as np
import pytest
from loop_cases import assert_same, plain_loop, rolled_up

import autograd as ag
import nn


def written(a, b, i, index):
    a = a * 1 + 0 * b
    a[index] = b[index] * 0.5
    return a


def added(a, b, i, index):
    a = a * 1 + 0 * b
    a[index] += np.sin(a[::-1][index])
    return a


# Each takes two square matrices and the counter, and gives a matrix of their shape.
PIECES = [
    "a + b",
    "a - 0.3 * b",
    "a * b",
    "a / (2 + b * b)",
    "np.tanh(a) ** 3 - b**2",
    "np.exp(-a * a) + np.log1p(b * b)",
    "np.sqrt(abs(a) + 1) ** 1.5",
    "nn.sigmoid(a) * nn.relu(b)",
    "np.maximum(a, b[::-1] + 0.1)",
    "np.where((a > 0.1) | (b < -0.7), np.sin(b), a)",
    "np.where(i % 2 == 0, a, b.T)",
    "np.logaddexp(a, b) + np.floor(b) * np.sign(a)",
    "np.arctan2(a, 2 + b * b) * np.hypot(a, 1)",
    "a @ b / len(a)",
    "a.T @ b.T / len(a)",
    "(a @ b[0]) / len(a) + b",
    "(a[:, 1] @ b)[:, None] / len(a) + b",
    "np.outer(a[0], b[:, -1])",
    "np.einsum('ij,kj,k->ik', a, b, a[0]) / len(a)",
    "np.einsum('ii,ij->ji', a, b)",
    "(np.stack([a, b]) @ a).mean(0) / len(a)",
    "a.sum(0) / len(a) + b",
    "a - b.mean()",
    "a * np.max(b + np.sin(np.arange(len(a))), 1, keepdims=True)",
    "np.prod(np.cos(a / 3), 0) * b",
    "np.logaddexp.reduce(a, 1) - b",
    "np.cumsum(a, 1) / len(a)",
    "np.roll(a, 1, 0) - np.roll(b, (-1, 1), (0, 1))",
    "np.roll(a, 1)",
    "np.flip(a) + np.tril(b)",
    "np.pad(a, 1)[2:, :-2] + np.pad(b, 1, 'edge')[:-2, 1:-1]",
    "np.diag(np.diag(a)) + np.tile(b[0], (len(a), 1))",
    "np.concatenate([a[1:], b[:1]])",
    "np.concatenate([a, b], 1)[:, ::2]",
    "a.T.reshape(-1)[::-1].reshape(a.shape)",
    "a[np.arange(len(a)) ** 2 % len(a)]",
    "a[i % len(a)] + b[..., -1 - i % 2, None]",
    "a[(i + np.arange(len(a))) % len(a), ::-1] * i / 5",
    "written(a, b, i, (slice(1, None), 0))",
    "written(a, b, i, i % len(a))",
    "written(a, b, i, ([0, 1, 0], [1, 1, 1]))",
    "added(a, b, i, slice(None, None, 2))",
    "added(a, b, i, (i % 2, slice(1, None)))",
    "np.linalg.solve(a @ a.T + len(a) * np.eye(len(a), dtype=a.dtype), b)",
    "np.sort(a + np.arange(len(a), dtype=a.dtype) / 7, 1)",
]


def random_loss(seed):
    """A loss for a given `scan`, its argument, and the tolerance."""
    choose, rng = random.Random(seed), np.random.default_rng(seed)
    size, dtype = choose.choice([2, 3, 5, 9]), choose.choice([np.float64] * 3 + [np.float32])
    names, lines = ["p", "q", "x", "w"], []
    for k in range(choose.randint(1, 5)):
        piece = eval(f"lambda a, b, i: {choose.choice(PIECES)}", globals() | {"nn": nn})
        lines.append((f"v{k}", piece, choose.choice(names[-2:]), choose.choice(names)))
        names.append(f"v{k}")
    new_q, y, reverse = choose.choice(names), choose.choice(names), choose.random() < 0.5
    uses = choose.choice(["carry", "ys", "both"])

    def loss(scan, point):
        def step(carry, x):
            i, p, q = carry
            values = {"p": p, "q": q, "x": x, "w": point[2]}
            for name, piece, a, b in lines:
                values[name] = piece(values[a], values[b], i).astype(dtype, copy=False)
            return (i + 1, np.sin(values[names[-1]] + p), values[new_q]), values[y][1:]

        (_, p, q), ys = scan(step, (0, point[0], point[1]), point[3:], reverse=reverse)
        ends = {"carry": [p], "ys": [ys[::2]], "both": [p, q, ys]}[uses]
        return sum(np.sum(np.cos(end + 1)) for end in ends)

    point = rng.uniform(-1, 1, (8, size, size)).astype(dtype)
    return loss, point, 1e-8 if dtype is np.float64 else 2e-3


@pytest.mark.parametrize("seed", range(300))
def test_values_and_gradients(seed):
    loss, point, tolerance = random_loss(seed)
    both = ag.value_and_grad(loss, 1)
    with rolled_up():
        assert_same(both(ag.scan, point), both(plain_loop, point), tolerance)


@pytest.mark.parametrize("seed", range(300, 370))
def test_second_derivatives(seed):
    loss, point, tolerance = random_loss(seed)
    with rolled_up():
        found = ag.hvp(lambda x: loss(ag.scan, x))(point, point)
    assert_same(found, ag.hvp(lambda x: loss(plain_loop, x))(point, point), tolerance)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(400, 412))
def test_native_code(seed):
    pytest.importorskip("numba")
    loss, point, tolerance = random_loss(seed)
    compiled = ag.compile(ag.value_and_grad(lambda x: loss(ag.scan, x)), native=True)
    with rolled_up():
        for x in (point, -point, point[::-1].copy()):
            assert_same(compiled(x), ag.value_and_grad(loss, 1)(plain_loop, x), tolerance)
