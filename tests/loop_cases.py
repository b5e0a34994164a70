"""What the tests of `scan` share: the plain loop that it must equal, and how to tell its way."""

import contextlib
import logging

import numpy as np
from numpy.testing import assert_allclose

import autograd as ag
from autograd.tree import leaves, outline


def plain_loop(step, carry, xs=None, length=None, *, reverse=False):
    length = len(leaves(xs)[0]) if length is None else length
    ys = [None] * length
    for t in reversed(range(length)) if reverse else range(length):
        carry, ys[t] = step(carry, ag.tree_map(lambda x, t=t: x[t], xs))
    return carry, ag.tree_map(lambda *parts: np.stack(parts), *ys)


def assert_same(found, expected, tolerance=1e-9):
    """The same nesting, shapes, dtypes and numbers."""
    found, expected = ag.tree_map(_array, found), ag.tree_map(_array, expected)
    assert outline(_form, found) == outline(_form, expected)
    for a, b in zip(leaves(found), leaves(expected), strict=True):
        scale = np.abs(b[np.isfinite(b)] * 1.0).max(initial=1e-3)
        assert_allclose(a * 1.0, b * 1.0, rtol=tolerance, atol=tolerance * scale)


def _array(x):
    return np.array(x.data if isinstance(x, ag.Tensor) else x)


def _form(x):
    return x.shape, x.dtype


@contextlib.contextmanager
def slow_ways():
    """The reasons that `scan` gives meanwhile for a plain loop, or for a loop on NumPy."""
    log, handler, reasons = logging.getLogger("autograd.scan"), logging.Handler(), []
    handler.emit = reasons.append
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield reasons
    finally:
        log.removeHandler(handler)
        log.setLevel(logging.NOTSET)
        reasons[:] = [record.getMessage() for record in reasons]


@contextlib.contextmanager
def rolled_up():
    """No scan in this block may run as a plain loop, nor Numba refuse its text."""
    with slow_ways() as reasons:
        yield
    assert not [text for text in reasons if "plain Python loop" in text or "Numba failed" in text]
