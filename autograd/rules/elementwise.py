"""The derivatives of NumPy's elementwise functions. The walk undoes their broadcasting.

A parameter such as `_x` promises that the rule reads only its shape and dtype: see ops/lean.py.

For complex numbers, `g` is such that the loss changes by the real part of `g * dz`. So a function
that has a complex derivative has the textbook's rule, with no conjugates.
"""

import math
import operator

import numpy as np

from ..core import Function, Value
from ..ops.operands import cast
from ..ops.table import NUMPY, Elementwise, implements, rule
from ..ops.unused import Dropping
from .kinks import past_kink
from .masks import Choosing, where_nonzero

LN2, LN10 = math.log(2), math.log(10)  # Python floats, which leave float32 as it is


def zero(g: Value, *_: Value) -> Value:
    """The rule for an operand that has no slope."""
    return np.zeros(g.shape, g.dtype)


def symmetric(vjp: Function) -> tuple[Function, Function]:
    """Both rules of a function with f(x, y) == f(y, x), from the rule for `x`."""
    return vjp, lambda g, out, x, y: vjp(g, out, y, x)


# On scalars an operator is ten times as fast as its ufunc.
add = rule(np.add, lambda g, _out, _x, _y: g, lambda g, _out, _x, _y: g, forward=operator.add)
subtract = rule(
    np.subtract, lambda g, _out, _x, _y: g, lambda g, _out, _x, _y: -g, forward=operator.sub
)
multiply = rule(
    np.multiply, lambda g, _out, _x, y: g * y, lambda g, _out, x, _y: g * x, forward=operator.mul
)
divide = rule(
    np.divide,
    lambda g, _out, _x, y: g / y,
    lambda g, out, _x, y: -g * out / y,  # -g*x/y**2 would underflow for tiny y
    forward=operator.truediv,
)
negative = rule(np.negative, lambda g, _out, _x: -g, forward=operator.neg)
rule(np.positive, lambda g, _out, _x: g)
rule(np.conjugate, lambda g, _out, _x: conj(g))
rule(np.absolute, lambda g, _out, x: past_kink(g * conj(np.sign(x)), g, x, lambda: x == 0))
rule(np.fabs, lambda g, _out, x: past_kink(g * np.sign(x), g, x, lambda: x == 0))
real = Elementwise(np.real, lambda g, _out, _z: g)
imag = Elementwise(np.imag, lambda g, _out, _z: g * -1j)  # `1j * g` may be a bare complex
rule(np.reciprocal, lambda g, out, _x: -g * out * out)
rule(np.square, lambda g, _out, x: g * 2 * x)
rule(np.sqrt, lambda g, out, _x: g / (2 * out))
rule(np.cbrt, lambda g, out, _x: g / (3 * out * out))

rule(np.exp, lambda g, out, _x: g * out)
rule(np.exp2, lambda g, out, _x: g * out * LN2)
rule(np.expm1, lambda g, _out, x: g * np.exp(x))  # out + 1 would cancel to 0 far below zero
rule(np.log, lambda g, _out, x: g / x)
rule(np.log2, lambda g, _out, x: g / x / LN2)
rule(np.log10, lambda g, _out, x: g / x / LN10)
rule(np.log1p, lambda g, _out, x: g / (1 + x))
# exp(x - out) would lose a tie between huge values.
rule(np.logaddexp, *symmetric(lambda g, _out, x, y: g * np.exp(-np.logaddexp(0, gap(y, x)))))
rule(np.logaddexp2, *symmetric(lambda g, _out, x, y: g * np.exp2(-np.logaddexp2(0, gap(y, x)))))

rule(np.sin, lambda g, _out, x: g * np.cos(x))
rule(np.cos, lambda g, _out, x: -g * np.sin(x))
rule(np.tan, lambda g, out, _x: g * (1 + out * out))
# On a branch cut, only `out` shows which of the two complex roots is meant.
rule(np.arcsin, lambda g, out, x: g / (np.cos(out) if is_complex(x) else _other_leg(x)))
rule(np.arccos, lambda g, out, x: -g / (np.sin(out) if is_complex(x) else _other_leg(x)))
rule(np.arctan, lambda g, _out, x: g / (1 + x * x))
rule(np.sinh, lambda g, _out, x: g * np.cosh(x))
rule(np.cosh, lambda g, _out, x: g * np.sinh(x))
rule(np.tanh, lambda g, out, _x: g * (1.0 - out * out))
rule(np.arcsinh, lambda g, out, x: g / (np.cosh(out) if is_complex(x) else np.hypot(x, 1)))
rule(np.arccosh, lambda g, out, _x: g / np.sinh(out))
rule(np.arctanh, lambda g, _out, x: g / ((1 - x) * (1 + x)))
rule(np.deg2rad, lambda g, _out, _x: np.deg2rad(g))
rule(np.radians, lambda g, _out, _x: np.deg2rad(g))
rule(np.rad2deg, lambda g, _out, _x: np.rad2deg(g))
rule(np.degrees, lambda g, _out, _x: np.rad2deg(g))
rule(
    np.arctan2,
    lambda g, _out, y, x: g * (x / np.hypot(x, y)) / np.hypot(x, y),
    lambda g, _out, y, x: -g * (y / np.hypot(x, y)) / np.hypot(x, y),
)


def _hypot_vjp(g: Value, out: Value, x: Value, _y: Value) -> Value:
    slope = x / np.where(out == 0, np.inf, out)  # at the kink, 0 with derivatives of 0
    return past_kink(g * slope, g, x, lambda: out == 0)


rule(np.hypot, *symmetric(_hypot_vjp))

remainder = rule(np.remainder, lambda g, _out, _x, _y: g, lambda g, _out, x, y: -g * (x // y))
rule(np.fmod, lambda g, _out, _x, _y: g, lambda g, out, x, y: -g * np.rint((x - out) / y))
rule(np.ldexp, lambda g, _out, _x, n: np.ldexp(g, n), None)
rule(
    np.copysign,
    lambda g, out, x, _y: past_kink(g * np.sign(x) * np.sign(out), g, x, lambda: x == 0),
    zero,
)
rule(np.nextafter, lambda g, _out, _x, _y: g, zero)
rule(np.heaviside, zero, lambda g, _out, x, _at_zero: np.where(x == 0, g, 0))


def _logistic(x: Value) -> Value:
    if is_complex(x):
        return 1 / (1 + np.exp(-x))
    small = np.exp(-abs(x))  # which cannot overflow
    return np.maximum(small, x >= 0) / (1 + small)  # over that: 1 above zero, and exp(x) below


relu = Elementwise(
    lambda x: np.maximum(x, 0), lambda g, out, _x: where_nonzero(out, g), name="relu"
)
sigmoid: Elementwise = Elementwise(
    _logistic,
    lambda g, out, x: g * out * sigmoid(-x),  # 1 - out would cancel to 0 far above zero
    name="sigmoid",
)


def nonzero(x: Value) -> Value:
    """`x` with 1 in place of 0, so that a division or a logarithm meets no 0."""
    return np.where(x == 0, 1, x)


def nan_where(singular: Value, g: Value) -> Value:
    """A product, so that its derivatives are NaN too: np.where would make them a plausible 0."""
    return g * np.where(singular, np.nan, np.ones((), g.dtype))


def is_complex(x: Value) -> bool:
    return bool(x.dtype.kind == "c")


def conj(x: Value) -> Value:
    """The conjugate, at no cost for real numbers."""
    return np.conjugate(x) if is_complex(x) else x


def gap(x: Value, y: Value) -> Value:
    """`x - y`, but 0 between equal infinities, which tie as equal numbers do."""
    tie = np.isinf(x) & (x == y)
    zeros = np.zeros((), np.result_type(x, y))  # a bare 0 beside a bare number would be float64
    return np.where(tie, zeros, x) - np.where(tie, zeros, y)


def _other_leg(x: Value) -> Value:
    return np.sqrt((1 - x) * (1 + x))  # 1 - x*x would cancel near 1


# `x` itself, with a derivative of NaN at the `singular` entries. A rule that takes a shortcut at a
# singular point marks with it what the shortcut relies on, so that higher orders are not misled.
undefined_where = Elementwise(
    lambda x, singular: np.where(singular, x, x),  # broadcast, as its gradient is
    lambda g, _out, _x, singular: np.where(singular, np.nan, g),
    None,
    name="undefined_where",
)


def _power_base(g: Value, _out: Value, x: Value, y: Value) -> Value:
    if type(y) in (int, float):
        return zero(g) if y == 0 else g * y * (x if y == 2 else x ** (y - 1))
    y = cast(y, _out.dtype)  # an unsigned 0 - 1 would wrap round
    # Avoid 0 * inf at 0**0, and only there: a wider guard would spoil the mixed derivative.
    both_zero = (x == 0) & (y == 0)
    return g * undefined_where(y, both_zero) * x ** np.where(both_zero, 0, y - 1)


def _times_logs(x: Value, y: Value, logs: int) -> Value:
    """x**y * log(x)**logs, which is 0 wherever the power is: the logarithm grows more slowly."""
    powers = x**y
    return powers * np.log(np.where(powers == 0, 1, x)) ** logs if logs else powers


def _times_logs_base(g: Value, _out: Value, x: Value, y: Value, logs: int) -> Value:
    slope = y * _power_log(x, y - 1, logs=logs)
    return g * (slope + logs * _power_log(x, y - 1, logs=logs - 1) if logs else slope)


def _power_exponent(g: Value, out: Value, x: Value, y: Value, logs: int = 0) -> Value:
    if type(x) in (int, float) and x > 0:
        return g * out * math.log(x)
    return g * _power_log(cast(x, out.dtype), cast(y, out.dtype), logs=logs + 1)


_power_log = Elementwise(_times_logs, _times_logs_base, _power_exponent, name="power_log")
power = rule(np.power, _power_base, _power_exponent, forward=operator.pow)

NUMPY[np.maximum] = Choosing(np.maximum, operator.lt)
NUMPY[np.minimum] = Choosing(np.minimum, operator.gt)
NUMPY[np.fmax] = Choosing(np.fmax, lambda x, y: x != np.fmax(x, y))  # a NaN always loses
NUMPY[np.fmin] = Choosing(np.fmin, lambda x, y: x != np.fmin(x, y))

_where = Dropping(
    np.where,
    None,
    lambda g, _out, condition, _x, _y: np.where(condition, g, False),  # a mask stays boolean
    lambda g, _out, condition, _x, _y: np.where(condition, False, g),
)
implements(np.where)(lambda condition, *xy: _where(condition, *xy) if xy else np.nonzero(condition))
