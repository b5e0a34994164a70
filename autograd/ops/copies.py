"""Copies that keep a recorded value safe from whatever the user writes later."""

import weakref
from typing import Any

import numpy as np

from ..core import Box, Function, Op, Value
from ..mode import MODE
from ..tree import is_atom, tree_map
from .foreign import is_sparse
from .operands import as_constant, to_array
from .table import Joint

_IMMUTABLE = {int, float, bool, str, type(None), type(...)}
_LARGE = 1 << 14  # bytes; a smaller array is quicker to copy than to look up
_SNAPSHOTS: weakref.WeakValueDictionary[Any, Any] = weakref.WeakValueDictionary()


def snapshot(array: Value) -> Value:
    """A copy that nobody will change. While a large array stays the same, one copy serves."""
    if type(array) is not np.ndarray or array.nbytes < _LARGE or array.dtype.kind not in "fiubc":
        return array.copy("K")
    place = array.ctypes.data, array.shape, array.strides, array.dtype
    earlier = _SNAPSHOTS.get(place)
    if earlier is None or not same_bits(earlier, array):
        earlier = _SNAPSHOTS[place] = array.copy("K")
    return earlier


def same_bits(a: Value, b: Value) -> bool:
    """`==` would take -0.0 for 0.0, and would tell a NaN from itself."""
    if a.size and a.flat[0].tobytes() != b.flat[0].tobytes():  # most changes show at once
        return False
    word = f"u{min(a.itemsize, 8)}"
    return np.array_equal(a[..., None].view(word), b[..., None].view(word))


def keep(x: Any, op: Op | None = None, i: int | None = None) -> Any:
    """Operand `i` of `op`, which is no tensor, safe from whatever the user does to it later."""
    kind = type(x)
    if kind is int or (op and i in op.constants and is_frozen(x)):  # a bare 2 keeps float32 float32
        return x
    if kind is not np.ndarray or x.dtype.kind != "f":
        is_number = op and i is not None and (op.vjps.get(i) or isinstance(op, Joint))
        if not (is_number or kind is np.ndarray) or kind is complex or isinstance(x, Box):
            return freeze(x, snapshot)
        x = to_array(x, copy=None)
    return snapshot(x) if MODE.get().recording else x


def freeze(setting: Any, copy: Function = np.array) -> Any:
    """A copy of an index, an axis or another setting, safe from later changes to the original."""
    if type(setting) is np.ndarray:
        return copy(setting)
    if is_frozen(setting):
        return setting
    if type(setting) is dict:  # as an operation's settings are
        return {name: freeze(x, copy) for name, x in setting.items()}
    if not is_atom(setting):
        return tree_map(lambda x: freeze(x, copy), setting, is_leaf=lambda x: x is not setting)
    if isinstance(setting, Box):
        value = as_constant(setting)
        return snapshot(value) if isinstance(value, Box) else freeze(value, copy)
    if is_sparse(setting):
        return setting.copy()
    is_array = hasattr(setting, "__array__") and not isinstance(setting, (np.generic, type))
    return copy(np.asarray(setting)) if is_array else setting


def is_frozen(x: Any) -> bool:
    kind = type(x)
    if kind is slice:
        return {type(x.start), type(x.stop), type(x.step)} < _IMMUTABLE
    return all(map(is_frozen, x)) if kind is tuple else kind in _IMMUTABLE
