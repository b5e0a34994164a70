"""Inside a transform, what `autograd.numpy` makes acts as the plain array that it stands for."""

import gc
import weakref

import numpy
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage

import autograd as ag
import autograd.numpy as np

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
X = numpy.array([0.5, -1.0, 2.0])


def looked_up(x):
    prices = {1.0: 10, 4.0: 20}
    return sum(
        prices[size] * entry for size, entry in zip(np.array([4.0, 1.0, 4.0]), x, strict=True)
    )


def one_hot(x):
    table = np.zeros((1, 3))
    np.put_along_axis(table, numpy.array([[2]]), 5.0, 1)
    return np.sum(table * x)


def filled_as_an_array(x):
    weights = np.ones(3)
    numpy.asarray(weights[1:])[0] = 7
    return weights @ x


def filled_by_scipy(x):
    weights = np.zeros(3)
    ndimage.maximum_filter1d(numpy.array([1.0, 3.0, 2.0]), 3, output=weights)
    return weights @ x


def as_a_number(x):
    return float(np.full(2, 3.0)[1]) * x.sum() if np.ones(1)[0] > 0 else x[0]


def identity_written_into(x):
    matrix = np.identity(3)
    matrix[0, 1] = x[2]
    return (matrix @ x).sum()


@pytest.mark.parametrize(
    "f",
    [looked_up, one_hot, filled_as_an_array, filled_by_scipy, as_a_number, identity_written_into],
)
def test_it_gives_the_plain_value_and_its_gradient(f):
    assert_allclose(ag.value_and_grad(f)(X)[0], f(X))
    assert ag.gradcheck(f, X)


@pytest.mark.parametrize("f", [looked_up, one_hot, as_a_number, identity_written_into])
def test_under_vmap_it_is_the_same_for_every_sample(f):
    assert_allclose(ag.vmap(f)(numpy.stack([X, X**2])), [f(X), f(X**2)])


def test_under_vmap_a_write_through_a_plain_array_is_refused():
    with pytest.raises(ValueError, match="read-only"):
        ag.vmap(filled_as_an_array)(numpy.stack([X, X]))


def test_a_warm_start_is_a_constant_and_lets_its_graph_go():
    last = {"guess": numpy.zeros(3)}

    def f(x):
        last["guess"] = 0.5 * last["guess"] + x
        return last["guess"].sum()

    ag.grad(f)(X)
    first_graph = weakref.ref(last["guess"]._node)
    value, gradient = ag.value_and_grad(f)(X)
    gc.collect()
    assert type(gradient) is numpy.ndarray
    assert_allclose([value, *gradient], [1.5 * X.sum(), 1, 1, 1])
    assert first_graph() is None
