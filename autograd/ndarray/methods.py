"""The attributes and methods that make a box feel like an ndarray.

Each defers to NumPy's function of the same name, and so reaches the one table.
"""

import functools
from collections.abc import Iterator
from operator import attrgetter, index
from typing import Any, Generic, TypeVar

import numpy as np

from ..core import Function, Value
from ..messages.conversions import AS_A_NUMBER
from ..messages.spellings import OtherSpellings, check_keywords
from ..ops.operands import as_constant, taken_out, to_array
from ..ops.table import NUMPY
from ..ops.unused import identity
from ..rules.elementwise import relu, sigmoid
from ..rules.steps import note_decision
from . import signatures as like
from .views import Handle
from .writers import Flat

R = TypeVar("R")  # the class of results


def _method(function: Function) -> Any:
    @functools.wraps(function, assigned=("__name__",))
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        if kwargs:
            check_keywords(function.__name__, kwargs)
        return function(self, *args, **kwargs)

    method.__doc__ = f"The same as `np.{function.__name__}`."
    return method


def _attribute(read: Function, description: str) -> Any:
    return property(read, doc=description)


class ArrayMethods(Handle, OtherSpellings, Generic[R]):
    _value: Value

    shape: tuple[int, ...] = _attribute(attrgetter("_value.shape"), "The length of each axis.")
    dtype: np.dtype[Any] = _attribute(attrgetter("_value.dtype"), "The type of its entries.")
    ndim: int = _attribute(attrgetter("_value.ndim"), "The number of axes.")
    size: int = _attribute(attrgetter("_value.size"), "The number of entries.")
    itemsize: int = _attribute(attrgetter("dtype.itemsize"), "The bytes in one entry.")
    nbytes: int = _attribute(lambda x: x.size * x.itemsize, "The bytes in all entries.")
    T: R = _attribute(lambda x: x.transpose(), "A view with the axes reversed.")
    mT: R = _attribute(lambda x: x.swapaxes(-1, -2), "A view with the last two axes swapped.")
    real: R = _attribute(np.real, "The real part.")
    imag: R = _attribute(np.imag, "The imaginary part.")

    @property
    def flat(self) -> Flat:
        """The entries in one row, to read and to write."""
        return Flat(self)

    @flat.setter
    def flat(self, values: Any) -> None:
        Flat(self)[:] = values

    def reshape(self: Any, *shape: like.Shape, order: str = "C", copy: bool | None = None) -> R:
        """The same entries in another shape, where one length may be -1."""
        options = {} if copy or copy is None else {"copy": False}  # which NumPy 2.0 lacks
        result = np.reshape(self, shape[0] if len(shape) == 1 else shape, order=order, **options)  # type: ignore[call-overload]
        return result.copy() if copy else result  # type: ignore[no-any-return]

    def transpose(self: Any, *axes: like.Shape | None) -> R:
        """A view with the axes in that order, or else reversed."""
        return np.transpose(self, axes[0] if len(axes) == 1 else axes or None)  # type: ignore[return-value, arg-type]

    def clip(self: Any, min: Any = None, max: Any = None) -> R:
        """The entries, each kept between `min` and `max`."""
        return np.clip(self, min, max)  # type: ignore[no-any-return]

    def copy(self: Any, order: str = "C") -> R:
        """A copy that stays in the graph. Use `.detach()` for one that does not."""
        if not self.shape:
            return identity(self)  # type: ignore[no-any-return]  # a scalar stays one
        return np.copy(self, order)  # type: ignore[no-any-return, call-overload]

    def flatten(self: Any, order: str = "C") -> R:
        """A copy with all entries in one row."""
        return np.copy(self.ravel(order))  # type: ignore[return-value]

    def astype(self, dtype: Any, *, copy: bool = True) -> R:
        """The values in another dtype. Whole numbers and booleans leave the graph."""
        return NUMPY[np.astype](self, dtype, copy=copy)  # type: ignore[no-any-return]

    def fill(self, value: Any) -> None:
        """Write `value` into every entry."""
        if self._can_be_viewed():  # as in NumPy, a scalar stays as it is
            self[...] = value

    def relu(self) -> R:
        """`max(x, 0)`, with the slope 0 at 0."""
        return relu(self)  # type: ignore[no-any-return]

    def sigmoid(self) -> R:
        """`1 / (1 + exp(-x))`, without overflow."""
        return sigmoid(self)  # type: ignore[no-any-return]

    def numpy(self) -> np.ndarray[Any, Any]:
        """A copy of the values, outside the graph."""
        return to_array(taken_out(self))  # type: ignore[no-any-return]

    def conj(self: Any) -> R:
        """The complex conjugate."""
        return np.conj(self) if self.dtype.kind == "c" else self  # type: ignore[no-any-return]

    conjugate = conj

    def tolist(self) -> Any:
        """The values as nested Python lists, outside the graph."""
        return taken_out(self).tolist()

    def item(self, *place: Any) -> Any:
        """The one value, as a Python number outside the graph."""
        return taken_out(self).item(*place)

    sum: like.Total[R] = _method(np.sum)
    prod: like.Total[R] = _method(np.prod)
    mean: like.Mean[R] = _method(np.mean)
    max: like.Extreme[R] = _method(np.max)
    min: like.Extreme[R] = _method(np.min)
    var: like.Spread[R] = _method(np.var)
    std: like.Spread[R] = _method(np.std)
    cumsum: like.Running[R] = _method(np.cumsum)
    cumprod: like.Running[R] = _method(np.cumprod)
    trace: like.Trace[R] = _method(np.trace)
    diagonal: like.Diagonal[R] = _method(np.diagonal)
    dot: like.Binary[R] = _method(np.dot)
    round: like.Round[R] = _method(np.round)
    ravel: like.Ravel[R] = _method(np.ravel)
    squeeze: like.Squeeze[R] = _method(np.squeeze)
    swapaxes: like.Swap[R] = _method(np.swapaxes)
    repeat: like.Repeat[R] = _method(np.repeat)
    take: like.Take[R] = _method(np.take)
    exp: like.Unary[R] = _method(np.exp)
    expm1: like.Unary[R] = _method(np.expm1)
    log: like.Unary[R] = _method(np.log)
    log1p: like.Unary[R] = _method(np.log1p)
    sin: like.Unary[R] = _method(np.sin)
    cos: like.Unary[R] = _method(np.cos)
    tan: like.Unary[R] = _method(np.tan)
    tanh: like.Unary[R] = _method(np.tanh)
    sinh: like.Unary[R] = _method(np.sinh)
    cosh: like.Unary[R] = _method(np.cosh)
    sqrt: like.Unary[R] = _method(np.sqrt)
    abs: like.Unary[R] = _method(np.abs)

    # These give plain arrays, which carry no gradient.
    argmax: like.Place[Any] = _method(np.argmax)
    argmin: like.Place[Any] = _method(np.argmin)
    argsort: like.Sort[Any] = _method(np.argsort)
    any: like.Truth[Any] = _method(np.any)
    all: like.Truth[Any] = _method(np.all)
    nonzero: like.Unary[Any] = _method(np.nonzero)

    __round__: like.Round[R] = _method(np.round)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("A 0-d tensor has no length and no items. Use .item() for its value.")
        return self.shape[0]

    def __iter__(self) -> Iterator[R]:
        return (self[i] for i in range(len(self)))

    def __contains__(self, value: object) -> bool:
        return bool(np.any(self == value))

    def __bool__(self) -> bool:
        return bool(self._read())

    def __int__(self) -> int:
        whole = int(self._read().item())
        if self._tracked:
            note_decision([self], whole)
        return whole

    def __float__(self) -> float:
        return float(as_constant(self, AS_A_NUMBER).item())

    def __complex__(self) -> complex:
        return complex(as_constant(self, AS_A_NUMBER).item())

    def __index__(self) -> int:
        return index(self._read())

    def __format__(self, spec: str) -> str:
        return format(self._read(), spec) if spec else str(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        value = as_constant(self)
        if copy is False:
            raise ValueError("A tensor becomes an array only by copying. Use .data for a buffer.")
        return np.array(value, dtype)
