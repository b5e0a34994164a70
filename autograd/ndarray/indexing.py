"""Following the steps from an array down to a view, to read it or to write into it."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..core import Box, Function, Op, Value
from ..mode import MODE
from ..ops.operands import as_operand, is_float, value_of
from ..ops.unused import add_at
from ..rules.index import setitem
from ..tree import is_atom, tree_map


def written(root: Value, steps: list[Function], op: Op, index: Any, value: Value) -> Value:
    """The root's contents, after writing into the view that the steps lead to."""
    levels = [root._alias()]
    for step in steps:
        levels.append(step(levels[-1]))
    new = _apply_write(op, levels.pop(), index, value)
    for step, parent in zip(reversed(steps), reversed(levels), strict=True):
        if isinstance(step, Indexing):
            new = _apply_write(setitem, parent, step.key, new)
        elif parent.shape:
            positions = step(np.arange(parent.size).reshape(parent.shape))
            # In NumPy 2.4, unravel_index gives wrong numbers for a long column, so it gets a row.
            index = np.unravel_index(positions.reshape(-1), parent.shape)
            new = setitem(new.reshape(-1), index, parent)
        else:
            new = new.reshape(())
    return new


def _apply_write(op: Op, x: Value, index: Any, value: Value) -> Value:
    operands = (x, index, value) if op is add_at else (value, index, x)
    return highest(highest(x, index), value)._apply(op, operands, {})


def fitted(value: Any, target: Value, index: Any) -> Value:
    """`value` as a number or an array that may be written into `target[index]`."""
    is_number = type(value) in (int, float, bool, complex) or isinstance(value, np.floating)
    value = value if is_number else as_operand(value)
    is_tracked = isinstance(value, Box) and value._tracked and MODE.get().recording
    if is_tracked and not is_float(target):
        raise TypeError(
            f"A tensor of {target.dtype} would truncate this value and drop its gradient. Make it "
            "a tensor of floats."
        )
    if is_tracked and value.ndim > 1 and value.shape[0] == 1:  # NumPy lets spare axes of 1 go
        ndim = np.broadcast_to(0, target.shape)[plain_index(index)].ndim
        value = value.reshape(value.shape[-ndim:] if ndim else ()) if value.ndim > ndim else value
    return value


def highest(box: Box, index: Any) -> Any:
    """The box that takes an operation over, which may stand in the index."""
    for part in index if type(index) is tuple else (index,):
        if isinstance(part, Box) and part._level > box._level:
            box = part
    return box


def plain_index(index: Any) -> Any:
    """An index for plain arrays. Where a box has no one value, 0 stands for it."""

    def plain(x: Any) -> Any:
        x = value_of(x)
        return np.zeros(x.shape, x.dtype)[()] if isinstance(x, Box) else x  # type: ignore[attr-defined]

    return tree_map(plain, index, is_leaf=is_atom)


def has_ellipsis(index: Any) -> bool:
    return index is ... or (type(index) is tuple and any(part is ... for part in index))


def taken(x: Value, steps: list[Function]) -> Value:
    for step in steps:
        x = step(x)
    return x


class Indexing(NamedTuple):
    key: Any

    def __call__(self, x: Value) -> Value:
        return x[self.key if isinstance(x, Box) else plain_index(self.key)]
