"""Each edit that a program needs has its own message, and the remedy works as it is written."""

import math
import re

import numpy
import pytest
from numpy.testing import assert_allclose

import autograd as ag
import autograd.numpy as np

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
X = numpy.array([0.4, 1.5])
a = numpy.array([[1.0, 2.0], [0.0, 3.0]])

# A program that computes y from t, words from its message, and the program with that edit.
EDITS = [
    ("y = a.dot(t)", "`a @ t`", "y = a @ t"),
    ("y = (a + a).T.dot(np.sin(t))", "np.dot(a, t)", "y = np.dot((a + a).T, np.sin(t))"),
    ("y = numpy.array([t, t * t])", "np.stack([t, u])", "y = numpy.stack([t, t * t])"),
    ("y = float(t[0]) * t", "Leave out float()", "y = t[0] * t"),
    ("y = math.exp(t[0])", "np.exp(t) for math.exp(t)", "y = np.exp(t[0])"),
    ("y = a.copy(); y[0] = t", "np.array(a, float)", "y = np.array(a, float); y[0] = t"),
    (
        "y = a.copy(); y[0, 0] = t[1]",
        "np.array(a, float)",
        "y = np.array(a, float); y[0, 0] = t[1]",
    ),
    ("y = a.copy(); y += t", "np.array(a, float)", "y = np.array(a, float); y += t"),
    ("y = a.copy(); y += t", "`a = a + t`", "y = a.copy(); y = y + t"),
    ("y = numpy.zeros(2); y[:] = t", "np.zeros(...)", "y = np.zeros(2); y[:] = t"),
]


def function(source):
    def f(t):
        names = {"ag": ag, "np": np, "numpy": numpy, "math": math, "a": a, "t": t}
        exec(source, names)
        return np.sum(names["y"] ** 2)

    return f


@pytest.mark.parametrize(("source", "remedy", "edited"), EDITS)
def test_the_remedy_gives_the_plain_value_and_its_gradient(source, remedy, edited):
    with pytest.raises((TypeError, ValueError), match=re.escape(remedy)):
        ag.grad(function(source))(X)
    value, gradient = ag.value_and_grad(function(edited))(X)
    plain = function(source)
    assert_allclose(value, plain(X))
    assert_allclose(
        gradient, [(plain(X + h) - plain(X - h)) / 2e-6 for h in 1e-6 * numpy.eye(2)], atol=1e-6
    )


@pytest.mark.parametrize("value", [2.0, [2.0, 3.0]])
def test_a_tensor_of_tensors_names_stack(value):
    w = ag.Tensor(value, requires_grad=True)
    with pytest.raises(TypeError, match=r"np\.stack"):
        ag.Tensor([w, w * w])


@pytest.mark.parametrize("source", ["y = t.sum().item()", "y = t.data", "y = t.numpy()"])
def test_a_gradient_of_zero_names_the_line_that_left_the_graph(source):
    with pytest.warns(UserWarning, match="took its value out of the graph, at <string>:1"):
        assert not ag.grad(function(source))(X).any()


def test_a_refusal_that_was_swallowed_is_raised_again():
    def penalised(t):
        try:
            return math.log(t[0])
        except TypeError:
            return 1e6

    with pytest.raises(TypeError, match=r"(?s)caught this error.*functions of `math`"):
        ag.grad(penalised)(X)


@pytest.mark.parametrize(
    "f",
    [
        lambda t: 0.0 if t[0] < 1 else t[0],
        lambda t: 1e6 if t[0].item() < 1 else t[0],
        lambda t: numpy.inf if t.data.min() < 1 else t[0],
        lambda t: ag.stop_gradient(t).sum(),
    ],
)
def test_a_branch_that_gives_a_constant_gets_no_warning(f):
    assert not ag.grad(f)(X).any()


def test_a_value_that_is_only_logged_gets_no_warning():
    log = []
    assert_allclose(ag.grad(lambda t: log.append(t.sum().item()) or t @ t)(X), 2 * X)
    assert log == [X.sum()]


def test_an_operand_that_opts_out_of_ufuncs_has_its_say():
    assert ag.Tensor([0.1 + 0.2]) == pytest.approx([0.3])
    assert ag.Tensor(0.4) != pytest.approx(0.3)


@pytest.mark.parametrize("use", [ag.Tensor, lambda rows: ag.Tensor(X) * rows])
def test_a_masked_array_in_a_list_is_refused(use):
    with pytest.raises(TypeError, match="lose its mask"):
        use([numpy.ma.array([1.0, 2.0], mask=[True, False])])
