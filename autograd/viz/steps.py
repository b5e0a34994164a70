"""The graph as the user wrote it: one step for each leaf and each call, with its gradient."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..core import Node, Value
from ..ndarray.saving import node_of
from ..ops.calls import Argument, Call
from ..ops.operands import value_of
from ..ops.pullback import seed_for, walk_back
from ..ops.unused import Partial, dense
from ..rules.elementwise import conj, is_complex
from ..tensor import Tensor
from ..tree import is_atom, leaves, tree_map
from .formula import SPARSE


class Link(NamedTuple):
    """One use of an operand, and the recorded edges that carry gradient to it."""

    source: "Step"
    edges: tuple[tuple[Node, int], ...] = ()


@dataclass(eq=False, slots=True)
class Step:
    node: Node
    value: Value  # at forward time
    tracked: bool
    name: str | None
    call: Call | None = None  # None for a leaf
    nodes: Sequence[Node] = ()  # those that carried the call out, oldest first
    operands: list[Link] = field(default_factory=list)
    held: Sequence["Step"] = ()  # a layer's parameters
    copies: tuple[Node, ...] = ()  # the other leaves that hold the same array
    is_output: bool = False
    is_data: bool = False  # an input, even if it has a gradient
    seed: Value = None
    arrived: Value = None  # the gradient as the walk has it: conjugated, and perhaps `Partial`

    @property
    def kind(self) -> str:
        is_parameter = self.tracked and not self.is_data
        return "operation" if self.call else "parameter" if is_parameter else "input"

    @property
    def scan(self) -> Node | None:
        """If it is a result of `ag.scan`, the node that all the results are picked from."""
        joint = self.node.inputs[0] if self.call and self.call.name == "scan" else None
        return joint if joint and hasattr(joint.op, "one_step") else None

    @property
    def grad(self) -> Value:
        return None if self.arrived is None else conj(dense(self.arrived))

    @property
    def used(self) -> Value:
        """Which of its entries the outputs draw on."""
        mask = self.arrived.mask() if isinstance(self.arrived, Partial) else True
        return np.broadcast_to(mask, self.value.shape)

    def flows(self, g: Value = None, dress: Any = None, only: Any = None) -> dict[Link, Value]:
        """What `g`, or its own gradient, sends along each link, or along `only` one.

        The rules read `dress(node)`, in a copy of the nodes that ends in a new leaf for each link.
        """
        g = self.arrived if g is None else g
        if g is None or not self.call:
            return {}
        ends = {link: Node() for link in ([only] if only else self.operands) if link.edges}
        end_of = {edge: end for link, end in ends.items() for edge in link.edges}
        copies: dict[Node, Node] = {}
        for node in self.nodes:
            seen = dress(node) if dress else node
            inputs = [end_of.get((node, i)) or copies.get(x) for i, x in enumerate(node.inputs)]
            copies[node] = Node(seen.op, seen.out, seen.values, node.settings, inputs, node.edges)
        found = walk_back([(copies[self.node], g)], within={*copies.values(), *ends.values()})
        return {link: conj(dense(found[end])) for link, end in ends.items() if end in found}


def read_steps(tree: Any, seed: Any) -> list[Step]:
    """The steps behind a tree of outputs, oldest first. Their walk writes no `.grad`."""
    steps: dict[Node, Step] = {}
    waiting = []

    def step_of(x: Argument, tracked: bool) -> Step:
        if x.node not in steps:
            steps[x.node] = Step(x.node, x.value, tracked, x.node.name)
            waiting.append(steps[x.node])
        steps[x.node].tracked |= tracked
        return steps[x.node]

    first, *others = leaves(tree)
    has_gradient = seed is not None or (not others and first.size == 1 and not is_complex(first))

    def add_output(y: Tensor, its_seed: Any = None) -> None:
        step = step_of(Argument(node_of(y), value_of(y)), y.requires_grad)
        step.is_output = True
        if isinstance(tree, dict):
            step.name = " = ".join(str(key) for key in tree if tree[key] is y) or step.name
        if has_gradient and y.requires_grad:
            start = seed_for(step.value, its_seed)
            step.seed = start if step.seed is None else step.seed + start

    tree_map(add_output, tree, *([] if seed is None else [seed]))
    for step in waiting:  # which grows meanwhile
        if step.node.edges:
            _read_call(step, step_of)
    starts = [(node, conj(step.seed)) for node, step in steps.items() if step.seed is not None]
    for node, g in walk_back(starts, wanted=steps).items():
        steps[node].arrived = g
    return sorted(steps.values(), key=lambda step: step.node.number)


def _read_call(step: Step, step_of: Callable[[Argument, bool], Step]) -> None:
    """Look through a composite's own nodes, to the edges that leave it."""
    node = step.node
    pairs = zip(node.inputs, node.values, strict=True)
    args = tuple(Argument(x, value) if x else value for x, value in pairs)
    if node.op.name in SPARSE and len(args) == 4:  # of the matrix's layout, only its shape matters
        args = args[0], args[1], node.values[2][1], args[3]
    call = step.call = node.call or Call(node.op.name, args, node.settings, node.number)
    uses = defaultdict(list)
    for x in leaves((call.args, call.kwargs), is_atom):
        if isinstance(x, Argument):
            uses[x.node].append(x)

    inside, stack, leaving = {node}, [node], defaultdict(list)
    for inner in stack:  # which grows meanwhile
        for i in inner.edges:
            x = inner.inputs[i]
            is_another_result = x.call is call
            if x in uses or x.number < call.start or not x.edges or is_another_result:
                leaving[x].append((inner, i))
            elif x not in inside:
                inside.add(x)
                stack.append(x)
    step.nodes = sorted(inside, key=lambda inner: inner.number)

    for source in uses | leaving:
        if edges := leaving.get(source):
            inner, i = edges[0]
            operand = step_of(Argument(source, inner.values[i]), True)
            shares = [[edge] for edge in edges] if len(edges) == len(uses[source]) else [edges]
            step.operands += [Link(operand, tuple(share)) for share in shares]
        elif not source.op and (source.name or uses[source][0].value.shape):
            # A tensor without a gradient gets a box if it is more than a nameless number.
            step.operands += [Link(step_of(x, False)) for x in uses[source]]


def users_of(steps: list[Step]) -> dict[Step, list[Step]]:
    users = defaultdict(list)
    for step in steps:
        for link in step.operands:
            users[link.source].append(step)
    return users
