"""Which kinds of number `nn` takes, and the precision that it computes them in."""

from typing import Any

import numpy as np

LONG_SUM = 4096  # more terms than this are added in double precision


def is_float(x: Any) -> bool:
    """Real or complex: can it have a gradient?"""
    return x.dtype.kind in "fc"


def is_complex(x: Any) -> bool:
    return x.dtype.kind == "c"  # type: ignore[no-any-return]


def floats(x: Any) -> Any:
    x = x if hasattr(x, "__array_function__") else np.asarray(x)
    return x if is_float(x) else x * 1.0


def check_real(name: str, *arrays: Any) -> None:
    for x in arrays:
        if is_complex(x):
            raise TypeError(f"{name} takes real numbers, not complex. Give z.real or abs(z).")


def widened(x: Any) -> Any:
    """float16 as float32, since it overflows at 65,504 and cannot count past 2,048."""
    return x.astype(np.float32) if x.dtype == np.float16 else x
