"""Operations that keep every element and change its place or its dtype."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..core import Value
from ..messages.exits import refusal
from ..ops.operands import as_operand, cast, check_numeric, is_float, value_of
from ..ops.table import implements
from ..ops.unused import Joining, Moving, identity
from .steps import note_decision

copy_op = Moving(lambda x: x.copy(), lambda g, _out, _x: g, name="copy")
_as_array = Moving(np.copy, lambda g, _out, _x: g)
astype_op = Moving(
    lambda x, dtype: x.astype(dtype), lambda g, _out, _x, dtype: g, None, name="astype"
)
_broadcast_to = Moving(np.broadcast_to, lambda g, _out, _x, shape: g, None)
reshape_op = Moving(
    lambda x, shape: x.reshape(shape),
    lambda g, _out, _x, shape: g.reshape(_x.shape),
    None,
    name="reshape",
)
transpose_op = Moving(
    lambda x, axes: x.transpose(axes),
    lambda g, _out, _x, axes: g.transpose(tuple(axes.index(i) for i in range(len(axes)))),
    None,
    name="transpose",
)
implements(np.broadcast_to)(lambda array, shape: _broadcast_to(array, shape))


@implements(np.copy)
def copy(a: Value, order: Any = "K") -> Value:
    np.empty(0).copy(order)  # NumPy judges the letter
    if not np.ndim(a):
        return _as_array(a)  # even a scalar's copy is an array
    # The layout decides whether a later reshape is a view.
    if order in ("C", "c"):
        return copy_op(a)
    if order in ("F", "f"):
        return transpose(copy_op(transpose(a)))
    return identity(a)  # values never change, so can be shared


@implements(np.astype)
def astype(x: Value, dtype: Any, *, copy: bool = True) -> Value:
    dtype = np.dtype(dtype)
    check_numeric(dtype)
    if dtype == x.dtype and not copy:
        return x
    if is_float(dtype):
        return astype_op(x, dtype)
    whole = astype_op(x.detach(), dtype)
    return note_decision([x], whole) if x._tracked else whole


@implements(np.reshape)
def reshape(
    a: Value, shape: Any = None, order: Any = "C", *, newshape: Any = None, copy: Any = None
) -> Value:
    shape = newshape if shape is None else shape
    if copy is not None and not copy and isinstance(value := value_of(a), np.ndarray):
        np.reshape(value, shape, order, copy=False)  # NumPy raises if that cannot be a view
    if order in ("C", "c", None):
        return reshape_op(a, shape)
    if order in ("F", "f"):
        return reshape_op(a.T, tuple(np.atleast_1d(shape).tolist())[::-1]).T
    message = f"order={order!r} depends on a layout that tensors lack. Use 'C' or 'F'."
    raise refusal(ValueError(message))


@implements(np.transpose)
def transpose(a: Value, axes: Any = None) -> Value:
    axes = range(a.ndim)[::-1] if axes is None else axes
    return transpose_op(a, normalize_axis_tuple(axes, a.ndim))


def or_scalar(x: Value) -> Value:
    """For a result that NumPy gives as a scalar. In a 0-d array, `+=` would change every alias."""
    return x if x.ndim else x[()]


def along(axis: int, index: Any) -> tuple[Any, ...]:
    """The index that applies `index` to one axis, which is not negative."""
    return (slice(None),) * axis + (index,)


concatenate_op = Joining(
    lambda *parts, axis, ends: np.concatenate(parts, axis),
    lambda i, g, _out, _parts, axis, ends: g[along(axis, slice(ends[i], ends[i + 1]))],
    name="concatenate",
)
stack_op = Joining(
    lambda *parts, axis: np.stack(parts, axis),
    lambda i, g, _out, _parts, axis: g[along(axis, i)],
    name="stack",
)


def _as_parts(arrays: Sequence[Value], dtype: Any, casting: Any) -> list[Value]:
    parts = [as_operand(a) for a in arrays]
    if dtype is None and casting == "same_kind":
        return parts
    blanks = [np.empty(0, part.dtype) for part in parts]  # on which NumPy judges the casts
    dtype = np.concatenate(blanks, dtype=dtype, casting=casting).dtype
    return [cast(part, dtype) for part in parts]


@implements(np.concatenate)
def concatenate(
    arrays: Sequence[Value], axis: int | None = 0, *, dtype: Any = None, casting: Any = "same_kind"
) -> Value:
    if axis is None:  # here a Python number takes the precision of the arrays
        kinds = [a if type(a) in (int, float, complex) else as_operand(a).dtype for a in arrays]
        common = np.result_type(*kinds)
        arrays = [
            cast(a, common) if a is kind else a for a, kind in zip(arrays, kinds, strict=True)
        ]
    parts = _as_parts(arrays, dtype, casting)
    if axis is None:
        parts, axis = [part.reshape(-1) for part in parts], 0
    axis = normalize_axis_index(axis, parts[0].ndim)
    lengths = [sum(part.shape[axis : axis + 1]) for part in parts]  # NumPy refuses a missing axis
    return concatenate_op(*parts, axis=axis, ends=(0, *itertools.accumulate(lengths)))


@implements(np.stack)
def stack(
    arrays: Sequence[Value], axis: int = 0, *, dtype: Any = None, casting: Any = "same_kind"
) -> Value:
    parts = _as_parts(arrays, dtype, casting)
    return stack_op(*parts, axis=normalize_axis_index(axis, parts[0].ndim + 1))


@implements(np.full_like)
def full_like(a: Value, fill_value: Value, dtype: Any = None, *, shape: Any = None) -> Value:
    zeros = np.zeros_like(value_of(a), dtype, shape=shape)
    return zeros + np.broadcast_to(cast(fill_value, zeros.dtype), zeros.shape)
