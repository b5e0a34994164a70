"""`vmap` against the loop that it stands for, and the Jacobians that are built on it."""

import dataclasses
import math

import numpy as np
import pytest
from helpers import peak_bytes
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
import autograd.numpy as anp

rng = np.random.default_rng(0)
X, Y, W = rng.normal(size=(5, 3)), rng.normal(size=(5, 3)), rng.normal(size=(3, 4))


def loop(f, *batches):
    return np.stack([f(*samples) for samples in zip(*batches, strict=True)])


def loss(w, x):
    return np.sum(np.tanh(x @ w) ** 2)


@dataclasses.dataclass
class Pair:
    first: object
    second: object = None


def test_axes_in_and_out():
    outer = loop(np.outer, X, Y)
    assert_allclose(ag.vmap(np.outer, (1, 0))(X.T, Y), outer)
    assert_allclose(ag.vmap(np.outer, -1, -1)(X.T, Y.T), np.moveaxis(outer, 0, -1))
    assert_allclose(ag.vmap(lambda x, *, y: np.outer(x, y))(X, y=Y), outer)
    repeated, once = ag.vmap(lambda x: (W, W), out_axes=(0, None))(X)
    assert_array_equal(repeated, [W] * 5)
    assert_array_equal(once, W)


def test_trees_in_and_out():
    def f(tree):
        return Pair({"product": tree["x"].first @ tree["w"]})

    result = ag.vmap(f, ({"x": 0, "w": None},))({"x": Pair(X), "w": W})
    assert_allclose(result.first["product"], X @ W)
    assert result.second is None


def test_it_nests_with_closures_on_both_levels():
    table = ag.vmap(lambda x: ag.vmap(lambda y: np.linalg.norm(x - y))(Y[:4]))(X)
    assert_allclose(table, np.linalg.norm(X[:, None] - Y[:4], axis=-1))


def test_it_composes_with_grad_and_compile_in_every_order():
    each = loop(lambda x: ag.grad(loss)(W, x), X)
    ways = [
        ag.vmap(ag.grad(loss), (None, 0)),
        ag.compile(ag.vmap(ag.grad(loss), (None, 0))),
        ag.vmap(ag.compile(ag.grad(loss)), (None, 0)),
        ag.vmap(ag.grad(ag.compile(loss)), (None, 0)),
        ag.vmap(ag.grad(ag.checkpoint(loss)), (None, 0)),
        ag.jacobian(ag.vmap(loss, (None, 0))),
    ]
    for way in 4 * ways:
        assert_allclose(way(W, X), each)
    assert_allclose(ag.grad(lambda w: ag.vmap(loss, (None, 0))(w, X).sum())(W), each.sum(0))


def test_a_tensor_that_it_closes_over_gets_the_sum():
    w = ag.Tensor(W, requires_grad=True)
    ag.vmap(lambda x: loss(w, x))(X).sum().backward()
    assert_allclose(w.grad, ag.grad(loss)(W, X))


def test_gradcheck_and_draw_see_through_it():
    def penalty(w):
        return np.sum(ag.vmap(ag.grad(loss), (None, 0))(w, X) ** 2)

    assert ag.gradcheck(penalty, W, order=2)
    wrong = ag.primitive(np.sin, lambda g, out, x: g, name="wrong")
    with pytest.raises(ag.GradcheckError, match="wrong"):
        ag.gradcheck(ag.vmap(wrong), X)
    y = ag.vmap(np.tanh)(ag.Tensor(X, requires_grad=True)).sum()
    assert "tanh" in ag.draw(y, backward=True).source


def test_a_users_primitive_sees_one_sample():
    length = ag.primitive(lambda x: math.hypot(*x), lambda g, out, x: g * x / out)
    lengths = np.linalg.norm(X, axis=1)
    assert_allclose(ag.vmap(length)(X), lengths)
    assert_allclose(ag.vmap(ag.grad(length))(X), X / lengths[:, None])
    assert_allclose(ag.grad(lambda x: ag.vmap(length)(x).sum())(X), X / lengths[:, None])


def test_samples_can_be_written_into():
    def f(x):
        u = anp.zeros(4)
        u[1:] = x
        u[0] += u[3]
        x[0] = 7
        return u * x[0]

    ours, theirs = X.copy(), X.copy()
    assert_allclose(ag.vmap(f)(ours), loop(f, theirs))
    assert_array_equal(ours, theirs)


@pytest.mark.parametrize("way", [lambda f: f, ag.grad])
def test_a_reshape_of_fresh_zeros_is_a_view(way):
    def f(x):
        lower = anp.zeros((3, 3))
        lower[1, 0] = x[0]
        lower.reshape(-1)[::4] = x
        return np.sum(lower**2)

    assert_allclose(ag.vmap(way(f))(X), loop(way(f), X))


@pytest.mark.parametrize("f", [lambda x: W, lambda x: x[[0, 2]], lambda x: np.outer(x, x).T])
def test_a_result_is_laid_out_as_a_stack(f):
    mapped, stacked = ag.vmap(f)(X), loop(f, X)
    mapped.ravel()[0] = stacked.ravel()[0] = 7
    assert_array_equal(mapped, stacked)


@pytest.mark.parametrize(
    "make",
    [np.sin, anp.array, np.copy, anp.zeros_like, lambda s: np.where(s > 0, s, 0).copy()],
)
def test_an_update_changes_a_0d_array_and_leaves_a_number(make):
    def f(x):
        made = alias = make(x.sum())
        if make is np.sin:
            np.atleast_2d(made)  # which is no view of a number
        alias += x[0]
        return made

    assert_allclose(ag.vmap(f)(X), loop(f, X))


def test_an_empty_batch_has_the_right_shape():
    assert ag.vmap(lambda x: np.convolve(x @ W, [1, 2]))(X[:0]).shape == (0, 5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ag.vmap(np.add)(X, Y[:4]), r"sizes are \[5, 4\]"),
        (lambda: ag.vmap(np.add, None)(X, Y), "none is mapped"),
        (lambda: ag.vmap(np.add)(X, 2.0), r"axis 0 of an argument of shape \(\)"),
        (lambda: ag.vmap(np.add, (0,))(X, Y), "one for each"),
        (lambda: ag.vmap(np.sin, out_axes=None)(X), "out_axes is None"),
        (lambda: ag.vmap(lambda x: x if x[0] > 0 else -x)(X), "branch.*np.where"),
        (lambda: ag.vmap(lambda x: math.sin(x[0]))(X), "no one number"),
        (lambda: ag.vmap(lambda x: x[x > 0])(X), "depends on the data"),
        (lambda: ag.vmap(lambda x: np.array([x, x]))(X), "autograd.numpy"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_a_mapped_value_cannot_outlive_the_call():
    kept, stream = [], iter(range(9))
    ag.vmap(lambda x: kept.append(x * next(stream)))(X)  # which cannot be taken back
    with pytest.raises(TypeError, match="left its vmap"):
        kept[0] + 1


@pytest.mark.parametrize("shape", [(3, 700), (700, 3), (600, 600)])
def test_jacobians_go_either_way_and_in_chunks(shape):
    a, x = rng.normal(size=shape) / 10, rng.normal(size=shape[1])
    found = ag.jacobian(lambda x: np.sin(a @ x))(x)
    assert_allclose(found, np.cos(a @ x)[:, None] * a, atol=1e-14)


def test_a_jacobian_takes_little_more_memory_than_its_result():
    jacobian = ag.jacobian(lambda x: np.tanh(np.cumsum(np.sin(x)) * x))
    assert peak_bytes(lambda: jacobian(np.ones(2000))) < 1.5 * 8 * 2000**2


def test_a_rule_that_serves_only_the_first_order_gets_its_jacobian():
    def rule(g, out, x):
        return np.asarray(g) * np.array([math.cos(entry) for entry in x])

    sine = ag.primitive(np.sin, rule)
    found = ag.jacobian(lambda p: sine(X @ p))(Y[0])
    assert_allclose(found, np.cos(X @ Y[0])[:, None] * X)


def test_a_compiled_jacobian_is_short():
    t = np.linspace(0, 1, 500)
    jacobian = ag.compile(ag.jacobian(lambda p: p[0] * np.exp(p[1] * t) + p[2]))
    for rate in (1.0, 2.0, 3.0):
        found = jacobian(np.array([2.0, rate, 0.0]))
    assert_allclose(found.T, [np.exp(3 * t), 2 * t * np.exp(3 * t), np.ones(500)])
    assert 3 < len(jacobian.source.splitlines()) < 100


@pytest.mark.parametrize("shared", [[np.nan], ["a", "b"], [None], []], ids=str)
def test_a_shared_array_that_is_only_read_gets_no_warning(shared, recwarn):
    scaled = ag.vmap(lambda x, table: x * len(table), (0, None))
    assert scaled(np.ones(2), np.array(shared)).tolist() == [len(shared)] * 2
    assert not recwarn


@pytest.mark.parametrize(("sample", "shape"), [((3,), ()), ((3,), 2), ((1, 3), (3,)), ((), -1)])
def test_a_broadcast_that_numpy_refuses_for_one_sample_is_refused(sample, shape):
    with pytest.raises(ValueError) as of_one:
        np.broadcast_to(np.ones(sample), shape)
    with pytest.raises(ValueError) as of_all:
        ag.vmap(lambda x: np.broadcast_to(x, shape))(np.ones((3, *sample)))
    assert str(of_all.value) == str(of_one.value)


def test_the_shape_of_a_sample_cannot_be_set():
    def f(x):
        view = x[:]
        view.shape = (2, -1)
        return view[0]

    with pytest.raises(AttributeError, match="shape"):
        ag.vmap(f)(np.ones((3, 4)))


@pytest.mark.parametrize(
    ("shift", "axis"), [(1, None), ((1, 2), None), (-1, -1), ((1, 2), (0, 1)), (2, [0, -1])]
)
def test_each_sample_is_rolled_on_its_own(shift, axis):
    rows = np.arange(24.0).reshape(2, 3, 4)
    found = ag.vmap(lambda x: np.roll(x, shift, axis))(rows)
    assert np.array_equal(found, [np.roll(x, shift, axis) for x in rows])
