"""The dtypes that `nn` computes in."""

from typing import Any

import numpy as np

from autograd._shared import as_floats, is_complex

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


def packed(pairs: Any, like: Any) -> Any:
    """The way back from `unpacked`."""
    return pairs[..., 0] + 1j * pairs[..., 1] if is_complex(like) else pairs
