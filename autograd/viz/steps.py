"""The graph as the user wrote it: one step for each leaf and each call, with its gradients."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..core import Op, Piece, Value
from ..graph import Call, Node, ancestors, fit_to, walk
from ..mode import using
from ..tensor import Tensor
from ..tree import leaves


@dataclass(eq=False, slots=True)
class Step:
    node: Node
    value: Value  # at forward time
    grad: Value = None
    call: Call | None = None  # None for a leaf
    # Each operand, and the recorded edges that carry gradient to it.
    operands: list[tuple[Step, list[tuple[Node, int]]]] = field(default_factory=list)


class Backward:
    """One reverse walk, watched. It writes no `.grad`."""

    def __init__(self, y: Tensor, seed: Any) -> None:
        self.grads: dict[int, Value] = {}
        self.parts: dict[tuple[int, int], Value] = {}
        if y._tracked and (seed is not None or y.size == 1):
            with using(watcher=self, recording=False), np.errstate(all="ignore"):
                found = walk([(y, y._seed(seed._read() if isinstance(seed, Tensor) else seed))])
            self.grads.update({node._number: g for node, g in found})

    def forward(self, node: Node, op: Op, values: Sequence[Value], out: Value) -> None:
        pass

    def backward(self, node: Node, i: int, g: Value, part: Value) -> None:
        self.grads[node._number], self.parts[node._number, i] = g, part

    def flow(self, edges: list[tuple[Node, int]]) -> Value:
        """What flows along some edges that lead to one node."""
        total, pieces = [], []
        for node, i in edges if self.parts else ():
            part, like = self.parts[node._number, i], node._values[i]
            if type(part) is Piece:
                pieces.append(part)
            elif node._op:
                total.append(fit_to(like, part, node._op, i))
        total += [pieces[0].assemble(pieces, like.shape)] if pieces else []
        return sum(total) if total else None


def read_steps(y: Tensor, backward: Backward) -> list[Step]:
    """The steps behind `y`, oldest first."""
    nodes = ancestors([y])
    values = {  # a leaf may have moved on, but its users hold the value that they saw
        x._number: value
        for node in reversed(nodes)
        for x, value in zip(node._inputs, node._values, strict=True)
        if isinstance(x, Node)
    }
    steps: dict[int, Step] = {}
    waiting = []

    def step_of(node: Node) -> Step:
        if node._number not in steps:
            value = node._out if node._op else values.get(node._number)
            value = node._read() if value is None else value
            steps[node._number] = Step(node, value, backward.grads.get(node._number))
            waiting.append(steps[node._number])
        return steps[node._number]

    step_of(y)
    while waiting:
        step = waiting.pop()
        node = step.node
        if node._op and node._edges:
            step.call = node._call or Call(node._op.name, tuple(node._inputs), node._settings, -1)
            step.operands = [(step_of(x), edges) for x, edges in _operands(node)]
    return [steps[number] for number in sorted(steps)]


def _operands(node: Node) -> list[tuple[Node, list[tuple[Node, int]]]]:
    if node._call is None:
        tracked = set(node._edges)
        operands = [(x, [(node, i)] * (i in tracked)) for i, x in enumerate(node._inputs)]
        return [(x, edges) for x, edges in operands if edges or _is_input(x)]

    # Look through a composite's own nodes, to the edges that leave it.
    leaving, start = defaultdict(list), node._call.start
    for inner in ancestors([node], newer_than=start):
        for i in inner._edges if inner._number > start else ():
            leaving[inner._inputs[i]._number].append((inner, i))
    given = [x for x in leaves((node._call.args, node._call.kwargs)) if isinstance(x, Node)]
    uses = defaultdict(list)
    for x in given:
        uses[x._number].append(x)
    operands = []
    for number, (x, *again) in uses.items():
        edges = leaving.get(number, [])
        shares = (
            [[e] for e in edges] if len(edges) == 1 + len(again) else [edges] + [[]] * len(again)
        )
        operands += [(x, share) for share in shares if edges or _is_input(x)]
    return operands


def _is_input(x: Any) -> bool:
    """A tensor without a gradient gets a box if it is more than a nameless number."""
    return isinstance(x, Tensor) and x._op is None and bool(x.name or x.shape)
