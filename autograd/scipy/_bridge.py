"""Where a call goes, to SciPy's code or to ours, and how ours reads and checks its arguments."""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from ..core import Box, Function, Op, Value, next_number
from ..ops.calls import note_call
from ..ops.operands import as_floats
from ..ops.tracing import opaque


def names_of(module: ModuleType) -> Callable[[str], Any]:
    """A module's `__getattr__`, which finds in `module` whatever is not defined."""

    def find(name: str) -> Any:
        if name == "__path__":  # with it, Python would load SciPy's files again under our name
            raise AttributeError(name)
        return getattr(module, name)

    return find


def is_plain(x: Any) -> bool:
    if isinstance(x, list | tuple):
        return all(map(is_plain, x))
    return not isinstance(x, Box)


def instead_of(theirs: Function, name: str | None = None) -> Callable[[Function], Function]:
    """Use the decorated function where there is a tensor, and SciPy's on plain data."""

    def decorate(ours: Function) -> Function:
        @functools.wraps(ours)
        def call(*args: Any, **kwargs: Any) -> Any:
            if is_plain([*args, *kwargs.values()]):
                return theirs(*args, **kwargs)
            start = next_number()
            result = ours(*args, **kwargs)
            note_call(name or theirs.__name__, args, kwargs, start, result)
            return result

        call.__doc__ = f"SciPy's `{theirs.__name__}`, with the same arguments; they may be tensors."
        return call

    return decorate


def reals(x: Any, name: str) -> Value:
    x = as_floats(x)
    if np.iscomplexobj(x):
        raise TypeError(f"{name} is differentiated only at real arguments. Pass it real numbers.")
    return x


def nan_where(invalid: Value, x: Value) -> Value:
    """A product, so that the gradient is NaN too: np.where would make it a plausible 0."""
    return x * np.where(invalid, np.nan, 1).astype(x.dtype)


def _require(holds: Value, message: str) -> Value:
    if not holds:
        raise ValueError(message)
    return holds


_checked = Op(opaque(_require, pure=False), None)


def require(condition: Value, message: str) -> None:
    """Raise where SciPy would. It is an operation, so compiled and mapped calls check too."""
    _checked(np.all(condition), message=message)
