"""How the tools look into a tensor, and how they save and restore one."""

from typing import NamedTuple, TypeVar

from ..core import Node, Value
from .storage import Storage

S = TypeVar("S", bound=Storage)


class State(NamedTuple):
    """All of a tensor that a function can change. Use `_replace` to try it with other fields."""

    value: Value
    node: Node
    tracked: bool
    grad: Value = None
    lent: bool = False  # the user holds `value`, and may change it


def save(x: Storage) -> State:
    return State(x._value, x._node, x._tracked, x._grad, x._lent)


def restore(x: Storage, state: State) -> None:
    x._value, x._node, x._tracked, x._grad, x._lent = state
    x._is_private = False  # the next read will see


def node_of(x: Storage) -> Node:
    x._refresh()
    return x._node


def twin(x: S, state: State) -> S:
    """Another tensor of the same class and attributes, in that state."""
    other = object.__new__(type(x))
    vars(other).update(vars(x))
    other._stand_alone()
    restore(other, state)
    return other
