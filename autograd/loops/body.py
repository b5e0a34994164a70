"""One step, traced: the NumPy calls that it makes, and the nodes that it records.

The calls give any step's values, and the nodes then give its graph. So the user's function is
never called later, when what it closes over may have changed.
"""

import bisect
import functools
import operator
from collections.abc import Sequence
from dataclasses import InitVar, dataclass
from typing import Any, NamedTuple

import numpy as np

from ..compiler.program import Unfollowable, Var, in_form, nested, value_in
from ..compiler.simplify import key_of, live_steps
from ..compiler.traced import apply, plain
from ..compiler.tracer import Tracer
from ..core import Function, Node, Op, Value, ancestors, next_number
from ..messages.exits import heeding_refusals
from ..mode import MODE, using
from ..ops.calls import Argument, Call
from ..ops.lean import keep_all
from ..ops.operands import value_of
from ..ops.table import Elementwise
from ..tensor import Tensor, wrap
from ..transforms.linearize import is_outside

# Where a value enters a step. It is no `Moving`, since nothing is known of what lies behind it.
enter = Elementwise(lambda x: x, lambda g, _out, _x: g, name="copy")
# The rules of these compare their result with their operands, so all must come from one run.
_CHOOSING = (None, np.maximum, np.minimum, np.fmax, np.fmin)
_FLATTENING = (np.ravel, np.reshape, "ravel", "reshape", "flatten")


class Kind(NamedTuple):
    """All about a value that a trace relies on."""

    shape: tuple[int, ...]
    dtype: Any
    is_python: bool  # Python's numbers take the precision of the array beside them
    is_tensor: bool
    is_tracked: bool


def kind_of(x: Any) -> Kind:
    if isinstance(x, Tensor):
        return Kind(x.shape, x.dtype, False, True, x.requires_grad and bool(MODE.get().recording))
    is_python = isinstance(x, int | float | complex) and not isinstance(x, np.generic)
    if not (is_python or x.__class__ is np.ndarray or isinstance(x, np.generic)):
        raise Unfollowable(f"it hands on a {type(x).__name__}")
    dtype = x.dtype if hasattr(x, "dtype") else np.result_type(x)
    if dtype.kind not in "fiubc":
        raise Unfollowable(f"it hands on values of dtype {dtype}")
    return Kind(getattr(x, "shape", ()), dtype, is_python, False, False)


class Record(NamedTuple):
    """A node, with variables for its values, and for each operand the place of its node, if any."""

    op: Op
    fields: tuple[Any, Any, Any]  # its result, its operands and its settings
    sources: tuple[int | None, ...]
    name: str | None
    call: Call | None  # as the user wrote it, with variables too. Its start is a count of nodes


@dataclass(eq=False, repr=False)
class Body:
    """Two bodies are equal if they make the same calls and record the same nodes.

    Nodes go by their place: first come those of the `inputs`, and then those of the `records`.
    """

    inputs: list[Var]
    tracked: list[bool]
    steps: list[Var]
    records: list[Record]
    outputs: list[Any]
    ends: list[int | None]  # the place of each output's node
    kinds: list[Kind]
    read: InitVar[list[Var]]  # the variables of the records and of the outputs

    def __post_init__(self, read: list[Var]) -> None:
        self.steps = live_steps(self.steps, read, for_errors=False)
        self.made: dict[Any, Any] = {}  # the runners and the other bodies that were made from it
        read = [x for step in self.steps for x in step.operands] + read
        self.reverse_only = any(getattr(x.op, "reverse_only", False) for x in self.records)
        self.constants = {x for x in read if x.constant is not None}
        numbers = {x: i for i, x in enumerate(self.inputs + self.steps)}
        given = [(x.shape, x.dtype, x.form) for x in self.inputs]
        calls = [step.key for step in self.steps] + [numbers.get(x, x.key) for x in read]
        nodes = [
            (x.op, *x.op.vjps.values(), key_of(x.fields), x.sources, x.name) for x in self.records
        ]
        parts: Any = given, self.tracked, calls, nodes, self.ends, self.kinds
        self._key: Any = (key_of(self.outputs), *map(tuple, parts))
        self._hash = hash(self._key)

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Body) and self._key == other._key)

    def __hash__(self) -> int:
        return self._hash

    def evaluated(self, operands: Sequence[Value], known: Sequence[Value] = ()) -> Function:
        """What gives a variable's value in a step on these operands. Some outputs are `known`."""
        values = {x: _fitted(value_of(v), x) for x, v in zip(self.inputs, operands, strict=True)}
        for x, output in zip(self.outputs, known, strict=False):
            if isinstance(x, Var) and x.function and x.ufunc not in _CHOOSING:
                values[x] = _fitted(value_of(output), x)
        value = functools.partial(value_in, values)
        for step in self.steps:
            if step not in values:
                args, kwargs = nested(value, (step.args, step.kwargs or {}))
                is_unpacking = step.function is operator.getitem and step.args[0].dtype is None
                call: Function = operator.call if is_unpacking else apply
                with np.errstate(**dict(step.errstate)):
                    values[step] = call(step.function, *args, **kwargs)
        return value

    def graph(self, operands: Sequence[Value], known: Sequence[Value] = ()) -> list[Node]:
        """The nodes of that step."""
        value = self.evaluated(operands, known)
        nodes = [entered(value(x), v) for x, v in zip(self.inputs, operands, strict=True)]
        for op, fields, sources, name, _ in self.records:
            inputs = [None if k is None else nodes[k] for k in sources]
            edges = tuple(i for i, k in enumerate(sources) if k is not None)
            out, given, settings = nested(value, fields)
            nodes.append(Node(op, out, given, settings, inputs, edges, name=name))
        return nodes


def _fitted(value: Value, x: Var) -> Value:
    """A stack holds NumPy's numbers, where the step may have had Python's."""
    if x.form == "python" and isinstance(value, np.generic | np.ndarray):
        return apply(type(x.dtype.type(0).item()), value)
    return value


def entered(value: Value, operand: Value) -> Node:
    """A node of the step's own for an operand. Its owner says that it is in use."""
    source = operand._node if isinstance(operand, Tensor) and operand._tracked else None
    return Node(enter, value, (value,), {}, (source,), (0,) if source else (), owner=lambda: None)


class _StepTracer(Tracer):
    def call(self, function: Any, args: Any, kwargs: Any, pure: bool = True) -> Any:
        if not pure:  # the way back runs each step again
            raise self.give_up(f"it calls {function.__name__}, a primitive without pure=True")
        words = {x.upper() for x in (*args, *kwargs.values()) if type(x) is str}
        if function in _FLATTENING and words & {"A", "K"}:  # the loop has a layout of its own
            raise self.give_up("it reads entries in the order of their memory")
        return super().call(function, args, kwargs)


def is_tracing_a_step() -> bool:
    return isinstance(MODE.get().tracer, _StepTracer)


def traced(
    function: Function, examples: list[Value], kinds: list[Kind], native: bool
) -> tuple[Body, list[Value]]:
    """The body of a function from leaves to leaves, and what it closes over: its last inputs."""
    outer = MODE.get().tracer
    tracer = _StepTracer(native=native, outer=outer if isinstance(outer, Tracer) else None)
    values = [
        in_form(np.array(plain(value_of(x)), order="C"), "python" if kind.is_python else "scalar")
        for x, kind in zip(examples, kinds, strict=True)
    ]
    inside = using(tracer=tracer, watcher=tracer, trim=keep_all, exits=None, refusals=None)
    try:
        return inside.run(_trace, tracer, function, values, examples, kinds)  # type: ignore[no-any-return]
    except Exception as error:  # the plain loop will raise it too, unless the tracer is its cause
        raise Unfollowable(str([*tracer.refusals, error][0])) from None
    finally:
        shadows = tracer.shadows
        vars(tracer).clear()
        shadows.end()


def _trace(
    tracer: Tracer, function: Function, values: list[Any], examples: list[Value], kinds: list[Kind]
) -> tuple[Body, list[Value]]:
    given: list[Any] = [tracer.input(value, None) for value in values]
    inputs = [x.variable for x in given]
    places: dict[Node, int] = {}
    for i, kind in enumerate(kinds):
        if kind.is_tracked:
            places[node := entered(given[i], examples[i])] = i
            given[i] = wrap(given[i], node, True)
        elif kind.is_tensor:
            given[i] = wrap(given[i])
    start = next_number()
    results = heeding_refusals(function, *given)
    result_kinds = list(map(kind_of, results))
    last = [y._node if kind_of(y).is_tracked else None for y in results]
    behind = ancestors(filter(None, last), newer_than=start)
    nodes = [node for node in behind if node.number > start and node.edges]

    read: list[Var] = []
    symbol = functools.partial(tracer.variable, read)
    outputs = [symbol(value_of(y)) for y in results]
    calls = [node.call and _with_symbols(node.call, tracer) for node in nodes]
    fields = [nested(symbol, (node.out, node.values, node.settings)) for node in nodes]
    slots = list(tracer.shadows.slots.values())
    if any(slot.has_new_value or slot.grad_use for slot in slots):
        raise Unfollowable("it changes a tensor from outside")
    if tracer.refusals or tracer.raised_at:
        raise Unfollowable("it catches an exception")
    for slot in slots:
        if slot.before.tracked:
            places.setdefault(slot.before.node, len(inputs))
        inputs.append(slot.value)
    inputs += [var for var, _ in tracer.borrowed.values()]
    if any(is_outside(node, start) and node not in places for node in behind):
        raise Unfollowable("it reaches a tensor in a way that the trace cannot follow")

    tracked = [i in places.values() for i in range(len(inputs))]
    records: list[Record] = []
    numbers = [0] * len(inputs)  # those of the nodes, by place
    for node, symbols, call in zip(nodes, fields, calls, strict=True):
        sources = [places.get(x) if i in node.edges else None for i, x in enumerate(node.inputs)]
        if any(k is not None for k in sources):  # or it belongs to a derivative taken inside
            if call:
                call = call._replace(start=bisect.bisect(numbers, call.start))
            places[node] = len(inputs) + len(records)
            numbers.append(node.number)
            records.append(Record(node.op, symbols, tuple(sources), node.name, call))
    ends = [places.get(node) if node else None for node in last]
    body = Body(inputs, tracked, tracer.steps, records, outputs, ends, result_kinds, read)
    return body, [slot.tensor for slot in slots] + [x for _, x in tracer.borrowed.values()]


def _with_symbols(call: Call, tracer: Tracer) -> Call:
    """A call has seen a tensor from outside itself, where the trace has a variable."""
    outside = {slot.before.node: slot.value for slot in tracer.shadows.slots.values()}

    def symbol(x: Any) -> Any:
        if type(x) is Argument:
            return outside.get(x.node) or tracer.variable([], x.value)
        return tracer.variable([], x)

    args, kwargs = nested(symbol, (call.args, call.kwargs))
    return call._replace(args=args, kwargs=kwargs)
