"""`checkpoint`: one node in place of a function's graph, which the walk builds again when due."""

from __future__ import annotations

import copy
import functools
import zlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from ..core import Function, Node, Value, Variable, walk
from ..messages.places import definition
from ..mode import MODE, using
from ..ndarray.lineage import lineage_of
from ..ndarray.views import Handle
from ..ops.copies import snapshot
from ..ops.pullback import ancestors
from ..ops.unused import Masking, Partial, identity
from ..tensor import Tensor, wrap
from ..tree import is_atom, leaves, outline, tree_map
from .batched import batches_of, innermost
from .journal import Journal
from .linearize import is_outside
from .trees import flatten

F = TypeVar("F", bound=Callable[..., Any])
_PRINTABLE = (np.generic, np.dtype, int, float, complex, str)
_UNSEEN = using(watcher=None, tracer=None, walking=False, exits=None)


def checkpoint(f: F) -> F:
    """`f`, keeping only its arguments and results. The backward pass runs it again.

    The second run sees the tensors and `Dropout`'s draws as the first did, and changes nothing. If
    it goes differently all the same, the backward pass raises.
    """

    @functools.wraps(f, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        mode = MODE.get()
        if not mode.recording or mode.tracer or mode.watcher:  # the tools want every operation
            return f(*args, **kwargs)
        kept = _twins((args, kwargs), snapshot)
        as_now = {"recording": True, "differentiating": mode.differentiating, "batch": mode.batch}

        def run_with(journal: Journal, arguments: Any) -> tuple[Any, Run]:
            journal.note_generators(arguments)
            with using(**as_now, journal=journal):
                result = f(*arguments[0], **arguments[1])
                return result, Run(_lasting(result, journal), journal.start)

        def rerun() -> Run:
            with first.rewound() as second:
                return run_with(second, _twins(kept, np.copy))[1]

        first = Journal(mode.journal)
        result, run = run_with(first, (args, kwargs))
        first.close()
        if run.ends:
            _replace_graph(run, Checkpoint(run, rerun, definition(f)))
        return result

    return cast(F, call)


def _twins(tree: Any, copy_array: Function) -> Any:
    """Copies of the arguments, which are the same as each other, or views, where those are."""
    twins: dict[int, Any] = {}

    def twin(x: Any) -> Any:
        if id(x) not in twins:
            twins[id(x)] = of_handle(x) if isinstance(x, Handle) else x
            if type(x) is np.ndarray:
                twins[id(x)] = copy_array(x)
        return twins[id(x)]

    def of_handle(x: Handle) -> Handle:
        x._refresh()
        root, steps, *_ = lineage_of(x)
        new: Handle = twin(root) if steps else x._alias()
        if not steps:
            new._shared, new._is_private = copy.copy(x._shared), False
        for step in steps:  # the views on the way are never read
            parent, new = new, x._alias()
            new._link(parent, step)
        return new

    return tree_map(twin, tree)


def _lasting(result: Any, journal: Journal) -> list[Tensor]:
    """The tensors through which a run's graph outlives it: its results, and what it wrote into."""
    results = [y for y in leaves(result) if isinstance(y, Handle)]
    roots = [lineage_of(y).root for y in results]
    handles = [*results, *(x for x, _ in journal.changed() if isinstance(x, Handle))]
    for y, root in zip(results, roots, strict=True):
        y._refresh()
        if journal.is_from_outside(root) or sum(other is root for other in roots) > 1:
            handles.append(root)
        elif y._view:  # nobody else can reach the array that it views, so that may go
            y._view = None
    handles = [x for x in handles if not x._is_outdated() and x._tracked]
    # Under vmap, what all samples share has another kind of gradient. It keeps its own graph.
    batches = max(map(batches_of, handles), key=len, default=[])
    tensors = {id(innermost(x)): innermost(x) for x in handles if batches_of(x) == batches}
    return [x for x in tensors.values() if x._node.op and x._node.number > journal.start]


def _replace_graph(run: Run, op: Checkpoint) -> None:
    """The same tensors stay in the user's hands, so aliases and views do too."""
    joint = op(*[wrap(value, node, True) for node, value in run.sources.items()])
    for x, piece in zip(run.ends, run.unflatten(joint), strict=True):
        if type(x._value) is np.ndarray and x._value.base is not None and not x._view:
            x._value = np.copy(x._value)  # lets go of a larger array
        node = piece._node
        node.name, node.owner = x._node.name, x._node.owner
        node.out = node.out if x._lent else x._value  # the same numbers, kept once
        x._node = node


class Run:
    """One run's graph: the tensors that it ends in as one vector, and all that went into them."""

    def __init__(self, ends: list[Tensor], start: int) -> None:
        self.ends = ends
        whole, self.unflatten = flatten([x._alias() for x in ends] or wrap(np.zeros(0)))
        self.value, self.last = whole._read(), whole._node
        behind = ancestors([self.last], newer_than=start)
        outside = {node for node in behind if is_outside(node, start)}
        self.nodes = set(behind) - outside
        self.sources: dict[Node, Value] = {}  # the nodes from outside, with their values
        self.users: list[Node] = []  # the nodes that draw on those
        # Equal results are not enough: any mask times 0 is 0, but each has its own gradient.
        facts = [self.value]
        for node in filter(self.nodes.__contains__, behind):
            facts += [node.op and node.op.name, getattr(node.op, "checksum", 0), node.settings]
            for value, parent in zip(node.values, node.inputs, strict=True):
                if parent in outside:
                    self.sources[parent] = value
                    self.users.append(node)
                elif parent not in self.nodes:
                    facts.append(value)
        self.checksum = _checksum([*facts, *self.sources.values()])


def _checksum(facts: list[Any]) -> int:
    sums: dict[int, int] = {}  # one array is often used many times

    def described(x: Any) -> Any:
        if type(x) is not np.ndarray:
            return x if isinstance(x, _PRINTABLE) else None
        if id(x) not in sums:
            sums[id(x)] = zlib.crc32(x.tobytes())
        return sums[id(x)]

    return hash(repr(outline(described, facts, is_atom)))


class Checkpoint(Masking):
    reverse_only = True  # turned around, its rule would keep all the graphs that it builds

    def __init__(self, first: Run, rerun: Callable[[], Run], place: str) -> None:
        value = first.value
        super().__init__(lambda *sources: value, name="checkpoint")
        self.sources, self.checksum = first.sources, first.checksum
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
            run = _UNSEEN.run(self.rerun)
        if run.checksum != self.checksum or list(run.sources) != list(self.sources):
            raise RuntimeError(
                f"The function at {self.place} went differently when checkpoint ran it again, so "
                "its gradient would be wrong. Pass it as arguments whatever changes before the "
                "backward pass, such as a loop's variables or a np.random.Generator."
            )
        for node in run.users:  # nobody else has seen this graph
            node.inputs = [stops.get(parent, parent) for parent in node.inputs]
        ends = set(stops.values())
        found = walk([(run.last, g)], ends, run.nodes | ends, wrap if recorded else None)
        return dict(enumerate(found[stop] for stop in stops.values()))
