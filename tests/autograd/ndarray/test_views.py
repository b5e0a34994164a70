"""A view follows every update of its base, and a write into it reaches the base."""

import numpy as np
import pytest
from helpers import calls_in, leaf
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
import nn

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
M = np.arange(6.0).reshape(2, 3)
VIEWS = [np.transpose, np.ravel, lambda w: w[1], lambda w: w.T[::-1][0], lambda w: w[0, 1, ...]]


def by_assign(w):
    w.assign(w - 1)


def by_assigning_another_layout(w):
    w.assign((w.T.copy() - 1).T)


def by_setting_data(w):
    w.data = w.data - 1


def by_updating_data(w):
    w.data -= 1


def by_writing_into_data(w):
    w.data[...] = w.data - 1


@ag.no_grad()
def by_subtracting(w):
    w -= 1


def by_an_optimizer(w):
    w.zero_grad()
    w.sum().backward()
    nn.SGD([w], lr=1).step()


UPDATES = [by_assign, by_assigning_another_layout, by_setting_data, by_updating_data]
UPDATES += [by_writing_into_data, by_subtracting, by_an_optimizer]


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("update", UPDATES)
def test_a_view_follows_an_update(update, view):
    w = nn.Parameter(M)
    kept = view(w)
    for steps in range(1, 4):
        update(w)
        assert_array_equal(kept.numpy(), view(M - steps))
    w.zero_grad()
    np.sum(kept**2).backward()
    assert_array_equal(w.grad, ag.grad(lambda w: np.sum(view(w) ** 2))(M - 3))


@pytest.mark.parametrize("update", UPDATES[:-1])
@pytest.mark.parametrize("is_read_inside", [False, True])
def test_a_view_follows_a_compiled_update(update, is_read_inside):
    w = nn.Parameter(M)
    kept = w.T

    @ag.compile
    def step():
        before = w.T
        update(w)
        return (kept if is_read_inside else before) * 1

    for steps in range(1, 6):
        assert_array_equal(step().numpy(), M.T - steps)
        assert_array_equal(kept.numpy(), M.T - steps)


@pytest.mark.parametrize("is_lent_first", [False, True])
def test_a_view_follows_an_array_that_is_held(is_lent_first):
    w = leaf(M)
    held = w.data if is_lent_first else None
    kept = w[0]
    held = w.data
    for value in (7, 8):
        held[0, 0] = value
        assert kept.tolist() == [value, 1, 2]
    held[0, 0] = 9
    del held
    assert kept.tolist() == [9, 1, 2]


def test_a_view_follows_its_base_into_the_graph_and_out():
    w = ag.Tensor(M)
    kept = w.T
    w.requires_grad = True
    kept.sum().backward()
    assert_array_equal(w.grad, np.ones((2, 3)))
    w.requires_grad = False
    assert not kept.requires_grad


def test_an_update_of_a_view_reaches_its_base():
    w = ag.Tensor(M)
    w[0].assign([7, 7, 7])
    w[1].data[0] = 8
    w.T[2].data -= 1
    assert w.tolist() == [[7, 7, 6], [8, 4, 4]]


def test_a_small_view_of_a_large_tensor_lends_a_read_only_copy():
    table = ag.Tensor(np.zeros((1000, 1000)))
    with pytest.raises(ValueError, match="read-only"):
        table[0].data[0] = 1
    table.data[0, 0] = 1
    assert table[0].data[0] == 1


def test_a_look_at_the_data_is_no_write():
    x = ag.Tensor(np.asfortranarray(M))
    flat = x.reshape(-1)  # whether that is a view depends on the layout, so a write would raise
    assert x.data.sum() == flat.data.sum() == flat.sum() == 15


TURNS = [np.transpose, np.rot90, np.flip, lambda u: u.reshape(-1).reshape(6, 6), lambda u: u[:]]


@pytest.mark.parametrize("turn", TURNS)
def test_a_loop_that_writes_and_turns_takes_linear_time(turn):
    def diffused(u, steps):
        u = start = u * 1
        for _ in range(steps):
            u[1:-1] += 0.1 * (u[2:] - 2 * u[1:-1] + u[:-2])
            u = turn(u)
        return np.sum(u[0] * start[1])

    u = np.random.default_rng(0).normal(size=(6, 6))
    assert_allclose(ag.value_and_grad(diffused)(u, 11)[0], diffused(u, 11))
    assert ag.gradcheck(lambda u: diffused(u, 11), u)
    short, long = (calls_in(lambda n=n: ag.grad(diffused)(u, n)) for n in (20, 200))
    assert long < 12 * short


def test_a_loop_that_writes_and_shortens_takes_linear_time():
    def eliminated(a):
        rest = a = a * 1
        while len(rest) > 1:
            rest[1:] -= 0.1 * rest[0]
            rest = rest[1:]
        return a @ a

    assert ag.gradcheck(eliminated, np.arange(6.0))
    short, long = (calls_in(lambda n=n: ag.grad(eliminated)(np.ones(n))) for n in (20, 200))
    assert long < 12 * short


@pytest.mark.parametrize("shape", [(7, 9), (70, 90)])
def test_slices_of_slices_name_numpys_entries(shape):
    rng = np.random.default_rng(0)
    ends = [None, None, 0, 1, 2, -1, -2, 100]

    def some_slice():
        return slice(rng.choice(ends), rng.choice(ends), rng.choice([None, 1, 2, -1, -2]))

    for _ in range(200):
        plain = [rng.normal(size=shape)]
        ours = [ag.Tensor(plain[0])]
        for _ in range(4):
            key = some_slice() if rng.random() < 0.5 else (some_slice(), some_slice())
            for views in (plain, ours):
                views.append(views[-1][key])
                views[-1] += 1
                views[0] *= 2
        assert [x.tolist() for x in ours] == [x.tolist() for x in plain]
