"""No gradient is cut behind the user's back: an error names the cut, and its cure works."""

import contextlib
import copy

import numpy as np
import pytest
from helpers import leaf
from numpy.testing import assert_array_equal

import autograd as ag
import autograd.numpy as anp

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.mark.parametrize("tracked", [True, False])
@pytest.mark.parametrize("value", [lambda a, own: a, lambda a, own: 3 * a, lambda a, own: own + a])
def test_assigning_a_value_that_needs_a_gradient(value, tracked):
    a, state = leaf([2.0]), ag.Tensor([1.0], tracked)
    with pytest.raises(TypeError, match=r"cut its gradient.*functional_call.*detach"):
        state.assign(value(a, state))
    with pytest.raises(TypeError, match="cut its gradient"):
        ag.grad(lambda a: state.assign(value(a, state)) or state.sum())(np.ones(1))
    assert state.item() == 1

    expected = value(2.0, 1.0)
    state.assign(value(a, state).detach())
    assert state.item() == expected
    with ag.no_grad():
        state.assign(a)
    assert state.item() == 2


def test_a_leaf_may_be_assigned_its_own_update():
    p = leaf([1.0, 2.0])
    for _ in range(2):
        p.zero_grad()
        np.sum(p * p).backward()
        p.assign(p - 0.25 * p.grad)
    assert p.tolist() == [0.25, 0.5]
    with pytest.raises(TypeError, match="cut its gradient"):
        p.assign(p - leaf(0.25) * p.grad)


@pytest.mark.parametrize("make", [ag.Tensor, lambda x: ag.Tensor([x, x])])
def test_a_new_tensor_from_a_tracked_one(make):
    with pytest.raises(TypeError, match="drop its gradient"):
        ag.grad(lambda x: np.sum(make(x)))(1.0)


def test_a_compiled_term_in_a_loss():
    w, penalty = leaf([1.0, 2.0]), ag.compile(lambda w: np.sum(w * w))
    for _ in range(3):
        with pytest.raises(RuntimeError, match=r"compiled.*ag\.grad.*detach"):
            (w.sum() + 0.1 * penalty(w)).backward()
    assert w.grad is None
    assert ag.grad(penalty)(w.numpy()).tolist() == [2, 4]
    (w.sum() + penalty(w).detach()).backward()
    assert w.grad.tolist() == [1, 1]


def test_a_compiled_result_still_becomes_plain_data():
    p = leaf([1.0, 2.0])
    predict = ag.compile(lambda x: p @ x)
    results = [predict(np.ones(2)) + 1 for _ in range(3)]
    assert float(results[-1]) == np.mean(results) == copy.deepcopy(results[-1]).item() == 4


def through_an_alias(x, asarray):
    u = anp.zeros_like(x)
    alias = asarray(u)
    u[0] = 3 * x[0]
    return alias.sum() + x[0]


def test_an_alias_from_asarray():
    with pytest.raises(TypeError, match=r"autograd\.numpy\.asarray"):
        ag.grad(through_an_alias)(np.ones(2), np.asarray)
    with pytest.raises(TypeError, match=r"autograd\.numpy\.asarray"):
        through_an_alias(leaf([1.0, 1.0]), np.asarray)
    assert ag.grad(through_an_alias)(np.ones(2), anp.asarray).tolist() == [4, 0]


def test_an_alias_of_a_constant_is_one():
    u = ag.Tensor([1.0, 2.0])
    alias = np.asarray(u)
    u += 1
    alias[0] = 7
    assert u.tolist() == alias.tolist() == [7, 3]


REFUSED = [float, np.asarray, np.i0, ag.Tensor(0.0).assign, lambda x: (x * x).backward()]
REFUSED += [lambda x: np.linalg.svd(x * np.ones((2, 3))), lambda x: x.reshape(1, order="A")]


@pytest.mark.parametrize("refused", REFUSED)
def test_a_refusal_that_the_function_catches(refused):
    def f(x):
        with contextlib.suppress(Exception):
            refused(x)
        return x * x

    with pytest.raises(TypeError, match=r"(?s)caught this error.*test_cut_gradients\.py"):
        ag.grad(f)(3.0)


NOT_ON_TENSORS = {
    "padding": lambda x: np.pad(x, 1, "mean"),
    "mask": lambda x: x * np.ma.array([1.0, 2.0], mask=[0, 1]),
    "deepcopy": copy.deepcopy,
    "real part": lambda x: (x * 1j).real.fill(1),
    "truncation": lambda x: ag.Tensor([1, 2]).fill(x[0]),
}


@pytest.mark.parametrize("name", NOT_ON_TENSORS)
def test_a_fallback_that_plain_arrays_would_not_take(name):
    def f(x):
        try:
            NOT_ON_TENSORS[name](x)
        except (TypeError, ValueError):
            return x.sum()
        return x @ x

    assert f(np.array([1.0, 2.0])) == 5
    with pytest.raises(TypeError, match="caught this error"):
        ag.grad(f)(np.array([1.0, 2.0]))


def test_setting_grad_to_a_value_that_is_being_differentiated():
    w = leaf([1.0, 2.0])

    def f(x, stop):
        w.grad = stop(2 * x)
        w.grad = w.grad + 0.5 * w  # weight decay, which cuts nothing
        return w.grad @ x

    with pytest.raises(TypeError, match="cut its gradient"):
        ag.grad(f)(np.ones(2), lambda g: g)
    assert ag.grad(f)(np.ones(2), ag.stop_gradient).tolist() == [2.5, 3]


def test_a_refusal_that_an_outer_function_catches():
    def f(x):
        with contextlib.suppress(TypeError):
            return x * ag.grad(float)(x)
        return x

    with pytest.raises(TypeError, match="caught this error"):
        ag.grad(f)(3.0)


def test_an_error_that_plain_arrays_raise_too_may_be_caught():
    def f(a):
        try:
            return np.linalg.inv(a).sum()
        except np.linalg.LinAlgError:
            return a.sum()

    assert_array_equal(ag.grad(f)(np.ones((2, 2))), np.ones((2, 2)))


def test_backward_inside_grad():
    def f(x):
        w = leaf(1.0)
        (w * w * x).backward()
        return w.grad * x

    with pytest.raises(RuntimeError, match=r"backward.*ag\.grad"):
        ag.grad(f)(3.0)
    assert ag.grad(lambda x: ag.grad(lambda w: w * w * x)(1.0) * x)(3.0) == 12


def test_backward_inside_grad_of_a_graph_that_it_has_no_part_in():
    def f(x):
        w = leaf(2.0)
        (w * w).backward()
        return w.grad * x

    assert ag.grad(f)(3.0) == 4


@pytest.mark.parametrize("stop", [ag.Tensor.detach, ag.Tensor.item, lambda x: x.data])
def test_a_deliberate_stop(stop):
    assert ag.grad(lambda x: stop(x) * x)(3.0) == 3
