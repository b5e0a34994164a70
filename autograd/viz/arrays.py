"""Knowing an array again. Each use of a plain array records a copy, so only its values tell."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Generic, TypeVar

import numpy as np

from ..core import Value

T = TypeVar("T")


class ByValue(Generic[T]):
    """What is known about some arrays. A copy finds it too, even in another precision.

    >>> known = ByValue()
    >>> known.add(np.array([0.1, 2]), "x")
    >>> known.find(np.array([0.1, 2], np.float32)), known.find(np.array([0.1, 3]))
    (['x'], [])
    """

    def __init__(self) -> None:
        self._entries: dict[Hashable, list[tuple[Value, T]]] = defaultdict(list)

    def add(self, array: Value, item: T) -> None:
        self._entries[_key(array)].append((array, item))

    def find(self, array: Value) -> list[T]:
        """The items of all equal arrays, oldest first."""
        return [item for other, item in self._entries[_key(array)] if _are_equal(array, other)]


def _key(x: Value) -> Hashable:
    return x.shape, hash(np.real(x).astype(np.float32).tobytes())


def _are_equal(x: Value, y: Value) -> bool:
    if x.dtype.kind == y.dtype.kind == "f":
        coarser = min(x.dtype, y.dtype)
        x, y = np.asarray(x, coarser), np.asarray(y, coarser)
    return x is y or np.array_equal(x, y, equal_nan=True)
