"""Python's operators on a box, and the two hooks through which NumPy's functions reach it.

`a * b` names its operation, `multiply`, whose rules stand in `rules/elementwise.py`. It hands that
to `_apply` in `core.py`, which computes the product and records a node.
"""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np

from ..core import Box, Op
from ..ops.foreign import RefusingPandas, answers_operators
from ..ops.table import NO_SETTINGS, NUMPY
from ..rules.elementwise import add, divide, multiply, negative, power, remainder, subtract
from ..rules.products import matmul
from ..rules.steps import floor_divide
from .dispatch import call_function, call_ufunc
from .signatures import Binary, Unary
from .views import Handle

R = TypeVar("R")  # the class of results
# These operands need none of the conversions in `dispatch.py`, which would take as long again.
_PLAIN = {float, int, np.ndarray, np.float64, np.float32}


def _through_numpy(ufunc: np.ufunc, x: Any, y: Any) -> Any:
    if not isinstance(y, Box) and answers_operators(y):
        return NotImplemented
    box = x if isinstance(x, Operators) else y
    result = box.__array_ufunc__(ufunc, "__call__", x, y)  # which spares NumPy's own dispatch
    return ufunc(x, y) if result is NotImplemented else result


def _by_numpy(ufunc: np.ufunc) -> Any:
    if ufunc.nin == 1:
        return lambda self: ufunc(self)
    return lambda self, other: _through_numpy(ufunc, self, other)


def _comparing(ufunc: np.ufunc) -> Any:
    def method(self: Any, other: Any) -> Any:
        if type(other) in _PLAIN or isinstance(other, Operators):
            return NUMPY[ufunc](self, other)
        if ufunc in (np.equal, np.not_equal) and isinstance(other, str | bytes):
            return np.full(self.shape, ufunc is np.not_equal)[()]  # as in `lr == "auto"`
        return _through_numpy(ufunc, self, other)

    return method


def _reflected(op: Op) -> Any:
    def method(self: Any, other: Any) -> Any:
        """`op(other, self)`, as in `2 * x`."""
        if type(other) in _PLAIN:
            return self._apply(op, (other, self), NO_SETTINGS)
        return _through_numpy(getattr(np, op.name), other, self)

    return method


def _in_place(op: Op) -> Any:
    def update(self: Any, other: Any) -> Any:
        result = self._binary(op, other)
        return result if result is NotImplemented else self._augmented(result)

    return update


def _bits_in_place(ufunc: np.ufunc) -> Any:
    return lambda x, y: ufunc(x, y) if x._is_immutable() else ufunc(x, y, out=x)


class Operators(Handle, Generic[R]):
    _apply: Callable[..., R]  # a tensor's is `Variable._apply` in core.py

    def _binary(self, op: Op, other: Any) -> R:
        """`op(self, other)`."""
        if type(other) in _PLAIN or (isinstance(other, Box) and other._level <= self._level):
            return self._apply(op, (self, other), NO_SETTINGS)
        return _through_numpy(getattr(np, op.name), self, other)  # type: ignore[no-any-return]

    def __add__(self, other: Any) -> R:
        return self._binary(add, other)

    def __sub__(self, other: Any) -> R:
        return self._binary(subtract, other)

    def __mul__(self, other: Any) -> R:
        return self._binary(multiply, other)

    def __truediv__(self, other: Any) -> R:
        return self._binary(divide, other)

    def __pow__(self, other: Any) -> R:
        return self._binary(power, other)

    def __matmul__(self, other: Any) -> R:
        return self._binary(matmul, other)

    def __neg__(self) -> R:
        return self._apply(negative, (self,), NO_SETTINGS)

    __floordiv__: Binary[R] = _by_numpy(np.floor_divide)
    __mod__: Binary[R] = _by_numpy(np.remainder)
    __divmod__: Binary[tuple[R, R]] = _by_numpy(np.divmod)
    __pos__: Unary[R] = _by_numpy(np.positive)
    __abs__: Unary[R] = _by_numpy(np.absolute)

    __radd__: Binary[R] = _reflected(add)
    __rsub__: Binary[R] = _reflected(subtract)
    __rmul__: Binary[R] = _reflected(multiply)
    __rtruediv__: Binary[R] = _reflected(divide)
    __rfloordiv__: Binary[R] = _reflected(floor_divide)
    __rmod__: Binary[R] = _reflected(remainder)
    __rpow__: Binary[R] = _reflected(power)
    __rmatmul__: Binary[R] = _reflected(matmul)

    def __rdivmod__(self: Any, other: Any) -> tuple[R, R]:
        return np.divmod(other, self)

    __iadd__: Binary[R] = _in_place(add)
    __isub__: Binary[R] = _in_place(subtract)
    __imul__: Binary[R] = _in_place(multiply)
    __itruediv__: Binary[R] = _in_place(divide)
    __ifloordiv__: Binary[R] = _in_place(floor_divide)
    __imod__: Binary[R] = _in_place(remainder)
    __ipow__: Binary[R] = _in_place(power)
    __imatmul__: Binary[R] = _in_place(matmul)

    # These give plain arrays, which carry no gradient.
    __lt__: Binary[Any] = _comparing(np.less)
    __le__: Binary[Any] = _comparing(np.less_equal)
    __gt__: Binary[Any] = _comparing(np.greater)
    __ge__: Binary[Any] = _comparing(np.greater_equal)
    __eq__: Binary[Any] = _comparing(np.equal)
    __ne__: Binary[Any] = _comparing(np.not_equal)
    __and__: Binary[Any] = _by_numpy(np.bitwise_and)
    __or__: Binary[Any] = _by_numpy(np.bitwise_or)
    __xor__: Binary[Any] = _by_numpy(np.bitwise_xor)
    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__
    __iand__: Binary[Any] = _bits_in_place(np.bitwise_and)
    __ior__: Binary[Any] = _bits_in_place(np.bitwise_or)
    __ixor__: Binary[Any] = _bits_in_place(np.bitwise_xor)
    __invert__: Unary[Any] = _by_numpy(np.invert)
    __hash__ = object.__hash__
    __pandas_priority__ = RefusingPandas()

    # NumPy calls these two in place of any function or ufunc that is given a box.
    __array_function__ = call_function

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        op = NUMPY.get(ufunc)
        other = inputs[-1] if inputs[0] is self else inputs[0]
        are_plain = len(inputs) == 1 or (len(inputs) == 2 and type(other) in _PLAIN)
        if are_plain and method == "__call__" and not kwargs and isinstance(op, Op):
            return self._apply(op, inputs, NO_SETTINGS)
        return call_ufunc(ufunc, method, inputs, kwargs)
