"""The sweep forward gives the Jacobian that the pullbacks give."""

import numpy as np
import pytest
from calls import CALLS, parse
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
from autograd.transforms import jacobians


def by_rows(f, *args):
    value, pullback = ag.vjp(f, *args)
    rows = [pullback(seed) for seed in np.eye(value.size)]
    return [np.stack(parts) for parts in zip(*rows, strict=True)]


@pytest.mark.parametrize("call", CALLS)
def test_every_call(call):
    results, args = parse(call)
    n = sum(x.size for x in args)

    def tall(*args):
        y = np.concatenate([np.ravel(np.real(y)) for y in results(*args)])
        return np.concatenate([y, np.ones(n + 1)])

    found = ag.jacobian(tall, range(len(args)))(*args)
    for ours, rows in zip(found, by_rows(tall, *args), strict=True):
        assert_allclose(ours, rows, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("chunk", [1, jacobians.CHUNK])
def test_a_fit_needs_no_second_graph(chunk, monkeypatch):
    t = np.linspace(0, 1, 30)

    def residuals(p, shift):
        y = np.tanh(t[:, None] * p[:2] + shift) @ p[2:]
        y[1:] += np.where(t[1:] > 0.5, p[0] * y[:-1], 1)
        return y - t

    args = np.array([0.5, -1.0, 2.0, 3.0]), np.array(0.25)
    expected = by_rows(residuals, *args)
    monkeypatch.setattr(jacobians, "CHUNK", chunk)
    monkeypatch.delattr(jacobians, "_rows")
    for ours, rows in zip(ag.jacobian(residuals, (0, 1))(*args), expected, strict=True):
        assert_allclose(ours, rows)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_an_infinite_slope_stays_in_its_own_column():
    found = ag.jacobian(lambda x: np.tile(np.sqrt(x), 2))(np.array([0.0, 4.0]))
    assert_array_equal(found[:2], [[np.inf, 0], [0, 0.25]])
