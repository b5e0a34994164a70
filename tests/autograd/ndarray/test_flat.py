"""`.flat` reads and writes the entries that NumPy's does, and their gradients follow."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag

GRID = np.arange(1.0, 7).reshape(2, 3)


@pytest.mark.parametrize(
    "line",
    [
        "y.flat[::4] += x[0, 1]",
        "y.flat = x[0, :2]",  # which NumPy repeats
        "y.T.flat[1] = 5",
        "y[:, 1:].flat[:] = x[0]",
        "y.flat[[0, 0]] = x[1, :2]",
        "y.flat[:] = x.T.flat",
        "y.flat[GRID.flat == 4] = x.flat[-1]",
        "y.flat[:2] = []",
        "y.flat[:][0] = 9",  # into a copy
        "y *= np.stack(list(x.T.flat)).reshape(2, 3)",
    ],
)
def test_a_line_with_flat(line):
    def f(x):
        names = {"np": np, "GRID": GRID, "x": x, "y": x * x}
        exec(line, names)
        return np.sum(names["y"] * np.cos(GRID))

    value, gradient = ag.value_and_grad(f)(GRID)
    assert value == pytest.approx(f(GRID))
    by_complex_step = [f(GRID + 1e-20j * e).imag for e in np.eye(6).reshape(6, 2, 3)]
    assert_allclose(gradient.ravel(), np.array(by_complex_step) * 1e20, atol=1e-12)


def test_it_compares_entry_by_entry():
    assert_array_equal(ag.Tensor(GRID).flat == 2, GRID.flat == 2)


def test_an_index_beyond_the_end_is_refused():
    with pytest.raises(IndexError):
        ag.Tensor(GRID).flat[6] = 0
