"""Seeded programs of views, aliases and writes give plain NumPy's values in every way."""

import random
import warnings

import numpy
import pytest
from numpy.testing import assert_allclose

import autograd as ag
import autograd.numpy as np
from autograd.ops import buffers

# Every value is a square matrix, so any line fits after any other.
VALUES = ["{a}", "{a}.T", "{a}[::-1]", "{a}[:, ::-1]", "np.flip({a})", "{a}[None][0]"]
VALUES += [
    "{a}.copy()",
    "{a}[[2, 0, 0]]",
    "np.cos({a}) + {b}",
    "np.eye(3) + np.zeros_like(x)",
    "call(halved)({a})",
]
WRITES = ["{a} += np.sin({b})", "{a} *= 0.7", "{a}[1] = {b}[:, 0]", "{a}[:2] -= {b}[1:]"]
WRITES += ["{a}[0][2] = {b}.mean()", "{a}[[1, 1]] += {b}[0]", "call(pushed)({a}, {b})"]
WRITES += ["np.tanh({b}, out={a})", "np.fill_diagonal({a}, {b}[2].copy())", "{a}.flat[4] = 1.5"]


def halved(u):
    u /= 2
    return u.T


def pushed(u, force):
    for row in u:
        row += 0.3 * force[0]


def program(seed, call=lambda f: f):
    choice, names, lines = random.Random(seed).choice, ["u0"], ["u0 = x * x"]
    for _ in range(9):
        operands = {"a": choice(names), "b": choice(["x", *names])}
        if choice([True, False]):
            lines.append(choice(WRITES).format(**operands))
        else:
            names.append(f"u{len(names)}")
            lines.append(f"{names[-1]} = {choice(VALUES).format(**operands)}")

    def f(x):
        space = {"np": np, "x": x, "call": call, "halved": halved, "pushed": pushed}
        exec("\n".join(lines), space)
        return sum(np.sum(np.sin(space[name] * WEIGHTS + k)) for k, name in enumerate(names))

    return f


def by_backward(f, x):
    x = ag.Tensor(x, requires_grad=True)
    value = f(x)
    value.backward()
    return value.item(), x.grad


WEIGHTS, X, Y, DIRECTION = numpy.random.default_rng(0).uniform(-1, 1, (4, 3, 3))


@pytest.mark.parametrize("seed", range(40))
def test_every_transform_agrees_with_plain_numpy(seed, monkeypatch):
    if seed % 2:
        monkeypatch.setattr(buffers, "SMALL", 0)  # the way that large arrays go
    f = program(seed)
    slope = (f(X + 1e-6 * DIRECTION) - f(X - 1e-6 * DIRECTION)) / 2e-6
    compiled = ag.compile(ag.value_and_grad(f))
    with warnings.catch_warnings(action="error"):
        pairs = [
            by_backward(f, X),
            ag.value_and_grad(f)(X),
            ag.value_and_grad(program(seed, ag.checkpoint))(X),
            [both[1] for both in ag.vmap(ag.value_and_grad(f))(numpy.stack([Y, X]))],
            [compiled(x) for x in (Y, -Y, X)][-1],
        ]
        assert_allclose(f(ag.Tensor(X)), f(X))
        assert_allclose(ag.vmap(f)(numpy.stack([X, Y])), [f(X), f(Y)])
    for value, gradient in pairs:
        assert_allclose(value, f(X))
        assert_allclose(numpy.vdot(gradient, DIRECTION), slope, atol=1e-6)
