"""`checkpoint`: one operation in place of a function's graph, built anew for the walk back."""

import weakref
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

import numpy as np

from ..core import Node, Value
from ..mode import MODE, using
from ..ops.buffers import Version
from ..tensor import Tensor
from ..tree import leaves
from ..wrappers import transform
from .batched import innermost
from .compound import Compound, joint_node, pick_from
from .recipe import Recipe
from .recorder import Recorder

F = TypeVar("F", bound=Callable[..., Any])
NODE = 500  # bytes of Python objects, about
_UNWATCHED = using(watcher=None)


@transform
def checkpoint(f: F) -> F:
    """`f`, without keeping its intermediate values. The backward pass computes them again.

    It replays the operations that `f` applied, so `f` itself runs once, side effects and all.

    >>> twice = ag.checkpoint(lambda x: np.sin(np.sin(x)))
    >>> ag.grad(twice)(0.0)
    array(1.)
    """

    def checkpointed(*args: Any, **kwargs: Any) -> Any:
        mode = MODE.get()
        if not mode.recording or mode.tracer or mode.watcher:  # the tools want every operation
            return f(*args, **kwargs)
        recorder = Recorder()
        result = recorder.run(f, *args, **kwargs)
        tensors = [innermost(y) for y in leaves(result) if isinstance(y, Tensor)]
        _fold(recorder, [y._node for y in tensors])
        for y in tensors:
            if y._node.number > recorder.start:
                _let_go_of_base(y)
        return result

    return cast(F, checkpointed)


class Checkpoint(Compound):
    reverse_only = True  # turned around, its rule would keep all the graphs that it builds

    def __init__(self, recipe: Recipe) -> None:
        super().__init__("checkpoint")
        # A mask has no gradient, so no step computes it again. In bits it takes an eighth.
        self._packed = recipe.with_constants(lambda x: _Bits(x) if _is_mask(x) else x)

    @property
    def recipe(self) -> Recipe:
        return self._packed.with_constants(lambda x: x.unpacked() if type(x) is _Bits else x)

    def compute(self, *values: Value) -> list[Value]:
        return self.recipe(*values)

    def backward(self, gradients: Any, results: Any, operands: Any, wanted: Any) -> Any:
        return _UNWATCHED.run(self.recipe.pull_back, gradients, operands, wanted)


class _Bits:
    def __init__(self, mask: Value) -> None:
        self.bits, self.shape, self.size = np.packbits(mask), mask.shape, mask.size

    def unpacked(self) -> Value:
        return np.unpackbits(self.bits, count=self.size).view(bool).reshape(self.shape)


def _is_mask(x: Any) -> bool:
    return type(x) is np.ndarray and x.dtype == bool and x.size > NODE


def _fold(recorder: Recorder, results: list[Node]) -> None:
    """Put one operation in place of the run's nodes, unless they are better left as they are."""
    recorder.add_steps([*results, *recorder.nodes_alive()])
    sources = recorder.sources
    is_retained = any(node.owner for node in recorder.places)  # `retain_grad` wants its gradient
    has_new_parameter = any(x._node.number > recorder.start for x in sources)
    if is_retained or has_new_parameter or not _saves_memory(recorder):
        return
    ends = _ends(recorder.places)
    op = Checkpoint(recorder.recipe(list(ends.values())))
    values, inputs = [x._value for x in sources], [x._node for x in sources]
    joint = joint_node(op, values, inputs, tuple(range(len(sources))))
    joint.number = recorder.start  # after its sources, and before its results
    pick_from(joint, list(ends))


def _ends(places: dict[Node, int]) -> dict[Node, int]:
    """Take the graph apart, and see which nodes are still held by a tensor.

    Those are the results, and whatever the function wrote into or stored. `places` is emptied.
    """
    parted = [(weakref.ref(node), place, _part(node, places)) for node, place in places.items()]
    places.clear()
    ends = {}
    for reference, place, parents in parted:
        if node := reference():
            node.inputs = [parents[i]() if i in parents else x for i, x in enumerate(node.inputs)]
            # If its operands are all alive, it stays as it is. So a `vjp` from inside still works.
            if any(node.inputs[i] is None for i in node.edges):
                ends[node] = place
    return ends


def _part(node: Node, inner: dict[Node, int]) -> dict[int, weakref.ref[Node]]:
    """Have `node` let go of the inner nodes behind it, and give weak references to them."""
    parents = {i: weakref.ref(x) for i, x in enumerate(node.inputs) if x in inner}
    node.inputs = [None if x in inner else x for x in node.inputs]
    node.call = node.layer = None
    return parents


def _saves_memory(recorder: Recorder) -> bool:
    """It may not: the rules of a linear step keep nothing, and filling a row keeps only rows."""
    in_graph = _sizes(x for node in recorder.places for x in (node.out, *node.values))
    computed = [x._value for x in recorder.sources if x._node.edges]  # leaves live on anyway
    in_recipe = _sizes([*recorder.constants, *computed])
    saved = NODE * len(recorder.places) + sum(in_graph.values()) - sum(in_recipe.values())
    # An array that is being filled must be put together as it was, for each replay.
    return saved > sum(x.nbytes for x in computed if type(x) is Version)


def _sizes(values: Iterable[Value]) -> dict[int, int]:
    """The bytes of each buffer that these values keep alive."""
    buffers = [_buffer(x) for x in values if type(x) is np.ndarray]
    return {id(x): x.nbytes for x in buffers}


def _buffer(array: Value) -> Value:
    return array.base if type(array.base) is np.ndarray else array


def _let_go_of_base(y: Tensor) -> None:
    """A result such as `states[-1]` would keep all the states."""
    value = y._value
    if type(value) is np.ndarray and _buffer(value).nbytes > 2 * value.nbytes:
        y._value = value.copy("K")
        if y._node.out is value:
            y._node.out = y._value
