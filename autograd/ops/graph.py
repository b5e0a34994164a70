"""Questions about the nodes behind a result."""

import operator
import weakref
from collections.abc import Iterable

from ..core import Node
from ..mode import MODE

_LEADS_TO: weakref.WeakKeyDictionary[Node, Node] = weakref.WeakKeyDictionary()
_NOWHERE = Node()


def in_use() -> None:
    """The owner of an argument's node while `grad` runs the function. It fills no `.grad`."""


def ancestors(outputs: Iterable[Node], newer_than: int = -1) -> list[Node]:
    """The outputs and the nodes behind them that need a gradient, oldest first.

    A node that is not `newer_than` that number is listed, but what lies behind it is not.
    """
    seen = set(outputs)
    found = list(seen)
    for node in found:  # which grows meanwhile
        for i in node.edges if node.number > newer_than else ():
            if (parent := node.inputs[i]) not in seen:
                seen.add(parent)
                found.append(parent)
    return sorted(found, key=operator.attrgetter("number"))


def is_left_over(start: Node) -> bool:
    """Does it lead to no user's leaf, and to no argument of a `grad` call that is still running?

    Those have owners. We remember what we found, or a long loop would search each time.
    """
    journal = MODE.get().journal
    if journal and journal.is_rerun:  # `checkpoint` is back inside a call that has returned
        return False
    came_from: dict[Node, Node | None] = {start: None}
    stack = [start]
    while stack:
        node = stack.pop()
        source = _LEADS_TO.get(node, node)
        if source is _NOWHERE:
            continue
        if source.owner:
            on_the_way = came_from[node]
            while on_the_way:
                _LEADS_TO[on_the_way] = source
                on_the_way = came_from[on_the_way]
            return False
        for i in node.edges:
            if node.inputs[i] not in came_from:
                came_from[node.inputs[i]] = node
                stack.append(node.inputs[i])
    _LEADS_TO[start] = _NOWHERE
    return True
