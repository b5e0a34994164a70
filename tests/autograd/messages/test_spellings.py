"""The spellings of PyTorch and micrograd work, or point to ours."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd as ag
import nn

X = np.array([-800.0, -1.0, 0.0, 2.0, 800.0])


@pytest.mark.parametrize(
    ("habit", "pointer"),
    [
        ("t.view(-1)", "reshape"),
        ("t.unsqueeze(0)", "expand_dims"),
        ("t.sum(dim=0)", "axis="),
        ("t.mean(0, keepdim=True)", "keepdims="),
        ("t.grad = 0", "zero_grad"),
        ("ag.tensor([1.0])", r"ag\.Tensor"),
        ("ag.Value(1.0)", r"ag\.Tensor"),
        ("ag.exp(t)", r"np\.exp"),
    ],
)
def test_a_habit_gets_a_pointer(habit, pointer):
    with pytest.raises((AttributeError, TypeError, ValueError), match=pointer):
        exec(habit, {"ag": ag, "t": ag.Tensor(X, requires_grad=True)})


@pytest.mark.parametrize("name", ["relu", "sigmoid"])
def test_the_methods_agree_with_nn(name):
    value, pullback = ag.vjp(lambda x: getattr(x, name)(), X)
    expected, expected_pullback = ag.vjp(getattr(nn, name), X)
    assert_allclose([value, *pullback(X)], [expected, *expected_pullback(X)])
    assert ag.gradcheck(lambda x: getattr(x, name)(), np.array([-1.0, 2.0]), order=2)


def test_numpy_gives_a_copy_outside_the_graph():
    t = ag.Tensor(X, requires_grad=True)
    values = t.numpy()
    values[0] = 1
    assert (type(values), t[0].item()) == (np.ndarray, -800)
