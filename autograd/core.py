"""Reverse mode: operations, the graph that they leave, and the walk back through it.

A rule `vjp(g, out, *operands)`, for vector-Jacobian product, takes the gradient `g` of a result
`out`, and gives that of one operand. It is written with operators and `np.*` calls. Handed arrays
it computes; handed variables it is recorded in turn, so one rule serves every order.

`Tensor` (tensor.py) is the `Variable` that users meet, with operators and `backward`. Its `x * y`
hands the `Op` for multiplication to `Variable._apply`, which records a `Node`. Its `backward` has
`gradients` (ops/pullback.py) start `walk` from a gradient of 1.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Container, Iterable, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, Protocol

from numpy import dtype, float64, promote_types

Value = Any  # a number, an array, or something that acts like one
Function = Callable[..., Any]
Settings = dict[str, Any]  # an operation's keyword arguments

next_number = itertools.count().__next__
by_age = attrgetter("number")
NUMBERS = {int, float}  # these cannot change, so they need no copy
# A sum of more terms than this would drift, so it goes on in double precision.
LONG_SUM: dict[Any, int] = {dtype("float16"): 4, dtype("float32"): 1000, dtype("complex64"): 1000}


class Op:
    """`forward`, with `vjps[i]` the rule for operand `i`, or None where there is no gradient."""

    def __init__(self, forward: Function, *vjps: Function | None, name: str | None = None) -> None:
        self.forward = forward
        self.vjps: dict[int, Any] = dict(enumerate(vjps))
        self.constants = {i for i, vjp in enumerate(vjps) if vjp is None}
        self.name = name or forward.__name__.strip("_")

    def __call__(self, *operands: Value, **settings: Any) -> Value:
        """Let the highest box among the operands run it. With no box, just compute."""
        top = None
        for x in operands:
            if isinstance(x, Box) and (top is None or x._level > top._level):
                top = x
        if top is None:
            return self.forward(*operands, **settings)
        return top._apply(self, operands, settings)

    def pull_back(self, g: Value, node: Node, i: int) -> Value:
        """Call the rule for operand `i`, on the values that the node has kept."""
        return self.vjps[i](g, node.out, *node.values, **node.settings)


class Box:
    """A value that takes operations over, such as a tensor. The highest level goes first."""

    _level: float = 0  # `vmap`'s box stands above the tensors that it holds
    _tracked = False  # does a gradient flow to it?

    def _apply(self, op: Op, operands: Sequence[Value], settings: Settings) -> Value:
        return op.forward(*operands, **settings)

    def _read(self) -> Value:
        return self  # its value outside any graph


@dataclass(eq=False, repr=False, slots=True, weakref_slot=True)
class Node:
    """How one value was made. It points only at older nodes, so the graph has no cycles."""

    op: Any = None  # None for a leaf, where the graph begins, and for an unrecorded result
    out: Value = None
    values: Sequence[Value] = ()  # the operands' values, as they were then
    settings: Any = None
    inputs: Sequence[Any] = ()  # the operands' nodes, with None for a plain number or array
    edges: Sequence[int] = ()  # the positions of the operands that need a gradient
    number: int = field(default_factory=next_number)  # a later node has a higher one
    owner: Any = None  # a weak reference to the tensor that wants this gradient as its `.grad`
    name: str | None = None  # these three are for the tools, and change no gradient
    call: Any = None
    layer: Any = None


class Watcher(Protocol):
    """Looks on at every result, and at every gradient that passes along an edge."""

    def forward(self, result: Any, op: Op, values: Sequence[Value]) -> None: ...
    def backward(self, node: Node, i: int, g: Value, part: Value) -> None: ...


class Mode:
    """What holds for every operation at the moment."""

    recording = True
    watcher: Watcher | None = None
    trim: Callable[[Node], None] | None = None  # takes from a new node what no rule will read


class Variable(Box):
    """A handle on a value and on its node. A write points the handle at new ones."""

    def __init__(self, value: Value, node: Node, tracked: bool) -> None:
        self._value, self._node, self._tracked = value, node, tracked

    def _read(self) -> Value:
        return self._value

    def _apply(self, op: Op, operands: Sequence[Value], settings: Settings) -> Value:
        """Run `op`. While recording, if an operand needs a gradient, keep what the rules read."""
        mode = self._current_mode()
        values: list[Value] = []
        inputs: list[Node | None] = []
        edges = []
        for i, x in enumerate(operands):
            if isinstance(x, Variable):
                values.append(x._read())
                inputs.append(x._node)
                if x._tracked and i not in op.constants:
                    edges.append(i)
            else:
                values.append(x if type(x) in NUMBERS else self._safe_copy(x, op, i))
                inputs.append(None)
        settings = settings and self._safe_copy(settings)
        out = op.forward(*values, **settings)
        if edges and mode.recording:
            node = Node(op, out, tuple(values), settings, inputs, tuple(edges))
            if mode.trim:
                mode.trim(node)
            result = self._from_parts(out, node, True)
        else:
            result = self._from_parts(out, Node(), False)
        if mode.watcher:
            mode.watcher.forward(result, op, values)
        return result

    # These three let this file work on its own. ndarray/storage.py and tensor.py replace them.
    _current_mode: Function = Mode  # a tensor asks its thread, where `no_grad` may hold
    _from_parts: Function = staticmethod(lambda *parts: Variable(*parts))  # it makes a tensor
    _safe_copy: Function = staticmethod(lambda x, *_: x)  # it copies what the user could change


def walk(
    seeds: Iterable[tuple[Node, Value]],
    wanted: Container[Node] = (),
    within: Collection[Node] | None = None,
    record_with: Function | None = None,
    watcher: Watcher | None = None,
    chain_rule: Function = lambda g, node, i: node.op.pull_back(g, node, i),
) -> dict[Node, Value]:
    """Given some outputs' gradients, find those of the leaves, owned nodes and those `wanted`.

    Staying `within` some nodes skips the branches that nobody asked about. If `record_with`
    makes variables, the rules are recorded, and so the gradients can be differentiated in turn.
    """
    found = {}
    sums: dict[Node, Value] = {}  # for each node, the parts of its gradient so far
    terms: dict[Node, int] = {}  # how many, if several
    for node, g in seeds:
        sums[node] = sums[node] + g if node in sums else g
    nodes = ancestors(sums) if within is None else sorted(within, key=by_age)
    for node in reversed(nodes):
        if node not in sums:
            continue
        g = sums.pop(node)  # all its users are newer, so its gradient is complete
        if not node.edges or node.owner or node in wanted:
            found[node] = g
        seen = with_variables(node, record_with) if record_with else node
        for i in node.edges:
            parent = node.inputs[i]
            part = chain_rule(g, seen, i) if within is None or parent in within else None
            if part is None:
                continue
            if watcher:
                watcher.backward(node, i, g, part)
            part = fit_to(node.values[i], part)
            if parent in sums:
                terms[parent] = terms.get(parent, 1) + 1
                part = widened(sums[parent], terms[parent]) + part
            sums[parent] = part
    return found


def ancestors(outputs: Iterable[Node], newer_than: int = -1) -> list[Node]:
    """The outputs and all behind them, oldest first. It stops at any not `newer_than` that."""
    seen = set(outputs)
    found = list(seen)
    for node in found:  # which grows meanwhile
        for i in node.edges if node.number > newer_than else ():
            if (parent := node.inputs[i]) not in seen:
                seen.add(parent)
                found.append(parent)
    return sorted(found, key=by_age)


def with_variables(node: Node, variable: Function) -> Node:
    """A copy of `node` for its rules to read, whose values stand at their places in the graph."""
    values = list(node.values)
    for i in node.edges:
        values[i] = variable(values[i], node.inputs[i], True)
    return Node(node.op, variable(node.out, node, True), values, node.settings)


def fit_to(operand: Value, g: Value) -> Value:
    """Give `g` the operand's shape and float dtype. Broadcasting copied, so its reverse adds."""
    if type(g) is float64 is type(operand):  # two plain scalars
        return g
    if g.shape != operand.shape:
        g = widened(g, g.size // (operand.size or 1))
        if g.ndim > operand.ndim:
            g = g.sum(tuple(range(g.ndim - operand.ndim)))
        if g.shape != operand.shape:
            g = g.sum(tuple(axis for axis, n in enumerate(operand.shape) if n == 1), keepdims=True)
    if g.dtype != operand.dtype and operand.dtype.kind in "fc":  # float or complex
        g = (g if operand.dtype.kind == "c" else g.real).astype(operand.dtype)
    return g


def widened(g: Value, terms: int) -> Value:
    """`g` in a dtype that can hold a sum of that many terms."""
    return g.astype(promote_types(g.dtype, float)) if terms > LONG_SUM.get(g.dtype, terms) else g
