"""The call table with complex values: a row has NumPy's value and the right slopes, or refuses."""

import numpy as np
import pytest
from calls import CALLS, parse
from numpy import linalg
from numpy.testing import assert_allclose

import autograd as ag

# The data decide these results' shapes or dtypes, so compile refuses them.
UNCOMPILED = ("m[m > 0]", "m[:, v > 0]", "u[np.where(u > 0)]", "real_if_close")
REFUSALS = (TypeError, ValueError, np.exceptions.ComplexWarning)


def real_loss(results):
    """It is not linear, and weighs the real and imaginary parts of each entry differently."""

    def f(*args):
        y = np.concatenate(results(*args), None)
        k = np.arange(y.size)
        return np.sum(np.real(np.sin(0.01 * y + k + 0.3j) + y * np.exp(1j * (k + 1))))

    return f


def noise_like(args, rng):
    def noise(x):
        real, imag = rng.normal(size=(2, *x.shape))
        return real + 1j * imag if x.dtype.kind == "c" else real

    return [noise(x) for x in args]


def slope(f, directions):
    gradient = ag.grad(f, range(len(directions)))
    return lambda *xs: sum(
        np.real(np.vdot(g, d)) for g, d in zip(gradient(*xs), directions, strict=True)
    )


def assert_slopes(f, args):
    rng, step = np.random.default_rng(0), 1e-6
    for tolerance in (1e-6, 1e-5):  # at the first order, and the second
        directions = noise_like(args, rng)
        ahead, behind = (
            f(*[x + t * d for x, d in zip(args, directions, strict=True)]) for t in (step, -step)
        )
        f = slope(f, directions)
        assert f(*args) == pytest.approx((ahead - behind) / (2 * step), rel=tolerance, abs=1e-7)


def assert_values(results, args, tolerance):
    tensors = [ag.Tensor(x, requires_grad=True) for x in args]
    for ours, theirs in zip(results(*tensors), results(*args), strict=True):
        ours = ours.data if isinstance(ours, ag.Tensor) else ours
        assert_allclose(ours, theirs, tolerance, tolerance, strict=True)


# Distributions refuse complex numbers, and SciPy's expm of a lone number is always in double.
@pytest.mark.parametrize("call", [c for c in CALLS if not c.startswith(("stats", "linalg.expm(s"))])
def test_the_table(call):
    results, reals = parse(call)
    rng = np.random.default_rng(1)
    args = [np.array(x + 0.2j * rng.normal(size=x.shape)) for x in reals]
    try:
        results(*args)
    except REFUSALS:
        with pytest.raises(REFUSALS):
            results(*[ag.Tensor(x, requires_grad=True) for x in args])
        return
    assert_values(results, args, 1e-12)
    assert_slopes(real_loss(results), args)

    def gradient(*xs):
        values, pullback = ag.vjp(results, *xs)
        return pullback(values)

    expected, narrow = gradient(*args), [x.astype(np.complex64) for x in args]
    assert_values(results, narrow, 1e-4)
    for single, double in zip(gradient(*narrow), expected, strict=True):
        assert_allclose(single, double.astype(np.complex64), 2e-3, 2e-4, strict=True)

    if not any(text in call for text in UNCOMPILED):
        compiled, others = ag.compile(gradient), [np.array(0.9 * x) for x in args]
        compiled(*others), compiled(*others)  # the third call is the first replay
        for ours, eager in zip(compiled(*args), expected, strict=True):
            assert_allclose(ours, eager, 1e-11, 1e-13, strict=True)


@pytest.mark.parametrize(
    "call",
    [
        *("1j * s", "1j + s", "2j / s", "(1 + 1j) ** s", "np.subtract(1j, s)", "s ** (1 + 1j)"),
        *("m * (n + 1j)", "(m + 1j * n) @ v", "np.linalg.solve(A, 1j * v + w)", "p ** (1j * v)"),
        *(
            "np.linalg.solve(A + 1j, v)",
            "np.einsum('ij,j', m, np.exp(1j * v))",
            "m.astype(complex)",
        ),
        *("np.where(m > 0, 1j * m, v)", "np.stack([v, 1j * w])", "np.vdot(v, 1j * w + 1)"),
        *("np.interp(m, [-1, 0, 1], v + 1j * w)", "np.linalg.lstsq(tall, np.exp(1j * u[:4]))[:2]"),
        *(
            "np.polyfit(u, np.exp(1j * u), 1, cov='unscaled')",
            "np.linalg.eig(A - A.T + np.diag(v))",
        ),
    ],
)
def test_a_real_operand_among_complex_ones(call):
    results, args = parse(call)
    assert_values(results, [x[()] for x in args], 1e-12)
    f = real_loss(results)
    assert_slopes(f, args)
    assert all(g.dtype == float for g in ag.grad(f, range(len(args)))(*args))


def test_the_gradient_points_uphill():
    assert ag.grad(lambda z: abs(z) ** 2)(3 + 4j) == pytest.approx(6 + 8j)
    assert ag.grad(np.angle)(2 + 0j) == pytest.approx(0.5j)


@pytest.mark.parametrize("side", [0.0, -0.0])
@pytest.mark.parametrize(
    ("f", "point"),
    [
        *[(f, -2) for f in (np.sqrt, np.log, np.log1p, np.arccosh, lambda z: z**0.3)],
        *[(f, x) for f in (np.arcsin, np.arccos, np.arctanh) for x in (2, -2)],
    ],
)
def test_along_a_branch_cut(f, point, side):
    expected = (f(np.complex128(point + 1e-6, side)) - f(np.complex128(point - 1e-6, side))) / 2e-6
    gradient = ag.grad(lambda z: np.real(f(z)))(np.complex128(point, side))
    assert np.conj(gradient) == pytest.approx(expected)


def test_kinks_at_zero_are_flat():
    for f in (np.abs, linalg.norm, np.std, lambda z: np.real(np.sign(z))):
        assert_allclose(ag.grad(lambda z, f=f: np.sum(f(z)))(np.zeros(2, complex)), 0)
