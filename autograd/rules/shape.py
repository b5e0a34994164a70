"""Operations that keep every element and change its place or its dtype."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..core import Value
from ..ops.operands import as_operand, cast, check_numeric, is_float, value_of
from ..ops.table import implements
from ..ops.unused import Joining, Moving, identity

_in_c_order = Moving(lambda x: x.copy(), lambda g, _out, _x: g, name="copy")
_as_array = Moving(np.copy, lambda g, _out, _x: g)
_astype = Moving(
    lambda x, dtype: x.astype(dtype), lambda g, _out, _x, dtype: g, None, name="astype"
)
_broadcast_to = Moving(np.broadcast_to, lambda g, _out, _x, shape: g, None)
_reshape = Moving(
    lambda x, shape: x.reshape(shape),
    lambda g, _out, _x, shape: g.reshape(_x.shape),
    None,
    name="reshape",
)
_transpose = Moving(
    lambda x, axes: x.transpose(axes),
    lambda g, _out, _x, axes: g.transpose(tuple(axes.index(i) for i in range(len(axes)))),
    None,
    name="transpose",
)
implements(np.broadcast_to)(lambda array, shape: _broadcast_to(array, shape))


@implements(np.copy)
def copy(a: Value, order: str = "K") -> Value:
    if not np.ndim(a):
        return _as_array(a)  # even a scalar's copy is an array
    return _in_c_order(a) if order == "C" else identity(a)  # values never change, so can be shared


@implements(np.astype)
def astype(x: Value, dtype: Any, *, copy: bool = True) -> Value:
    dtype = np.dtype(dtype)
    check_numeric(dtype)
    if dtype == x.dtype and not copy:
        return x
    return _astype(x if is_float(dtype) else x.detach(), dtype)


@implements(np.reshape)
def reshape(a: Value, shape: Any = None, order: Any = "C", *, newshape: Any = None) -> Value:
    shape = newshape if shape is None else shape
    if order in ("C", "c", None):
        return _reshape(a, shape)
    if order in ("F", "f"):
        return _reshape(a.T, tuple(np.atleast_1d(shape).tolist())[::-1]).T
    raise ValueError(f"order={order!r} depends on a layout that tensors lack. Use 'C' or 'F'.")


@implements(np.transpose)
def transpose(a: Value, axes: Any = None) -> Value:
    axes = range(a.ndim)[::-1] if axes is None else axes
    return _transpose(a, normalize_axis_tuple(axes, a.ndim))


def along(axis: int, index: Any) -> tuple[Any, ...]:
    """The index that applies `index` to one axis, which is not negative."""
    return (slice(None),) * axis + (index,)


_concatenate = Joining(
    lambda *parts, axis, ends: np.concatenate(parts, axis),
    lambda i, g, _out, _parts, axis, ends: g[along(axis, slice(ends[i], ends[i + 1]))],
    name="concatenate",
)
_stack = Joining(
    lambda *parts, axis: np.stack(parts, axis),
    lambda i, g, _out, _parts, axis: g[along(axis, i)],
    name="stack",
)


@implements(np.concatenate)
def concatenate(arrays: Sequence[Value], axis: int | None = 0, *, dtype: Any = None) -> Value:
    parts = [as_operand(a) if dtype is None else cast(a, dtype) for a in arrays]
    if axis is None:
        parts, axis = [part.reshape(-1) for part in parts], 0
    axis = normalize_axis_index(axis, parts[0].ndim)
    lengths = [sum(part.shape[axis : axis + 1]) for part in parts]  # NumPy refuses a missing axis
    return _concatenate(*parts, axis=axis, ends=(0, *itertools.accumulate(lengths)))


@implements(np.stack)
def stack(arrays: Sequence[Value], axis: int = 0, *, dtype: Any = None) -> Value:
    parts = [as_operand(a) if dtype is None else cast(a, dtype) for a in arrays]
    return _stack(*parts, axis=normalize_axis_index(axis, parts[0].ndim + 1))


@implements(np.full_like)
def full_like(a: Value, fill_value: Value, dtype: Any = None, *, shape: Any = None) -> Value:
    zeros = np.zeros_like(value_of(a), dtype, shape=shape)
    return zeros + np.broadcast_to(cast(fill_value, zeros.dtype), zeros.shape)
