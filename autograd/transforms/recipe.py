"""A function, recorded once as the operations that it applied, to be replayed without calling it.

A second call could go differently: it may count, draw random numbers, or read a loop's variable
that has moved on. The recorded nodes cannot.
"""

import copy
import functools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core import Function, Node, Value, ancestors, next_number
from ..mode import MODE, using
from ..ndarray.lineage import apply
from ..ops.buffers import Version
from ..ops.graph import in_use
from ..ops.lean import Trimmer
from ..ops.pullback import walk_back
from ..ops.unused import identity
from ..tensor import Tensor, wrap
from .compound import Compound, pick

RECORDING = using(recording=True, differentiating=True)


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

    def __call__(self, *operands: Value) -> list[Value]:
        """The outputs. Constants such as masks hold only at the operands' recorded values."""
        table = list(self.constants)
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

    def with_constants(self, convert: Function) -> "Recipe":
        twin = copy.copy(self)
        twin.constants = [convert(x) for x in self.constants]
        return twin

    def pull_back(
        self, gradients: dict[int, Value], operands: Sequence[Value], wanted: Iterable[int]
    ) -> dict[int, Value]:
        """Replay, and walk back from some outputs' gradients to those of the `wanted` operands."""
        is_recorded = any(isinstance(x, Tensor) and x._tracked for x in operands)
        start = next_number()
        # One operand may depend on another. So the walk stops short of them, at nodes of its own.
        variables = {i: variable(operands[i]) for i in wanted}
        stops = {x._node: i for i, x in variables.items()}
        lean = using(trim=MODE.get().trim or Trimmer().trim)
        given = [variables.get(i, x) for i, x in enumerate(operands)]
        with np.errstate(all="ignore"):  # the recorded run has given the warnings
            outputs = lean.run(RECORDING.run, self, *given)
        ends = [(outputs[position], g) for position, g in gradients.items()]
        seeds = [(y._node, g) for y, g in ends if getattr(y, "_tracked", False)]
        behind = ancestors([node for node, _ in seeds], newer_than=start)
        within = {node for node in behind if node.number > start}
        seeds = [(node, g) for node, g in seeds if node in within]
        found = walk_back(seeds, stops, within, wrap if is_recorded else None)
        return {i: found[node] for node, i in stops.items() if node in found}


@functools.lru_cache(16)
def _shared(steps: tuple[Step, ...]) -> tuple[Step, ...]:
    """The calls of a function in a loop mostly take the same steps, which are then stored once."""
    return steps


def variable(x: Value) -> Tensor:
    """`x` under a new node, whose owner says that it is in use."""
    x = x if isinstance(x, Tensor) else wrap(x)
    edges = (0,) if x._tracked else ()
    node = Node(identity, x._value, (x._value,), {}, (x._node,), edges, owner=in_use)
    return wrap(x._value, node, True)
