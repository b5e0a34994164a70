"""Arrays that bring a meaning of their own: labels, units, masks.

On plain arrays `x * series` is a series, which goes on to pair entries by label and to skip NaN. A
tensor cannot follow that. So beside a tensor, such an array gets the turn that NumPy's protocols
promise it, or is refused if we know of a way to plain numbers.
"""

from typing import Any

import numpy as np

from ..core import Box
from ..messages.exits import refusal

# A method or attribute that marks such a type, and what gives its plain numbers.
_WAYS_OUT = {"to_numpy": ".to_numpy()", "to_value": ".to_value(unit)"}


def is_foreign(kind: type, protocol: str = "__array_ufunc__") -> bool:
    """Does that type have its own idea of what NumPy's calls mean?"""
    numpys = getattr(np.ndarray, protocol)
    hook = getattr(kind, protocol, numpys)
    return hook is not numpys and hook is not None and not issubclass(kind, Box)


def is_sparse(x: Any) -> bool:
    return hasattr(type(x), "tocoo")


def answers_operators(x: Any) -> bool:
    """Would an ndarray leave `a * x` to it, as it does to a sparse matrix or a unit?"""
    kind = type(x)
    outranks = hasattr(kind, "__array_priority__") and not hasattr(kind, "__array__")
    return outranks or is_sparse(x) or getattr(kind, "__array_ufunc__", ...) is None


class RefusingPandas(int):
    """pandas compares an operand's priority first. If it only lost, `series += t` would crash."""

    def __gt__(self, other: int) -> bool:
        raise _refused("pandas object", ".to_numpy()")


def leave_to(kind: type) -> Any:
    """What a call gives that has a foreign array beside a tensor."""
    for mark, way in _WAYS_OUT.items():
        if hasattr(kind, mark):
            raise _refused(kind.__name__, way)
    return NotImplemented


def check_plain(x: Any) -> None:
    """Refuse a foreign array where a tensor would take its place, as a transform's argument."""
    if is_foreign(type(x)):
        leave_to(type(x))  # which raises if it knows a better way
        raise _refused(type(x).__name__, "np.asarray")


def _refused(name: str, way: str) -> TypeError:
    message = (
        f"A {name} computes in its own way, such as by labels or with units, and a tensor "
        f"cannot follow that. Pass its plain numbers, with {way}."
    )
    return refusal(TypeError(message))
