"""`checkpoint`: one node in place of a function's graph, which the walk builds again when due."""

from __future__ import annotations

import functools
import zlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from ..core import Function, Node, Value, Variable, next_number, walk
from ..guards.lost_gradients import LOST
from ..messages.places import definition
from ..mode import MODE, using
from ..ndarray.views import Handle
from ..ops.copies import snapshot
from ..ops.pullback import ancestors
from ..ops.unused import Masking, Partial, identity
from ..tensor import Tensor, wrap
from ..tree import leaves, tree_map
from .batched import innermost, inside
from .linearize import is_outside
from .trees import flatten

F = TypeVar("F", bound=Callable[..., Any])
_NUMBERS = (np.ndarray, np.generic, int, float, complex)
_UNSEEN = using(watcher=None, tracer=None, walking=False)


def checkpoint(f: F) -> F:
    """`f`, keeping only its arguments and results. The backward pass runs it again.

    Tensors that `f` closes over get their gradients too. If the second run differs from the first,
    as with random numbers, the backward pass raises.

    >>> ag.grad(ag.checkpoint(lambda x: np.sin(x) * x))(0.0)
    array(0.)
    """

    @functools.wraps(f, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        mode = MODE.get()
        if not mode.recording or mode.tracer or mode.watcher:  # the tools want every operation
            return f(*args, **kwargs)
        kept = tree_map(lambda x: _copy(x, snapshot), (args, kwargs))
        as_now = using(recording=True, differentiating=mode.differentiating, batch=mode.batch)

        def again() -> Any:
            args, kwargs = tree_map(lambda x: _copy(x, np.copy), kept)
            return f(*args, **kwargs)

        start = next_number()
        result = f(*args, **kwargs)
        if not _tracked(result):
            return result
        run = Run(result, start)
        op = Checkpoint(run, lambda start: as_now.run(lambda: Run(again(), start)), definition(f))
        joint = op(*[wrap(value, node, True) for node, value in run.sources.items()])
        for node in filter(LOST.__contains__, run.nodes if LOST else ()):
            LOST[joint._node] = LOST[node]
        outputs = iter(run.unflatten(inside(lambda _: joint, run.vector)))
        return tree_map(lambda y: next(outputs) if _tracked(y) else y, result)

    return cast(F, call)


def _copy(x: Any, copy_array: Function) -> Any:
    if isinstance(x, Handle):
        x._read()  # a view catches up with its base
        return x._alias()
    return copy_array(x) if type(x) is np.ndarray else x


def _tracked(tree: Any) -> list[Tensor]:
    return [y for y in leaves(tree) if isinstance(y, Tensor) and y.requires_grad]


class Run:
    """One run's graph: its results as one vector, its nodes, and all that went into them."""

    def __init__(self, result: Any, start: int) -> None:
        self.vector, self.unflatten = flatten(_tracked(result))
        whole = innermost(self.vector if _tracked(result) else wrap(self.vector))
        self.value, self.last = whole._read(), whole._node
        behind = ancestors([self.last], newer_than=start)
        outside = {node for node in behind if is_outside(node, start)}
        self.nodes = set(behind) - outside
        self.sources: dict[Node, Value] = {}  # the nodes from outside, with their values
        self.users: list[Node] = []  # the nodes that draw on those
        given = {id(self.value): self.value}
        for node in behind:
            for value, parent in zip(node.values, node.inputs, strict=True):
                if parent not in self.nodes and node not in outside:
                    given[id(value)] = value
                    if parent in outside:
                        self.sources[parent] = value
                        self.users.append(node)
        # Equal results are not enough: any mask times 0 is 0, but each has its own gradient.
        numbers = [x for x in given.values() if isinstance(x, _NUMBERS)]
        checksums = frozenset(zlib.crc32(np.asarray(x).tobytes()) for x in numbers)
        self.fingerprint = hash((checksums, *[node.number for node in self.sources]))


class Checkpoint(Masking):
    reverse_only = True  # turned around, its rule would keep all the graphs that it builds

    def __init__(self, first: Run, rerun: Callable[[int], Run], place: str) -> None:
        value = first.value
        super().__init__(lambda *sources: value, name="checkpoint")
        self.sources, self.fingerprint = first.sources, first.fingerprint
        self.rerun, self.place = rerun, place
        self.waiting: tuple[Value, dict[int, Value]] = None, {}

    def pull_back(self, g: Value, node: Node, i: int) -> Value:
        return self.pull_back_used(g, np.True_, node, i)

    def pull_back_used(self, g: Value, used: Value, node: Node, i: int) -> Value:
        """The walk asks for one operand at a time, and one rerun serves them all."""
        of, parts = self.waiting
        if of is not g or i not in parts:
            seed = g if used is np.True_ else Partial(node.out, g, used)
            parts = self._parts(seed, recorded=isinstance(node.out, Variable))
        part = parts.pop(i)
        self.waiting = g if parts else None, parts
        return part

    def _parts(self, g: Value, recorded: bool) -> dict[int, Value]:
        # One source may depend on another. So the walk stops short of them, at nodes of its own.
        stops = {
            node: Node(identity, value, (value,), {}, (node,), (0,))
            for node, value in self.sources.items()
        }
        with np.errstate(all="ignore"):  # the first run has given the warnings
            run = _UNSEEN.run(self.rerun, next_number())
        if run.fingerprint != self.fingerprint:
            raise RuntimeError(
                f"The function at {self.place} went differently when checkpoint ran it again, so "
                "its gradient would be wrong. Pass it as arguments whatever is random or changes "
                "before the backward pass, such as a dropout mask or a loop's variables."
            )
        for node in run.users:  # nobody else has seen this graph
            node.inputs = [stops.get(parent, parent) for parent in node.inputs]
        ends = set(stops.values())
        found = walk([(run.last, g)], ends, run.nodes | ends, wrap if recorded else None)
        return dict(enumerate(found[stop] for stop in stops.values()))
