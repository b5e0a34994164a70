"""Whether anybody still waits for the gradient that a node would pass on."""

import weakref

from ..core import Node

_LEADS_TO: weakref.WeakKeyDictionary[Node, Node] = weakref.WeakKeyDictionary()
_NOWHERE = Node()


def in_use() -> None:
    """The owner of an argument's node while `grad` runs the function. It fills no `.grad`."""


def is_left_over(start: Node) -> bool:
    """Does it lead to no user's leaf, and to no argument of a `grad` call that is still running?

    Those have owners. We remember what we found, or a long loop would search each time.
    """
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
