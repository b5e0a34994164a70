"""How the tools look into a tensor, and how they save and restore one."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .core import Node, Value
from .drafts import settled
from .tensor import Tensor


class State(NamedTuple):
    """All of a tensor that a function can change. Use `_replace` to try it with other fields."""

    value: Value
    node: Node
    tracked: bool
    grad: Value = None
    lent: bool | None = False  # the user holds `value`, and may change it


def save(x: Tensor) -> State:
    return State(x._value, x._node, x._tracked, x._grad, x._lent)


def restore(x: Tensor, state: State) -> None:
    x._value, x._node, x._tracked, x._grad, x._lent = state


def node_of(x: Tensor) -> Node:
    x._refresh()
    return x._node


def twin(x: Tensor, state: State) -> Tensor:
    """Another tensor of the same class and attributes, in that state."""
    other = object.__new__(type(x))
    vars(other).update(vars(x))
    other._stand_alone()
    restore(other, state)
    return other


# A replay moves many values at once, and cannot afford a `State` for each. It tells how the
# tensors at some positions change: "assigned", "written" into, or None for through `.data`.
Changes = dict[int, str | None]


def traits(tensors: Iterable[Tensor]) -> list[Any]:
    """What can change about a tensor, beside its numbers, that a program relies on."""
    return [(x._tracked, x._value.strides) for x in tensors]


def layouts(grads: Iterable[Value]) -> list[Any]:
    return [None if g is None else g.strides for g in grads]


def are_entangled(tensors: Sequence[Tensor], changes: Changes) -> bool:
    """Would a write into one of them reach another, or go through a view?"""
    written = {tensors[i]._shared for i, change in changes.items() if change == "written"}
    return bool(written) and any(x._view and x._shared in written for x in tensors)


def take_values(
    tensors: Sequence[Tensor], reads: Iterable[tuple[int, bool]], changes: Changes
) -> list[Value]:
    """The values at those positions; where the flag is set, as buffers that may be overwritten."""
    values = []
    for i, overwritten in reads:
        x = tensors[i]
        if x._shared:
            x._catch_up()
        if not overwritten:
            values.append(settled(x._read() if x._lent else x._value))
            continue
        is_on_show = x._lent and changes[i] != "assigned"  # whoever holds `.data` is to see it
        is_buffer = type(x._value) is np.ndarray and x._value.base is None
        if not is_on_show and (not is_buffer or x._is_held_elsewhere()):
            x._value, x._lent = np.array(x._value), False
        values.append(x._value)
    return values


def put_values(tensors: Sequence[Tensor], changes: Changes, values: Iterable[Any]) -> None:
    for (i, change), value in zip(changes.items(), values, strict=False):
        x = tensors[i]
        if not x._lent or change == "assigned":
            x._value, x._lent = value, False
        elif value is not x._value:
            x._value[...] = value
        if x._shared and change == "assigned":
            x._stand_alone()
        elif x._shared and change == "written":
            x._shared.writes += 1
            x._shared.has_changed = True


def take_grads(tensors: Sequence[Tensor], places: Iterable[int]) -> list[Value]:
    return [tensors[i]._grad for i in places]


def put_grads(tensors: Sequence[Tensor], places: Iterable[int], grads: Iterable[Any]) -> None:
    for i, g in zip(places, grads, strict=False):
        tensors[i]._grad = g
