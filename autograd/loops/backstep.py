"""One step of the way back: it builds a forward step's graph again, and walks through it.

Here a gradient is a pair: an array, and the mask of its used entries or else None. They are kept
by the position of the operand or of the result that they belong to.
"""

import contextvars
from typing import Any

import numpy as np

from ..core import Node, Value
from ..mode import MODE, using
from ..ndarray.lineage import apply
from ..ops.buffers import settled
from ..ops.operands import cast
from ..ops.pullback import walk_back
from ..ops.unused import Partial, add_at, dense
from ..tensor import wrap
from .body import Body

Pair = tuple[Value, Value]
Pairs = dict[int, Pair]
# Is this inside a step that goes without masks? Then an inner scan needs none either.
WITHOUT_MASKS = contextvars.ContextVar("without_masks", default=False)


def as_pair(g: Value) -> Pair:
    used = g.mask() if isinstance(g, Partial) else np.True_
    return dense(g), None if used is np.True_ else settled(used)


def alike(pair: Pair, dtype: Any, with_masks: bool) -> Pair:
    """A pair in the one form that a carry may have."""
    g, used = pair
    used = np.True_ if used is None else used
    return cast(g, dtype), np.broadcast_to(used, g.shape) if with_masks else None


def step_back(
    body: Body, wanted: tuple[int, ...], with_masks: bool, carry: Pairs, row: Any, shared: Any
) -> tuple[Pairs, Pairs]:
    """`carry` has the gradients of the step's new carry, and the sums for what all steps share."""
    before, after, x, of_ys = row
    n, operands = len(before), [*before, *x, *shared]
    nodes = body.graph(operands, known=after)
    ends = [*body.ends, *range(n)]  # the carries that were kept are results too
    of_results = {i: pair for i, pair in carry.items() if i < n} | of_ys
    seeds = [
        (nodes[end], g if used is None else Partial(g, g, used))
        for position, (g, used) in of_results.items()
        if (end := ends[position]) is not None
    ]
    is_recorded = any(getattr(operand, "_tracked", False) for operand in operands)
    in_a_walk = using(walking=True, differentiating=is_recorded or MODE.get().differentiating)
    found = in_a_walk.run(_walk, seeds, nodes, is_recorded, with_masks)

    def gradient(i: int) -> Pair:
        value = nodes[i].out
        return alike(as_pair(found.get(nodes[i], Partial(value))), value.dtype, with_masks)

    of_carry = {i: gradient(i) for i in carry if i < n}
    sums = {i: _added(old, found.get(nodes[i])) for i, old in carry.items() if i >= n}
    return of_carry | sums, {i: gradient(i) for i in wanted if n <= i < n + len(x)}


def _walk(seeds: Any, nodes: list[Node], is_recorded: bool, with_masks: bool) -> dict[Node, Value]:
    WITHOUT_MASKS.set(not with_masks)  # in a context of its own, which ends with the walk
    return walk_back(seeds, (), set(nodes), wrap if is_recorded else None, MODE.get().watcher)


def _added(pair: Pair, g: Value) -> Pair:
    """Pieces are added where they belong, so that reading `table[i]` costs only that row."""
    total, mask = pair
    if g is None:
        return pair
    if not isinstance(g, Partial):
        g = Partial(total, g, np.True_)
    if g.whole is not None:
        total = total + g.whole
        mask = None if mask is None else mask | g.used
    for place, values, used in g.pieces:
        total = apply(add_at, values, place, total)
        mask = None if mask is None else apply(add_at, used, place, mask)
    return total, mask
