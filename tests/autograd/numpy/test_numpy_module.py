"""`import autograd.numpy as np` reaches what dispatch cannot, and is NumPy everywhere else."""

import pickle

import numpy
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
import autograd.numpy as np

V = numpy.array([0.3, -1.2, 2.0])

CALLS = """
np.array([v[0], v[1] * v[2], 4]); np.array([[v[0], 1], (2.0, v[1])]); np.array(v, ndmin=3)
np.array([v, v * v], dtype=complex).real; np.asarray(v); np.asarray([v[0], v[1]], float)
np.full((2, 2), v[0]); np.full((2, 3), v); np.full(2, [v[0], v[1]]); np.full_like(V, v[1])
np.full_like(v, 2.0) * v; np.full_like(v, v[0], shape=(2,)); np.ones_like([v[0], v[1]]) * v[0]
np.r_[v, 1, v[0]]; np.r_[0:3, v]; np.r_["0,2", v, v * v]; np.r_["1,2,0", v, V]; np.r_[v[0]]
np.r_[[v[0], 2], v, 0:1:3j]; np.c_[v, V]; np.c_[v[0], 2.0]; np.c_[np.outer(v, v), v]
np.sum([v[0], v[1]]); np.sin([v[0], 1]); np.mean(a=[v, v * v], axis=0); np.dot([v[0], v[1]], [1, 2])
np.linalg.det([[v[0], v[1]], [1, v[2]]]); np.linalg.norm((v[0], v[1])); np.add.reduce([v, v])
np.concatenate([[v[0]], [1, v[1]]]); np.vstack([[v[0], 1], [2, v[1]]]); np.where(V > 0, [v[0]], 1)
np.maximum([v[0], v[1]], 0); np.polyval([v[0], v[1]], 2.0); np.multiply.outer([v[0], v[1]], V)
"""


@pytest.mark.parametrize("call", CALLS.strip().replace("\n", "; ").split("; "))
def test_a_call_gives_numpys_value_and_its_gradient(call):
    def f(v, np=np):
        return eval(call, {"np": np, "v": v, "V": V})

    expected = f(V, numpy)
    assert_array_equal(f(V), expected, strict=True)
    value, _ = ag.vjp(f, V)
    assert_allclose(value, expected, strict=True)
    assert ag.gradcheck(f, V, order=2)
    compiled = ag.compile(f)
    for v in (V, V + 1, V * 2, V - 1):
        assert_allclose(compiled(v), f(v, numpy))


BLANKS = ["zeros(2)", "ones((2,))", "empty(2)", "full(2, 1.5)", "eye(2)[0]", "array([1.0, 2])"]
BLANKS += [f"{name}_like(V[:2])" for name in ("zeros", "ones", "empty")] + ["full_like(V[:2], 3)"]


@pytest.mark.parametrize("blank", BLANKS)
def test_a_new_array_takes_tensors_only_while_differentiating(blank):
    def f(x):
        u = eval(f"np.{blank}")
        u[0] = x * x
        return u[0]

    assert ag.grad(f)(3.0) == 6
    assert ag.grad(ag.grad(f))(3.0) == 2
    assert type(eval(f"np.{blank}")) is numpy.ndarray


def test_integers_and_masks_stay_plain():
    def f(x):
        made = np.zeros(2, int), np.array([0, 1]), np.ones_like(x, bool), np.asarray([1.0])
        assert {type(a) for a in made} == {numpy.ndarray}
        return x

    ag.grad(f)(1.0)


def test_a_blank_like_a_tensor_is_a_tensor_but_plain_numpys_is_not():
    t = ag.Tensor(V, requires_grad=True)
    u = np.zeros_like(t)
    u[1:] = t[:-1]
    u.sum().backward()
    assert_array_equal(t.grad, [1, 1, 0])
    assert type(numpy.zeros_like(t)) is numpy.ndarray


def test_array_copies_and_asarray_does_not():
    t = ag.Tensor(V)
    np.array(t)[0] = 5
    np.asarray(t)[1] = 7
    assert t.tolist() == [0.3, 7, 2]


def test_pythons_numbers_keep_float32_where_they_do_in_numpy():
    v = V.astype("f")
    for call in (lambda v: np.r_[v, 1.0], lambda v: np.array([v[0], 1.0])):
        assert call(ag.Tensor(v)).dtype == call(v).dtype


@pytest.mark.parametrize("pure", [False, True])
def test_a_primitive_that_fills_an_array_sees_arrays(pure):
    def forward(x):
        out = np.zeros(3)
        return numpy.multiply(x, 2, out=out)

    double = ag.primitive(forward, lambda g, out, x: 2 * g, pure=pure)
    assert_array_equal(ag.grad(lambda x: np.sum(double(x)))(V), [2, 2, 2])


def test_a_constant_that_became_a_tensor_still_takes_any_call():
    def f(x):
        table = np.array([3.0, 1.0, 3.0])
        total = np.linspace(0, 1, 3)
        total += np.ones(3)
        return x * (np.unique(table).sum() + np.subtract.reduce(table) + total.sum())

    assert ag.grad(f)(2.0) == f(1.0)


def test_a_write_without_a_rule_is_made_or_refused_but_never_lost():
    t = ag.Tensor(V)
    np.put(t, 0, 1)
    assert t.tolist() == [1, -1.2, 2]
    with pytest.raises(TypeError):
        np.multiply.at(t, 0, 2)


def test_every_other_name_is_numpys():
    import autograd.numpy.random as random
    from autograd.numpy.linalg import LinAlgError

    assert (np.pi, np.ndarray, np.arange) == (numpy.pi, numpy.ndarray, numpy.arange)
    assert (random, LinAlgError) == (numpy.random, numpy.linalg.LinAlgError)
    assert pickle.loads(pickle.dumps(np.sin))(0.5) == numpy.sin(0.5)
    assert all(hasattr(np, name) for name in numpy.__all__)
    with pytest.raises(AttributeError):
        np.sine  # noqa: B018


def write(t):
    numpy.zeros(2)[0] = t


def add(t):
    total = numpy.zeros(2)
    total += t


@pytest.mark.parametrize(
    "attempt", [write, add, lambda t: numpy.array([t, t]), lambda t: numpy.add.at(V + 0, 0, t)]
)
def test_plain_numpys_errors_name_the_import(attempt):
    with pytest.raises((TypeError, ValueError)) as caught:
        ag.grad(attempt)(1.0)
    assert "import autograd.numpy as np" in f"{caught.value} {caught.value.__cause__}"


@pytest.mark.parametrize("part", ["x[1]", "x.sum()", "x[:1]", "x[0, ...]", "np.copy(x[0])"])
def test_isscalar_tells_an_entry_from_an_array(part):
    def f(x):
        return x[0] * (3 if np.isscalar(eval(part)) else 5)

    assert ag.grad(f)(np.ones(2))[0] == f(np.ones(2))
