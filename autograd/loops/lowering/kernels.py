"""`exp` and `tanh` as plain arithmetic, which the processor does for many entries at once.

Numba's own call the C library for one entry after another, far more slowly than NumPy computes.
With x = k log(2) + r, exp(x) is 2**k exp(r). A short Taylor series gives exp(r), and 2**k is a
matter of setting bits. Both functions are within 3 units of the last place.
"""

import math
import re
from typing import Any

import numpy as np

_LOG_2_HIGH = 355 / 512  # it has so few bits that its multiples are exact
_LOG_2_LOW = -2.1219444005469058e-4
_SOURCE = """
@jit(forceinline=True, fastmath={{"contract"}})
def split_{name}(x):
    shifted = {real}(x * {real}(1 / math.log(2)) + {real}({shift}))  # this rounds to a whole number
    k = shifted - {real}({shift})
    r = x - k * {real}({high}) - k * {real}({low})
    return {whole}(shifted.view({whole}) - {real}({shift}).view({whole})), r + r * r * ({series})

@jit(forceinline=True)
def power_of_two_{name}(k):
    return {whole}((k + {bias}) << {digits}).view({real})

@jit(forceinline=True)
def exp_{name}(x):
    limit = {real}({limit})
    k, rest = split_{name}(-limit if x < -limit else limit if x > limit else x)
    return ({real}(1) + rest) * power_of_two_{name}(k >> 1) * power_of_two_{name}(k - (k >> 1))

@jit(forceinline=True)
def tanh_{name}(x):
    k, rest = split_{name}({real}(40) if abs(x) > {real}(20) else abs(x) + abs(x))
    scale = power_of_two_{name}(k)
    expm1 = scale * rest + (scale - {real}(1))
    return math.copysign(expm1 / (expm1 + {real}(2)), x)
"""


def in_place_of_math(formula: str, dtype: Any) -> str:
    return re.sub(r"math\.(exp|tanh)\(", rf"\1_{dtype}(", formula) if dtype.kind == "f" else formula


def definitions(text: str) -> str:
    """The source of the functions that `text` calls."""
    dtypes = sorted(set(re.findall(r"(?:exp|tanh)_(float\d+)", text)))
    return "".join(_source(np.dtype(name)) for name in dtypes)


def _source(dtype: Any) -> str:
    real, limits = f"np.{dtype}", np.finfo(dtype)
    last = 13 if dtype == np.float64 else 7
    series = f"{real}(1 / {math.factorial(last)})"
    for n in range(last - 1, 1, -1):
        series = f"{real}(1 / {math.factorial(n)}) + r * ({series})"
    return _SOURCE.format(
        name=dtype,
        real=real,
        whole=f"np.int{limits.bits}",
        shift=1.5 * 2.0**limits.nmant,
        high=_LOG_2_HIGH,
        low=_LOG_2_LOW,
        series=series,
        bias=limits.maxexp - 1,
        digits=limits.nmant,
        limit=limits.maxexp,  # past overflow and underflow
    )
