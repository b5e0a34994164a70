"""A program is a list of variables, each made once by one call on earlier ones."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..table import OPERATORS
from ..tree import is_atom, outline, tree_map


class TraceError(RuntimeError):
    """The function does something that a replay could not repeat."""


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
