"""Every supported call against NumPy's value and against plain central differences."""

import json
import re
import types
from pathlib import Path

import numpy as np
import pytest
from calls import CALLS, parse

import autograd as ag
import nn
from autograd.core import Op
from autograd.ndarray.refusals import numpy_name
from autograd.ops.table import NUMPY, Joint
from autograd.rules.steps import PLAIN


def scalar(results):
    """A function of all the results that is not linear, so second derivatives see every rule."""

    def f(*args):
        parts = [np.ravel(np.real(y)) for y in results(*args)]  # eig is complex from NumPy 2.5
        return sum(
            np.sum(np.sin(0.01 * y + np.arange(y.size)) + y * np.cos(np.arange(y.size)))
            for y in parts
        )

    return f


def central(f, args, directions, h=1e-6):
    ahead, behind = (
        f(*[x + t * v for x, v in zip(args, directions, strict=True)]) for t in (h, -h)
    )
    return (np.asarray(ahead) - np.asarray(behind)) / (2 * h)


@pytest.mark.parametrize("call", CALLS)
def test_value_and_two_derivatives(call):
    results, args = parse(call)
    tensors = [ag.Tensor(x, requires_grad=True) for x in args]
    for ours, theirs in zip(results(*tensors), results(*args), strict=True):
        ours = ours.data if isinstance(ours, ag.Tensor) else ours
        np.testing.assert_allclose(ours, theirs, rtol=1e-11, atol=1e-13, strict=True)

    f, rng = scalar(results), np.random.default_rng(0)
    v, w = ([rng.normal(size=x.shape) for x in args] for _ in range(2))

    def slope(f, directions):
        gradient = ag.grad(f, range(len(args)))
        return lambda *xs: sum(
            np.sum(g * d) for g, d in zip(gradient(*xs), directions, strict=True)
        )

    first = slope(f, v)
    assert first(*args) == pytest.approx(central(f, args, v), rel=1e-6, abs=1e-7)
    assert slope(first, w)(*args) == pytest.approx(central(first, args, w), rel=1e-5, abs=1e-7)
    assert ag.jvp(f, args, v)[1] == pytest.approx(first(*args), rel=1e-9, abs=1e-12)


def never_widening(pull_back):
    def checked(op, g, node, i):
        part = pull_back(op, g, node, i)
        given = [getattr(x, "dtype", None) for x in (g, node.out, *node.values)]
        if part is not None and not {"float64", "complex128"} & set(map(str, given)):
            assert part.dtype not in (np.float64, np.complex128), f"{op.name}'s rule widens"
        return part

    return checked


@pytest.mark.parametrize("call", CALLS)
def test_float32_stays_float32(call, monkeypatch):
    results, args = parse(call)
    narrow = [x.astype(np.float32) for x in args]
    for ours, theirs in zip(results(*map(ag.Tensor, narrow)), results(*narrow), strict=True):
        assert ours.dtype in (theirs.dtype, np.float32)
    for kind in (Op, Joint):  # the walk casts back, so only a rule's own result shows its dtype
        monkeypatch.setattr(kind, "pull_back", never_widening(kind.pull_back))
    gradient = ag.grad(scalar(results), range(len(args)))
    for single, double in zip(gradient(*narrow), gradient(*args), strict=True):
        assert single.dtype == np.float32
        np.testing.assert_allclose(single, double, rtol=2e-3, atol=2e-4)


def test_the_table_covers_every_function_with_a_gradient():
    used = {eval(name) for call in CALLS for name in re.findall(r"(np\.[\w.]+)\(", call)}
    numpys = {f for f in NUMPY if numpy_name(f).startswith("np.")}  # SciPy's join on first use
    assert numpys - set(PLAIN) - used == set()


def test_every_real_ufunc_is_supported():
    ufuncs = {f for f in vars(np).values() if isinstance(f, np.ufunc)}
    assert ufuncs - set(NUMPY) == {np.isnat}


XP = types.SimpleNamespace(
    **{
        **{name: getattr(np, name) for name in np.__all__ if name[0] != "_"},
        **{name: getattr(nn, name) for name in nn.__all__},
        "array": ag.Tensor,
        "plain": np.array,
    }
)
CASES = json.loads((Path(__file__).parents[2] / "fixtures" / "gradients.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=[case["id"] for case in CASES])
def test_hard_case(case):
    inputs = {name: ag.Tensor(x, requires_grad=True) for name, x in case["inputs"].items()}
    finite = all(np.isfinite(g).all() for g in case["grads"].values())
    with np.errstate(all="warn" if finite else "ignore", under="ignore"):
        eval(case["expr"], {"xp": XP, **inputs}).backward()
    for name, expected in case["grads"].items():
        np.testing.assert_allclose(inputs[name].grad, np.array(expected), rtol=1e-12, strict=True)


def nth(f, n):
    return f if n == 0 else nth(ag.grad(f), n - 1)


def test_guards_do_not_spoil_higher_orders():
    assert ag.grad(ag.grad(lambda x, y: x**y), 1)(2.0, 0.0) == 0.5
    assert nth(lambda x: np.cos(x**2.0), 4)(0.0) == -12
    assert nth(lambda x: np.prod(np.stack([x, x, 3])), 2)(0.0) == 6
    assert nth(lambda x: np.logaddexp(x, 0), 2)(-900.0) == 0
    assert nth(np.sinc, 2)(0.0) == pytest.approx(-(np.pi**2) / 3)
    assert nth(lambda x: np.cumprod(np.stack([x, x, x]))[-1], 3)(0.0) == 6


@pytest.mark.parametrize("x", [-700.0, -45.0, 45.0, 700.0])
def test_a_saturated_sigmoid_keeps_the_digits_of_its_slope(x):
    t = ag.Tensor(x, requires_grad=True)
    t.sigmoid().backward()
    np.testing.assert_allclose(t.grad, 0.25 / np.cosh(x / 2) ** 2, rtol=1e-13)


def test_relus_rule_takes_a_batch_of_gradients():
    x = np.array([-1.0, 0, 2])
    pullback = ag.vjp(lambda x: x.relu(), x)[1]
    np.testing.assert_array_equal(ag.vmap(pullback)(np.eye(3))[0], np.diag([0, 0, 1]))


def test_powers_at_zero():
    assert ag.grad(lambda x: x**0)(0.0) == 0
    assert ag.grad(lambda y: 0.0**y)(2.0) == 0
    exponents = np.array([0, 1, 2], np.uint8)
    assert ag.grad(lambda x: np.sum(x**exponents))(0.0) == 1


def test_determinant_of_a_singular_matrix():
    np.testing.assert_allclose(
        ag.grad(np.linalg.det)(np.array([[1.0, 2], [2, 4]])), [[4, -2], [-2, 1]]
    )
    hessian = ag.hessian(np.linalg.det)(np.zeros((2, 2))).reshape(4, 4)
    np.testing.assert_allclose(hessian, np.fliplr(np.diag([1, -1, -1, 1])), atol=1e-15)


def test_determinant_of_a_badly_scaled_matrix():
    d = np.diag([1e-8, 1, 1e8])
    a = d @ [[2, 1, 0.5], [1, 3, 1], [0.5, 1, 4]] @ d
    assert ag.grad(np.linalg.det)(a)[1, 1] == pytest.approx(7.75)


@pytest.mark.parametrize("scale", [1e200, 1e-161])
def test_a_determinant_out_of_range_keeps_its_gradient(scale):
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(ag.grad(np.linalg.det)(scale * np.eye(2)), scale * np.eye(2))


def test_the_vectors_of_an_empty_matrix():
    assert ag.grad(lambda a: np.linalg.eigh(a)[1].sum())(np.zeros((0, 0))).shape == (0, 0)
    assert ag.grad(lambda a: np.linalg.svd(a, False)[0].sum())(np.zeros((3, 0))).shape == (3, 0)


@pytest.mark.parametrize("shape", [(0, 0), (2, 0, 0), (0, 2, 2)])
@pytest.mark.parametrize("factor", ["eig", "eigh", "svd", "qr"])
def test_the_factors_of_an_empty_complex_matrix(factor, shape):
    def size(a):
        return sum(np.sum(abs(part)) for part in getattr(np.linalg, factor)(a))

    assert ag.grad(size)(np.zeros(shape, complex)).shape == shape


def test_the_mean_of_huge_integers():
    assert np.mean(ag.Tensor(np.full(4, 2**62))) == 2.0**62


def test_many_close_eigenvalues_are_no_tie():
    a = np.diag(np.linspace(1, 1.1, 500, dtype=np.float32))
    assert np.isfinite(ag.grad(lambda a: np.linalg.eigh(a)[1].sum())(a)).all()


def test_tied_eigenvalues_harm_only_their_own_vectors():
    a = np.diag([1.0, 1.0, 3.0])
    np.testing.assert_allclose(ag.grad(lambda a: np.linalg.eigh(a)[0].sum())(a), np.eye(3))
    assert ag.gradcheck(lambda a: np.linalg.eigh(a)[1][:, 2] ** 2 + a[2] ** 2, a + 0.1)
    assert np.isnan(ag.grad(lambda a: np.linalg.eigh(a)[1][1, 0])(a)).any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("np.fft.hfft(m)", r"np.fft.hfft.*primitive"),
        ("np.linalg.cond(A)", r"np.linalg.cond .*primitive"),
        ("np.unique(m)", r"np.unique .*primitive"),
        ("np.subtract.reduce(m)", r"np.subtract.reduce .*primitive"),
        ("np.max(m, where=m > 0)", "initial="),
        ("np.quantile(m, s)", "drop its gradient"),
        ("np.nanmean(m, 0, None, np.zeros(3))", "out="),
        ("np.exp(m, where=m > 0)", "where="),
        ("np.exp(m, out=np.zeros((2, 3)))", "out="),
        ("np.sum(m, 0, None, np.zeros(3))", "out="),
        ("np.dot(m, v, np.zeros(2))", "out="),
        ("np.std(m, out=np.zeros(()))", "out="),
        ("np.interp(m, v, w, period=1)", "period="),
        ("np.cov(m, aweights=v)", "aweights="),
        ("np.pad(m, 1, 'mean')", "mean"),
        ("np.pad(m, 1, 'reflect', reflect_type='odd')", "odd"),
        ("np.pad(m, 1, constant_values=s)", "drop its gradient"),
        ("np.linalg.norm(v, 0 * s + 2)", "drop its gradient"),
        ("np.linalg.pinv(A, s)", "drop its gradient"),
        ("np.var(v, correction=0 * s)", "drop its gradient"),
        ("np.nan_to_num(m, nan=s)", "drop its gradient"),
        ("np.ravel(m, 'K')", "order="),
        ("np.linalg.svd(m)", "full_matrices=False"),
        ("np.linalg.qr(tall, 'complete')", "reduced"),
        ("np.linalg.pinv(A, hermitian=True)", "hermitian="),
        ("np.nan_to_num(m, copy=False)", "copy="),
        ("np.matrix([1, 2, 3]) * v[:, None]", "np.matrix"),
        ("ag.primitive(lambda x: x, None, pure=True)(x=m)", "drop its gradient"),
        ("m + np.ma.masked_less([1, 2, 3], 2)", "mask"),
    ],
)
@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_refusal(call, message):
    results, args = parse(call)
    with pytest.raises((TypeError, ValueError), match=message):
        results(*[ag.Tensor(x, requires_grad=True) for x in args])
