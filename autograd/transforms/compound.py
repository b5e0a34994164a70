"""An operation with several results, whose rule gives the gradients of all its operands at once.

The walk knows only nodes with one result. So such an operation leaves one node whose own value is
empty, and each result is picked from that node. The results' gradients meet there again.
"""

from typing import Any

import numpy as np

from ..core import Box, Node, Op, Value, Variable
from ..mode import MODE
from ..ops.calls import Argument, Call
from ..ops.copies import keep
from ..ops.operands import as_operand, is_float, is_mapped
from ..ops.unused import Masking, Partial
from ..tensor import Tensor, wrap

_EMPTY = np.zeros(0)


class Compound(Op):
    """A subclass gives `compute` and `backward`. Calling it gives a list of results."""

    def __init__(self, name: str) -> None:
        self.name, self.vjps, self.constants = name, {}, set()

    def compute(self, *values: Value) -> list[Value]:
        """The results, from plain operands."""
        raise NotImplementedError

    def backward(
        self,
        gradients: dict[int, Value],
        results: list[Value],
        operands: list[Value],
        wanted: tuple[int, ...],
    ) -> dict[int, Value]:
        """From the gradients of some results, those of the `wanted` operands, both by position.

        A gradient may be a `Partial`. While the walk is recorded, results and operands are tensors.
        """
        raise NotImplementedError

    def forward(self, *values: Value) -> list[Value]:
        return self.compute(*values)

    def pull_back(self, g: Value, node: Node, i: int) -> Value:
        return g.pull_back(g, node, i)  # the results' gradients keep what `backward` gives

    def __call__(self, *operands: Value) -> Any:
        if mapped := [x for x in operands if is_mapped(x)]:
            return max(mapped, key=lambda x: x._level)._apply(self, operands, {})
        if not any(isinstance(x, Tensor) for x in operands):
            return self.forward(*operands)
        values = [x._read() if isinstance(x, Tensor) else keep(x) for x in operands]
        values = [x if isinstance(x, Box) or hasattr(x, "shape") else as_operand(x) for x in values]
        results = self.forward(*values)
        mode = MODE.get()
        inputs = [x._node if isinstance(x, Tensor) else None for x in operands]
        edges = tuple(i for i, x in enumerate(operands) if isinstance(x, Tensor) and x._tracked)
        if edges and mode.recording:
            outputs = _picked(joint_node(self, values, inputs, edges, results), results)
        else:
            outputs = [wrap(value) for value in results]
        if mode.watcher:
            for output in outputs:
                mode.watcher.forward(output, self, values)
        return outputs


def joint_node(op: Compound, values: Any, inputs: Any, edges: Any, results: Any = ()) -> Node:
    """The node that the results of `op` are picked from."""
    return Node(op, _EMPTY, tuple(values), {"results": results, "wanted": edges}, inputs, edges)


def pick_from(joint: Node, nodes: list[Node]) -> None:
    """Make those nodes stand for the joint node's results. A picture shows each as the call."""
    pairs = zip(joint.inputs, joint.values, strict=True)
    seen = tuple(Argument(node, value) if node else value for node, value in pairs)
    call = Call(joint.op.name, seen, {}, joint.number)
    for position, node in enumerate(nodes):
        node.op, node.values, node.settings = pick, (_EMPTY, position), {}
        node.inputs, node.edges, node.call = (joint, None), (0,), call


def _picked(joint: Node, results: list[Value]) -> list[Value]:
    nodes = [Node(out=value) for value in results]
    pick_from(joint, nodes)
    return [wrap(node.out, node, True) if is_float(node.out) else wrap(node.out) for node in nodes]


class _Gradients(Partial):
    """The gradients of a joint node's results. To a tool that looks on, it is an empty array."""

    def __init__(self, by_position: dict[int, Value]) -> None:
        super().__init__(_EMPTY)
        self.by_position = by_position
        self._node: Node | None = None
        self._parts: dict[int, Value] = {}

    def __add__(self, other: Value) -> Partial:
        mine = self.by_position
        for position, g in other.by_position.items():
            mine[position] = mine[position] + g if position in mine else g
        return self

    def pull_back(self, g: Value, node: Node, i: int) -> Value:
        """The walk asks for one operand at a time, and one backward call serves them all."""
        if node is not self._node:
            results, wanted = node.settings["results"], node.settings["wanted"]
            if results and isinstance(node.out, Variable):  # the walk is recorded
                results = _picked(node.out._node, results)
            self._parts = node.op.backward(self.by_position, results, list(node.values), wanted)
            self._node = node
        return self._parts.pop(i, None)


class _Picking(Masking):
    def recompute(self, node: Node) -> Value:
        """Its value, which `grad` has let go."""
        joint = node.inputs[0]
        return joint.op.forward(*joint.values)[node.values[1]]

    def pull_back_used(self, g: Value, used: Value, node: Node, i: int) -> Value:
        return self.pull_back(Partial(g, g, used), node, i)


pick = _Picking(
    lambda results, position: results[position],
    lambda g, _out, joint, position: _Gradients({position: g}),
    name="result",
)
