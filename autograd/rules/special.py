"""The derivatives of SciPy's special functions. Dispatch imports this when it first meets one."""

import inspect
import math
from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np
import scipy.special

from ..core import Function, Value
from ..ops.operands import cast
from ..ops.table import rule
from .elementwise import symmetric, zero

ROOT_PI, ROOT_2PI = math.sqrt(math.pi), math.sqrt(2 * math.pi)


class _Asker:
    """Given to a function in place of an array, it gets back the ufunc that the function calls."""

    def __array_ufunc__(self, ufunc: np.ufunc, *_args: Any, **_kwargs: Any) -> np.ufunc:
        return ufunc


# The ufuncs themselves: SCIPY_ARRAY_API=1 wraps them, and `zeta` always chooses between two.
ufuncs = SimpleNamespace(**{name: inspect.unwrap(f) for name, f in vars(scipy.special).items()})
digamma, hurwitz_zeta = ufuncs.psi, ufuncs.zeta(2, _Asker())


def missing(derivative: str) -> Function:
    """A rule that refuses. The walk calls it only if its operand needs a gradient."""

    def refuse(*_: Value) -> NoReturn:
        raise TypeError(
            f"There is no rule for the derivative of {derivative}. Keep that argument constant "
            "(detach it), or give the function a rule of your own with ag.primitive."
        )

    return refuse


def _doubles(*operands: Value) -> list[Value]:
    """For the logarithm of a density, whose large terms would cancel to nothing in float32."""
    return [cast(x, np.float64) for x in operands]


# The gamma and beta families


def _rgamma_vjp(g: Value, out: Value, x: Value) -> Value:
    # -out * digamma(x) is 0 * inf at 0, -1, -2...; on the left, reflect: sin(πx) Γ(1 - x) / π.
    left = np.real(x) < 0.5
    reflected = np.where(left, ufuncs.gamma(np.where(left, 1 - x, 1)), 0) * np.cos(math.pi * x)
    return g * (reflected - out * digamma(np.where(left, 1 - x, x)))


def _trigamma(z: Value) -> Value:
    """The sum of 1 / (z + k)² over k = 0, 1, 2..., which SciPy has only for a real z."""
    if not np.iscomplexobj(z):
        return hurwitz_zeta(2, z)
    left = np.real(z) < 0.5  # there, reflect: ψ'(z) + ψ'(1 - z) = π² / sin²(πz)
    w = np.where(left, 1 - z, z)
    r = 1 / (w + 30)
    rest = r + r**2 / 2 + r**3 / 6 - r**5 / 30 + r**7 / 42 - r**9 / 30  # by Euler and Maclaurin
    total = np.sum(1 / (w[..., None] + np.arange(30, dtype=w.dtype)) ** 2, -1) + rest
    z = np.where(left, z, 0.5)
    turn = np.exp(2j * math.pi * np.where(np.imag(z) < 0, -z, z))  # the sine itself would overflow
    return np.where(left, -4 * math.pi**2 * turn / (1 - turn) ** 2 - total, total)


def _betaln_slope(a: Value, b: Value, dtype: Value) -> Value:
    """ψ(a) - ψ(a + b). These cancel for a large `a`, so there it comes from the series of ψ."""
    a, b = _doubles(a, b)
    large = (a > 100) & (b > 0)
    y, step = np.where(large, a - 0.5, 1), np.where(large, b, 0)
    here, there = (z**-2 / 24 - z**-4 * (7 / 960) for z in (y, y + step))  # ψ(z + 1/2) - log(z)
    series = here - there - np.log1p(step / y)
    return cast(np.where(large, series, digamma(a) - digamma(a + b)), dtype)


def _beta_vjp(g: Value, out: Value, a: Value, b: Value) -> Value:
    # Where a + b is 0, -1, -2..., out * ψ(a + b) is 0 * inf. There use Γ(a) Γ(b) / Γ(a + b).
    pole = (out == 0) & (a + b <= 0)
    usual = out * _betaln_slope(np.where(pole, 1, a), np.where(pole, 1, b), out.dtype)
    a, b = (np.where(pole, cast(x, out.dtype), 1) for x in (a, b))
    through_sum = _rgamma_vjp(ufuncs.gamma(a) * ufuncs.gamma(b), ufuncs.rgamma(a + b), a + b)
    return g * np.where(pole, out * digamma(a) + through_sum, usual)


def gamma_log_density(x: Value, a: Value) -> Value:
    return ufuncs.xlogy(a - 1, x) - x - ufuncs.gammaln(a)


def beta_log_density(x: Value, a: Value, b: Value) -> Value:
    return ufuncs.xlogy(a - 1, x) + ufuncs.xlog1py(b - 1, -x) - ufuncs.betaln(a, b)


def normal_log_density(x: Value) -> Value:
    return -x * x / 2 - math.log(ROOT_2PI)


def student_log_density(x: Value, df: Value) -> Value:
    normal = np.isinf(df)
    df = np.where(normal, 1, df)
    student = -(df + 1) / 2 * np.log1p(x * x / df) - np.log(df) / 2 - ufuncs.betaln(df / 2, 0.5)
    return np.where(normal, normal_log_density(x), student)


def _density(log_density: Function, x: Value, *shapes: Value, like: Value) -> Value:
    """The slope of a distribution function, which has levelled off at infinity."""
    x, *others = _doubles(x, *shapes)
    level = np.isinf(x)
    density = np.exp(log_density(np.where(level, 0.5, x), *others))
    return cast(np.where(level, 0, density), like.dtype)


rule(ufuncs.gamma, lambda g, out, x: g * out * digamma(x))
rule(ufuncs.gammaln, lambda g, _out, x: g * digamma(x))
rule(ufuncs.rgamma, _rgamma_vjp)
rule(ufuncs.gammasgn, zero)
rule(digamma, lambda g, _out, x: g * _trigamma(x))
rule(
    hurwitz_zeta,
    missing("zeta(s, q) in s, or of polygamma(n, x) in n"),
    lambda g, _out, s, q: -g * s * hurwitz_zeta(s + 1.0, q),
)
rule(ufuncs.beta, *symmetric(_beta_vjp))
rule(ufuncs.betaln, *symmetric(lambda g, _out, a, b: g * _betaln_slope(a, b, _out.dtype)))
rule(
    ufuncs.gammainc,
    missing("gammainc(a, x) in a, or of the cdf of gamma or chi2 in its shape"),
    lambda g, out, a, x: g * _density(gamma_log_density, x, a, like=out),
)
rule(
    ufuncs.gammaincc,
    missing("gammaincc(a, x) in a"),
    lambda g, out, a, x: -g * _density(gamma_log_density, x, a, like=out),
)
rule(
    ufuncs.betainc,
    missing("betainc(a, b, x) or beta.cdf in a"),
    missing("betainc(a, b, x) or beta.cdf in b"),
    lambda g, out, a, b, x: g * _density(beta_log_density, x, a, b, like=out),
)
rule(
    ufuncs.stdtr,
    missing("stdtr(df, x), t.cdf or t.logcdf in df"),
    lambda g, out, df, x: g * _density(student_log_density, x, df, like=out),
)


# The normal distribution


def _log_ndtr_vjp(g: Value, _out: Value, x: Value) -> Value:
    # Far to the left the two logarithms cancel. There φ/Φ = t + 1/(t + 2/(t + ...)) with t = -x.
    x = cast(x, np.promote_types(x.dtype, np.float64))
    far = np.real(x) < -10
    t = fraction = np.where(far, -x, 10)
    for k in range(12, 0, -1):
        fraction = t + k / fraction
    near = np.where(far, 0, x)
    ratio = np.exp(normal_log_density(near) - ufuncs.log_ndtr(near))
    return g * cast(np.where(far, fraction, ratio), _out.dtype)


rule(ufuncs.erf, lambda g, _out, x: g * np.exp(-x * x) * (2 / ROOT_PI))
rule(ufuncs.erfc, lambda g, _out, x: g * np.exp(-x * x) * (-2 / ROOT_PI))
rule(ufuncs.erfinv, lambda g, out, _x: g * np.exp(out * out) * (ROOT_PI / 2))
rule(ufuncs.erfcinv, lambda g, out, _x: g * np.exp(out * out) * (-ROOT_PI / 2))
rule(ufuncs.ndtr, lambda g, _out, x: g * np.exp(normal_log_density(x)))
rule(ufuncs.ndtri, lambda g, out, _x: g * np.exp(-normal_log_density(out)))
rule(ufuncs.log_ndtr, _log_ndtr_vjp)


# Logits and entropies


def _ratio(x: Value, y: Value) -> Value:
    """x / y, and 0 for 0 / 0. A wider guard would spoil the mixed derivative at x = 0."""
    return x / np.where((x == 0) & (y == 0), 1, y)


rule(ufuncs.expit, lambda g, out, x: g * out * ufuncs.expit(-x))  # 1 - out would cancel
rule(ufuncs.logit, lambda g, _out, x: g / (x * (1 - x)))
rule(ufuncs.log_expit, lambda g, _out, x: g * ufuncs.expit(-x))
rule(ufuncs.entr, lambda g, _out, x: -g * (np.log(x) + 1))
rule(
    ufuncs.xlogy,
    lambda g, _out, _x, y: g * np.log(cast(y, _out.dtype)),
    lambda g, _out, x, y: g * _ratio(x, y),
)
rule(
    ufuncs.xlog1py,
    lambda g, _out, _x, y: g * np.log1p(cast(y, _out.dtype)),
    lambda g, _out, x, y: g * _ratio(x, 1 + cast(y, _out.dtype)),
)
rule(
    ufuncs.rel_entr,
    lambda g, _out, x, y: g * (np.log(x) - np.log(cast(y, _out.dtype)) + 1),
    lambda g, _out, x, y: -g * _ratio(x, y),
)


# Bessel functions: the slope of each comes from the two neighbouring orders.


def _neighbours(bessel: Function, v: Value, x: Value, sign: int) -> Value:
    v = cast(v, np.float64)  # an unsigned 0 - 1 would wrap round
    return (bessel(v - 1, x) + sign * bessel(v + 1, x)) / 2


def _bessel_vjp(bessel: Function, sign: int) -> Function:
    return lambda g, _out, v, x: g * cast(_neighbours(bessel, v, x, sign), _out.dtype)


def _ive_vjp(g: Value, out: Value, v: Value, x: Value) -> Value:
    if np.iscomplexobj(x):  # it is iv times exp(-|Re x|), and that has no complex derivative
        return g * _neighbours(ufuncs.ive, v, x, 1) - np.real(g * out) * np.sign(np.real(x))
    v, x = _doubles(v, x)
    far = abs(x) > 100 + 5 * v * v
    small, large = np.where(far, 1, x), np.where(far, x, np.inf)
    near = _neighbours(ufuncs.ive, v, small, 1) - np.sign(small) * ufuncs.ive(v, small)
    # Far out those cancel. There ive is a series, whose term k is a multiple of x ** -(k + 1/2).
    term, total, weighted = 1.0, 1.0, 0.5
    for k in range(1, 10):
        term = term * ((k - 0.5) ** 2 - v * v) / (2 * k) / abs(large)
        total, weighted = total + term, weighted + (k + 0.5) * term
    return g * cast(np.where(far, -out / large * weighted / total, near), out.dtype)


_jv_vjp, _yv_vjp = _bessel_vjp(ufuncs.jv, -1), _bessel_vjp(ufuncs.yv, -1)
_iv_vjp = _bessel_vjp(ufuncs.iv, 1)
_in_order = missing("a Bessel function in its order")

rule(ufuncs.jv, _in_order, _jv_vjp)
rule(ufuncs.j0, lambda g, _out, x: -g * ufuncs.j1(x))
rule(ufuncs.j1, lambda g, out, x: _jv_vjp(g, out, 1, x))
rule(ufuncs.yv, _in_order, _yv_vjp)
rule(ufuncs.yn, _in_order, lambda g, out, n, x: _yv_vjp(g, out, np.trunc(n), x))  # as yn does
rule(ufuncs.y0, lambda g, _out, x: -g * ufuncs.y1(x))
rule(ufuncs.y1, lambda g, out, x: _yv_vjp(g, out, 1, x))
rule(ufuncs.iv, _in_order, _iv_vjp)
rule(ufuncs.i0, lambda g, _out, x: g * ufuncs.i1(x))
rule(ufuncs.i1, lambda g, out, x: _iv_vjp(g, out, 1, x))
rule(ufuncs.ive, _in_order, _ive_vjp)
rule(ufuncs.i0e, lambda g, out, x: _ive_vjp(g, out, 0, x))
rule(ufuncs.i1e, lambda g, out, x: _ive_vjp(g, out, 1, x))
