"""A program is a list of variables, each made once by one call on earlier ones."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..table import OPERATORS
from ..tree import is_atom, outline, tree_map


class TraceError(RuntimeError):
    """The function does something that a replay could not repeat."""


@dataclass(eq=False, repr=False, slots=True)
class Var:
    """An input, a constant, or the result of `function`, where a string names a method."""

    shape: tuple[int, ...]
    dtype: Any
    form: str  # "C" or "F" for an array in that order, "strided", "scalar", or "python" for a float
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
    errstate: dict[str, Any] = field(default_factory=dict)  # what the function itself has set
    strict: bool = False  # does np.errstate make it raise at an overflow or a NaN?

    @property
    def is_array(self) -> bool:
        return self.form not in ("scalar", "python")

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize if self.shape else 0

    @property
    def ufunc(self) -> Any:
        """The ufunc that computes it element by element, and so could do it in place."""
        ufunc = OPERATORS[self.function][1] if self.function in OPERATORS else self.function
        if self.function is operator.pow:  # it takes shortcuts that np.power does not
            return None
        simple = isinstance(ufunc, np.ufunc) and ufunc.nout == 1 and not ufunc.signature
        return ufunc if simple and not self.kwargs else None

    @property
    def is_elementwise(self) -> bool:
        if any(type(x) in (list, tuple, range) for x in self.args):
            return False  # those broadcast too, but have no variable to tell their shape
        return bool(self.ufunc) or self.function in (operator.pow, np.where)


def describe(value: Any) -> tuple[tuple[int, ...], Any, str]:
    """The shape, dtype and form of a variable that holds `value`."""
    if isinstance(value, tuple | list):
        return (), None, "python"
    if isinstance(value, np.ndarray):
        order = "C" if value.flags.c_contiguous else "F" if value.flags.f_contiguous else "strided"
        return value.shape, value.dtype, order
    return (), np.result_type(value), "scalar" if isinstance(value, np.generic) else "python"


def nested(function: Callable[[Any], Any], x: Any) -> Any:
    """`x` with `function` applied to everything inside its tuples, lists, dicts and slices."""
    return tree_map(function, x, is_leaf=is_atom)


def key_of(x: Any, number: Callable[[Var], Any]) -> Any:
    """A hashable form of some arguments, equal only where they mean the same."""

    def describe(leaf: Any) -> Any:
        if isinstance(leaf, Var):
            return number(leaf)
        if isinstance(leaf, int | float | complex | str | range | np.generic | np.dtype):
            return type(leaf), repr(leaf)  # keeps 1, 1.0 and True apart, and 0.0 from -0.0
        return id(leaf)

    return outline(describe, x, is_atom)


def layout(value: Any) -> Any:
    """The shapes and dtypes of a result."""
    if isinstance(value, tuple | list):
        return [layout(item) for item in value]
    return getattr(value, "shape", ()), getattr(value, "dtype", type(value))
