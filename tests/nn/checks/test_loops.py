"""A hand-written training loop hears of its slips, and a correct one hears nothing."""

import tracemalloc

import numpy as np
import pytest

import autograd as ag
import nn

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

X = np.random.default_rng(0).normal(size=(8, 2))


def network(seed=0):
    model = nn.MLP([2, 3, 2], "tanh", rng=seed)
    return model, nn.Adam(model.parameters(), 0.01)


def with_an_optimizer(p):
    optimizer = nn.SGD([p], 0.1)
    return lambda p: optimizer.step()


@ag.no_grad()
def in_place(p):
    p -= 0.1 * p.grad


def through_data(p):
    p.data -= 0.1 * p.grad


STEPS = pytest.mark.parametrize(
    "make", [with_an_optimizer, lambda p: in_place, lambda p: through_data]
)


@STEPS
def test_a_forgotten_zero_grad(make):
    p = nn.Parameter([1.0, 2.0])
    step = make(p)
    (p @ p).backward()
    step(p)
    (p @ p).backward()
    with pytest.warns(UserWarning, match="zero_grad") as caught:
        step(p)
    assert [warning.filename for warning in caught] == [__file__]


def test_a_forgotten_zero_grad_in_a_compiled_step():
    model, optimizer = network()
    step = ag.compile(lambda x: (nn.mse_loss(model(x), x).backward(), optimizer.step()))
    with pytest.warns(UserWarning, match="zero_grad"):
        for _ in range(4):
            step(X)


@STEPS
@pytest.mark.parametrize(
    "clear", [ag.Tensor.zero_grad, lambda p: p.grad.fill(0), lambda p: setattr(p, "grad", [0, 0])]
)
def test_any_way_to_clear_a_gradient_will_do(make, clear):
    p = nn.Parameter([1.0, 2.0])
    step = make(p)
    for _ in range(4):
        (p @ p).backward()
        step(p)
        clear(p)
    assert p.tolist() == pytest.approx([0.8**4, 2 * 0.8**4])


def test_a_graph_may_be_walked_often_while_its_leaves_stay():
    p = nn.Parameter([1.0, np.nan])
    loss = (2 * p).retain_grad().sum()
    for _ in range(5):
        loss.backward()
    assert p.grad.tolist() == [10, 10]


def test_rows_of_a_jacobian_may_be_taken_after_a_step():
    p = nn.Parameter([1.0, 2.0, 3.0])
    y = p * p
    p.assign([0, 0, 0])
    for row in np.eye(3):
        y.backward(row)
    assert p.grad.tolist() == [2, 4, 6]


def test_a_weight_that_is_rebound():
    w = nn.Parameter(3.0)
    (w * w).backward()
    new = w - 0.1 * w.grad
    (new * new).backward()
    with pytest.warns(UserWarning, match=r"not a leaf.*w -= lr \* w.grad"):
        assert new.grad is None
    with ag.no_grad():
        new = w - 0.1 * w.grad
    with pytest.raises(RuntimeError, match="w -= "):
        (new * new).backward()


def test_other_tensors_without_a_gradient_say_nothing():
    w = nn.Parameter(3.0)
    assert [x.grad for x in (w, (2 * w).retain_grad(), (2 * w).detach())] == [None] * 3


@pytest.mark.parametrize("prepare", [nn.identity, ag.compile])
def test_accumulation_and_frozen_layers(prepare):
    model, optimizer = network()
    frozen = model.layers[0].weight
    frozen.requires_grad, before = False, frozen.tolist()
    add, step = prepare(lambda x: nn.mse_loss(model(x), x).backward()), prepare(optimizer.step)
    for _ in range(5):
        add(X[:4]), add(X[4:])
        step()
        optimizer.zero_grad()
    assert frozen.tolist() == before


def test_a_layer_that_the_optimizer_leaves_out():
    model, _ = network()
    optimizer = nn.SGD(model.layers[1].parameters(), 0.1)
    for _ in range(5):
        optimizer.zero_grad()
        nn.mse_loss(model(X), X).backward()
        optimizer.step()


def test_two_optimizers_on_one_loss():
    (first, of_first), (second, of_second) = network(0), network(1)
    for _ in range(5):
        loss = nn.mse_loss(second(first(X)), X)
        for optimizer in (of_first, of_second):
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()


@pytest.mark.parametrize("prepare", [nn.identity, ag.compile])
def test_a_gan(prepare):
    (forger, of_forger), (critic, of_critic) = network(0), network(1)

    def verdict(x, real):
        return nn.binary_cross_entropy_with_logits(critic(x)[:, 0], np.full(len(x), real))

    @prepare
    def step(noise):
        fake = forger(noise)
        of_critic.zero_grad()
        verdict(X, 1).backward()
        verdict(fake.detach(), 0).backward()
        of_critic.step()
        of_forger.zero_grad()
        verdict(fake, 1).backward()
        of_forger.step()

    for seed in range(6):
        step(np.random.default_rng(seed).normal(size=(2, 2)))


def test_a_compiled_step_keeps_no_gradient_from_its_trace():
    w = nn.Parameter(np.ones(100_000))
    optimizer = nn.SGD([w], 0.1)

    @ag.compile
    def step():
        optimizer.zero_grad()
        np.sum(w * w).backward()
        optimizer.step()

    tracemalloc.start()
    for _ in range(4):
        step()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 2.5 * w.nbytes  # the weights and their gradient
