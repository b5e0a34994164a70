"""A program is a list of variables, each made once by one call on earlier ones."""

from __future__ import annotations

import contextvars
import functools
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..ops.buffers import Version, with_added, with_items
from ..ops.table import OPERATORS
from ..tree import is_atom, tree_map

WRITES = (with_items, with_added)
# `nested(function, x)` applies it to everything inside x's tuples, lists, dicts and slices.
nested = functools.partial(tree_map, is_leaf=is_atom)
# The primitives that the present replay has called, each with its result or its error.
OUTCOMES: contextvars.ContextVar[list[tuple[Any, Any]]] = contextvars.ContextVar("outcomes")


class TraceError(RuntimeError):
    """The function does something that a replay could not repeat.

    >>> ag.compile(lambda x: x if x > 0 else -x)(1.0)
    Traceback (most recent call last):
    autograd.compiler.program.TraceError: compile cannot replay a branch on the truth of ...
    """


class Unfollowable(TraceError):
    """The tracer cannot follow the function, which therefore runs eagerly. Users never see it."""


@dataclass(eq=False, repr=False, slots=True)
class Var:
    """An input, a constant, or the result of `function`, where a string names a method."""

    shape: tuple[int, ...]
    dtype: Any
    form: str  # "C" or "F" for an array in that order, "strided", "scalar", or "python" for a float
    function: Any = None
    args: tuple[Any, ...] = ()  # these hold variables, at any depth
    kwargs: Any = None
    operands: Sequence[Var] = ()
    constant: Any = None
    key: Any = None  # equal for equal constants, and for the same call on any operands
    name: str | None = None
    phase: str = "forward"
    fresh: bool = False  # a new buffer, which shares memory with no operand
    pure: bool = True
    guard: tuple[Any, str] | None = None  # the shapes that it must give, and the user's line
    errstate: tuple[Any, ...] = ()  # what the function itself has set
    strict: bool = False  # does np.errstate make it raise at an overflow or a NaN?

    @property
    def title(self) -> str:
        """The name of its function or method."""
        return str(getattr(self.function, "__name__", self.function))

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
        ufunc = np.absolute if ufunc is abs else ufunc
        simple = isinstance(ufunc, np.ufunc) and ufunc.nout == 1 and not ufunc.signature
        return ufunc if simple and not self.kwargs else None

    def is_like(self, other: Var) -> bool:
        return (self.shape, self.dtype, self.form) == (other.shape, other.dtype, other.form)

    @property
    def is_elementwise(self) -> bool:
        if not all(isinstance(x, Var | np.generic | int | float | complex) for x in self.args):
            return False  # a list broadcasts too, but has no variable to tell its shape
        return bool(self.ufunc) or self.function in (operator.pow, np.where)


def describe(value: Any) -> tuple[tuple[int, ...], Any, str]:
    """The shape, dtype and form of a variable that holds `value`."""
    if isinstance(value, np.generic):
        return (), value.dtype, "scalar"
    if isinstance(value, np.ndarray | Version):
        order = "C" if value.flags.c_contiguous else "F" if value.flags.f_contiguous else "strided"
        return value.shape, value.dtype, order
    return (), None if isinstance(value, tuple | list) else np.result_type(value), "python"


def in_form(value: Any, form: str) -> Any:
    """A single number as one of Python's or of NumPy's, as a variable of that form holds it."""
    if form == "python":
        return np.asarray(value).item()
    return np.asarray(value)[()] if form == "scalar" and not np.ndim(value) else value


def value_in(values: dict[Var, Any], x: Any) -> Any:
    """What an argument stands for. A variable that is not among the `values` is a constant."""
    return values.get(x, x.constant) if type(x) is Var else x


def invoke(function: Any, args: Any, kwargs: Any) -> Any:
    if isinstance(function, str):
        return getattr(args[0], function)(*args[1:], **kwargs)
    return function(*args, **kwargs)


def piece(x: Any, index: Any) -> Any:
    return x[index].copy("K")


def layout(value: Any) -> Any:
    """The shapes and dtypes of a result."""
    if isinstance(value, tuple | list):
        return [layout(item) for item in value]
    return getattr(value, "shape", ()), getattr(value, "dtype", type(value))


# NumPy keeps `np.errstate` in a context variable: in an empty context, the only one.
_context = contextvars.Context()
_context.run(np.seterr, all="warn")
[_ERRSTATE] = _context
_settings = functools.lru_cache(64)(lambda state: frozenset(np.geterr().items()))


def error_state() -> frozenset[tuple[str, Any]]:
    """The items of `np.geterr()`, which would itself take 5% of a small training step."""
    return _settings(_ERRSTATE.get())
