"""The table of NumPy calls that tensors support."""

from __future__ import annotations

from collections.abc import Callable

from .core import Function, Op

# What each NumPy function or ufunc does when one of its arguments is a tensor.
NUMPY: dict[Function, Function] = {}


def implements(*functions: Function) -> Callable[[Function], Function]:
    """Enter the decorated function in the table; its parameters bear NumPy's names."""

    def register(implementation: Function) -> Function:
        NUMPY.update(dict.fromkeys(functions, implementation))
        return implementation

    return register


def rule(function: Function, *vjps: Function | None, forward: Function | None = None) -> Op:
    """Make a NumPy function an operation, and enter it in the table."""
    op = NUMPY[function] = Op(forward or function, *vjps, name=function.__name__)
    return op
