"""The attributes and methods that make a tensor feel like an ndarray. Each defers to NumPy."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from .core import Function, Value
from .rules.shape import astype

if TYPE_CHECKING:
    from .tensor import Tensor


def _plain(function: Function) -> Callable[..., Any]:
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        return function(self, *args, **kwargs)

    method.__doc__ = f"The same as `np.{function.__name__}`."
    return method


def _method(function: Function) -> Callable[..., Tensor]:
    return _plain(function)


def _reflected(function: Function) -> Callable[..., Any]:
    return lambda self, other: function(other, self)


class ArrayMethods:
    _value: Value
    _read: Function

    @property
    def shape(self) -> tuple[int, ...]:
        return self._value.shape  # type: ignore[no-any-return]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._value.dtype  # type: ignore[no-any-return]

    @property
    def ndim(self) -> int:
        return len(self._value.shape)

    @property
    def size(self) -> int:
        return int(self._value.size)

    @property
    def T(self) -> Tensor:
        return self.transpose()

    @property
    def mT(self) -> Tensor:
        return self.swapaxes(-1, -2)

    @property
    def real(self) -> Tensor:
        return self.copy()

    def reshape(self: Any, *shape: Any, **options: Any) -> Tensor:
        result: Any = np.reshape(self, shape[0] if len(shape) == 1 else shape, **options)
        return result  # type: ignore[no-any-return]

    def transpose(self: Any, *axes: Any) -> Tensor:
        result: Any = np.transpose(self, axes[0] if len(axes) == 1 else axes or None)
        return result  # type: ignore[no-any-return]

    def clip(self, min: Any = None, max: Any = None) -> Tensor:
        return np.clip(self, min, max)  # type: ignore[no-any-return, call-overload]

    def tolist(self) -> Any:
        """The values as nested Python lists, outside the graph."""
        return self._read().tolist()

    sum, mean, prod = _method(np.sum), _method(np.mean), _method(np.prod)
    max, min, var, std = _method(np.max), _method(np.min), _method(np.var), _method(np.std)
    cumsum, cumprod, trace = _method(np.cumsum), _method(np.cumprod), _method(np.trace)
    dot, round = _method(np.dot), _method(np.round)
    ravel, flatten, squeeze = _method(np.ravel), _method(np.ravel), _method(np.squeeze)
    swapaxes, diagonal, repeat = _method(np.swapaxes), _method(np.diagonal), _method(np.repeat)
    take, copy, astype, conj = _method(np.take), _method(np.copy), _method(astype), _method(np.conj)
    exp, expm1, log, log1p = _method(np.exp), _method(np.expm1), _method(np.log), _method(np.log1p)
    sin, cos, tan, tanh = _method(np.sin), _method(np.cos), _method(np.tan), _method(np.tanh)
    sinh, cosh, sqrt, abs = _method(np.sinh), _method(np.cosh), _method(np.sqrt), _method(np.abs)
    __abs__, __pos__, __round__ = _method(np.abs), _method(np.positive), _method(np.round)
    __rfloordiv__, __rmod__ = _reflected(np.floor_divide), _reflected(np.remainder)
    __divmod__, __rdivmod__ = _plain(np.divmod), _reflected(np.divmod)

    # These give plain arrays, which carry no gradient.
    argmax, argmin, argsort = _plain(np.argmax), _plain(np.argmin), _plain(np.argsort)
    any, all, nonzero = _plain(np.any), _plain(np.all), _plain(np.nonzero)
    __lt__, __le__ = _plain(np.less), _plain(np.less_equal)
    __gt__, __ge__ = _plain(np.greater), _plain(np.greater_equal)
    __and__, __rand__ = _plain(np.bitwise_and), _reflected(np.bitwise_and)
    __or__, __ror__ = _plain(np.bitwise_or), _reflected(np.bitwise_or)
    __xor__, __invert__ = _plain(np.bitwise_xor), _plain(np.invert)
    __eq__, __ne__, __hash__ = _plain(np.equal), _plain(np.not_equal), object.__hash__

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("A 0-d tensor has no length and no items. Use .item() for its value.")
        return self.shape[0]

    def __contains__(self, value: object) -> bool:
        return bool(np.any(self == value))

    def __bool__(self) -> bool:
        return bool(self._read())

    def __int__(self) -> int:
        return int(self._read().item())

    def __index__(self) -> int:
        return operator.index(self._read())

    def __format__(self, spec: str) -> str:
        return format(self._read(), spec) if spec else str(self)

    def __repr__(self: Any) -> str:
        opening, value = f"{type(self).__name__}(", self._value
        plain = isinstance(value, np.ndarray | np.generic)
        text = (
            np.array2string(np.asarray(value), separator=", ", prefix=opening) if plain else value
        )
        text = f"{opening}{text}"
        if self.dtype not in (float, int, bool):
            text += f", dtype={self.dtype}"
        if self._tracked:
            text += ", requires_grad=True"
        return text + (")" if self.name is None else f", name={self.name!r})")
