"""What pictures and reports know of a node. It is kept beside the graph, and dies with the node."""

from __future__ import annotations

import weakref
from typing import Any, NamedTuple

from .core import Node, Value, Variable
from .tree import is_atom, tree_map


class Leaf(Node):
    """The node of a tensor that the user made, through which its gradient finds it."""

    __slots__ = ("name", "owner")

    def __init__(self, owner: Variable, name: str | None) -> None:
        Node.__init__(self)
        self.owner, self.name = weakref.ref(owner), name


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


NAMES: weakref.WeakKeyDictionary[Node, str | None] = weakref.WeakKeyDictionary()
CALLS: weakref.WeakKeyDictionary[Node, Call] = weakref.WeakKeyDictionary()


def name_of(node: Node) -> str | None:
    return NAMES.get(node, node.name if type(node) is Leaf else None)


def note_call(name: str, args: Any, kwargs: Any, start: int, result: Any) -> None:
    """Have pictures show this call, and not the operations that it is composed of."""
    call = None
    for y in result if isinstance(result, (tuple, list)) else (result,):
        if isinstance(y, Variable) and y._node.edges and y._node.number > start:
            call = call or Call(name, tuple(map(_seen, args)), kwargs and _seen(kwargs), start)
            CALLS[y._node] = call


def _seen(x: Any) -> Any:
    if isinstance(x, Variable):
        return Argument(x._node, x._value)
    return x if is_atom(x) else tree_map(_seen, x, is_leaf=is_atom)
