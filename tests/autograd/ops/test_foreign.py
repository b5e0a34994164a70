"""Beside a tensor, an array with a meaning of its own gets its turn, or a refusal with the cure."""

import numpy as np
import pandas as pd
import pytest
from helpers import leaf
from numpy.testing import assert_allclose

import autograd as ag

X = np.array([1.0, 3.0, 9.0])
SERIES = pd.Series([1.0, 2.0, 4.0], index=[2, 0, 1])
FRAME = pd.DataFrame(np.arange(9.0).reshape(3, 3), columns=list("cba"))
BY_LABEL = ["x * a", "a * x", "x @ a", "a @ x", "np.add(a, x)", "np.maximum(x, a)", "(x > a) * x"]
BY_LABEL += ["np.clip(a, 0, x)", "np.multiply.outer(x, a)", "a * x[0]"]


def total(source):
    return lambda x, a: np.sum(eval(source, {"np": np, "x": x, "a": a}))


def labelled(kind):
    if kind == "xarray":
        import xarray

        return xarray.DataArray(X[::-1], dims="x")
    return {"series": SERIES, "frame": FRAME}[kind]


@pytest.mark.parametrize("kind", ["series", "frame", "xarray"])
@pytest.mark.parametrize("source", BY_LABEL)
def test_labels_are_refused_and_the_cure_works(source, kind):
    a, f = labelled(kind), total(source)
    if (source, kind) != ("a @ x", "xarray"):  # which xarray refuses of any plain array too
        with pytest.raises(TypeError, match="to_numpy"):
            ag.grad(f)(X, a)
    assert ag.value_and_grad(f)(X, a.to_numpy())[0] == f(X, a.to_numpy())


@pytest.mark.parametrize(
    "source",
    [
        "np.dot(a, x)",
        "np.concatenate([x, a])",
        "np.where(a > 1, x, a)",
        "x[a > 1]",
        "np.outer(x, a)",
    ],
)
def test_where_numpy_drops_the_labels_so_do_we(source):
    f = total(source)
    assert_allclose(ag.value_and_grad(f)(X, SERIES)[0], f(X, SERIES))


@pytest.mark.parametrize("transform", [ag.grad, ag.vmap, ag.jacobian])
def test_a_transform_does_not_strip_its_arguments_labels(transform):
    with pytest.raises(TypeError, match="to_numpy"):
        transform(lambda x: x.std())(SERIES)


@pytest.mark.parametrize("source", ["a * x", "x * a", "a * x[0]", "a @ x"])
def test_a_mapped_value_beside_labels_is_refused(source):
    with pytest.raises(TypeError, match="to_numpy"):
        ag.vmap(total(source), (0, None))(np.eye(3), SERIES)


def test_a_primitive_does_not_strip_an_operands_labels():
    times = ag.primitive(lambda x, a: x * a.std(), lambda g, out, x, a: g * a.std(), None)
    with pytest.raises(TypeError, match="to_numpy"):
        times(leaf(1.0), SERIES)


@pytest.mark.parametrize("kind", ["series", "frame"])
def test_adding_a_tensor_into_pandas_is_refused(kind):
    a = labelled(kind).copy()
    with pytest.raises(TypeError, match="to_numpy"):
        a += leaf(X)
    assert a.equals(labelled(kind))


def test_a_type_that_outranks_an_array_gets_its_turn():
    class Unit:
        __array_priority__ = 1001

        def __rmul__(self, other):
            return "its own"

    assert leaf(X) * Unit() == X * Unit() == "its own"


def test_a_tensor_is_made_from_pandas_by_position():
    assert ag.Tensor(SERIES).tolist() == [1, 2, 4]


def test_an_array_with_units_names_its_own_way_out():
    class Quantity(np.ndarray):
        to_value = np.asarray

        def __array_ufunc__(self, *args, **kwargs):
            return NotImplemented

    for call in (np.multiply, lambda x, a: x * a, lambda x, a: a * x):
        with pytest.raises(TypeError, match="to_value"):
            call(leaf(X), X.view(Quantity))


@pytest.mark.parametrize("call", [np.add, lambda x, a: x + a, lambda *parts: np.concatenate(parts)])
def test_an_unknown_type_gets_its_turn(call):
    class Other:
        __array_ufunc__ = __array_function__ = lambda *args, **kwargs: "its own"

    assert call(leaf(X), Other()) == call(X, Other()) == "its own"
