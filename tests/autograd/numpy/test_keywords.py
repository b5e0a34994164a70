"""A keyword means what it means in the installed NumPy, or the call is refused."""

import itertools

import numpy
import pytest
from helpers import leaf
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
import autograd.numpy as np

TABLE = numpy.arange(1.0, 7).reshape(2, 3)
HAS_COPY = numpy.lib.NumpyVersion(numpy.__version__) >= "2.1.0"


def outcome(call, x, np=np):
    try:
        return eval(call, {"np": np, "x": x})
    except (TypeError, ValueError):
        return None


JOINS = ["concatenate", "stack", "hstack", "vstack"]
CASTS = ["dtype=int", "dtype='f4'", "dtype=int, casting='unsafe'", "casting='no'"]
CASTS += ["dtype='f4', casting='safe'", "dtype=complex, casting='safe'"]
JUDGED = [f"np.{f}([x, x.astype('f4')], {cast})" for f, cast in itertools.product(JOINS, CASTS)]
JUDGED += """np.concatenate([x.astype('f4'), 1.0], None); np.append(x.astype('f4'), [1.0])
np.sort(x, kind='bubble'); np.sort(x, kind='heapsort'); np.copy(x, 'X'); np.std(x, 1, dtype=int)
np.nanmean(x, dtype=int); np.nanvar(x, dtype=int); np.cov(x, dtype=int); np.mean(x, dtype=int)
np.median(x + 0, overwrite_input=True); np.cov(x[:1], rowvar=False, ddof=0)
np.cov(x[:1], x[1:], rowvar=False, ddof=0); np.array(x, oder='F'); np.asarray(x, ndmin=3)
np.array(x, 'f4', copy=False); np.asarray([x, x], copy=False); np.array(x[0, 0], copy=False)
np.array(x, copy=False); np.array(x, order='F', copy=False); np.array(x.T, order='F', copy=False)
np.full(3, x[0], order='X'); np.full(3, x[0], device='gpu'); np.array(x[0, 0], ndmin=2)
x.T.reshape(6, copy=False); x.reshape(6, copy=False); np.reshape(x.T, 6, copy=False)
np.reshape(x.T, 6, 'F', copy=False); np.reshape(x, 6, copy=True)""".replace("\n", "; ").split("; ")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("call", JUDGED)
def test_a_call_works_exactly_where_numpys_does(call):
    ours, theirs = outcome(call, leaf(TABLE)), outcome(call, TABLE, numpy)
    if theirs is None:
        assert ours is None
    else:
        assert_allclose(ours.numpy(), theirs, strict=True)


SOURCES = ["x", "x.T", "x[:, ::2]", "x[0]", "x[0, ::2]", "x[:1]"]
MAKERS = [f"np.asarray(u, order='{order}')" for order in "CFAK"]
MAKERS += ["np.array(u, order='F', copy=None, ndmin=3)", "np.array(u, copy=None)", "np.array(u)"]
MAKERS += ["np.asarray(u, float)", "np.asarray(u, 'f4')", "np.asarray(u, copy=True)"]
MAKERS += ["np.reshape(u, -1, copy=True)"] * HAS_COPY


@pytest.mark.parametrize(("source", "maker"), list(itertools.product(SOURCES, MAKERS)))
def test_a_write_reaches_the_source_exactly_where_it_does_in_numpy(source, maker):
    def f(x):
        x = x * 1.0
        made = eval(maker, {"np": np, "u": eval(source)})
        made[...] = made * made
        return x

    assert_array_equal(f(leaf(TABLE)).numpy(), f(TABLE))
    assert_allclose(ag.elementwise_grad(f)(TABLE), numpy.where(f(TABLE + 9) > 20, 2 * TABLE, 1))
    compiled = ag.compile(f)
    for _ in range(3):
        assert_array_equal(compiled(TABLE), f(TABLE))
    assert_array_equal(ag.vmap(f)(numpy.stack([TABLE, TABLE]))[1], f(TABLE))


@pytest.mark.parametrize(
    "maker",
    [
        "np.copy(x, 'F')",
        "x.copy('F')",
        "np.full((2, 3), x[0, 0], order='F')",
        "np.full_like(x.T, 1.0)",
        "np.full_like(x, x[0, 0], order='F')",
    ],
)
def test_an_array_in_fortran_order_is_not_taken_for_one_in_c_order(maker):
    def f(x):
        made = eval(maker)
        made.reshape(-1)[0] = 50  # in NumPy, this goes into a copy
        return made

    assert f(TABLE)[0, 0] == 1
    with pytest.raises(ValueError, match="depends on its layout"):
        ag.vjp(f, TABLE)


def test_a_list_of_tensors_can_be_laid_out_in_fortran_order():
    made = np.array([leaf([1.0, 2]), leaf([3.0, 4])], order="F")
    made.reshape(-1)[0] = 50  # a copy
    made.T.reshape(-1)[1] = 60  # a view
    assert made.tolist() == [[1, 2], [60, 4]]
