"""A program is a list of variables, each made once by one call on earlier ones."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np


class TraceError(RuntimeError):
    """The function does something that a replay could not repeat."""


# Python's operators, with the sign and the ufunc of each.
OPERATORS: dict[Any, tuple[str, np.ufunc]] = {
    operator.add: ("+", np.add),
    operator.sub: ("-", np.subtract),
    operator.mul: ("*", np.multiply),
    operator.truediv: ("/", np.divide),
    operator.floordiv: ("//", np.floor_divide),
    operator.mod: ("%", np.remainder),
    operator.pow: ("**", np.power),
    operator.matmul: ("@", np.matmul),
    operator.and_: ("&", np.bitwise_and),
    operator.or_: ("|", np.bitwise_or),
    operator.xor: ("^", np.bitwise_xor),
    operator.lt: ("<", np.less),
    operator.le: ("<=", np.less_equal),
    operator.gt: (">", np.greater),
    operator.ge: (">=", np.greater_equal),
    operator.eq: ("==", np.equal),
    operator.ne: ("!=", np.not_equal),
    operator.neg: ("-", np.negative),
    operator.invert: ("~", np.invert),
}


@dataclass(eq=False, slots=True)
class Var:
    """An input, a constant, or the result of `function`, where a string names a method."""

    shape: tuple[int, ...]
    dtype: Any
    is_array: bool
    function: Any = None
    args: tuple[Any, ...] = ()  # these hold variables, at any depth
    kwargs: dict[str, Any] = field(default_factory=dict)
    operands: Sequence[Var] = ()
    constant: Any = None
    name: str | None = None
    phase: str = "forward"
    fresh: bool = False  # a new buffer, which shares memory with no operand
    pure: bool = True
    guard: tuple[Any, str] | None = None  # the shapes that it must give, and the user's line

    @property
    def nbytes(self) -> int:
        return int(np.prod(self.shape)) * self.dtype.itemsize if self.shape else 0

    @property
    def ufunc(self) -> Any:
        """The ufunc that computes it element by element, and so could do it in place."""
        ufunc = OPERATORS[self.function][1] if self.function in OPERATORS else self.function
        simple = isinstance(ufunc, np.ufunc) and not (ufunc.signature or self.kwargs)
        # `x ** 2` takes shortcuts that np.power does not.
        return ufunc if simple and self.shape and self.function is not operator.pow else None


def nested(function: Callable[[Any], Any], x: Any) -> Any:
    """`x` with `function` applied to everything inside its tuples, lists, dicts and slices."""
    kind = type(x)
    if kind is tuple or kind is list:
        return kind([nested(function, item) for item in x])
    if kind is dict:
        return {key: nested(function, item) for key, item in x.items()}
    if kind is slice:
        return slice(*nested(function, (x.start, x.stop, x.step)))
    return function(x)


def key_of(x: Any, number: Callable[[Var], Any]) -> Any:
    """A hashable form of some arguments, equal only where they mean the same."""
    if isinstance(x, Var):
        return number(x)
    if isinstance(x, tuple | list):
        return type(x), *[key_of(item, number) for item in x]
    if isinstance(x, dict):
        return dict, *[(key, key_of(item, number)) for key, item in x.items()]
    if isinstance(x, slice):
        return slice, key_of((x.start, x.stop, x.step), number)
    if isinstance(x, int | float | str | range | np.generic | np.dtype):
        return type(x), repr(x)  # keeps 1, 1.0 and True apart, and 0.0 from -0.0
    return id(x)


def layout(value: Any) -> Any:
    """The shapes and dtypes of a result."""
    if isinstance(value, tuple | list):
        return [layout(item) for item in value]
    return getattr(value, "shape", ()), getattr(value, "dtype", type(value))
