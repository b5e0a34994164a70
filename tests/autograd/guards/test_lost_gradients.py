"""A value that leaves its graph unasked gets a warning or an error. Correct programs get none."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import autograd as ag
import nn

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def leaf(data):
    return ag.Tensor(data, requires_grad=True)


@pytest.mark.parametrize("tracked", [True, False])
def test_an_argument_assigned_to_another_tensor(tracked):
    other = ag.Tensor([0.0, 0.0], tracked)

    def f(x):
        other.assign(x)
        return np.sum(other * other) + x[0]

    with pytest.warns(UserWarning, match=r"(?s)other.assign\(x\).*functional_call"):
        ag.grad(f)(np.ones(2))


def test_a_computed_value_assigned_to_a_parameter():
    source, weight = leaf([1.0]), leaf([0.0])
    weight.assign(source * 2)
    with pytest.warns(UserWarning, match="leaves out a term"):
        (weight + source).backward()


@pytest.mark.parametrize("make", [ag.Tensor, lambda x: ag.Tensor([x, x])])
def test_a_new_tensor_from_a_tracked_one(make):
    with pytest.raises(TypeError, match="drop its gradient"):
        ag.grad(lambda x: np.sum(make(x)))(1.0)


def test_a_parameter_made_from_an_argument():
    with pytest.warns(UserWarning, match="functional_call"):
        ag.grad(lambda x: nn.Parameter(x) ** 2)(1.0)


def test_a_compiled_term_in_a_loss():
    w, penalty = leaf([1.0, 2.0]), ag.compile(lambda w: np.sum(w * w))
    for _ in range(3):
        with pytest.warns(UserWarning, match="compiled"):
            (w.sum() + 0.1 * penalty(w)).backward()


def test_updates_copies_and_compiled_inference_are_quiet():
    p, twin = leaf([1.0, 2.0]), leaf([0.0, 0.0])
    predict = ag.compile(lambda x: p @ x)
    for _ in range(3):
        p.zero_grad()
        np.sum(p * twin + p).backward()
        p.assign(p - 0.5 * p.grad)
        twin.assign(p)
        total = predict(np.ones(2)) + 1
    assert total.item() == p.data.sum() + 1


def test_an_unchanged_constant_is_kept_once():
    matrix = np.eye(400)

    def power(x):
        for _ in range(60):
            x = matrix @ x
        return x.sum()

    tracemalloc.start()
    ag.grad(power)(np.ones(400))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * matrix.nbytes


def test_a_constant_that_changes_in_one_entry_is_kept_again():
    x, weights = leaf(np.ones(5000)), np.zeros(5000)
    before = x @ weights
    weights[-1] = 3
    (before + x @ weights).backward()
    assert_array_equal(x.grad[-2:], [0, 3])
