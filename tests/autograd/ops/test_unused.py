"""An entry that the result does not use cannot spoil its gradient. One that it uses can."""

import numpy
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
import autograd.numpy as np

X = numpy.array([0.0, -1.0, 2.0, 3.0])
TARGET = numpy.array([numpy.nan, numpy.nan, 0.0, 0.0])


def overwritten(y):
    y[:2] = 0
    return y


def filled(y):
    u = np.zeros((2, 4))
    u[0] = y
    u[1] = u[0] * 1
    return u[1, 2:]


# Each drops the first two entries of `y`, which are NaN.
DROPS = """
np.where(x > 0, y, 0); np.where(x <= 0, 0, y); y[2:]; y[[2, 3]]; y[X > 0]; y[2] + y[3]
np.select([x > 0], [y]); np.nansum(y); np.take(y, [2, 3]); np.delete(y, [0, 1]); overwritten(y)
y.reshape(2, 2).T[:, 1]; np.roll(y, 2)[:2]; np.concatenate([y, x])[2:4]; np.stack([y, y])[0, 2:]
np.split(y, 2)[1]; np.tril(np.tile(y[::-1], (2, 1)))[1]; np.sum(y, where=x > 0); filled(y)
(y[:, None] * np.ones(3))[2:, 0]; np.tile(y, (3, 1)).sum(0)[2:] / 3; np.log(np.exp(y))[2:]
np.where(x > 2, y, 0) + np.where(x == 2, y, 0); np.nansum(y + TARGET); np.sort(y)[:2]
np.where(x > -5, np.where(x > 0, y, 0), y); y.copy().astype(float)[2:]
np.max(np.stack([y, y - 1]), 0)[2:]; np.prod(y[:, None], 1, keepdims=True)[2:]
"""


def summed(drop):
    def f(x):
        with np.errstate(all="ignore"):  # the forward pass warns, as it does in NumPy
            y = x * np.log(x)
            return np.sum(eval(drop, globals(), {"x": x, "y": y}))

    return f


@pytest.mark.parametrize("drop", DROPS.strip().replace("\n", "; ").split("; "))
def test_dropped_entries_have_derivatives_of_0_at_three_orders(drop):
    f = summed(drop)
    expected = [numpy.log(X[2:]) + 1, 1 / X[2:], -1 / X[2:] ** 2]
    for used in expected:
        slope = ag.grad(f)
        assert_allclose(slope(X), [0, 0, *used])
        f = lambda x, slope=slope: np.sum(slope(x))  # noqa: E731


@pytest.mark.parametrize("drop", DROPS.strip().replace("\n", "; ").split("; "))
def test_it_holds_when_compiled(drop):
    compiled = ag.compile(ag.grad(summed(drop)))
    for _ in range(4):
        assert_allclose(compiled(X), [0, 0, *numpy.log(X[2:]) + 1])


def test_a_compiled_mask_follows_the_data():
    compiled = ag.compile(ag.grad(summed("np.where(x > 0, y, 0)")))
    for _ in range(3):
        compiled(X + 5)
    assert_allclose(compiled(X[::-1]), [*numpy.log(X[:1:-1]) + 1, 0, 0])


def test_missing_targets_leave_a_shared_parameter_alone():
    def loss(w):
        return np.nanmean((w * X - TARGET) ** 2)

    assert ag.grad(loss)(2.0) == 26
    assert ag.hessian(loss)(2.0) == 13


@pytest.mark.parametrize("use", ["y", "y[1:]", "np.where(x > 0, y, 0) + y", "0 * y"])
def test_a_nan_that_is_used_stays(use):
    with np.errstate(all="ignore"):
        assert numpy.isnan(ag.grad(summed(use))(X)[1])


def test_a_gradient_that_only_equals_zero_is_no_mask():
    with np.errstate(all="ignore"):
        assert numpy.isnan(ag.grad(lambda x: np.sqrt(x) ** 2)(0.0))


def test_a_whole_branch_may_go_unused():
    def f(x):
        with np.errstate(all="ignore"):
            return np.where(x @ x > 0, np.sqrt(x @ x), 0)

    assert_array_equal(ag.grad(f)(numpy.zeros(2)), [0, 0])


def test_a_long_chain_of_masks_needs_no_recursion():
    def f(x):
        for _ in range(3000):
            x = x[::-1] * 1.0
        return x[0]

    assert_array_equal(ag.grad(f)(X), [1, 0, 0, 0])
