"""An optimizer's arithmetic: the dtypes that it works in, and the buffers that it saves."""

from collections.abc import Callable
from typing import Any

import numpy as np

from autograd import Tensor
from autograd._shared import array_of, is_complex, replace_value

from .dtypes import at_least_float32


def unpacked(x: Any) -> Any:
    """The numbers to compute with: float32 at least, and a complex one as a pair, as in PyTorch."""
    return np.stack([np.real(x), np.imag(x)], -1) if is_complex(x) else at_least_float32(x)


def zeros_for(p: Tensor, name: str) -> Tensor:
    return Tensor(unpacked(np.zeros(p.shape, p.dtype)), name=f"{p.name or 'p'}.{name}")


def update(p: Tensor, moved: Callable[..., Any], g: Any, *rest: Any) -> None:
    """Give `p` the value `moved(its array, g, *rest)`.

    Operations on tensors and the copy in `assign` would add a quarter to a small eager step.
    """
    values = array_of(p)
    if g.dtype.char in "fd":
        replace_value(p, moved(values, g, *rest))
    else:
        new = moved(unpacked(values), unpacked(g), *rest)
        p.assign(new[..., 0] + 1j * new[..., 1] if is_complex(p) else new)


def like(x: Any, number: Any) -> Any:
    """A number that leaves the dtype of `x` as it is. Only a traced one needs the slow cast."""
    return float(number) if type(number) is np.float64 else number.astype(x.dtype)


def decay_and_add(total: Tensor, decay: float, term: Any) -> Any:
    """`total = decay * total + term` in its own buffer: big temporaries are most of the cost."""
    values = total.data
    values *= decay
    values += term
    return values


def keep_freed_memory() -> None:
    """glibc hands freed memory back to the system, until it has seen one large block freed.

    Freeing this one saves a third of an eager step of 1,024 samples through three layers of 256.
    """
    np.empty(30 << 20, np.uint8)
