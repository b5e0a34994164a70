"""The conventions of `Tensor`, and the ways in which other engines are silently wrong."""

import asyncio
import copy
import gc
import math
import pickle
import threading
import weakref

import numpy as np
import pandas as pd
import pytest
from helpers import leaf, peak_bytes
from numpy.testing import assert_array_equal

import autograd as ag
from autograd.ndarray.saving import node_of


def test_backward_twice_adds_the_same_gradient():
    x = leaf(3.0)
    y = 2 * x * x
    y.backward()
    y.backward()
    assert x.grad == 24


def test_inner_nodes_keep_nothing_between_passes():
    x = leaf(3.0)
    h = x * x
    (2 * h).backward()
    (5 * h).backward()
    assert x.grad == 42
    with pytest.warns(UserWarning, match="retain_grad"):
        assert h.grad is None


def test_retain_grad():
    h = (leaf(3.0) * 2).retain_grad()
    (h * h).backward()
    assert h.grad == 12


@pytest.mark.parametrize("make", [np.array, list, pd.Series])
def test_changing_a_constant_or_an_index_later_changes_no_gradient(make):
    x, c, i = leaf([1.0, 1.0]), make([2.0, 3.0]), make([0, 0])
    y = np.dot(x, c) + 10 * np.sum(x[i]) + 100 * np.sum(np.repeat(x, i))
    c[0] = c[1] = 9
    i[0] = i[1] = 1
    y.backward()
    assert_array_equal(x.grad, [22, 3])


def test_changing_an_earlier_view_changes_no_gradient():
    x, c = leaf([1.0, 1.0]), ag.Tensor([2.0, 3.0])
    view = c.data[::-1]
    y = np.sum(x * c)
    view[:] = 9
    y.backward()
    assert_array_equal(x.grad, [2, 3])
    assert_array_equal(c.data, [9, 9])


def write_through_data(x):
    x.data += 7


def write_an_item(x):
    x.data[...] = 10


def update_under_no_grad(x):
    with ag.no_grad():
        x += 7


@pytest.mark.parametrize(
    "update", [write_through_data, write_an_item, update_under_no_grad, lambda x: x.assign(10)]
)
def test_a_graph_keeps_the_values_that_it_saw(update):
    x = leaf(3.0)
    y = x * x
    update(x)
    y.backward()
    assert (x.item(), x.grad) == (10, 6)


def test_higher_orders_use_the_saved_values_too():
    w = leaf(3.0)
    _, pullback = ag.vjp(lambda x: x * w * w, 1.0)
    w.assign(10.0)
    (slope,) = pullback(1.0)
    slope.backward()
    assert (slope.item(), w.grad) == (9, 6)


def test_writing_to_a_result_changes_no_gradient():
    x = leaf([0.0])
    y = np.exp(x)
    y.data[:] = 50
    y.backward()
    assert_array_equal(x.grad, [1])


def test_a_detached_tensor_is_no_view():
    x = leaf([1.0, 2.0])
    buffer, before = x.data, x.detach()
    x.detach().data[:] = 0
    buffer[0] = 5
    assert (x.tolist(), before.tolist()) == ([5, 2], [1, 2])


def test_the_constructor_copies():
    data = np.ones(2)
    x = ag.Tensor(data)
    data[:] = 0
    np.array(x)[:] = 0
    assert x.tolist() == [1, 1]


@pytest.mark.parametrize(
    "join", [lambda a, b: a + b, lambda a, b: a.reshape(1, 2) + b.reshape(1, 2)]
)
def test_gradients_share_memory_with_nothing(join):
    a, b = leaf([1.0, 2.0]), leaf([3.0, 4.0])
    y = join(a, b)
    seed = np.ones(y.shape)
    y.backward(seed)
    assert not any(np.shares_memory(a.grad, other) for other in (b.grad, seed, a.data))
    a.grad *= 5
    y.backward(seed)
    assert (a.grad.tolist(), b.grad.tolist()) == ([6, 6], [2, 2])


def test_a_gradient_is_a_writable_array_like_its_leaf():
    x = leaf(2.0, dtype=np.float32)
    np.sum(x * np.ones(3)).backward()
    assert (type(x.grad), x.grad.shape, x.grad.dtype) == (np.ndarray, (), np.float32)
    assert x.grad.flags.writeable


def assign_item(t):
    np.zeros(2)[0] = t


def add_into_array(t):
    a = np.zeros(2)
    a += t


@pytest.mark.parametrize(
    "escape",
    [
        *(np.asarray, float, math.exp, np.float64, ag.Tensor, assign_item),
        *(lambda t: np.array([t, t]), lambda t: np.ones(()).dot(t)),
        lambda t: pd.DataFrame([[1.0]]).dot(t[None]),
    ],
)
def test_leaving_the_graph_unawares_is_an_error(escape):
    with pytest.raises((TypeError, ValueError)) as caught:
        escape(leaf(2.0))
    message = f"{caught.value} {caught.value.__cause__}"
    assert any(remedy in message for remedy in (".item()", "a @ t", "to_numpy", "ag.Tensor(a)"))


def test_leaving_the_graph_is_fine_when_nothing_is_lost():
    with ag.no_grad():
        assert float(leaf(2.0)) == 2
    assert np.asarray(leaf(2.0).detach()) == 2
    with pytest.raises(ValueError, match="copying"):
        np.asarray(ag.Tensor(1.0), copy=False)


def test_writes_that_would_be_lost_are_errors():
    x = leaf([1.0, 2.0])
    with pytest.raises(RuntimeError, match="no_grad"):
        x -= 1
    with pytest.raises(RuntimeError, match="no_grad"):
        x[0] = 1
    with pytest.raises(TypeError, match="a = a \\+ t"):
        add_into_array(x)
    with pytest.raises(RuntimeError, match="leaf"):
        (x * 2).assign([0, 0])
    with pytest.raises(ValueError, match=r"\(3,\).*\(2,\)"):
        x.assign([1, 2, 3])
    assert x.tolist() == [1, 2]


def test_an_update_of_a_scalar_gives_a_new_one():
    with ag.no_grad():
        skip = h = leaf(1.0) * 2
        h += 1
    assert (skip.item(), h.item()) == (2, 3)


def test_seeds():
    x = leaf([1.0, 2.0])
    with pytest.raises(ValueError, match="seed"):
        (x * 2).backward()
    with pytest.raises(ValueError, match=r"\(3,\).*\(2,\)"):
        (x * 2).backward([1, 2, 3])
    with pytest.raises(RuntimeError, match="requires_grad"):
        ag.Tensor(1.0).backward()
    (x * 2).backward([1, 10])
    assert_array_equal(x.grad, [2, 20])


def test_dtypes():
    assert leaf([1, 2]).dtype == leaf(3).dtype == np.float64
    assert ag.Tensor([1, 2]).dtype == np.int64
    assert (leaf(1.0, dtype=np.float32) * 2.0 + 1).dtype == np.float32
    assert not leaf(1.5).astype(int).requires_grad
    assert leaf(pd.DataFrame({"a": [1.5], "b": [True]})).tolist() == [[1.5, 1]]
    for data in (np.array([1, 2]), np.array([True]), "text", [None]):
        with pytest.raises(TypeError):
            leaf(data)


def test_it_behaves_like_a_number_and_a_sequence():
    x = leaf([1.0, 2.5], name="x")
    assert [f"{item:.1f}" for item in x] == ["1.0", "2.5"]
    assert (len(x), x.argmax(), bool(x[1] > x[0]), 2.5 in x) == (2, 1, True, True)
    assert repr(x) == "Tensor([1. , 2.5], requires_grad=True, name='x')"


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_leaf_copies_whole_and_a_graph_refuses(clone):
    x = leaf([1.0], name="x")
    (x * 2).backward()
    twin = clone(x)
    (x * 3 + twin * 10).backward()
    assert (twin.name, x.grad, twin.grad) == ("x", 5, 12)
    with pytest.raises(TypeError, match="detach"):
        clone(x * 2)


def test_no_grad_holds_for_one_thread():
    inside, leave = threading.Event(), threading.Event()
    thread = threading.Thread(target=ag.no_grad()(lambda: (inside.set(), leave.wait(10))))
    thread.start()
    inside.wait(10)
    tracked = (leaf(1.0) * 2).requires_grad
    leave.set()
    thread.join()
    assert tracked


def test_no_grad_holds_for_one_task():
    async def tracks():
        await asyncio.sleep(0)
        return (leaf(1.0) * 2).requires_grad

    async def both():
        return await asyncio.gather(ag.no_grad()(tracks)(), tracks())

    assert asyncio.run(both()) == [False, True]


@pytest.mark.slow
def test_a_million_operations_are_freed_without_recursion_or_the_collector():
    x = leaf(1.0)
    gc.disable()
    try:
        y = x + 1.0
        first = weakref.ref(node_of(y))
        for _ in range(999_999):
            y = y + 1.0
        y.backward()
        del y
        assert (x.grad, first()) == (1, None)
    finally:
        gc.enable()


def test_indexing_in_a_loop_makes_one_whole_gradient_and_not_one_for_each_index():
    x = leaf(np.ones(1_000_000))
    y = sum(x[i] * x[i] for i in range(50))
    peak = peak_bytes(y.backward)
    assert x.grad.sum() == 100
    assert peak < 1.5 * x.grad.nbytes  # adding whole arrays up would hold two or three at once


@pytest.mark.parametrize("other", ["auto", b"auto", None])
@pytest.mark.parametrize("data", [0.1, [0.1, 0.2]])
def test_it_equals_no_text(data, other):
    assert_array_equal(leaf(data) == other, np.array(data) == other, strict=True)
    assert_array_equal(leaf(data) != other, np.array(data) != other, strict=True)


def test_a_python_number_in_an_outer_product_acts_as_in_the_installed_numpy():
    x = np.ones(2, np.float32)
    assert np.multiply.outer(2.0, leaf(x)).dtype == np.multiply.outer(2.0, x).dtype
