"""The rule of a scan: a scan the other way, which takes the gradients back through each step.

Its carry is the gradient of the carry, and the running sum of the gradient of each shared value.
Each of its steps builds the forward step's graph again, from the carry that was kept.

Here a gradient is a pair: an array, and the mask of its used entries or else None.
"""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..compiler.program import Unfollowable
from ..compiler.traced import apply as apply_traced
from ..core import Value, walk, widened
from ..mode import MODE, using
from ..ndarray.lineage import apply
from ..ops.buffers import settled
from ..ops.operands import cast, value_of
from ..ops.unused import Partial, add_at, dense, masked
from ..tensor import wrap
from ..transforms.batched import innermost
from ..tree import leaves, rebuild
from .operation import Scan, rolled
from .stepping import looped, watches_steps
from .zeros import needs_masks

Pair = tuple[Value, Value]
Pairs = dict[int, Pair]


def pull_back(
    scan: Scan, gradients: Any, results: Any, operands: Any, wanted: Any
) -> dict[int, Value]:
    body, n = scan.loop.body, scan.carries
    ends = [*body.ends, *[i if body.tracked[i] else None for i in range(n)]]
    seeds = {j: _pair(g) for j, g in sorted(gradients.items()) if ends[j] is not None}
    kept = results[len(body.outputs) :]
    given = seeds, kept[:n], list(map(value_of, kept[n:])), operands
    reached = {*ends[: len(body.ends)], *[k for record in body.records for k in record.sources]}
    seeded = tuple((j, used is not None) for j, (_, used) in seeds.items())
    way = WayBack(scan, tuple(i for i in wanted if i in reached or i < n), seeded)

    mode = MODE.get()
    is_recorded = mode.recording and any(getattr(x, "_tracked", False) for x in leaves(given))
    with np.errstate(all="ignore"):  # an unused entry may pass through NaN
        if is_recorded or watches_steps() or (mode.tracer and mode.batch):
            found = way.run(*given, with_masks=True)
        elif mode.tracer:  # only a replay can tell whether its values need the masks
            found = way.from_leaves(apply_traced(way, *map(value_of, leaves(given))))
        else:
            found = way.quickest(*given)
    return {
        i: g if used is None else masked(operands[i], g, used) for i, (g, used) in found.items()
    }


def _pair(g: Value) -> Pair:
    used = g.mask() if isinstance(g, Partial) else np.True_
    return dense(g), None if used is np.True_ else settled(used)


@dataclass(frozen=True)
class WayBack:
    scan: Scan
    wanted: tuple[int, ...]
    seeded: tuple[tuple[int, bool], ...]  # each result that has a gradient, and if that has a mask

    __name__ = "scan_back"

    def __call__(self, *values: Value) -> tuple[Value, ...]:
        """`quickest`, as one call of a compiled program."""
        seeds = {j: (0, 0 if has_mask else None) for j, has_mask in self.seeded}
        kept = [0] * self.scan.carries
        given = rebuild((seeds, kept, kept, [0] * len(self.scan.slopes)), values)
        found = using(batch=None).run(self.quickest, *given)
        results = []
        for i in self.wanted:
            g, used = found[i]
            results.append(g)
            if self.scan.slopes[i]:
                results.append(np.ones(g.shape, bool) if used is None else np.asarray(used))
        return tuple(results)

    def from_leaves(self, values: Any) -> Pairs:
        return rebuild({i: (0, 0 if self.scan.slopes[i] else None) for i in self.wanted}, values)  # type: ignore[no-any-return]

    def quickest(self, seeds: Pairs, before: Any, after: Any, operands: Any) -> Pairs:
        found = self.run(seeds, before, after, operands, with_masks=False)
        for i, (g, _) in found.items():
            if needs_masks(value_of(innermost(g)), value_of(operands[i]), self.scan.slopes[i]):
                return self.run(seeds, before, after, operands, with_masks=True)
        return found

    def run(self, seeds: Pairs, before: Any, after: Any, operands: Any, with_masks: bool) -> Pairs:
        loop, n = self.scan.loop, self.scan.carries
        _, xs, shared = loop.parts(operands)

        def complete(g: Value, used: Value) -> Pair:
            return g, np.broadcast_to(used, g.shape) if with_masks else None

        def nothing(shape: Any, dtype: Any) -> Pair:
            return complete(np.zeros(shape, dtype)[()], np.False_)

        carry = {}
        for i in range(n):
            if i in seeds:
                g, used = seeds[i]
                carry[i] = complete(cast(g, before[i].dtype), np.True_ if used is None else used)
            elif loop.body.tracked[i]:
                carry[i] = nothing(before[i].shape[1:], before[i].dtype)
        for i in self.wanted:
            if i >= n + len(xs):
                long_sum = widened(np.zeros((), operands[i].dtype), loop.length)
                carry[i] = nothing(operands[i].shape, long_sum.dtype)
        of_ys = {
            j: (g, None) if used is None or not with_masks else complete(g, used)
            for j, (g, used) in seeds.items()
            if j >= n
        }
        rows = before, after, xs, of_ys
        step = functools.partial(self.step, with_masks)
        order = loop.length, not loop.reverse
        try:
            if watches_steps():
                raise Unfollowable
            memo = loop.body.made.setdefault((self.wanted, self.seeded, with_masks, n, len(xs)), {})
            last, stacks = rolled(
                step, carry, rows, *order, (shared,), native=loop.native, memo=memo
            )
        except Unfollowable:
            step = functools.partial(self.step, with_masks, shared=shared)
            last, stacks = looped(step, carry, rows, *order)
        found = last | stacks
        return {
            i: (cast(settled(found[i][0]), operands[i].dtype), found[i][1]) for i in self.wanted
        }

    def step(self, with_masks: bool, carry: Pairs, row: Any, shared: Any) -> tuple[Pairs, Pairs]:
        loop, n = self.scan.loop, self.scan.carries
        before, after, x, of_ys = row
        operands = [*before, *x, *shared]
        nodes = loop.body.graph(operands, known=after)
        ends = [*loop.body.ends, *range(n)]
        pairs = {i: pair for i, pair in carry.items() if i < n} | of_ys
        starts = [(nodes[end], pair) for j, pair in pairs.items() if (end := ends[j]) is not None]
        seeds = [(node, g if used is None else Partial(g, g, used)) for node, (g, used) in starts]
        is_recorded = any(getattr(v, "_tracked", False) for v in operands)
        in_a_walk = using(walking=True, differentiating=is_recorded or MODE.get().differentiating)
        watcher = MODE.get().watcher
        found = in_a_walk.run(walk, seeds, (), set(nodes), wrap if is_recorded else None, watcher)

        def gradient(i: int) -> Pair:
            like = nodes[i].out
            g, used = _pair(found.get(nodes[i], Partial(like)))
            used = np.broadcast_to(np.True_ if used is None else used, like.shape)
            return cast(g, like.dtype), used if with_masks else None

        new = {
            i: gradient(i) if i < n else _added(old, found.get(nodes[i]))
            for i, old in carry.items()
        }
        return new, {i: gradient(i) for i in self.wanted if n <= i < n + len(x)}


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
