"""Reshaping, joining, splitting and sorting. NumPy itself works out shapes and positions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..core import Function, Value
from ..ops.copies import freeze
from ..ops.operands import as_operand, cast
from ..ops.table import implements, implements_each
from ..rules.shape import along
from ..rules.steps import on_values
from ..tree import leaves, rebuild


@implements_each(np.squeeze, np.expand_dims)
def _reshaped(function: Function, a: Value, *args: Any, **kwargs: Any) -> Value:
    """`a` in the shape that `function` gives to an array like it."""
    a = as_operand(a)
    return a.reshape(function(np.broadcast_to(0, a.shape), *args, **kwargs).shape)


@implements_each(np.swapaxes, np.rollaxis, np.moveaxis)
def _permuted(function: Function, a: Value, *args: Any, **kwargs: Any) -> Value:
    """`a` with its axes in the order that `function` gives to lengths 0, 1, 2 and so on."""
    return a.transpose(function(np.empty(range(a.ndim)), *args, **kwargs).shape)


@implements_each(np.atleast_1d, np.atleast_2d, np.atleast_3d)
def _at_least(function: Function, *arrays: Value) -> Value:
    results = tuple(_reshaped(function, a) for a in arrays)
    return results[0] if len(results) == 1 else results


implements(np.ravel)(lambda a, order="C": np.reshape(a, -1, order))
implements(np.matrix_transpose, np.linalg.matrix_transpose)(lambda x: x.mT)
implements(np.linalg.diagonal)(lambda x, *, offset=0: np.diagonal(x, offset, -2, -1))
implements(np.dstack)(lambda tup: np.concatenate([np.atleast_3d(a) for a in tup], 2))


@implements(np.append)
def append(arr: Value, values: Value, axis: int | None = None) -> Value:
    return np.concatenate([as_operand(arr), as_operand(values)], axis)


@implements(np.broadcast_arrays)
def broadcast_arrays(*args: Value) -> tuple[Value, ...]:
    shape = np.broadcast_shapes(*map(np.shape, args))
    fits = [shape and getattr(a, "shape", 0) == shape for a in args]  # NumPy would copy a scalar
    return tuple(a if fits[i] else np.broadcast_to(a, shape) for i, a in enumerate(args))


@implements(np.meshgrid)
def meshgrid(*xi: Value, copy: bool = True, sparse: bool = False, indexing: Any = "xy") -> Any:
    lines = np.meshgrid(*[np.empty(np.size(x)) for x in xi], sparse=True, indexing=indexing)
    grids = tuple(np.reshape(x, line.shape) for x, line in zip(xi, lines, strict=True))
    grids = grids if sparse else np.broadcast_arrays(*grids)
    return tuple(map(np.copy, grids)) if copy else grids


@implements(np.hstack)
def hstack(tup: Sequence[Value], *, dtype: Any = None, casting: Any = "same_kind") -> Value:
    parts = [np.atleast_1d(a) for a in tup]
    return np.concatenate(parts, min(1, parts[0].ndim - 1), dtype=dtype, casting=casting)


@implements(np.vstack)
def vstack(tup: Sequence[Value], *, dtype: Any = None, casting: Any = "same_kind") -> Value:
    return np.concatenate([np.atleast_2d(a) for a in tup], dtype=dtype, casting=casting)


@implements(np.column_stack)
def column_stack(tup: Sequence[Value]) -> Value:
    return np.concatenate([a if np.ndim(a) > 1 else np.reshape(a, (-1, 1)) for a in tup], 1)


def gathered(arrange: Function, arrays: Sequence[Value]) -> Value:
    """The elements of `arrays`, laid out as `arrange` lays out their positions."""
    positions, start = [], 0
    for a in arrays:
        positions.append(start + np.arange(np.size(a)).reshape(np.shape(a)))
        start += np.size(a)
    return np.concatenate([as_operand(a) for a in arrays], None)[arrange(positions)]


@implements(np.block)
def block(arrays: Any) -> Value:
    return gathered(lambda positions: np.block(rebuild(arrays, positions)), leaves(arrays))


@implements(np.insert)
def insert(arr: Value, obj: Any, values: Value, axis: int | None = None) -> Value:
    arr = as_operand(arr)
    parts = [arr, as_operand(values).astype(arr.dtype)]
    return gathered(lambda old_new: np.insert(old_new[0], freeze(obj), old_new[1], axis), parts)


@implements_each(np.split, np.array_split)
def _split(function: Function, ary: Value, indices_or_sections: Any, axis: int = 0) -> list[Value]:
    axis = normalize_axis_index(axis, ary.ndim)
    runs = function(np.arange(ary.shape[axis]), freeze(indices_or_sections))
    return [ary[along(axis, slice(r[0], r[-1] + 1) if r.size else slice(0))] for r in runs]


implements(np.vsplit)(lambda ary, indices_or_sections: np.split(ary, indices_or_sections, 0))
implements(np.dsplit)(lambda ary, indices_or_sections: np.split(ary, indices_or_sections, 2))
if hasattr(np, "unstack"):  # NumPy 2.1
    implements(np.unstack)(lambda x, *, axis=0: tuple(np.moveaxis(x, axis, 0)))


@implements(np.hsplit)
def hsplit(ary: Value, indices_or_sections: Any) -> Value:
    return np.split(ary, indices_or_sections, min(1, ary.ndim - 1))


@implements(np.take)
def take(a: Value, indices: Any, axis: int | None = None, *, mode: str = "raise") -> Value:
    if axis is None or a.ndim == 0:
        a, axis = a if a.ndim == 1 else a.reshape(-1), 0
    axis, indices = normalize_axis_index(axis, a.ndim), as_operand(freeze(indices))
    if mode != "raise" or indices.dtype.kind == "b" or not indices.size:
        indices = np.take(np.arange(a.shape[axis]), indices.astype(int), mode=mode)  # type: ignore[call-overload]
    return a[along(axis, indices)]


@implements_each(np.fft.fftshift, np.fft.ifftshift)
def _centring(function: Function, x: Value, axes: Any = None) -> Value:
    axes = range(x.ndim) if axes is None else np.atleast_1d(axes).tolist()
    sign = 1 if function is np.fft.fftshift else -1
    return np.roll(x, [sign * (x.shape[i] // 2) for i in axes], tuple(axes))


@implements(np.apply_along_axis)
def apply_along_axis(func1d: Function, axis: int, arr: Value, *args: Any, **kwargs: Any) -> Value:
    axis = normalize_axis_index(axis, arr.ndim)
    rows = np.moveaxis(arr, axis, -1)
    others = rows.shape[:-1]
    if 0 in others:
        raise ValueError(f"np.apply_along_axis finds no slice along axis {axis} of {arr.shape}.")
    results = [as_operand(func1d(rows[i], *args, **kwargs)) for i in np.ndindex(others)]
    first = results[0]  # NumPy takes the dtype from it
    joined = np.stack([cast(y, first.dtype) for y in results]).reshape(others + first.shape)
    return np.moveaxis(joined, range(len(others), joined.ndim), range(axis, axis + first.ndim))


@implements(np.sort)
def sort(a: Value, axis: int | None = -1, kind: Any = None, *, stable: Any = None) -> Value:
    np.sort([], kind=kind, stable=stable)  # NumPy judges these
    return np.take_along_axis(a, np.argsort(a, axis, kind="stable"), axis)  # any kind gives this


@implements(np.partition)
def partition(a: Value, kth: Any, axis: int | None = -1) -> Value:
    # np.argpartition may leave the two sides in another order than np.partition does.
    arranged = on_values(np.partition)(a, kth, axis)
    ranks = np.argsort(np.argsort(arranged, axis, kind="stable"), axis)
    return np.take_along_axis(np.sort(a, axis), ranks, axis)
