"""A warning for a value that has left the graph although nobody detached it."""

import weakref
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ..core import Node, Op, Value, Variable, next_number
from ..messages.places import user_line, warn
from ..mode import MODE
from ..ops.operands import is_float
from ..ops.pullback import ancestors
from ..ops.unused import Moving
from .guard import guard


class LostGradient(NamedTuple):
    """A value was taken out of its graph, and so no gradient gets back to where it came from."""

    message: str
    number: int  # when, on the clock of the nodes
    sources: set[int] | None  # it matters to a walk that reaches one of these; None for any walk

    def follow(self, op: Op, operands: Sequence[Value], i: int, result: Any) -> None:
        if MODE.get().recording and is_float(result) and i not in op.constants:
            LOST[result._node] = self
            if not result._tracked:
                guard(result, self)


LOST: weakref.WeakKeyDictionary[Node, LostGradient] = weakref.WeakKeyDictionary()
COMPILED = LostGradient(
    "This gradient leaves out a term: the results of a compiled function have no graph behind "
    "them. Call it inside ag.grad, or compile the whole step. If no gradient should pass, call it "
    "under no_grad() or .detach() its result.",
    number=-1,
    sources=None,
)


def has_lost_gradient(x: Any) -> bool:
    return LostGradient in x._guards


def note_assignment(target: Any, value: Variable) -> None:
    """`target` takes the numbers of a tracked value, which is often meant and sometimes a trap."""
    sources: set[int] = set()
    if not MODE.get().differentiating:
        nodes = ancestors([value._node]) if target._tracked else []
        is_copy = all(node.op is None or isinstance(node.op, Moving) for node in nodes)
        if is_copy or target._node in nodes:  # or an update, such as p - lr * p.grad
            return
        sources = {node.number for node in nodes if node.op is None}
    message = (
        f"This gradient leaves out a term: a tensor was given the numbers of a tracked value, but "
        f"not its graph, at {user_line()}\nUse the value itself; for a model's parameters, use "
        "nn.functional_call(model, params, x). If no gradient should pass, .detach() the value."
    )
    guard(target, LostGradient(message, next_number(), sources))


def warn_of_lost_gradients(outputs: Iterable[Any], since: int | None = None) -> None:
    """Warn if the outputs draw on a cut: one made `since` that number, or one that matters."""
    cuts = [y._guards[LostGradient] for y in outputs if LostGradient in y._guards]
    nodes = ancestors([y._node for y in outputs], since or -1) if LOST else []
    for cut in cuts + [LOST[node] for node in nodes if node in LOST]:
        if since is not None:
            matters = cut.number > since
        else:
            matters = cut.sources is None or any(node.number in cut.sources for node in nodes)
        if matters:
            return warn(cut.message)
    return None
