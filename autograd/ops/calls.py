"""The calls and layers that the user wrote, which pictures show in place of their operations."""

import weakref
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from ..core import Node, Value, Variable, next_number
from ..mode import MODE
from ..tree import is_atom, leaves, tree_map
from .lean import Outline, outlined

R = TypeVar("R")
V = TypeVar("V", bound=Variable)


class Argument:
    """A tensor as a call saw it."""

    __slots__ = ("_value", "node")

    def __init__(self, node: Node, value: Value) -> None:
        self.node, self._value = node, value

    @property
    def value(self) -> Value:
        """If `grad` has let it go, a picture has computed it again."""
        return self.node.out if type(self._value) is Outline and self.node.op else self._value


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


class Origin(NamedTuple):
    """In place of a `Layer`, on a leaf that is only a copy of the user's data."""

    reference: Any  # None for a list or a number


class Onlooker:
    """A `Watcher` that is told of calls and layers too, even of those that record no node."""

    note_call: Callable[[str, Any, Any, int, Any], None]
    run_layer: Callable[..., Any]  # given a module or a name, its function, and the arguments


def note_call(name: str, args: Any, kwargs: Any, start: int, result: Any) -> None:
    """Have pictures show this call, and not the operations that it is composed of."""
    mode = MODE.get()
    if mode.batch:  # the graph is that of whole batches, which the call does not describe
        return
    if mode.watcher and isinstance(mode.watcher, Onlooker):
        mode.watcher.note_call(name, args, kwargs, start, result)
    call = None
    results = result.values() if isinstance(result, dict) else (result,)  # as a solver's are
    for y in result if isinstance(result, (tuple, list)) else results:
        if isinstance(y, Variable) and y._node.edges and y._node.number > start:
            call = call or Call(name, tuple(map(_seen, args)), kwargs and _seen(kwargs), start)
            y._node.call = call


def as_layer(name: str, function: Callable[..., R], /, *args: Any, **kwargs: Any) -> R:
    """`function(*args, **kwargs)`, which pictures show as one box with that name.

    >>> x = ag.Tensor(2.0, requires_grad=True, name="x")
    >>> "v1 = swish(x)" in ag.draw(ag.as_layer("swish", lambda z: z * nn.sigmoid(z), x)).source
    True
    """
    mode = MODE.get()
    if mode.watcher and isinstance(mode.watcher, Onlooker):
        return mode.watcher.run_layer(name, function, args, kwargs)  # type: ignore[no-any-return]
    start = next_number()
    y = function(*args, **kwargs)
    if not mode.batch and isinstance(y, Variable) and y._node.edges and y._node.number > start:
        is_usual = len(args) == 1 and not kwargs and is_atom(args[0])
        given = args if is_usual else leaves((*args, *kwargs.values()), is_atom)
        y._node.layer = Layer(name, [x._node for x in given if isinstance(x, Variable)], start)
    return y


def note_origin(copy: V, data: Any) -> V:
    """Have pictures show one box for `data`, however many tensors the library makes of it."""
    # While an object lives, all weak references to it are one, so this tells equal arrays apart.
    if isinstance(copy, Variable) and not MODE.get().batch:
        earlier = data._node.layer if isinstance(data, Variable) else None
        reference = weakref.ref(data) if type(data).__weakrefoffset__ else None
        copy._node.layer = earlier if isinstance(earlier, Origin) else Origin(reference)
    return copy


def _seen(x: Any) -> Any:
    if isinstance(x, Variable):
        is_let_go = x._node.edges and MODE.get().trim and not MODE.get().watcher
        return Argument(x._node, outlined(x._value) if is_let_go else x._value)
    return x if is_atom(x) else tree_map(_seen, x, is_leaf=is_atom)
