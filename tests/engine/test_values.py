"""A call on tensors gives what NumPy gives on arrays, in every precision and at special values."""

import warnings

import numpy as np
import pytest
import scipy_calls
from calls import CALLS, parse
from numpy.testing import assert_allclose

import autograd as ag

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
NUMPYS = [call for call in CALLS if call not in scipy_calls.ROWS]


def tracked(x):
    return ag.Tensor(x, requires_grad=True)


def plain(y):
    return np.asarray(y.data if isinstance(y, ag.Tensor) else y)


def assert_as_numpy(results, args):
    """Where NumPy gives a result, we give it too."""
    try:
        expected = results(*[x.copy() for x in args])
    except (TypeError, ValueError, IndexError, ZeroDivisionError):
        return
    for ours, theirs in zip(results(*map(tracked, args)), expected, strict=True):
        theirs = np.asarray(theirs)
        tolerance = 30 * np.finfo(args[0].dtype).eps
        assert_allclose(plain(ours), theirs, rtol=tolerance, atol=tolerance, strict=True)


@pytest.mark.parametrize("call", NUMPYS)
def test_every_precision(call):
    results, args = parse(call)
    for dtype in (np.float16, np.float32, np.float64):
        assert_as_numpy(results, [x.astype(dtype) for x in args])


# LAPACK may never return from an infinity, and prints its complaints about a NaN.
_ITERATIVE = ("svd", "pinv", "lstsq", "polyfit", "'nuc'", "norm(m, 2", "norm(m, -2", "norm(t, 2")


@pytest.mark.parametrize("call", NUMPYS)
def test_special_values(call):
    results, args = parse(call)
    finite_only = any(name in call for name in _ITERATIVE)
    for special in [0.0] if finite_only else [0.0, np.nan, np.inf, -np.inf]:
        for which, x in enumerate(args):
            for position in {0, x.size // 2, x.size - 1} if x.size else ():
                changed = [y.copy() for y in args]
                changed[which].flat[position] = special
                with warnings.catch_warnings(action="ignore"):
                    assert_as_numpy(results, changed)
