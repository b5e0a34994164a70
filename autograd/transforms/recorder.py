"""From the nodes that one call of a function leaves to a `Recipe`."""

import copy
from collections.abc import Hashable, Iterable
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np

from ..core import Function, Node, Op, Value, ancestors, next_number
from ..mode import MODE, using
from ..ops.buffers import SMALL
from ..ops.copies import is_frozen, keep
from ..ops.lean import Trimmer
from ..ops.operands import as_operand, is_float, is_mapped
from ..rules.steps import with_value
from ..tensor import Tensor, wrap
from ..tree import leaves, tree_map
from .compound import Compound, pick
from .linearize import as_tensor, is_outside
from .primitive import Primitive
from .recipe import RECORDING, Recipe, Step, variable

_COMPUTED = object()  # in place of an operand that is an earlier step's result


class Recorder:
    """It runs a function, and writes the nodes that this leaves down as a recipe."""

    def __init__(self) -> None:
        self.start = next_number()
        self.places: dict[Node, int] = {}
        self.sources: list[Tensor] = []  # the tensors from outside that the steps draw on
        self.constants: list[Any] = []
        self._steps: list[Step] = []
        self._inputs: list[int] = []
        self._known: dict[Hashable, int] = {}  # where each constant and each source stands
        self._trim, self._trim_inside_grad = MODE.get().trim, Trimmer().trim
        self._needed: WeakKeyDictionary[Node, tuple[Op, list[Value]]] = WeakKeyDictionary()
        self._trimmed_results: WeakValueDictionary[int, Value] = WeakValueDictionary()

    # While the function runs

    def run(self, f: Function, /, *args: Any, **kwargs: Any) -> Any:
        with using(trim=self._note):  # in the caller's context, as a plain call would be
            return f(*args, **kwargs)

    def _note(self, node: Node) -> None:
        """Keep what a replay needs of a new node, before `grad` drops what no rule reads."""
        self._needed[node], result = self._needs(node), node.out
        if self._trim:
            self._trim(node)
        elif MODE.get().exits is not None:  # a `grad` that began inside has left the job to us
            self._trim_inside_grad(node)
        if node.out is not result:
            self._trimmed_results[node.number] = result

    def _needs(self, node: Node) -> tuple[Op, list[Value]]:
        """Its operation, and those of its operands that no earlier step computes."""
        op, values = node.op, list(node.values)
        for i in node.edges:
            if self._is_inner(node.inputs[i]) and self._is_result(values[i], node.inputs[i]):
                values[i] = _COMPUTED
        if not _is_repeatable(op):
            op = _holding(op, node.settings["results"] if isinstance(op, Compound) else node.out)
        return op, values

    def _is_inner(self, node: Node) -> bool:
        return bool(node.edges) and node.number > self.start

    def _is_result(self, value: Value, node: Node) -> bool:
        return value is node.out or value is self._trimmed_results.get(node.number)

    # Afterwards

    def nodes_alive(self) -> list[Node]:
        return list(self._needed)

    def add_input(self, node: Node) -> None:
        self.places[node] = self._new_place()
        self._inputs.append(self.places[node])

    def add_steps(self, ends: Iterable[Node]) -> None:
        """Write down the run's operations that lead to those nodes."""
        for node in filter(self._is_inner, ancestors(ends, newer_than=self.start)):
            noted = node.op is not pick and self._needed.get(node)  # a checkpoint makes it a pick
            op, values = noted or self._needs(node)
            tracked = {i: node.inputs[i] for i in node.edges}
            operands = [self.place_of(x, tracked.get(i)) for i, x in enumerate(values)]
            settings = {} if isinstance(op, Compound) else node.settings
            self.places[node] = self._step(op, operands, settings)

    def place_of(self, value: Value, node: Node | None) -> int:
        """Where a replay finds the value that had this node. A constant has none."""
        if node is None:
            return self._constant(value)
        if node in self.places:
            if value is _COMPUTED or self._is_result(value, node):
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
        return Recipe(self.constants, self._steps, self._inputs, outputs)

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
        self.constants.append(x)
        return len(self.constants) - 1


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

    >>> from autograd.transforms.recorder import record
    >>> rate = ag.Tensor(3.0, requires_grad=True)
    >>> _, recipe, closed_over = record(lambda x: rate * x, 2.0)
    >>> ag.grad(lambda rate: recipe(2.0, rate)[0])(3.0), len(closed_over)
    (array(2.), 1)
    """
    recorder = Recorder()

    def given(x: Any) -> Any:
        x = _unmapped(x)
        if isinstance(x, float | complex) or (hasattr(x, "dtype") and is_float(x)):
            x = variable(x._read() if isinstance(x, Tensor) else keep(as_operand(x)))
            recorder.add_input(x._node)
        else:
            recorder.add_input(Node())  # it acts through the constants
        return x

    def returned(y: Any) -> Tensor:
        y = _unmapped(as_operand(y))
        return as_tensor(y if isinstance(y, Tensor) else keep(y))  # type: ignore[no-any-return]

    variables = tree_map(given, args)
    result = RECORDING.run(recorder.run, lambda: tree_map(returned, f(*variables)))
    ends = [(y._value, y._node if y._tracked else None) for y in leaves(result)]
    recorder.add_steps(node for _, node in ends if node)
    outputs = [recorder.place_of(value, node) for value, node in ends]
    return result, recorder.recipe(outputs), recorder.sources


def _unmapped(x: Any) -> Any:
    if is_mapped(x):
        raise TypeError("This function cannot be recorded on mapped values. Loop in place of vmap.")
    return x
