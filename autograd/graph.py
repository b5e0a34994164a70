"""The graph, and the reverse walk that carries gradients from its outputs to its leaves."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Container, Iterable, Sequence
from heapq import heappop, heappush
from typing import Any, NamedTuple, Protocol

from numpy import float64

from .mode import MODE, using
from .core import Op, Operand, Piece, Value

# A node is made after its operands, so descending numbers are a valid order for the reverse walk.
next_number = itertools.count().__next__


class Call(NamedTuple):
    """The NumPy call, as the user wrote it, that the nodes numbered above `start` carried out."""

    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    start: int


class Node(Operand):
    """A value and how it was made. It refers to its operands and they never to it: no cycles."""

    _number: int
    _tracked = False  # does a gradient flow to this node?
    _op: Op | None = None  # None for a leaf
    _inputs: Sequence[Any] = ()  # the operands as they were given: nodes and constants
    _values: Sequence[Value] = ()  # their values at that time, which never change
    _settings: dict[str, Any]  # the keyword arguments
    _out: Value  # the result at that time
    _edges: Sequence[int] = ()  # the positions of the operands that need a gradient
    _retains = False  # should the walk report this inner node's gradient?
    _call: Call | None = None
    _line: str | None = None  # where the user's code made it; known under `detect_anomaly`
    _as_of: Callable[..., Node]
    name: str | None = None


class Watcher(Protocol):
    """How anomaly detection, gradient checks and pictures look on."""

    def forward(self, node: Node, op: Op, values: Sequence[Value], out: Value) -> None: ...

    def backward(self, node: Node, i: int, g: Value, part: Value | Piece) -> None: ...


def walk(
    seeds: Iterable[tuple[Node, Value]],
    within: Container[int] | None = None,
    differentiable: bool = False,
) -> list[tuple[Node, Value]]:
    """The gradient of every leaf and retained node, given those of some outputs.

    Only the nodes whose numbers are `within` are visited. If `differentiable`, the rules get
    tensors in place of arrays, and so the gradients have a graph of their own.
    """
    watcher = MODE.get().watcher
    queue: list[tuple[int, Node]] = []  # newest first: a node's turn comes after all of its users'
    sums: dict[int, Value] = {}
    pieces: dict[int, tuple[list[Piece], Value]] = {}
    found = []
    for node, g in seeds:
        if node._number in sums:
            g = sums[node._number] + g
        else:
            heappush(queue, (-node._number, node))
        sums[node._number] = g

    with using(walking=True):
        while queue:
            node = heappop(queue)[1]
            g = sums.pop(node._number)
            if pieces and node._number in pieces:
                parts, like = pieces.pop(node._number)
                whole = parts[0].assemble(parts, like.shape)
                g = whole if g is None else g + whole
            op = node._op
            if op is None or node._retains:
                found.append((node, g))
                if op is None:
                    continue
            args = (g, *_as_tensors(node)) if differentiable else (g, node._out, *node._values)
            settings = node._settings
            joint = op.joint and op.joint(*args, **settings)

            for i in node._edges:
                parent = node._inputs[i]
                number = parent._number
                if within is not None and number not in within:
                    continue
                vjp = joint or op.vjps.get(i) or op.no_rule(i)
                part = vjp(i) if joint else vjp(*args, **settings) if settings else vjp(*args)
                if watcher:
                    watcher.backward(node, i, g, part)
                like = node._values[i]
                if type(part) is float64 is type(like):  # scalars: the commonest case, and a fit
                    pass
                elif type(part) is Piece:
                    pieces.setdefault(number, ([], like))[0].append(part)
                    part = None
                elif part.shape != like.shape or part.dtype is not like.dtype:
                    part = fit_to(like, part, op, i)
                if number not in sums:
                    sums[number] = part
                    heappush(queue, (-number, parent))
                elif part is not None:
                    sums[number] = part if sums[number] is None else sums[number] + part
    return found


def _as_tensors(node: Node) -> list[Value]:
    values = list(node._values)
    for i in node._edges:
        values[i] = node._inputs[i]._as_of(values[i])
    return [node._as_of(node._out), *values]


def fit_to(operand: Value, g: Value, op: Op, i: int) -> Value:
    """Give `g` the operand's shape and dtype. Broadcasting copied, so its reverse adds up."""
    shape = operand.shape
    if g.shape != shape:
        added = g.ndim - len(shape)
        stretched = g.shape[added:]
        if added < 0 or (stretched != shape and any(map(_clashes, shape, stretched))):
            raise ValueError(
                f"The VJP of {op.name} gave shape {g.shape} for operand {i}, which has shape "
                f"{shape}. Return that shape, or one that it broadcasts to."
            )
        if added:
            g = g.sum(tuple(range(added)) if added > 1 else 0)
        if stretched != shape:
            g = g.sum(tuple(axis for axis, n in enumerate(shape) if n == 1), keepdims=True)
    return g.astype(operand.dtype) if g.dtype != operand.dtype and operand.dtype.kind == "f" else g


def _clashes(length: int, stretched: int) -> bool:
    return length not in (1, stretched)


def ancestors(outputs: Iterable[Node], newer_than: int = -1) -> list[Node]:
    """The outputs and the tracked nodes behind them, oldest first.

    A node that is not `newer_than` that number is listed, but what lies behind it is not.
    """
    seen = {node._number: node for node in outputs}
    stack = list(seen.values())
    while stack:
        node = stack.pop()
        for i in node._edges if node._number > newer_than else ():
            parent = node._inputs[i]
            if parent._number not in seen:
                seen[parent._number] = parent
                stack.append(parent)
    return [seen[number] for number in sorted(seen)]


def leading_to(targets: Iterable[Node], nodes: Iterable[Node]) -> set[int]:
    """The numbers of the targets and of those `nodes` (oldest first) that depend on one."""
    numbers = {target._number for target in targets}
    for node in nodes:
        for i in node._edges:
            if node._inputs[i]._number in numbers:
                numbers.add(node._number)
                break
    return numbers
