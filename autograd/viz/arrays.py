"""Knowing an array again. Each use of a plain array records a copy, so only its values tell."""

from collections.abc import Hashable
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..core import Value

T = TypeVar("T")


class ByValue(Generic[T]):
    """A list for each array, which a copy finds too, even in another precision.

    >>> known = ByValue()
    >>> known[np.array([0.1, 2])].append("x")
    >>> known[np.array([0.1, 2], np.float32)], known[np.array([0.1, 3])]
    (['x'], [])
    """

    def __init__(self) -> None:
        self._lists: dict[Hashable, list[T]] = {}
        self._firsts: dict[
            Hashable, NDArray[Any]
        ] = {}  # of those that are equal in single precision

    def __getitem__(self, array: NDArray[Any]) -> list[T]:
        key = _key(array)
        if key not in self._lists:
            with np.errstate(all="ignore"):
                first = self._firsts.setdefault(_key(np.real(array).astype(np.float32)), array)
                is_a_copy = first.dtype != array.dtype and _are_equal(array, first)
            self._lists[key] = self._lists[_key(first)] if is_a_copy else []
        return self._lists[key]


def _key(x: Value) -> Hashable:
    return x.shape, x.dtype, hash(np.asarray(x).tobytes())


def _are_equal(x: Value, y: Value) -> bool:
    if x.dtype.kind == y.dtype.kind == "f":
        coarser = min(x.dtype, y.dtype)
        x, y = np.asarray(x, coarser), np.asarray(y, coarser)
    return np.array_equal(x, y, equal_nan=True)
