"""Writing into tensors and their views has NumPy's meaning, or says why not."""

import operator
import warnings

import numpy
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
import autograd.numpy as np
import nn
from autograd.ops import buffers

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
M = numpy.random.default_rng(0).normal(size=(3, 4))

# Each changes `u`, a 3 x 4 array, and may read `m`, another.
WRITES = """
u[1] = m[0]
u[-1, 2] = m[0, 0] * m[1, 1]
u[:, 1:3] = m[0, :2]
u[...] = m[0, 0]
u[None, 1] = m[:1]
u[1] = m[None, None, 0]
u[::-1, ::2] = m[:, :2]
u[0] = [m[0, 0], 1, 2.5, m[1, 1]]
u[0] = 2
u[1:1] = m[0]
u[1:] = u[:-1]
u[:, ::-1] = u
u[[0, 2]] = m[:2]
u[[0, 0, 1]] = m
u[[0, -3], [1, 1]] = m[0, :2]
u[[[0], [1]], [1, 1, 3]] = m[0, :3]
u[[2, 2], 1:] = m[0, 0]
u[M > 0] = m[M > 0]
u[M > 0] = m[1, 1]
u[M[:, 0] > 0, 1:] = m[0, 1:]
u[0] += m[1]; u[1, 1] *= m[0, 0]; u[:, 2] -= u[:, 1]; u[2] /= 2 + m[0] ** 2; u[0] **= 2
u[[0, 0]] += m[:2]
u[1:] += u[:-1]
u[0][1] += m[0, 0]
np.add.at(u, [0, 0, 2], m)
np.add.at(u, ([0, 0], [1, 1]), m[0, 0]); np.subtract.at(u[1], [3, 3], m[0, :2])
np.fill_diagonal(u, m[0, :3])
np.fill_diagonal(u, m[0, :2]); np.fill_diagonal(u[:, ::-1], m[1, 1])
u[0][1] = m[2, 2]
np.multiply(u[0], m[0], out=u[1]); np.sum(m, axis=0, out=u[2]); np.exp(u, u)
np.copyto(u[1:], m[0]); u[:, 0].fill(m[1, 1])
u.T[0] = m[:, 1]
u.reshape(-1)[5:7] = m[0, :2]
u.ravel()[::5] = m[0, :3]
u.flatten()[0] = 9; u.copy()[0] = 9; u[[0]][0] = 9; u[:, :2].ravel()[0] = 9
np.flip(u)[0] = m[0]; np.split(u, 2, 1)[1][0] = m[1, :2]
row = u[0]; u[0, 1] = m[1, 1]; u[1] = row
row = u[0]; column = u[:, 0]; row[0] = m[2, 2]; u[2, 1:] = column
entry = u[0, 0]; u[0, 0] = 5; u[1, 1] = entry
saved = u[0].copy(); u[0] = u[1]; u[1] = saved
u[0], u[1] = u[1], u[0]
for row in u: row[0] = row[1] * m[0, 0]
for i in range(2): u[i + 1, 1:-1] = u[i, 2:] * u[i, :-2] + np.sin(u[i, 1:-1])
before = np.exp(u); u[0] = m[0]; u[1] = before[0] * u[0]
u[0] = m[0]; total = u.sum(); u[1] = total; u[2] = u.mean(0)
row = u[2]; row *= m[0]; u[2] = row; u[2, 0] = 1; u[0] = row
np.subtract.at(u, [1, 1], np.array([3, 1, 2, 0], np.uint8))
cuts = np.array([1, 2]); piece = np.split(u, cuts)[1]; cuts[:] = 0; piece[...] = m[0]
np.put_along_axis(u, np.array([[3], [0], [3]]), m[:, :1], 1)
total = u.sum(); np.broadcast_arrays(total, 1.0)[0][...] = 1; u[0] = total
u.flat[::5] = m[0, :2]; u.T.flat[1] = u.flat[7]
"""


def program(source):
    def f(m):
        names = {"np": np, "m": m, "u": np.sin(m), "M": M}
        exec(source, names)
        return names["u"] ** 2

    return f


@pytest.fixture(params=["copied", "in place"])
def either_way(request, monkeypatch):
    if request.param == "in place":  # as large arrays are
        monkeypatch.setattr(buffers, "SMALL", 0)


@pytest.mark.parametrize("source", WRITES.strip().splitlines())
def test_a_write_has_numpys_value_and_two_derivatives(source, either_way):
    f = program(source)
    assert_allclose(ag.vjp(f, M)[0], f(M))
    assert ag.gradcheck(f, M, order=2)


@pytest.mark.parametrize("source", WRITES.strip().splitlines())
def test_a_write_is_compiled_and_drawn(source):
    f = program(source)
    slope = ag.grad(lambda m: np.sum(f(m)))
    compiled = ag.compile(slope)
    for m in (M, M + 1, M * 2, -M):
        assert_allclose(compiled(m), slope(m))
    assert ag.draw(f(ag.Tensor(M, requires_grad=True)).sum(), backward=True).source


def replayed(f, x):
    compiled = ag.compile(f)
    return [compiled(x + shift) for shift in (3, 2, 1, 0)][-1]


@pytest.mark.parametrize("view", ["a.ravel()", "a[None]", "np.atleast_1d(a)"])
@pytest.mark.parametrize(
    ("number", "is_written"),
    [
        ("x * 2", False),
        ("(x * 2).copy()", False),
        ("np.copy(x * 2)", True),
        ("np.array(x * 2).copy()", True),
        ("np.asarray(x * 2)", True),
        ("(x * 2)[...]", True),
    ],
)
def test_a_scalar_is_copied_where_a_0d_array_is_viewed(number, is_written, view):
    def f(x):
        names = {"np": np, "x": x}
        exec(f"a = {number}; {view}[0] = x * 5", names)
        return names["a"] * 1

    x = numpy.float64(1.5)
    slope = 5 if is_written else 2
    assert f(x) == replayed(f, x) == slope * x
    assert ag.value_and_grad(f)(x) == replayed(ag.value_and_grad(f), x) == (slope * x, slope)
    with pytest.raises(ValueError, match="a view or to a copy"):
        ag.vmap(f)(numpy.ones(2))


def test_a_0d_argument_stays_an_array_when_compiled():
    def f(x):
        a = x.copy()
        a.ravel()[0] = x * 5
        return a

    compiled = ag.compile(ag.grad(f))
    assert [compiled(numpy.array(x)) for x in (1.0, 2.0, 3.0, 4.0)] == [5] * 4


def test_a_0d_array_as_an_index_gives_a_copy_under_vmap():
    def f(x):
        u = x * 1
        row = u[np.array(1)]
        row *= 0
        return u

    assert_array_equal(ag.vmap(f)(M[None]), [M])


def test_one_entry_with_an_ellipsis_is_a_view_under_vmap():
    def f(x):
        u = x * 1
        first, second = u[0, ...], u[1, ...]
        first[...] = x[2]
        second += x[3]
        return u

    assert_array_equal(ag.vmap(f)(M), [f(row) for row in M])


@pytest.mark.parametrize("make", [np.zeros_like, np.ones_like, np.empty_like])
def test_an_array_made_like_the_argument_is_filled_under_every_transform(make):
    def f(x):
        u = make(x)
        u[1] = x[0] * x[2]
        return u.sum()

    expected = M[:, [2, 1, 0, 3]] * [1, 0, 1, 0]
    assert_allclose(replayed(ag.grad(f), M[0]), expected[0])
    assert_allclose(replayed(ag.vmap(ag.grad(f)), M), expected)


def test_an_earlier_graph_keeps_its_values(either_way):
    x = ag.Tensor([1.0, 2.0], requires_grad=True)
    u = x * 1
    u[0] = 3
    y = np.sum(u * u)
    u[1] = 100
    u[0] = 100
    y.backward()
    assert_array_equal(x.grad, [0, 4])


def test_a_function_may_write_into_its_argument_and_the_callers_array_stays():
    def f(x):
        x[0] = x[1] ** 2
        return x.sum()

    x = numpy.array([1.0, 3.0])
    assert_array_equal(ag.grad(f)(x), [0, 7])
    assert_array_equal(x, [1, 3])


def test_a_leaf_is_updated_under_no_grad():
    w = ag.Tensor([1.0, 2.0], requires_grad=True)
    with ag.no_grad():
        w[0] = 5
        w[1:][0] -= 1
    np.sum(w * w).backward()
    assert_array_equal(w.grad, [10, 2])
    with pytest.raises(RuntimeError, match="no_grad"):
        w[1:][0] = 0


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("np.broadcast_to(u, (2, 3, 4))[0] = 1", "read-only"),
        ("np.diagonal(u)[0] = 1", "read-only"),
        ("u.astype(int)[0] = m[0]", "truncate"),
        ("u[0] = m[0, :3]", "broadcast"),
        ("np.exp(m, out=u, where=M > 0)", "where="),
        ("np.exp(m, out=u.astype(int))", "cannot hold"),
        ("u[5] = 1", "out of bounds"),
    ],
)
def test_a_refused_write_says_why(source, message, either_way):
    with pytest.raises((TypeError, ValueError, IndexError), match=message):
        ag.vjp(program(source), M)


def test_a_failed_write_changes_nothing(either_way):
    u = ag.Tensor(M)
    u[0] = 1
    with pytest.raises(ValueError, match="broadcast"):
        u[1] = [1, 2]
    assert_array_equal(u, [[1] * 4, *M[1:]])


def test_an_augmented_assignment_keeps_the_dtype_as_numpy_does():
    total = ag.Tensor(M, dtype=np.float32)
    total += M / 3
    assert_array_equal(total.data, (M.astype("f") + M / 3).astype("f"), strict=True)


def kick(v, a):
    v += a


SEEN_BY_OTHERS = [
    "kick(u, m)",
    "kick(u[0], m[0])",
    "other = u; other *= 2",
    "row = u[0]; u += m; u[1] = row",
    "for row in u: row -= row.mean()",
]


def updating(source):
    def f(m):
        names = {"m": m, "u": np.sin(m), "kick": kick}
        exec(source, names)
        return np.sum(names["u"] ** 2)

    return f


@pytest.mark.parametrize("source", SEEN_BY_OTHERS)
def test_inside_a_transform_an_update_is_in_place(source, either_way):
    f = updating(source)
    assert_allclose(ag.value_and_grad(f)(M)[0], f(M))
    assert_allclose(ag.value_and_grad(ag.checkpoint(f))(M)[0], f(M))
    assert_allclose(ag.vmap(f)(numpy.stack([M, -2 * M])), [f(M), f(-2 * M)])
    assert_allclose(replayed(ag.grad(f), M), ag.grad(f)(M))
    assert ag.gradcheck(f, M, order=2)


def test_an_update_of_the_argument_leaves_the_callers_array():
    def f(x):
        kick(x, x * x)
        return x.sum()

    for x in numpy.array([1.0, 3.0]), ag.Tensor([1.0, 3.0]):
        assert_array_equal(ag.grad(f)(x), [3, 7])
        assert_array_equal(x, [1, 3])


@pytest.mark.parametrize("source", SEEN_BY_OTHERS)
def test_outside_the_transforms_an_update_is_in_place_too(source, either_way):
    f, m = updating(source), ag.Tensor(M, requires_grad=True)
    f(m).backward()
    assert_allclose(m.grad, ag.grad(f)(M))
    assert_allclose(f(ag.Tensor(M)), f(M))
    assert_allclose(ag.no_grad()(f)(m), f(M))


@pytest.mark.parametrize("way", [lambda f: f, ag.compile])
def test_an_update_changes_a_0d_array_and_leaves_a_number(way):
    update = way(kick)
    for _ in range(3):
        number, array = ag.Tensor(2.0), ag.Tensor(numpy.array(2.0))
        update(number, 1)
        update(array, 1)
        assert (number.item(), array.item()) == (2, 3)


def test_an_update_reaches_a_frozen_parameter_and_the_view_of_a_number():
    frozen, number = nn.Parameter(2.0, requires_grad=False), ag.Tensor(2.0)
    view = number[None]
    kick(frozen, 1)
    kick(number, 1)
    assert frozen.item() == view.item() == 3


@pytest.mark.parametrize("update", [operator.iand, operator.ior, operator.ixor])
@pytest.mark.parametrize("values", [[1, 2, 3], [True, False, True]])
def test_an_update_of_bits_is_in_place(update, values):
    ours, theirs = ag.Tensor(values), numpy.array(values)
    update(ours, theirs[[1, 0, 0]])
    update(theirs, theirs[[1, 0, 0]])
    assert_array_equal(ours.data, theirs, strict=True)


@pytest.mark.parametrize(("other", "error"), [(M, ValueError), (1j, TypeError)])
def test_an_update_that_numpy_refuses_names_the_other_spelling(other, error):
    u = ag.Tensor(M[0])
    with pytest.raises(error, match=r"a = a \+ b"):
        u += other
    assert_array_equal(u, M[0])


def test_under_vmap_an_array_that_takes_on_the_batch_has_one_name():
    def shifted(w, x):
        h = w * 2
        h += x
        return np.sum(h * h)

    def with_another_name(w, x):
        states = [w * 2]
        for h in states:
            h += x
        return np.sum(states[0] ** 2)

    assert_allclose(ag.vmap(ag.grad(shifted), (None, 0))(M[0], M), 4 * (2 * M[0] + M))
    with pytest.raises(TypeError, match=r"a = a \+ b"):
        ag.vmap(ag.grad(with_another_name), (None, 0))(M[0], M)


def test_an_updated_view_keeps_the_layout_that_makes_ravel_a_copy():
    def f(x):
        backwards = (x * 2)[::-1]
        backwards += 1
        backwards *= 3
        backwards.ravel()[0] = 0
        return backwards

    assert_array_equal(f(ag.Tensor(M[0], requires_grad=True)).data, f(M[0]))


@pytest.mark.parametrize(
    "source",
    [
        "for _ in range(3): u += np.tanh(u)",
        "total = u[0, 0]; total += m[0, 0]; u[1] = total",
        "row = u[0]; row += m[0]; u = u[1:] * row",
        "row = u[0]; row += m[0]; u[0] = row",
    ],
)
def test_where_numpy_agrees_there_is_no_warning(source):
    with warnings.catch_warnings(action="error"):
        assert_allclose(ag.vjp(program(source), M)[0], program(source)(M))
