"""Where a call goes, to SciPy's code or to ours, and how ours reads and checks its arguments."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from ..core import Function, Op, Value, next_number
from ..ops.calls import note_call
from ..ops.operands import as_floats, cast, holds_boxes
from ..ops.tracing import opaque


def instead_of(theirs: Function, name: str | None = None) -> Callable[[Function], Function]:
    """Use the decorated function where there is a tensor, and SciPy's on plain data.

    The signature is SciPy's. Its hints on speed are dropped, so ours does not list them.
    """
    name, signature = name or theirs.__name__, inspect.signature(theirs)
    hints = signature.parameters.keys() & {"overwrite_a", "overwrite_b", "overwrite_x", "workers"}

    def decorate(ours: Function) -> Function:
        @functools.wraps(theirs)
        def call(*args: Any, **kwargs: Any) -> Any:
            if not holds_boxes([args, kwargs]):
                return theirs(*args, **kwargs)
            start = next_number()
            if hints:
                given = signature.bind(*args, **kwargs).arguments
                result = ours(**{key: x for key, x in given.items() if key not in hints})
            else:
                result = ours(*args, **kwargs)
            note_call(name, args, kwargs, start, result)
            return result

        call.__module__ = "autograd." + theirs.__module__.partition("._")[0]  # where pickle looks
        call.__qualname__ = name
        call.__doc__ = f"SciPy's `{name}`, with the same arguments; they may be tensors."
        if inspect.isfunction(ours) and ours.__doc__:
            call.__doc__ += f"\n\n{inspect.getdoc(ours)}"
        return call

    return decorate


def reals(x: Any, name: str) -> Value:
    x = as_floats(x)
    if np.iscomplexobj(x):
        raise TypeError(f"{name} is differentiated only at real arguments. Pass it real numbers.")
    return x


def doubles(x: Any, name: str = "A distribution") -> Value:
    """SciPy's distributions and distances answer in float64, whatever they are given."""
    return cast(reals(x, name), np.float64)


def _require(holds: Value, message: str) -> Value:
    if not holds:
        raise ValueError(message)
    return holds


_checked = Op(opaque(_require, pure=False), None)


def require(condition: Value, message: str) -> None:
    """Raise where SciPy would. It is an operation, so compiled and mapped calls check too."""
    _checked(np.all(condition), message=message)
