"""Functions of each element."""

import math
from typing import Any

import numpy as np

from ..core import Value
from ..ops.copies import freeze
from ..ops.operands import as_operand, cast
from ..ops.table import implements
from ..rules.elementwise import imag, is_complex, real
from ..rules.shape import or_scalar
from ..rules.steps import on_values, with_value
from .curves import horner

implements(np.real)(lambda val: real(val) if is_complex(val) else val)
implements(np.imag)(lambda val: imag(val) if is_complex(val) else np.zeros_like(val))
implements(np.divmod)(lambda x, y: (np.floor_divide(x, y), np.remainder(x, y)))


@implements(np.angle)
def angle(z: Value, deg: bool = False) -> Value:
    radians = np.arctan2(np.imag(z), np.real(z))
    return radians * (180 / math.pi) if deg else radians


@implements(np.real_if_close)
def real_if_close(a: Value, tol: float = 100) -> Value:
    a = a if a.ndim else a[...]  # NumPy makes a scalar an array
    if not is_complex(a):
        return a
    limit = tol * np.finfo(a.dtype).eps if tol > 1 else tol
    return np.real(a) if np.all(abs(np.imag(a)) < limit) else a


@implements(np.float_power)
def float_power(x: Value, y: Value) -> Value:
    x, y = as_operand(x), as_operand(y)
    dtype = np.result_type(x, y, np.float64)
    return cast(x, dtype) ** cast(y, dtype)


@implements(np.modf)
def modf(x: Value) -> tuple[Value, Value]:
    fraction = with_value(x, on_values(np.modf)(x)[0])
    return fraction, np.trunc(cast(x, fraction.dtype))


@implements(np.frexp)
def frexp(x: Value) -> tuple[Value, Value]:
    exponent = on_values(np.frexp)(x)[1]
    return np.ldexp(x, -exponent), exponent


@implements(np.clip)
def clip(
    a: Value, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None
) -> Any:
    if (a_min is not None and min is not None) or (a_max is not None and max is not None):
        raise ValueError("np.clip got a bound twice. Give a_min and a_max, or min and max.")
    a = as_operand(a)
    low = min if a_min is None else a_min
    high = max if a_max is None else a_max
    raised = np.copy(a) if low is None else np.maximum(a, low)
    return raised if high is None else np.minimum(raised, high)


@implements(np.select)
def select(condlist: Any, choicelist: Any, default: Value = 0) -> Value:
    # NumPy judges the lists and promotes the choices all together, on stand-ins of one element.
    dtype = np.select(
        [np.zeros((), as_operand(condition).dtype) for condition in condlist],
        [_blank(choice) for choice in choicelist],
        _blank(default),
    ).dtype
    result = cast(default, dtype)
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        result = np.where(condition, cast(choice, dtype), result)
    return result


def _blank(x: Value) -> Value:
    """A zero that promotes as `x` does. A Python number yields to any array's precision."""
    return type(x)() if type(x) in (int, float, complex) else np.zeros((), as_operand(x).dtype)


@implements(np.nan_to_num)
def nan_to_num(x: Value, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Value:
    replaced = on_values(np.nan_to_num)(
        x, nan=freeze(nan), posinf=freeze(posinf), neginf=freeze(neginf)
    )
    if is_complex(x):  # each part is replaced alone
        return with_value(np.nan_to_num(real(x)) + 1j * np.nan_to_num(imag(x)), replaced)
    return or_scalar(np.where(np.isfinite(x), x, replaced))


@implements(np.sinc)
def sinc(x: Value) -> Value:
    # Near 0 the derivatives of sin(z)/z cancel badly, and those of its series do not.
    z = math.pi * x
    near = abs(z) < 0.5
    terms = [(-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(10))]
    far = np.where(near, 1, z)
    series = horner(terms, np.where(near, z, 0) ** 2)
    return or_scalar(np.where(near, series, np.sin(far) / far))
