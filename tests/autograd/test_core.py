"""`core.py` is all of reverse mode."""

import ast
import importlib.util
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd as ag
from autograd.core import Box, Op, fit_to, widened

PATH = Path(__file__).parents[2] / "autograd" / "core.py"


def test_it_is_short_and_imports_no_sibling():
    text = PATH.read_text()
    imports = [x for x in ast.walk(ast.parse(text)) if isinstance(x, ast.ImportFrom)]
    assert len(text.splitlines()) <= 230
    assert not [x.module for x in imports if x.level or x.module.startswith("autograd")]


def test_with_four_rules_it_differentiates_a_network(monkeypatch):
    spec = importlib.util.spec_from_file_location("core_alone", PATH)
    core = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, "core_alone", core)
    spec.loader.exec_module(core)

    add = core.Op(np.add, lambda g, out, x, y: g, lambda g, out, x, y: g)
    matmul = core.Op(np.matmul, lambda g, out, x, y: g @ y.T, lambda g, out, x, y: x.T @ g)
    tanh = core.Op(np.tanh, lambda g, out, x: g * (1 - out**2))
    squares = core.Op(lambda x: np.sum(x**2), lambda g, out, x: 2 * g * x)

    rng = np.random.default_rng(0)
    X, W, b, V = (rng.normal(size=shape) for shape in [(5, 2), (2, 3), (3,), (3, 1)])
    leaves = [core.Variable(value, core.Node(), True) for value in (W, b, V)]
    hidden = tanh(add(matmul(X, leaves[0]), leaves[1]))
    loss = squares(matmul(hidden, leaves[2]))
    found = core.walk([(loss._node, np.float64(1))])

    h = np.tanh(X @ W + b)
    d_out = 2 * h @ V
    d_z = d_out @ V.T * (1 - h**2)
    for leaf, by_hand in zip(leaves, [X.T @ d_z, d_z.sum(0), h.T @ d_out], strict=True):
        assert_allclose(found[leaf._node], by_hand)


@pytest.mark.parametrize(("dtype", "error"), [(np.float16, 1e-3), (np.float32, 5e-6)])
def test_the_parts_of_a_gradient_add_up_without_drift(dtype, error):
    x = ag.Tensor(np.ones(2, dtype), requires_grad=True)
    np.stack([x * 0.1 for _ in range(4000)]).sum().backward()
    assert_allclose(x.grad, 4000 * float(dtype(0.1)), rtol=error)


def test_tensor_py_knows_no_tool():
    text = PATH.with_name("tensor.py").read_text()
    assert not re.search(r"(?i)trac(e|ing)|batch|view|refcount", text)


def test_a_product_and_its_backward_run_through_few_functions():
    a, b = ag.Tensor(2.0, requires_grad=True), ag.Tensor(3.0, requires_grad=True)
    entered = set()
    sys.setprofile(lambda frame, event, _: event == "call" and entered.add(frame.f_code))
    try:
        (a * b + a).backward()
    finally:
        sys.setprofile(None)
    ours = [code for code in entered if Path(code.co_filename).is_relative_to(PATH.parent)]
    assert (a.grad, b.grad) == (4, 2)
    assert len({(code.co_filename, code.co_qualname) for code in ours}) in range(5, 21)
    assert len({code.co_filename for code in ours}) <= 6


def test_the_first_of_the_highest_boxes_runs_an_operation():
    class Answering(Box):
        def __init__(self, level):
            self._level = level

        def _apply(self, op, operands, settings):
            return self

    low, first, second = map(Answering, (0, 1, 1))
    assert Op(max)(5.0, low, first, second, low) is first


@pytest.mark.parametrize(
    ("operand", "g", "expected"),
    [
        (np.zeros(2), np.ones((3, 4, 2)), np.full(2, 12.0)),
        (np.zeros((1, 2, 1)), np.ones((3, 2, 5)), np.full((1, 2, 1), 15.0)),
        (np.zeros(0), np.ones((3, 0)), np.zeros(0)),
        (np.zeros(1), np.ones((3, 0)), np.zeros(1)),
        (np.zeros(1, np.float32), np.array([2 + 3j]), np.float32([2])),
        (np.zeros(1, np.complex64), np.array([2 + 3j]), np.complex64([2 + 3j])),
        (np.zeros(2, np.float16), np.ones((5000, 2), np.float16), np.float16([5000, 5000])),
    ],
)
def test_a_gradient_is_fitted_to_its_operand(operand, g, expected):
    np.testing.assert_array_equal(fit_to(operand, g), expected, strict=True)


def test_only_a_long_sum_of_narrow_floats_is_widened():
    single, double, mask = (np.ones(1, dtype) for dtype in (np.float32, np.float64, bool))
    assert widened(single, 10**6).dtype == np.float64
    assert widened(single, 10) is single
    assert widened(double, 10**6) is double
    assert widened(mask, 10**6) is mask


def test_showing_a_node_does_not_show_the_graph_behind_it():
    y = ag.Tensor(1.0, requires_grad=True)
    for _ in range(8):
        y = y * y
    assert len(repr(y._node)) < 100
