"""How the tools look into a tensor, and how they save and restore one."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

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


# A replay moves many values at once, and cannot afford a `State` for each.


def tracked_flags(tensors: Iterable[Tensor]) -> list[bool]:
    return [x._tracked for x in tensors]


def take_values(tensors: Sequence[Tensor], reads: Iterable[tuple[int, bool]]) -> list[Value]:
    """The values at those positions; where the flag is set, as buffers that may be overwritten."""
    values = []
    for i, overwritten in reads:
        x = tensors[i]
        if x._shared:
            x._catch_up()
        if overwritten and (x._is_held_elsewhere() or x._value.base is not None):
            x._value, x._lent = x._value.copy(), False  # a graph or a user holds the old one
        values.append(settled(x._read() if x._lent and not overwritten else x._value))
    return values


def put_values(tensors: Sequence[Tensor], places: Iterable[int], values: Iterable[Any]) -> None:
    for i, value in zip(places, values, strict=False):
        x = tensors[i]
        x._value, x._lent = value, False


def take_grads(tensors: Sequence[Tensor], places: Iterable[int]) -> list[Value]:
    return [tensors[i]._grad for i in places]


def put_grads(tensors: Sequence[Tensor], places: Iterable[int], grads: Iterable[Any]) -> None:
    for i, g in zip(places, grads, strict=False):
        tensors[i]._grad = g
