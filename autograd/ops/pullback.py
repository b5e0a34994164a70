"""From seeds, the gradients that a walk starts with, to the gradients that users get."""

import functools
from collections.abc import Collection, Container, Iterable, Sequence
from typing import Any

import numpy as np

from ..core import Box, Function, Node, Value, Variable, ancestors as ancestors, walk
from ..messages.exits import refusal
from ..mode import MODE, using
from .graph import in_use
from .lean import restore
from .operands import cast, to_array
from .unused import Partial, dense, masked

_WALK = using(walking=True)
_RECORDED_WALK = using(walking=True, differentiating=True)  # the rules are differentiated in turn
_INSIDE_GRAD = (
    "backward() would fill .grad with plain numbers, and cut off the derivative that is being "
    "taken around it. Take the inner gradient with ag.grad, which nests."
)


def seed_for(y: Value, seed: Any) -> Value:
    """The gradient that the walk starts from at `y`. It stays in its graph, if it is in one."""
    if seed is None:
        if y.size != 1:
            raise ValueError(
                f"The output has shape {y.shape}, but a gradient needs a scalar. Reduce it "
                "with .sum() or .mean(), or give a seed of that shape."
            )
        if y.dtype.kind == "c":
            raise TypeError(
                "The output is complex, but a gradient needs a real number. Take its np.real or "
                "np.abs, or give a seed."
            )
        return np.ones(y.shape, y.dtype) if y.shape else y.dtype.type(1)
    is_tracked = isinstance(seed, Box) and seed._tracked and MODE.get().recording
    seed = cast(seed, y.dtype) if is_tracked else to_array(seed, y.dtype)
    if seed.shape != y.shape:
        raise ValueError(
            f"The seed has shape {seed.shape} but the output has shape {y.shape}. "
            "Give one weight for each entry of the output."
        )
    return seed


def _chain_rule(g: Value, node: Node, i: int) -> Value:
    """Call the node's rule for operand `i`.

    The gradient of `x[k]` is zero except at `k`, and is stored as just that piece. Such a partial
    gradient calls the rule itself, to keep those zeros out of it.
    """
    if isinstance(g, Partial):
        return g.pull_back(g, node, i)
    return node.op.pull_back(g, node, i)


walk_back = functools.partial(walk, chain_rule=_chain_rule)  # the walk, for the library's rules


def gradients(
    seeds: Iterable[tuple[Node, Value]],
    wanted: Container[Node] = (),
    within: Collection[Node] | None = None,
    wrap: Function | None = None,
) -> dict[Node, Value]:
    """`core.walk` in the present mode, with its results as arrays.

    Rules are the textbook's `g * f'(z)`. So complex gradients are conjugated on the way in and on
    the way out, which makes them point uphill.
    """
    starts = []
    for node, seed in seeds:
        starts.append((node, _conjugate(seed) if seed.dtype.kind == "c" else seed))
    mode = MODE.get()
    if mode.watcher:
        restore(node for node, _ in starts)
    found: dict[Node, Value]
    if wrap:
        found = _RECORDED_WALK.run(walk_back, starts, wanted, within, wrap, mode.watcher)
    elif mode.watcher or mode.batch:  # these treat a rule's operations otherwise than the user's
        found = _WALK.run(walk_back, starts, wanted, within, None, mode.watcher)
    else:
        found = walk_back(starts, wanted, within)
    for node, g in found.items():
        g = dense(g) if isinstance(g, Partial) else g
        found[node] = _conjugate(g) if g.dtype.kind == "c" else g
    return found


def check_storable(found: Iterable[Node]) -> None:
    """`.grad` is one plain array, so it cannot hold what a transform would need of it."""
    if MODE.get().batch:
        raise refusal(TypeError("backward cannot keep samples apart. Use ag.vmap(ag.grad(f))."))
    for node in found:
        if node.owner is in_use:
            raise refusal(RuntimeError(_INSIDE_GRAD))


def _conjugate(g: Value) -> Value:
    return masked(g.like, np.conjugate(g.whole), g.used) if isinstance(g, Partial) else np.conj(g)


class Pullback:
    """From seeds at some outputs to the gradients of chosen inputs, as often as is wanted."""

    def __init__(self, outputs: Sequence[Variable], inputs: Sequence[Variable], since: int = -1):
        # Their values and nodes, since the tensors themselves may be written into later.
        self._outputs = [(y._read(), y._node) for y in outputs]
        self._inputs = [(x._value, x._node) for x in inputs]
        self._wrap = inputs[0]._from_parts if inputs else None
        self.nodes = ancestors([y._node for y in outputs if y._tracked], newer_than=since)
        self._chosen = {node for _, node in self._inputs}
        self._within = self._depending_on_inputs(since)
        self.is_connected = any(node in self._within for _, node in self._outputs)

    def _depending_on_inputs(self, since: int) -> Collection[Node]:
        sources = [node for node in self.nodes if not node.edges or node.number <= since]
        if self._chosen.issuperset(sources):  # as they mostly do
            return dict.fromkeys(self.nodes)
        within = dict.fromkeys(node for _, node in self._inputs)
        for node in self.nodes:
            for i in node.edges:
                if node.inputs[i] in within:
                    within[node] = None
        return within

    def __call__(
        self, seeds: Sequence[Any], recorded: bool = False, only_nonzero: bool = False
    ) -> list[Value]:
        """One seed for each output. With `only_nonzero`, its zeros count as unused entries.

        If `recorded`, the gradients can be differentiated in turn.
        """
        pairs = zip(self._outputs, seeds, strict=True)
        starts = [(node, seed_for(y, seed)) for (y, node), seed in pairs]
        starts = [(node, seed) for node, seed in starts if node in self._within]
        if only_nonzero:
            starts = [(node, masked(seed, seed, seed != 0)) for node, seed in starts]
        wrap = self._wrap if recorded else None
        found = gradients(starts, self._chosen, self._within, wrap)
        return [
            cast(found[node], x.dtype) if node in found else np.zeros(x.shape, x.dtype)
            for x, node in self._inputs
        ]


def unshared(array: Value, given: set[int]) -> Value:
    """`array` if it is a new buffer and not among those `given` out already; otherwise a copy."""
    if isinstance(array, Box):
        return to_array(array)
    if type(array) is not np.ndarray or array.base is not None or id(array) in given:
        return np.array(array)
    given.add(id(array))
    return array
