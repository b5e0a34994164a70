"""How the tools look into a tensor, and how they save and restore one."""

from typing import Any, NamedTuple, TypeVar

from ..core import Node, Value
from ..messages.conversions import library_advice
from ..messages.exits import refusal
from ..ops.buffers import settled
from ..ops.copies import freeze
from ..ops.graph import is_left_over
from .storage import Storage

S = TypeVar("S", bound=Storage)
# A copy stands alone: it has no graph, no views and no loan.
_NOT_COPIED = {"_node", "_retains_grad", "_spent", "_shared", "_view", "_is_private"}
_NOT_COPIED |= {"_lent", "_is_aliased", "_last_seen"}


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
    x._count_write()
    if state.lent and x._shared:
        x._shared.lenders.add(id(x))


def node_of(x: Storage) -> Node:
    x._refresh()
    return x._node


def twin(x: S, state: State) -> S:
    """Another tensor of the same class and attributes, in that state."""
    other = object.__new__(type(x))
    vars(other).update(vars(x))
    other._unlink()
    restore(other, state)
    return other


def pickled(x: Storage) -> dict[str, Any]:
    """What a pickle or a copy of `x` holds."""
    value = settled(x._read())
    if x._node.op and not is_left_over(x._node):
        lost = "A copy or pickle would lose this tensor's graph. Use .copy(), or .detach() it."
        raise refusal(TypeError(library_advice() or lost))
    state = {key: item for key, item in vars(x).items() if key not in _NOT_COPIED}
    state.update(_value=value, _grad=freeze(x._live("read")._grad), name=x._node.name)
    return state | {"_tracked": x._is_parameter()}


def unpickle(x: Storage, state: dict[str, Any]) -> None:
    vars(x).update(state)
    x._begin_graph(vars(x).pop("name", None))
