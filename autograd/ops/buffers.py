"""Writing into an array without changing it, at the cost of the written piece alone.

A recorded value never changes, but a copy at each `u[i] = ...` would make filling quadratic. So the
newest version of the array takes over the buffer, and the one before notes how to undo the write.
"""

import operator
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core import Box, Function, Value
from ..mode import MODE

SMALL = 1 << 14  # bytes; a smaller array is quicker to copy
MUCH = 4  # a slice with over a quarter of the entries pays for a copy of them all
NO_BYTES = np.dtype([])  # an array of these has a shape, and takes no memory
MOST_UNDONE = 4  # buffers' worth of undoing that an old version may keep alive
_RECORD = 500  # bytes of Python objects, about, for each write to undo
_INTEGERS = {int, *(np.dtype(code).type for code in np.typecodes["AllInteger"])}
_BASIC = {*_INTEGERS, slice, type(None), type(...)}
_class_of = operator.attrgetter("__class__")  # for `compile`'s stand-in, that of what it holds
_LOCK = threading.RLock()


class Version(np.lib.mixins.NDArrayOperatorsMixin):
    """One version of an array that is being filled. It acts as that array, and never changes."""

    def __init__(self, buffer: Any, history: int = 0) -> None:
        self.shape, self.dtype, self.ndim = buffer.shape, buffer.dtype, buffer.ndim
        self.size, self.nbytes = buffer.size, buffer.nbytes
        self.strides, self.flags = buffer.strides, buffer.flags
        self._buffer = buffer  # None once a newer version has taken it
        self._history = history  # bytes that the older versions of this buffer need
        self._shown = False  # has anybody else seen the buffer, so that it must stay as it is?
        self._undo: Any = None  # the next version, and what stood at each index that it wrote

    def written(self, write: Function, pieces: Sequence[tuple[Any, Value]]) -> "Version":
        """The next version, after `write(buffer, index, values)` for each piece."""
        with _LOCK:
            if self._buffer is None or self._shown:
                return Version(np.array(self)).written(write, pieces)
            if self._history > MOST_UNDONE * self.nbytes:
                return Version(self._buffer.copy("K")).written(write, pieces)
            buffer = self._buffer
            before = [(index, buffer[index].copy()) for index, _ in pieces]
            cost = sum(_RECORD + old.nbytes for _, old in before)
            newer = Version(buffer, self._history + cost)
            self._buffer, self._undo = None, (newer, before)
            for index, values in pieces:
                write(buffer, index, values)
            return newer

    def __getitem__(self, index: Any) -> Any:
        with _LOCK:
            if self._buffer is None or self._shown or takes_much(self, index, self.size):
                return np.asarray(self)[index]
            return self._buffer[index].copy("K")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        with _LOCK:
            if self._buffer is None:
                self._buffer, self._undo = self._restored(), None
            self._shown = True
        return np.array(self._buffer, dtype, copy=copy)

    def _restored(self) -> Any:
        version, undoings = self, []
        while version._buffer is None:
            version, before = version._undo
            undoings += before
        buffer = version._buffer.copy("K")
        for index, before in reversed(undoings):
            buffer[index] = before
        return buffer

    __array_ufunc__: Any  # NumPy's own, which goes by `__array__`

    def __pow__(self, exponent: Any) -> Any:
        return np.asarray(self) ** exponent  # an array's `**` has shortcuts that `np.power` lacks

    def __len__(self) -> int:
        return int(self.shape[0])

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(np.asarray(self), name)


def settled(x: Value) -> Value:
    return np.asarray(x) if type(x) is Version else x


def is_version(x: Value) -> bool:
    """Is it a version, or a box that holds one?"""
    while isinstance(x, Box):
        x = getattr(x, "_value", None)
    return type(x) is Version


def is_basic(index: Any) -> bool:
    """Does the index name each entry at most once, and give a view in NumPy?"""
    if type(index) is tuple:
        return _BASIC.issuperset(map(_class_of, index))
    return _class_of(index) in _BASIC


def takes_much(x: Value, index: Any, of: int) -> bool:
    """Is `x[index]` a slice that pays for a copy `of` that many entries?"""
    is_slice = type(index) is not int and is_basic(index)
    return is_slice and MUCH * np.empty(x.shape, NO_BYTES)[index].size > of


def last_writes(index: Any, shape: tuple[int, ...]) -> Value:
    """Which of the values written at `index` stay there. Of a repeated position, the last."""
    target = np.empty(shape, np.intp)
    order = np.arange(target[index].size).reshape(target[index].shape)
    target[index] = order
    return target[index] == order


def add_in_place(buffer: Any, index: Any, values: Value) -> None:
    if type(buffer) is np.ndarray and is_basic(index):
        buffer[index] += values
    else:
        np.add.at(buffer, index, values)  # += would count a repeated position once


def _leaving_the_original(write: Function, name: str) -> Function:
    def forward(x: Value, index: Any, values: Value) -> Value:
        if tracer := MODE.get().tracer:
            return tracer.call(forward, (x, index, values), {}, pure=True)
        if x.nbytes < SMALL or takes_much(x, index, x.size):
            buffer = np.array(x)
            write(buffer, index, values)
            return buffer
        version = x if type(x) is Version else Version(np.array(x))
        return version.written(write, [(index, values)])

    forward.__name__ = name
    return forward


with_items = _leaving_the_original(operator.setitem, "with_items")
with_added = _leaving_the_original(add_in_place, "with_added")
