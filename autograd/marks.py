"""Marks that follow a tensor through operations, to warn of what its numbers cannot show.

One is here: a tensor that has left the graph although nobody detached it. `labels` has another.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Protocol

from .arrays import is_float
from .core import Node, Op, Settings, Value, Variable, next_number
from .gradients import ancestors
from .mode import MODE
from .origin import user_line, warn
from .unused import Moving

MARKED = 0.5  # the level of a marked tensor: above the other tensors, and below a batch


class Mark(Protocol):
    def follow(self, op: Op, operands: Sequence[Value], i: int, result: Any) -> None:
        """Operand `i`, which bears this mark, has taken part in an operation."""


def mark(x: Any, new: Mark) -> None:
    """A marked tensor takes its operations over from the others, so they pay nothing for it."""
    x._marks = {**x._marks, type(new): new}
    x._level, x._apply = MARKED, _apply_and_follow


def unmark(x: Any) -> None:
    del x._marks, x._level, x._apply


def _apply_and_follow(op: Op, operands: Sequence[Value], settings: Settings) -> Value:
    tensors = [(i, x) for i, x in enumerate(operands) if isinstance(x, Variable)]
    result = Variable._apply(tensors[0][1], op, operands, settings)
    for i, x in tensors:
        for each in getattr(x, "_marks", {}).values():
            each.follow(op, operands, i, result)
    return result


class Cut(NamedTuple):
    """A value was taken out of its graph, and so no gradient gets back to where it came from."""

    message: str
    number: int  # when, on the clock of the nodes
    sources: set[int] | None  # it matters to a walk that reaches one of these; None for any walk

    def follow(self, op: Op, operands: Sequence[Value], i: int, result: Any) -> None:
        if MODE.get().recording and is_float(result) and i not in op.constants:
            CUTS[result._node] = self
            if not result._tracked:
                mark(result, self)


CUTS: weakref.WeakKeyDictionary[Node, Cut] = weakref.WeakKeyDictionary()
COMPILED = Cut(
    "This gradient leaves out a term: the results of a compiled function have no graph behind "
    "them. Call it inside ag.grad, or compile the whole step. If no gradient should pass, call it "
    "under no_grad() or .detach() its result.",
    number=-1,
    sources=None,
)


def is_cut(x: Any) -> bool:
    return Cut in x._marks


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
    mark(target, Cut(message, next_number(), sources))


def warn_of_cuts(outputs: Iterable[Any], since: int | None = None) -> None:
    """Warn if the outputs draw on a cut: one made `since` that number, or one that matters."""
    cuts = [y._marks[Cut] for y in outputs if Cut in y._marks]
    nodes = ancestors([y._node for y in outputs], since or -1) if CUTS else []
    for cut in cuts + [CUTS[node] for node in nodes if node in CUTS]:
        if since is not None:
            matters = cut.number > since
        else:
            matters = cut.sources is None or any(node.number in cut.sources for node in nodes)
        if matters:
            return warn(cut.message)
    return None
