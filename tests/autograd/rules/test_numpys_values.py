"""A call on tensors gives what NumPy gives on arrays, in every precision and at special values."""

import contextlib
import inspect
import itertools
import warnings

import numpy as np
import pytest
from calls import ARRAYS, NUMPY_CALLS, after, parse
from numpy import linalg
from numpy.testing import assert_allclose

import autograd as ag

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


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


@pytest.mark.parametrize("call", NUMPY_CALLS)
def test_every_precision(call):
    results, args = parse(call)
    is_nan_in_half = call == "np.sinc(0 * s)" and np.isnan(np.sinc(np.float16(0)))  # in NumPy 2.0
    for dtype in (np.float16, np.float32, np.float64)[int(is_nan_in_half) :]:
        assert_as_numpy(results, [x.astype(dtype) for x in args])


class SpellingOut:
    """NumPy behind a wrapper that passes every default on, as a decorator may."""

    def __init__(self, wrapped):
        self.wrapped = wrapped

    def __getattr__(self, name):
        found = getattr(self.wrapped, name)
        is_followed = inspect.ismodule(found) or inspect.isfunction(inspect.unwrap(found))
        return SpellingOut(found) if is_followed else found

    def __call__(self, *args, **kwargs):
        bound = inspect.signature(self.wrapped).bind(*args, **kwargs)
        bound.apply_defaults()
        return self.wrapped(*bound.args, **bound.kwargs)


@pytest.mark.parametrize("call", NUMPY_CALLS)
def test_numpys_defaults_may_be_spelt_out(call):
    def results(*args):
        arrays = dict(zip(ARRAYS, args, strict=True))
        y = eval(call, {"np": SpellingOut(np), "after": after, **arrays})
        return y if isinstance(y, tuple | list) else [y]

    assert_as_numpy(results, [*ARRAYS.values()])


# LAPACK may never return from an infinity, and prints its complaints about a NaN.
_ITERATIVE = ("svd", "pinv", "lstsq", "polyfit", "'nuc'", "norm(m, 2", "norm(m, -2", "norm(t, 2")


@pytest.mark.parametrize("call", NUMPY_CALLS)
def test_special_values(call):
    results, args = parse(call)
    finite_only = any(name in call for name in _ITERATIVE)
    places = itertools.cycle([0, 1, 2])  # the first entry, the middle one and the last, in turn
    for special in [0.0] * 3 if finite_only else [0.0, np.nan, np.inf, -np.inf, np.nan]:
        for which, x in enumerate(args):
            if x.size:
                changed = [y.copy() for y in args]
                changed[which].flat[next(places) * (x.size - 1) // 2] = special
                with warnings.catch_warnings(action="ignore"):
                    assert_as_numpy(results, changed)


# Calls that might be done by handing back the argument, or a view of it.
IDLE = """
np.diff(m, 0); np.linalg.matrix_power(A, 1); m.conj(); np.conj(m); np.tile(m, 1); np.roll(m, 0)
np.meshgrid(v, w, copy=False, sparse=True); np.einsum(m, [0, 1], [1, 0]); np.pad(m, 0); np.block(m)
np.concatenate([m]); np.delete(u, []); np.sum(m, ()); np.median(m, ())
m.astype(float); m.astype(float, copy=False); np.rot90(m, 0); np.convolve(u, [1]); np.ravel(m.T)
np.apply_along_axis(lambda x: x, 0, m); np.average(m, 1, p, True); np.fft.fftn(m, axes=())"""
if np.lib.NumpyVersion(np.__version__) >= "2.1.0":
    IDLE += "; np.clip(m, None, None)"


def test_a_result_shares_memory_exactly_where_numpys_does():
    def after_a_write(make, call):
        results, args = parse(call)
        args = [make(x) for x in args]
        arrays = [*results(*args), *args]
        for k, x in enumerate(arrays):
            with contextlib.suppress(ValueError):  # read-only
                if x.ndim:
                    x[(-1,) * x.ndim if x.size else ...] = k
        return arrays

    for call in NUMPY_CALLS + IDLE.strip().replace("\n", "; ").split("; "):
        if not call.startswith(
            ("np.broadcast_arrays", "np.real((", "np.imag")
        ):  # ours are read-only
            ours, theirs = (after_a_write(make, call) for make in (ag.Tensor, np.array))
            for x, y in zip(ours, theirs, strict=True):
                assert_allclose(plain(x), y, atol=1e-12, err_msg=call)


YEARS = np.stack([np.ones(25), np.arange(2000, 2025)], 1)
GAPS = np.array([[np.nan, np.nan, np.nan], [1.0, np.nan, 4.0], [2.0, 3.0, -1.0]])
NOISE = np.random.default_rng(3).normal(size=(160, 160))


@pytest.mark.parametrize(
    ("f", "x"),
    [
        (lambda a: linalg.lstsq(a, a @ np.float32([7, 2])), YEARS.astype(np.float32)),
        (lambda a: linalg.lstsq(a, np.ones(2), 1.5), np.diag([1, 1e-3])),
        (lambda a: linalg.lstsq(a, np.ones(2), -1), np.diag([1, 1e-15])),
        (lambda a: linalg.pinv(a, rtol=None), np.diag(np.float32([1, 1e-8]))),
        (linalg.pinv, np.diag(np.float32([1, 1e-8]))),
        (lambda x: np.interp(x, [0, 1, 2], [np.inf, np.inf, 1]), np.array([0.5, 2, np.nan])),
        (lambda x: np.linspace(x, 1000, 50, dtype=int), np.array(20.0)),
        (lambda x: np.polyval([1, 2], x), np.float32([1, 2])),
        (lambda x: np.diff(x.astype(bool)), np.array([1.0, 0, 0])),
        (lambda x: np.sum(x, dtype=np.int8), np.array([100.0, 100])),
        (lambda x: np.cov(x, x[:1], rowvar=False), NOISE[:3, :3]),
        (lambda x: linalg.norm(x, -2), np.array([1e200, np.inf])),
        (lambda x: np.var(x, mean=np.ones(1)), np.float32([1, 2])),
        (lambda x: np.sum(np.arange(2.0), where=x.astype(bool)), np.array([0.0, 1])),
        (lambda x: np.partition(x, [5, 70]), NOISE),
        (lambda z: np.absolute(z, dtype=np.float32), np.complex64([5 - 12j, 1j])),
        (lambda x: np.nanvar(x, 1, None, None, 2, True), GAPS),
        (linalg.eigvals, NOISE + NOISE.T),
        (lambda x: np.nanvar(x, 1, ddof=2), GAPS),
        (lambda x: np.nanmax(x, 1, initial=0), GAPS),
        (lambda x: np.nanquantile(x, [0.25, 1], 1), GAPS),
        *[(lambda x, f=f: f(x, 1), GAPS) for f in (np.nanmean, np.nanstd, np.nanmin, np.nanmedian)],
    ],
)
def test_a_corner_of_numpy(f, x):
    def results(x):
        y = f(x)
        return y if isinstance(y, tuple) else [y]

    results(x)  # NumPy itself must not refuse it
    assert_as_numpy(results, [x])


@pytest.mark.parametrize(
    ("f", "error"),
    [
        (lambda x: np.average(x, weights=[1, -1, 0]), ZeroDivisionError),
        (lambda x: np.select([x], [x]), TypeError),
        (lambda x: np.select([x > 0], [x, x]), ValueError),
        (lambda x: np.cov(x, ddof=0.5), ValueError),
        (lambda x: np.quantile(x, 1.5), ValueError),
        (lambda x: np.sum(x, where=[[True], [False]]), ValueError),
        (lambda x: linalg.pinv(np.diag(x), 0.1, rtol=0.1), ValueError),
        (lambda x: linalg.eigh(np.diag(x), "X"), ValueError),
        (lambda x: np.gradient(x, [0, 1]), ValueError),
        (lambda x: np.polyfit(x, x[:2], 1), (TypeError, ValueError)),
    ],
)
def test_what_numpy_refuses_is_refused(f, error):
    for make in (np.array, tracked):
        with pytest.raises(error):
            f(make([1.0, 2.0, 3.0]))


def test_a_correlation_stays_within_one_and_keeps_its_curvature():
    assert all(abs(np.corrcoef(tracked(x), -0.7 * x).data).max() <= 1 for x in NOISE[:, :7])
    x, v = NOISE[:2, :7]
    assert ag.gradcheck(lambda t: np.corrcoef(x + t * v, 3 * x)[0, 1], 0.0, order=2)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("f", [np.nansum, np.nanprod, np.nanmean, np.nanvar, np.nanstd, np.nanmax])
def test_a_skipped_nan_gets_no_gradient(f):
    gradient = ag.grad(lambda x: np.nansum(f(x, axis=1)))(GAPS)
    assert_allclose(gradient[np.isnan(GAPS)], 0)
    assert_allclose(gradient[1, ::2], ag.grad(f)(GAPS[1, ::2]))


def test_eigvals_pairs_each_value_with_its_gradient():
    a, v, weights = NOISE + NOISE.T, NOISE[::-1], NOISE[0]
    step = 1e-7

    def f(a):
        values = np.real(linalg.eigvals(a))
        return np.sum(np.sort(values) * weights)

    expected = (f(a + step * v) - f(a - step * v)) / (2 * step)
    assert np.sum(ag.grad(f)(a) * v) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("spec", ["nchwij,ocij->nohw", "nchwij,ocij"])
def test_a_large_einsum_asks_for_blas_both_ways(spec, monkeypatch):
    rng, einsum, asked = np.random.default_rng(0), np.einsum, []
    x, k = rng.normal(size=(4, 4, 9, 9, 3, 3)), rng.normal(size=(5, 4, 3, 3))
    expected = einsum(spec, x, k)

    def spy(spec, *operands, optimize=False):
        if operands[0].size > 1:
            asked.append(optimize)
        return einsum(spec, *operands, optimize=optimize)

    monkeypatch.setattr(np, "einsum", spy)
    value, pullback = ag.vjp(lambda x, k: einsum(spec, x, k), x, k)
    of_x, of_k = pullback(expected)
    assert asked == [True] * 3
    assert_allclose(value, expected, atol=1e-12)
    assert_allclose([np.sum(of_x * x), np.sum(of_k * k)], np.sum(expected**2))


LONG = 100_000  # past the end of float16


@pytest.mark.parametrize("f", [np.mean, np.nanmean, np.average, np.var, np.nanvar, np.std])
def test_a_long_float16_statistic(f):
    x = np.tile([1.0, 3.0], LONG // 2)
    value, gradient = ag.value_and_grad(f)(x.astype(np.float16))
    assert value.dtype == gradient.dtype == np.float16
    assert_allclose(value, f(x), rtol=1e-3)
    assert_allclose(gradient, ag.grad(f)(x), rtol=1e-2)


@pytest.mark.parametrize("f", [np.max, np.logaddexp.reduce])
def test_many_float16_ties_share_the_gradient(f):
    assert_allclose(ag.grad(f)(np.zeros(LONG, np.float16)), 1 / LONG, rtol=1e-2)


@pytest.mark.parametrize(("dtype", "n"), [(np.float16, 5000), (np.float32, 10**6)])
@pytest.mark.parametrize(
    "spread",
    [
        lambda x, n: np.cumsum(np.pad(x[None], ((0, n - 1), (0, 0))), 0),
        lambda x, n: np.cumprod(np.pad(x[None], ((0, n - 1), (0, 0)), constant_values=1), 0),
        lambda x, n: np.einsum("ij,j->ij", np.ones((n, 2), x.dtype), x),
        lambda x, n: np.einsum("ij,j,i->ij", np.ones((n, 2), x.dtype), x, np.ones(n, x.dtype)),
        lambda x, n: np.ones((n, 2), x.dtype) @ x,
        lambda x, n: np.ones((n, 2), x.dtype) @ x[:, None],
        lambda x, n: x @ np.ones((2, n), x.dtype),
        lambda x, n: np.ones((n, 1, 2), x.dtype) @ x[:, None],
        lambda x, n: np.tile(x, (n, 1)),
    ],
)
def test_a_rule_adds_up_without_drift(spread, dtype, n):
    y, pullback = ag.vjp(lambda x: spread(x, n), np.ones(2, dtype))
    assert_allclose(pullback(np.full_like(y, 0.1))[0], 0.1 * n, rtol=2e-3)


def test_least_squares_on_many_points_makes_no_square_matrix():
    t = np.linspace(0, 1, 300_000)  # its square would take 720 GB
    assert ag.grad(lambda k: np.polyfit(k * t, 3 * t, 1)[0])(2.0) == pytest.approx(-3 / 4)
    assert ag.grad(lambda k: linalg.pinv(k * t[None])[:, 0] @ t)(2.0) == pytest.approx(-1 / 4)
