"""The graph as the user wrote it: one step for each leaf and each call, with its gradients."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..arrays import value_of
from ..core import Node, Op, Value, fit_to
from ..drafts import settled
from ..gradients import ancestors, gradients, seed_for
from ..mode import using
from ..notes import CALLS, Argument, Call, name_of
from ..state import node_of
from ..tensor import Tensor
from ..tree import leaves
from ..unused import dense


@dataclass(eq=False, slots=True)
class Step:
    node: Node
    value: Value  # at forward time
    tracked: bool
    grad: Value = None
    call: Call | None = None  # None for a leaf
    # Each operand, and the recorded edges that carry gradient to it.
    operands: list[tuple[Step, list[tuple[Node, int]]]] = field(default_factory=list)


class Backward:
    """One reverse walk, watched. It writes no `.grad`."""

    def __init__(self, y: Tensor, seed: Any) -> None:
        self.grads: dict[int, Value] = {}
        self.parts: dict[tuple[int, int], Value] = {}
        if y.requires_grad and (seed is not None or y.size == 1):
            with using(watcher=self, recording=False), np.errstate(all="ignore"):
                found = gradients([(node_of(y), seed_for(value_of(y), seed))])
            self.grads.update({node.number: g for node, g in found.items()})

    def forward(self, result: Tensor, op: Op, values: Sequence[Value]) -> None:
        pass

    def backward(self, node: Node, i: int, g: Value, part: Value) -> None:
        self.grads[node.number], self.parts[node.number, i] = dense(g), part

    def flow(self, edges: list[tuple[Node, int]]) -> Value:
        """What flows along some edges that lead to one node."""
        if not (edges and self.parts):
            return None
        return sum(fit_to(node.values[i], dense(self.parts[node.number, i])) for node, i in edges)


def read_steps(y: Tensor, backward: Backward) -> list[Step]:
    """The steps behind `y`, oldest first."""
    steps: dict[int, Step] = {}
    waiting = []

    def step_of(x: Argument, tracked: bool) -> Step:
        number = x.node.number
        if number not in steps:
            steps[number] = Step(x.node, settled(x.value), tracked, backward.grads.get(number))
            waiting.append(steps[number])
        return steps[number]

    step_of(Argument(node_of(y), value_of(y)), y.requires_grad)
    while waiting:
        step = waiting.pop()
        node = step.node
        if node.edges:
            pairs = zip(node.inputs, node.values, strict=True)
            args = tuple(Argument(x, value) if x else value for x, value in pairs)
            step.call = CALLS.get(node) or Call(node.op.name, args, node.settings, -1)
            step.operands = [(step_of(x, bool(e)), e) for x, e in _operands(node, step.call)]
    return [steps[number] for number in sorted(steps)]


def _operands(node: Node, call: Call) -> list[tuple[Argument, list[tuple[Node, int]]]]:
    if node not in CALLS:
        tracked = set(node.edges)
        operands = [(x, [(node, i)] * (i in tracked)) for i, x in enumerate(call.args)]
        return [(x, edges) for x, edges in operands if edges or _is_input(x)]

    # Look through a composite's own nodes, to the edges that leave it.
    leaving = defaultdict(list)
    for inner in ancestors([node], newer_than=call.start):
        for i in inner.edges if inner.number > call.start else ():
            leaving[inner.inputs[i].number].append((inner, i))
    uses = defaultdict(list)
    for x in leaves((call.args, call.kwargs)):
        if isinstance(x, Argument):
            uses[x.node.number].append(x)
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
    return isinstance(x, Argument) and not x.node.op and bool(name_of(x.node) or x.value.shape)
