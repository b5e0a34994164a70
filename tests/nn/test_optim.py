"""Each optimizer against its formula, as the textbooks write it."""

from copy import deepcopy

import numpy as np
import pytest
from helpers import calls_in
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


def test_a_compiled_step_follows_loaded_settings():
    x = nn.Parameter(1.0)
    optimizer, x.grad = nn.SGD([x], 0.5), 0.0
    step = ag.compile(optimizer.step)
    step(), step(), step()
    optimizer.load_state_dict(nn.SGD([x], 0.25, weight_decay=1).state_dict())
    step()
    assert x.item() == 0.75


class AdamW(nn.Optimizer):
    """It writes into all that it is given."""

    def __init__(self, params, lr, betas=(0.9, 0.999), decay=0.1):
        super().__init__(params, lr, betas=betas)
        self.decay = decay

    def start(self, p):
        return {"m": np.zeros_like(p), "v": np.zeros_like(p), "t": 0}

    def update(self, p, g, state):
        beta1, beta2 = self.betas
        state.t += 1
        state.m += (1 - beta1) * (g - state.m)
        g *= g
        state.v += (1 - beta2) * (g - state.v)
        if self.decay:
            p -= self.lr * self.decay * p
        p -= self.lr * state.m / (1 - beta1**state.t) / np.sqrt(state.v / (1 - beta2**state.t))
        return p


def stepper(optimizer, x, prepare=nn.identity):
    @prepare
    def step():
        optimizer.zero_grad()
        np.sin(x).real.sum().backward()
        optimizer.step()

    return step


@pytest.mark.parametrize("prepare", [nn.identity, ag.compile])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.complex64])
def test_a_users_optimizer_keeps_the_dtype(dtype, prepare):
    x = nn.Parameter([0.5, 2], dtype=dtype)
    optimizer = AdamW([x], 0.1, decay=0)
    step, expected = stepper(optimizer, x, prepare), adam(x.numpy().real, np.cos, 0.1, eps=0)
    if dtype is np.complex64:
        x.assign(x.detach() + 1e-6j)  # with no gradient there, its step would be 0 / 0
    step()
    assert_allclose(x.detach().real, next(expected), 2e-3)
    step(), step(), step()
    assert (x.dtype, optimizer.state_dict()["p.m"].itemsize) == (
        dtype,
        4 + 4 * (dtype is np.float64),
    )


def test_a_users_optimizer_changes_nothing_that_was_recorded():
    x = nn.Parameter([3.0])
    square = x * x
    square.backward([1])
    AdamW([x], 0.5).step()
    assert x.grad.tolist() == [6]
    square.backward([1])
    assert x.grad.tolist() == [12]


def test_a_users_optimizer_resumes_with_its_settings():
    x, y = nn.Parameter([0.5, 2]), nn.Parameter([0, 0])
    first, second = AdamW([x], 0.1, (0.5, 0.6), 0.3), AdamW([y], 1)
    stepper(first, x)()
    y.assign(x.detach())
    second.load_state_dict(first.state_dict())
    stepper(first, x)(), stepper(second, y)()
    assert (second.betas, second.decay, y.tolist()) == ((0.5, 0.6), 0.3, x.tolist())


@pytest.mark.parametrize(
    ("update", "message"),
    [
        (lambda self, p, g, state: None, "returned None"),
        (lambda self, p, g, state: setattr(state, "v", g) or p, r"start give 'v'"),
    ],
)
def test_a_slip_in_a_formula_is_named(update, message):
    x = nn.Parameter([1.0])
    optimizer = type("Mine", (nn.Optimizer,), {"update": update})([x], 0.1)
    with pytest.raises((TypeError, ValueError), match=message):
        stepper(optimizer, x)()


CHANGES = [
    (lambda p: nn.SGD(p, 0.1), "lr", lambda i: 0.1 / (i + 1)),
    (lambda p: nn.SGD(p, 0.1), "momentum", lambda i: 0.05 * i),
    (lambda p: nn.SGD(p, 0.1, 0.5), "weight_decay", lambda i: 0.1 * (i % 3)),
    (lambda p: nn.SGD(p, 0.1, 0.5), "nesterov", lambda i: i > 5),
    (lambda p: nn.Adam(p, 0.1), "betas", lambda i: (0.9 - i / 50, 0.99)),
    (lambda p: nn.Adam(p, 0.1), "eps", lambda i: 0.01 * i),
    (lambda p: AdamW(p, 0.1), "decay", lambda i: 0.01 * i),
]


@pytest.mark.parametrize(("make", "name", "schedule"), CHANGES)
def test_each_setting_may_follow_a_schedule_and_the_step_stays_compiled(make, name, schedule):
    def run(prepare, schedule):
        x = nn.Parameter(np.float32([0.5, 2]))
        optimizer = make([x])
        step = stepper(optimizer, x, prepare)
        for i in range(16):
            setattr(optimizer, name, schedule(i))
            assert getattr(optimizer, name) == schedule(i)
            calls = calls_in(step)
        return x.tolist(), calls

    (eager, calls), (compiled, fewer) = run(nn.identity, schedule), run(ag.compile, schedule)
    assert compiled == eager != run(nn.identity, lambda i: schedule(0))[0]
    assert fewer < calls / 2


def test_a_new_momentum_scales_the_old_velocity():
    w = nn.Parameter(0.0)
    optimizer, w.grad = nn.SGD([w], 1.0, momentum=0.5), -1.0
    optimizer.step(), optimizer.step()
    optimizer.momentum = 0.25
    optimizer.step()
    assert w.item() == 1 + 1.5 + 1.375


@pytest.mark.parametrize(("name", "value"), [("momentum", 0.9), ("lr", -1), ("betas", (0.9, 1))])
def test_a_setting_that_adam_would_not_use_is_refused(name, value):
    with pytest.raises((AttributeError, ValueError), match=name[:4]):
        setattr(nn.Adam([nn.Parameter(1.0)]), name, value)


def test_the_state_goes_by_name_and_brings_its_momentum():
    old, new = nn.Linear(1, 1), nn.Linear(1, 1)
    first, second = nn.SGD(old.parameters(), 0.1, 0.9), nn.SGD(new.parameters()[::-1], 1)
    old([2.0]).backward([1])
    first.step()
    second.load_state_dict(first.state_dict())
    state = second.state_dict()
    assert [state[key].item() for key in ("weight.velocity", "bias.velocity")] == [2, 1]
    assert (second.lr, second.momentum) == (0.1, 0.9)


@pytest.mark.parametrize("make", [nn.Adam, lambda params: nn.SGD(params, 0.1, 0.9, nesterov=True)])
def test_a_large_state_is_written_in_place_but_no_copy_of_it(make):
    small, large = nn.Parameter(np.ones(1)), nn.Parameter(np.ones(20_000))
    optimizer = make([small, large])

    def step():
        optimizer.zero_grad()
        (np.sum(small**2) + np.sum(large**2)).backward()
        optimizer.step()

    compiled = ag.compile(step)
    for each in (step, step, compiled, compiled, step, compiled, step):
        twin, before = deepcopy(optimizer), optimizer.state_dict()
        each()
        np.testing.assert_equal(twin.state_dict(), before)
        assert_allclose(large.data, small.item(), rtol=1e-14)
    before = optimizer.state_dict()
    with pytest.raises(ValueError, match="do not fit"):
        optimizer.load_state_dict({})
    np.testing.assert_equal(optimizer.state_dict(), before)
