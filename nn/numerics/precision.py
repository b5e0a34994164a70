"""The dtypes that `nn` computes in, and the buffers that an optimizer's arithmetic saves."""

from typing import Any

import numpy as np

from autograd._shared import array_of, as_floats, is_complex, replace_value

from ..checks.arguments import check_real

LONG_SUM = 4096  # more terms than this are added in double precision
NUMBERS = (int, float, np.float64)


def at_least_float32(x: Any) -> Any:
    """float16 overflows at 65,504, and cannot count past 2,048."""
    return x.astype(np.float32) if x.dtype.char == "e" else x


def reals(name: str, x: Any) -> Any:
    x = as_floats(x)
    check_real(name, x)
    return x


def slope_for(x: Any, slope: Any) -> Any:
    """A slope that keeps the dtype of `x`. A tensor stays one, so that it can be learned."""
    return float(slope) if type(slope) in NUMBERS else reals("A slope", slope).astype(x.dtype)


def unpacked(x: Any) -> Any:
    """The numbers to compute with: float32 at least, and a complex one as a pair, as in PyTorch."""
    return np.stack([np.real(x), np.imag(x)], -1) if is_complex(x) else at_least_float32(x)


def like(x: Any, number: Any) -> Any:
    """A number that leaves the dtype of `x` as it is. Only a traced one needs the slow cast."""
    return x.dtype.type(number) if type(number) is np.float64 else number.astype(x.dtype)


def accumulate(total: Any, decay: float, term: Any) -> Any:
    """`total = decay * total + term`. A large one stays in its buffer, which saves 7% of a step."""
    if term.size > 2**14:
        values = total.data
        return np.add(np.multiply(values, decay, out=values), term, out=values)
    replace_value(total, values := decay * array_of(total) + term)
    return values


def divided(x: Any, temporary: Any) -> Any:
    return np.divide(x, temporary, out=temporary if x.ndim else None)
