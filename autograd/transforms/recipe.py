"""A function, recorded once as the operations that it applied, to be replayed without calling it.

A second call could go differently: it may count, draw random numbers, or read a loop's variable
that has moved on. The recorded nodes cannot.
"""

import copy
import functools
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core import Function, Node, Op, Value, next_number, walk
from ..mode import using
from ..ndarray.lineage import apply
from ..ops.buffers import SMALL, Version
from ..ops.copies import is_frozen
from ..ops.operands import as_operand, is_float, is_mapped
from ..ops.pullback import ancestors
from ..ops.unused import identity
from ..rules.steps import with_value
from ..tensor import Tensor, wrap
from ..tree import leaves, tree_map
from .compound import Compound, pick
from .linearize import as_tensor, is_outside
from .primitive import Primitive

_RECORDING = using(recording=True, differentiating=True)


class Step(NamedTuple):
    """One operation. Each field is a place in the table of values that a replay fills."""

    result: int
    op: int
    settings: int
    operands: tuple[int, ...]


class Recipe:
    """Steps from some operands to some outputs. What has no gradient is among the `constants`."""

    def __init__(
        self, constants: list[Any], steps: Iterable[Step], inputs: list[int], outputs: list[int]
    ) -> None:
        self.constants = constants  # the table, with None where a replay puts a value
        self.steps = _shared(tuple(steps))
        self.inputs, self.outputs = inputs, outputs

    def __call__(self, *operands: Value, constants: Sequence[Any] | None = None) -> list[Value]:
        """The outputs. With the recorded constants, the operands must have the recorded values."""
        table = list(self.constants if constants is None else constants)
        if any(type(x) is Tensor for x in operands):  # they would copy each plain array
            table = [wrap(x) if type(x) in (np.ndarray, Version) else x for x in table]
        for place, x in zip(self.inputs, operands, strict=True):
            table[place] = x
        last_use = {place: step for step in self.steps for place in step.operands}
        for place in self.outputs:
            last_use.pop(place, None)
        for step in self.steps:
            op, given = table[step.op], [table[place] for place in step.operands]
            if op is pick:
                table[step.result] = pick.forward(*given)
            elif isinstance(op, Compound):
                table[step.result] = op(*given)
            else:
                table[step.result] = apply(op, *given, **table[step.settings])
            for place in step.operands:
                if last_use.get(place) is step:
                    table[place] = None
        return [table[place] for place in self.outputs]

    def pull_back(
        self, gradients: dict[int, Value], operands: Sequence[Value], wanted: Iterable[int]
    ) -> dict[int, Value]:
        """Replay, and walk back from some outputs' gradients to those of the `wanted` operands."""
        is_recorded = any(isinstance(x, Tensor) and x._tracked for x in operands)
        start = next_number()
        # One operand may depend on another. So the walk stops short of them, at nodes of its own.
        variables = {i: _variable(operands[i]) for i in wanted}
        stops = {x._node: i for i, x in variables.items()}
        with np.errstate(all="ignore"):  # the recorded run has given the warnings
            outputs = _RECORDING.run(self, *[variables.get(i, x) for i, x in enumerate(operands)])
        ends = [(outputs[position], g) for position, g in gradients.items()]
        seeds = [(y._node, g) for y, g in ends if getattr(y, "_tracked", False)]
        behind = ancestors([node for node, _ in seeds], newer_than=start)
        within = {node for node in behind if node.number > start}
        seeds = [(node, g) for node, g in seeds if node in within]
        found = walk(seeds, stops, within, wrap if is_recorded else None)
        return {i: found[node] for node, i in stops.items() if node in found}


@functools.lru_cache(16)
def _shared(steps: tuple[Step, ...]) -> tuple[Step, ...]:
    """The calls of a function in a loop mostly take the same steps, which are then stored once."""
    return steps


def _variable(x: Value) -> Tensor:
    """`x` under a new node, whose owner says that it is in use."""
    x = x if isinstance(x, Tensor) else wrap(x)
    edges = (0,) if x._tracked else ()
    node = Node(identity, x._value, (x._value,), {}, (x._node,), edges, owner=lambda: None)
    return wrap(x._value, node, True)


class Recorder:
    """It runs a function, and writes the nodes that this leaves down as a recipe."""

    def __init__(self) -> None:
        self.start = next_number()
        self.places: dict[Node, int] = {}
        self.sources: list[Tensor] = []  # the tensors from outside that the steps draw on
        self._table: list[Any] = []
        self._steps: list[Step] = []
        self._inputs: list[int] = []
        self._known: dict[Hashable, int] = {}  # where each constant and each source stands

    def run(self, f: Function, /, *args: Any, **kwargs: Any) -> Any:
        return f(*args, **kwargs)

    def nodes_behind(self, ends: Iterable[Node]) -> list[Node]:
        """Those of the run's operations that lead to `ends`, oldest first."""
        nodes = ancestors(ends, newer_than=self.start)
        return [node for node in nodes if node.edges and node.number > self.start]

    def add_input(self, node: Node) -> None:
        self.places[node] = self._new_place()
        self._inputs.append(self.places[node])

    def add_step(self, node: Node) -> None:
        op, settings = node.op, node.settings
        if op is pick:
            operands = [self.places[node.inputs[0]], self._constant(node.values[1])]
        else:
            operands = [
                self.place_of(value, node.inputs[i] if i in node.edges else None)
                for i, value in enumerate(node.values)
            ]
        result = node.out
        if isinstance(op, Compound):
            result, settings = settings["results"], {}
        if not _is_repeatable(op):
            op = _holding(op, result)
        self.places[node] = self._step(op, operands, settings)

    def place_of(self, value: Value, node: Node | None) -> int:
        """Where a replay finds the value that had this node. A constant has none."""
        if node is None:
            return self._constant(value)
        if node in self.places:
            if value is node.out:
                return self.places[node]
            # Through `.data`, the user may have changed the numbers on the way.
            return self._step(with_value, [self.places[node], self._constant(value)], {})
        if not is_outside(node, self.start):  # the variable of a derivative that was taken inside
            return self._constant(value)
        key = node, id(value)  # a parameter keeps its node when it is assigned to
        if key not in self._known:
            self._known[key] = self._new_place()
            self._inputs.append(self._known[key])
            self.sources.append(wrap(value, node, True))
        return self._known[key]

    def recipe(self, outputs: list[int]) -> Recipe:
        return Recipe(self._table, self._steps, self._inputs, outputs)

    def _step(self, op: Op, operands: list[int], settings: Any) -> int:
        result = self._new_place()
        step = Step(result, self._constant(op), self._constant(settings), tuple(operands))
        self._steps.append(step)
        return result

    def _constant(self, x: Any) -> int:
        key = _key(x)
        if key not in self._known:
            self._known[key] = self._new_place(x)
        return self._known[key]

    def _new_place(self, x: Any = None) -> int:
        self._table.append(x)
        return len(self._table) - 1


def _key(x: Any) -> Hashable:
    """Each operation has its own copy of a small array or an index. A recipe needs only one."""
    if type(x) is np.ndarray and x.nbytes < SMALL:
        return x.dtype, x.shape, x.strides, x.tobytes()
    return repr(x) if is_frozen(x) or (type(x) is dict and not x) else id(x)


def _is_repeatable(op: Op) -> bool:
    """A user's primitive may draw numbers, or read what has changed by the time of a replay."""
    is_users = isinstance(op, Primitive) and op.reverse_only
    return getattr(op, "pure", True) and not is_users


def _holding(op: Op, result: Value) -> Op:
    """`op` with its rules, but with this result for whatever operands."""
    twin = copy.copy(op)
    twin.forward = lambda *operands, **settings: result
    return twin


def record(f: Function, *args: Any) -> tuple[Any, Recipe, list[Tensor]]:
    """`f(*args)`, its recipe, and the tracked tensors that it closes over.

    The recipe takes the leaves of `args` and then those tensors, and gives the result's leaves.

    >>> from autograd.transforms.recipe import record
    >>> rate = ag.Tensor(3.0, requires_grad=True)
    >>> _, recipe, closed_over = record(lambda x: rate * x, 2.0)
    >>> ag.grad(lambda rate: recipe(2.0, rate)[0])(3.0), len(closed_over)
    (array(2.), 1)
    """
    recorder = Recorder()

    def given(x: Any) -> Any:
        x = _unmapped(x)
        if isinstance(x, float | complex) or (hasattr(x, "dtype") and is_float(x)):
            x = _variable(x._read() if isinstance(x, Tensor) else Tensor._keep(as_operand(x)))
            recorder.add_input(x._node)
        else:
            recorder.add_input(Node())  # it acts through the constants
        return x

    def returned(y: Any) -> Tensor:
        y = _unmapped(as_operand(y))
        return as_tensor(y if isinstance(y, Tensor) else Tensor._keep(y))  # type: ignore[no-any-return]

    variables = tree_map(given, args)
    result = _RECORDING.run(recorder.run, lambda: tree_map(returned, f(*variables)))
    ends = [(y._value, y._node if y._tracked else None) for y in leaves(result)]
    for node in recorder.nodes_behind(node for _, node in ends if node):
        recorder.add_step(node)
    outputs = [recorder.place_of(value, node) for value, node in ends]
    return result, recorder.recipe(outputs), recorder.sources


def _unmapped(x: Any) -> Any:
    if is_mapped(x):
        raise TypeError("This function cannot be recorded on mapped values. Loop in place of vmap.")
    return x
