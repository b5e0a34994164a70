"""The calls and layers that the user wrote, which pictures show in place of their operations."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from ..core import Node, Value, Variable, next_number
from ..mode import MODE
from ..tree import is_atom, leaves, tree_map

R = TypeVar("R")


class Argument:
    """A tensor as a call saw it."""

    __slots__ = ("node", "value")

    def __init__(self, node: Node, value: Value) -> None:
        self.node, self.value = node, value


class Call(NamedTuple):
    """The call, as the user wrote it, that the nodes numbered above `start` carried out."""

    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    start: int


class Layer(NamedTuple):
    """The nodes numbered above `start` made a layer's result from those of its `arguments`."""

    name: str
    arguments: list[Node]
    start: int


def note_call(name: str, args: Any, kwargs: Any, start: int, result: Any) -> None:
    """Have pictures show this call, and not the operations that it is composed of."""
    if MODE.get().batch:  # the graph is that of whole batches, which the call does not describe
        return
    call = None
    for y in result if isinstance(result, (tuple, list)) else (result,):
        if isinstance(y, Variable) and y._node.edges and y._node.number > start:
            call = call or Call(name, tuple(map(_seen, args)), kwargs and _seen(kwargs), start)
            y._node.call = call


def as_layer(name: str, function: Callable[..., R], /, *args: Any, **kwargs: Any) -> R:
    """`function(*args, **kwargs)`, which pictures show as one box with that name."""
    start = next_number()
    y = function(*args, **kwargs)
    if MODE.get().batch:
        return y
    if isinstance(y, Variable) and y._node.edges and y._node.number > start:
        given = leaves((*args, *kwargs.values()), is_atom)
        y._node.layer = Layer(name, [x._node for x in given if isinstance(x, Variable)], start)
    return y


def _seen(x: Any) -> Any:
    if isinstance(x, Variable):
        return Argument(x._node, x._value)
    return x if is_atom(x) else tree_map(_seen, x, is_leaf=is_atom)
