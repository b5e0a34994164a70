"""Reading and writing elements by position. The reverse takes each gradient back to its place."""

import functools
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.stride_tricks import sliding_window_view

from ..core import Box, Function, Node, Op, Value
from ..messages.exits import refusal
from ..mode import MODE
from ..ops.buffers import is_basic, last_writes, with_items
from ..ops.operands import as_constant, holds_boxes
from ..ops.table import implements
from ..ops.tracing import blank, opaque
from ..ops.unused import Dropping, Moving, Partial, scatter

getitem = Moving(
    operator.getitem,
    lambda g, _out, _x, index: Partial(_x, pieces=[(index, g, np.True_)]),
    None,
    name="index",
)


_last_writes = opaque(last_writes, pure=True)


def _written_vjp(g: Value, _out: Value, _values: Value, index: Any, _x: Value) -> Value:
    if type(g) is np.ndarray and holds_boxes([index]):
        g = blank(g)  # a plain array, such as a fixed mask, cannot take an index that is traced
    return g[index] if is_basic(index) else np.where(_last_writes(index, _x.shape), g[index], False)


class _Writing(Dropping):
    def pull_back(self, g: Value, node: Node, i: int) -> Value:
        if i == 0 and is_basic(node.values[1]) and (part := g[node.values[1]]).size:
            return part  # all the values were written, so they need no mask
        return super().pull_back(g, node, i)


# The values come first, so that their gradient is read from a version before it is cleared there.
setitem: Op = _Writing(
    lambda values, index, x: with_items(x, index, values),
    _written_vjp,
    None,
    lambda g, _out, _values, index, _x: setitem(0, index, g),
    name="setitem",
)


def _windows_vjp(g: Value, _out: Value, _x: Value, window_shape: Any, axis: Any) -> Value:
    """Entry k of window i is entry i + k of `x`. So each k adds one shifted block."""
    axes = normalize_axis_tuple(range(_x.ndim) if axis is None else axis, _x.ndim, None, True)
    for k, along in enumerate(axes):
        if g.shape[_x.ndim + k] > g.shape[along]:  # i and k can swap roles, to make fewer blocks
            g = np.swapaxes(g, along, _x.ndim + k)
    blocks, places = [], []
    for offsets in np.ndindex(g.shape[_x.ndim :]):
        starts = np.bincount(axes, offsets, _x.ndim).astype(int).tolist()  # an axis may come twice
        blocks.append(g[(..., *offsets)])
        places.append(tuple(slice(i, i + n) for i, n in zip(starts, g.shape, strict=False)))
    if not g.size:
        return np.zeros(_x.shape, g.dtype)
    return scatter(*blocks, places=places, shape=_x.shape)


_windows = Moving(sliding_window_view, _windows_vjp, None, None)
implements(sliding_window_view)(lambda x, window_shape, axis=None: _windows(x, window_shape, axis))


_DROPPING = {np.take_along_axis, np.delete, np.repeat, np.resize}
_DROPPING |= {np.diagonal, np.diag, np.tril, np.triu}


def _mover(function: Function, **on_positions: Any) -> Moving:
    """The operation for a function that only moves, repeats and drops elements, or adds constants.

    Running it on the elements' positions shows where each went. They count from 1, so that 0
    stands for an added constant.
    """

    def vjp(g: Value, _out: Value, _x: Value, *args: Any, **kwargs: Any) -> Value:
        kwargs.update({key: value for key, value in on_positions.items() if key in kwargs})
        sources = function(np.arange(1, _x.size + 1).reshape(_x.shape), *args, **kwargs)
        return scatter(g, places=[sources], shape=(_x.size + 1,))[1:].reshape(_x.shape)

    return (Dropping if function in _DROPPING else Moving)(function, vjp)


def _move(op: Op, first: str, *args: Any, **kwargs: Any) -> Value:
    x, *rest = args if first not in kwargs else (kwargs.pop(first), *args)
    if (batch := MODE.get().batch) and batch.is_tucked_into(rest, kwargs):
        return batch.each(functools.partial(_move, op, first), (x, *rest), kwargs)
    settings = [as_constant(y) if isinstance(y, Box) and y._tracked else y for y in rest]
    return op(x, *settings, **kwargs)


_MOVERS: dict[str, tuple[Function, ...]] = {  # by NumPy's name for the array
    "a": (np.repeat, np.diagonal, np.resize),
    "m": (np.flip, np.fliplr, np.flipud, np.rot90, np.tril, np.triu),
    "v": (np.diag, np.diagflat),
    "arr": (np.delete, np.take_along_axis),
    "A": (np.tile,),
}
for _first, _functions in _MOVERS.items():
    for _function in _functions:
        implements(_function)(functools.partial(_move, _mover(_function), _first))

# Rolling back is 10 times as fast as going by positions, and stencils roll at every step.
_roll = Moving(np.roll, lambda g, _out, _x, shift, axis=None: np.roll(g, _back(shift), axis))
implements(np.roll)(functools.partial(_move, _roll, "a"))


def _back(shift: Any) -> Any:
    return [-n for n in shift] if np.ndim(shift) else -1 * shift


_pad = _mover(np.pad, constant_values=0)
_pad.is_linear = False


@implements(np.pad)
def pad(array: Value, pad_width: Any, mode: Any = "constant", **options: Any) -> Value:
    copies = mode in ("constant", "edge", "reflect", "symmetric", "wrap")
    if not copies or options.get("reflect_type", "even") != "even":
        problem = f"np.pad does not support mode={mode!r} with {options} on tensors."
        remedy = "Use 'constant', 'edge', 'wrap', or an even 'reflect' or 'symmetric'."
        raise refusal(TypeError(f"{problem} {remedy}"))
    return _pad(array, pad_width, mode, **options)
