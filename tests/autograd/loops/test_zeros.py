"""An entry that the result never used brings no NaN, wherever it meets an infinite slope."""

import numpy as np
import pytest
from loop_cases import assert_same, plain_loop, rolled_up

import autograd as ag

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
POINT = np.array([0.5, 0.0, 2.0])
GAPS = np.array([1.0, np.nan, 3.0, np.nan, 2.0])


def a_leaf_of_the_carry(scan, p):
    def step(carry, _):
        return (carry[0] * p[0], np.sqrt(carry[1] * p[1]) + np.log(-carry[0])), None

    return scan(step, (p[2], p[1]), None, 4)[0][0]


def an_entry_of_the_carry(scan, p):
    return scan(lambda c, _: (np.sqrt(c * p), None), p, None, 4)[0][0]


def the_last_carry(scan, p):
    return scan(lambda c, x: (np.sqrt(c * x), c), p[0], np.array([3.0, 2.0, 0.0]))[1].sum()


def the_later_steps(scan, p):
    return scan(lambda c, _: (np.exp(c * p[2]), c), p[0], None, 9)[1][:2].sum()


def missing_ys(scan, p):
    return np.nanmean(scan(lambda c, x: (c * p[0], (c - x) ** 2), p[2], GAPS)[1])


def missing_rows(scan, p):
    def step(c, x):
        return c + np.where(np.isnan(x), 0, x * c), None

    return scan(step, p[0], GAPS * p[2])[0]


def a_row_behind_a_root(scan, p):
    return scan(lambda c, x: (c * x[0] + x[2], None), 1.0, np.sqrt(np.stack([p, 2 * p])))[0]


def a_shared_entry_behind_a_root(scan, p):
    roots = np.sqrt(p)
    return scan(lambda c, i: (c * roots[i], None), 1.0, np.array([0, 2, 2]))[0]


def a_first_carry_behind_a_root(scan, p):
    return scan(lambda c, _: (c * c, None), np.sqrt(p), None, 3)[0][2]


def a_write_at_the_counter(scan, p):
    def step(c, i):
        a = np.stack([c, p])
        a[i, 1:] = np.sqrt(c[1:])
        a[:, 1] = 1.0
        return c * p, a.sum(1)

    return scan(step, p, np.array([0, 1, 0]))[1].sum()


def an_inner_scan(scan, p):
    def outer(c, _):
        return scan(lambda z, _: (0.9 * z, None), np.sqrt(c), None, 10)

    return scan(outer, p, None, 3)[0][0]


CASES = [a_leaf_of_the_carry, an_entry_of_the_carry, the_last_carry, the_later_steps, missing_ys]
CASES += [missing_rows, a_row_behind_a_root, a_shared_entry_behind_a_root]
CASES += [a_first_carry_behind_a_root, a_write_at_the_counter, an_inner_scan]


def compiled(native):
    def transform(f):
        gradient = ag.compile(ag.grad(f), native=native)
        for _ in range(2):
            gradient(POINT + 0.25)  # the traces see no infinite slope
        return gradient

    return transform


@pytest.mark.parametrize(
    ("transform", "reference"),
    [
        (ag.grad, ag.grad),
        (ag.hessian, ag.hessian),
        (compiled(False), ag.grad),
        pytest.param(compiled(True), ag.grad, marks=pytest.mark.slow),
    ],
)
@pytest.mark.parametrize("case", CASES)
def test_the_derivative_is_finite(case, transform, reference):
    expected = reference(lambda p: case(plain_loop, p))(POINT)
    assert np.isfinite(expected).all()
    with rolled_up():
        assert_same(transform(lambda p: case(ag.scan, p))(POINT), expected)


def test_a_zero_that_was_used_still_gives_nan():
    def square_of_root(z):
        return ag.scan(lambda c, x: (c + x * x, None), 0.0, np.sqrt(z))[0]

    assert_same(ag.grad(square_of_root)(POINT), np.array([1.0, np.nan, 1.0]))
