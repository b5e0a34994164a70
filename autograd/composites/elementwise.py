"""Functions of each element, and curves through given points."""

import math
from typing import Any

import numpy as np

from ..arrays import StandIn, as_floats, as_operand, cast
from ..core import Value
from ..table import implements
from ..rules.reduce import as_dtype
from ..rules.steps import value_of

implements(np.real)(lambda val: np.copy(val))
implements(np.imag)(lambda val: np.zeros_like(val))
implements(np.float_power)(lambda x, y: cast(x, np.float64) ** cast(y, np.float64))
implements(np.divmod)(lambda x, y: (np.floor_divide(x, y), np.remainder(x, y)))
implements(np.modf)(lambda x: (x - np.trunc(x), np.trunc(x)))


@implements(np.frexp)
def frexp(x: Value) -> tuple[Value, Value]:
    exponent = np.frexp(value_of(x))[1]
    return np.ldexp(x, -exponent), exponent


@implements(np.clip)
def clip(
    a: Value, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None
) -> Any:
    if (a_min is not None and min is not None) or (a_max is not None and max is not None):
        raise ValueError("np.clip got a bound twice. Give a_min and a_max, or min and max.")
    for ufunc, bound in zip(
        [np.maximum] * 2 + [np.minimum] * 2, [a_min, min, a_max, max], strict=True
    ):
        a = a if bound is None else ufunc(a, bound)
    return np.copy(a) if a_min is a_max is min is max is None else a


@implements(np.select)
def select(condlist: Any, choicelist: Any, default: Value = 0) -> Value:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = np.where(condition, choice, default)
    return default


@implements(np.nan_to_num)
def nan_to_num(x: Value, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Value:
    replaced = np.nan_to_num(value_of(x), nan=nan, posinf=posinf, neginf=neginf)
    return np.where(np.isfinite(x), x, replaced)


@implements(np.sinc)
def sinc(x: Value) -> Value:
    # Near 0 the derivatives of sin(z)/z cancel badly, and those of its series do not.
    z = math.pi * x
    near = abs(z) < 0.5
    terms = [(-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(10))]
    far = np.where(near, 1, z)
    return np.where(near, _horner(terms, np.where(near, z, 0) ** 2), np.sin(far) / far)


def _horner(coefficients: Any, x: Value) -> Value:
    total = np.zeros_like(x)
    for coefficient in coefficients:
        total = total * x + coefficient
    return total


@implements(np.polyval)
def polyval(p: Any, x: Value) -> Value:
    return _horner(p, as_operand(x))


@implements(np.linspace)
def linspace(
    start: Value,
    stop: Value,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
) -> Value:
    bare = int | float | StandIn  # as an array, a Python number would widen float32
    start, stop = (x if isinstance(x, bare) else as_operand(x) for x in (start, stop))
    span = (stop - start) * 1.0
    t, step = np.linspace(0, 1, num, endpoint, retstep=True, dtype=span.dtype)
    t = t.reshape((num,) + (1,) * span.ndim)
    points = np.moveaxis(np.where(t == 1, stop, start + t * span), 0, axis)
    if dtype is not None and np.dtype(dtype).kind != "f":
        points = np.floor(points)
    points = as_dtype(points, dtype)
    return (points, span * float(step)) if retstep else points


@implements(np.interp)
def interp(x: Value, xp: Value, fp: Value, left: Value = None, right: Value = None) -> Value:
    x, xp, fp = map(as_floats, (x, xp, fp))
    if xp.ndim != 1 or xp.shape != fp.shape or not xp.size:
        raise ValueError(f"np.interp needs xp and fp of one length, not {xp.shape} and {fp.shape}.")
    below, above = x < xp[0], x > xp[-1]
    i = np.clip(np.searchsorted(xp, x, "right") - 1, 0, max(len(xp) - 2, 0))
    j = np.minimum(i + 1, len(xp) - 1)
    x0, x1, y0, y1 = (  # `compile` would not see the traced index in a[k] on a plain array
        np.take_along_axis(a, np.ravel(k), 0).reshape(x.shape) for a in (xp, fp) for k in (i, j)
    )
    t = np.where(below | above, 0, x - x0) / np.where(x1 == x0, 1, x1 - x0)
    inside = y0 + np.where(x1 == x0, 1, t) * (y1 - y0)
    left, right = fp[0] if left is None else left, fp[-1] if right is None else right
    return np.where(below, left, np.where(above, right, inside))
