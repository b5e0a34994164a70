"""NumPy's other ways to write into an array, each as an item assignment."""

from typing import Any

import numpy as np

from ..messages.conversions import PLAIN_TARGET
from ..ops.operands import as_operand
from ..ops.table import implements
from .lineage import unravelled
from .refusals import Refusal
from .views import Handle


@implements(np.copyto)
def copyto(dst: Any, src: Any, casting: Any = "same_kind") -> None:
    is_bare = type(src) in (int, float, complex)  # and so it adapts to the other's dtype
    kind = np.result_type(dst.dtype, src) if is_bare else as_operand(src).dtype
    if not np.can_cast(kind, dst.dtype, casting):
        raise TypeError(f"An array of {dst.dtype} cannot hold {kind}. Use .astype on one of them.")
    writable(dst, "np.copyto")[...] = src


@implements(np.fill_diagonal)
def fill_diagonal(a: Any, val: Any, wrap: bool = False) -> None:
    target, val = writable(a, "np.fill_diagonal"), as_operand(val).reshape(-1)
    sources = np.full(a.shape, -1)
    np.fill_diagonal(sources, np.arange(len(val)), wrap)  # NumPy shows which value goes where
    index = np.nonzero(sources >= 0)
    target[index] = val[sources[index]]


def writable(target: Any, name: str) -> Handle:
    if not isinstance(target, Handle):
        raise Refusal(f"{name}: {PLAIN_TARGET}")
    return target


@implements(np.put_along_axis)
def put_along_axis(arr: Any, indices: Any, values: Any, axis: int | None) -> None:
    target = writable(arr, "np.put_along_axis")
    if axis is None:
        Flat(target)[indices] = np.broadcast_to(as_operand(values), indices.shape)
        return
    if indices.ndim != arr.ndim or indices.dtype.kind not in "iu":
        raise ValueError("np.put_along_axis needs integer indices, with as many axes as the array.")
    index = list(np.indices(arr.shape, sparse=True))
    index[axis] = indices
    target[tuple(index)] = values


class Flat:
    """`x.flat`: the entries in one row, to read and to write."""

    def __init__(self, base: Any) -> None:
        self.base = base

    def __len__(self) -> int:
        return int(self.base.size)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self.copy(), dtype)

    def __eq__(self, other: object) -> Any:
        return self.copy() == other

    def copy(self) -> Any:
        return self.base.flatten()

    def __getitem__(self, index: Any) -> Any:
        array, place = self._place(index)
        return array[place]

    def __setitem__(self, index: Any, values: Any) -> None:
        array, place = self._place(index)
        values = as_operand(values.copy() if isinstance(values, Flat) else values)
        if values.size:  # NumPy repeats them as often as is needed
            array[place] = np.resize(values, np.shape(place[0]))

    def _place(self, index: Any) -> tuple[Any, Any]:
        array = self.base if self.base.shape else self.base[None]
        numbers = range(len(self)) if type(index) in (int, slice) else np.arange(len(self))
        return array, unravelled(np.array(numbers[index], int), array.shape)
