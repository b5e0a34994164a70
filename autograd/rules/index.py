"""Reading elements by position. Its reverse adds each gradient back where the element was."""

import functools
import operator
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..arrays import opaque
from ..core import Function, Op, Piece, Value
from ..table import implements


def scatter_add(*values: Value, places: list[Any], shape: tuple[int, ...]) -> Value:
    total = np.zeros(shape, values[0].dtype)
    for value, place in zip(values, places, strict=True):
        parts = place if type(place) is tuple else (place,)
        if all(type(part) in (int, slice) for part in parts):
            total[place] += value
        else:
            np.add.at(total, place, value)  # += would count a repeated position once
    return total


_scatter = Op(
    opaque(scatter_add, pure=True),
    joint=lambda g, out, *values, places, shape: lambda i: g[places[i]],
)


def _assemble(pieces: list[Piece], shape: tuple[int, ...]) -> Value:
    return _scatter(*[p.values for p in pieces], places=[p.place for p in pieces], shape=shape)


getitem = Op(
    operator.getitem, lambda g, out, x, index: Piece(g, index, _assemble), None, name="index"
)


def _mover(function: Function, **on_positions: Any) -> Op:
    """The operation for a function that only moves, repeats and drops elements, or adds constants.

    Running it on the elements' positions shows where each went. They count from 1, so that 0
    stands for an added constant.
    """

    def vjp(g: Value, out: Value, x: Value, *args: Any, **kwargs: Any) -> Value:
        kwargs.update({key: value for key, value in on_positions.items() if key in kwargs})
        sources = function(np.arange(1, x.size + 1).reshape(x.shape), *args, **kwargs)
        return _scatter(g, places=[sources], shape=(x.size + 1,))[1:].reshape(x.shape)

    return Op(function, vjp)


def _move(op: Op, first: str, *args: Any, **kwargs: Any) -> Value:
    x, *rest = args if first not in kwargs else (kwargs.pop(first), *args)
    if kwargs.pop("writeable", False) or kwargs.pop("subok", False):
        raise TypeError(f"np.{op.name} gives a new tensor here. Leave out writeable= and subok=.")
    return op(x, *[_constant(setting) for setting in rest], **kwargs)


def _constant(setting: Any) -> Any:
    return setting._as_constant() if hasattr(setting, "_as_constant") else setting


_MOVERS: dict[str, tuple[Function, ...]] = {  # by NumPy's name for the array
    "a": (np.roll, np.repeat, np.diagonal, np.resize),
    "m": (np.flip, np.fliplr, np.flipud, np.rot90, np.tril, np.triu),
    "v": (np.diag, np.diagflat),
    "arr": (np.delete, np.take_along_axis),
    "A": (np.tile,),
    "x": (sliding_window_view,),
}
for _first, _functions in _MOVERS.items():
    for _function in _functions:
        implements(_function)(functools.partial(_move, _mover(_function), _first))

_pad = _mover(np.pad, constant_values=0)


@implements(np.pad)
def pad(array: Value, pad_width: Any, mode: Any = "constant", **options: Any) -> Value:
    copies = mode in ("constant", "edge", "reflect", "symmetric", "wrap")
    if not copies or options.get("reflect_type", "even") != "even":
        raise TypeError(
            f"np.pad does not support mode={mode!r} with {options} on tensors. Use 'constant', "
            "'edge', 'wrap', or an even 'reflect' or 'symmetric'."
        )
    return _pad(array, pad_width, mode, **options)
