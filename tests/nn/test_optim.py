"""Each optimizer against its formula, as the textbooks write it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
import nn


def descent(x, slope, lr, momentum=0, weight_decay=0, nesterov=False):
    velocity = 0
    while True:
        g = slope(x) + weight_decay * x
        velocity = momentum * velocity + g
        x = x - lr * (g + momentum * velocity if nesterov else velocity)
        yield x


def adam(x, slope, lr=1e-3, betas=(0.9, 0.999), eps=1e-8, weight_decay=0):
    m = v = 0
    for t in range(1, 99):
        g = slope(x) + weight_decay * x
        m = betas[0] * m + (1 - betas[0]) * g
        v = betas[1] * v + (1 - betas[1]) * g**2
        x = x - lr * (m / (1 - betas[0] ** t)) / (np.sqrt(v / (1 - betas[1] ** t)) + eps)
        yield x


@pytest.mark.parametrize("prepare", [nn.identity, ag.compile])
@pytest.mark.parametrize("shape", [(), (3,), (20_000,)])
@pytest.mark.parametrize(
    ("kind", "formula", "options"),
    [
        (nn.SGD, descent, {"lr": 0.1}),
        (nn.SGD, descent, {"lr": 0.1, "momentum": 0.7, "weight_decay": 0.2}),
        (nn.SGD, descent, {"lr": 0.1, "momentum": 0.7, "nesterov": True}),
        (nn.Adam, adam, {}),
        (nn.Adam, adam, {"lr": 0.1, "betas": (0.6, 0.8), "eps": 0.05, "weight_decay": 0.2}),
    ],
)
def test_the_steps_follow_the_formula(kind, formula, options, shape, prepare):
    start = np.random.default_rng(0).normal(size=shape)
    x, unused = nn.Parameter(start), nn.Parameter(1.0)
    optimizer = kind([unused, x], **options)

    @prepare
    def step():
        optimizer.zero_grad()
        np.sin(x).sum().backward()
        optimizer.step()

    expected = formula(start, np.cos, **options)
    for _ in range(6):
        step()
        assert_allclose(x.detach(), next(expected), 1e-10, 1e-14)
    assert unused.item() == 1


@pytest.mark.parametrize("size", [3, 20_000])
@pytest.mark.parametrize("make", [lambda p: nn.SGD(p, 0.1, 0.9), nn.Adam])
def test_a_step_changes_no_array_that_was_handed_out(make, size):
    x = nn.Parameter(np.ones(size, np.float32))
    optimizer, x.grad = make([x]), np.ones(size)
    optimizer.step()
    held = [x.detach(), x.grad, *optimizer.state_dict().values()]
    copies = [np.array(a) for a in held]
    optimizer.step()
    assert x.dtype == np.float32
    for a, copy in zip(held, copies, strict=True):
        assert_array_equal(a, copy)


@pytest.mark.parametrize("make", [lambda p: nn.SGD(p, 0.1, 0.9, 0.1), nn.Adam])
def test_a_small_step_does_not_borrow_data(make, monkeypatch):
    layer = nn.Linear(2, 2)
    optimizer, before = make(layer.parameters()), layer.bias.tolist()
    layer([1, 2]).sum().backward()
    monkeypatch.setattr(ag.Tensor, "data", None)
    optimizer.step()
    assert layer.bias.tolist() != before


def test_a_compiled_step_follows_loaded_settings():
    x = nn.Parameter(1.0)
    optimizer, x.grad = nn.SGD([x], 0.5), 0.0
    step = ag.compile(optimizer.step)
    step(), step(), step()
    optimizer.load_state_dict(nn.SGD([x], 0.25, weight_decay=1).state_dict())
    step()
    assert x.item() == 0.75
