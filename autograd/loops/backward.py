"""The rule of a scan: a scan the other way, which takes the gradients back through each step.

Its carry is the gradient of the carry, and a running sum for each value that all steps share. It
first runs without the masks of unused entries, and again with them if `zeros` says so.
"""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..compiler.program import Unfollowable
from ..compiler.traced import apply
from ..core import Value, widened
from ..mode import MODE, using
from ..ops.buffers import settled
from ..ops.operands import cast, value_of
from ..ops.unused import masked
from ..transforms.batched import innermost
from ..tree import leaves, rebuild
from .backstep import WITHOUT_MASKS, Pair, Pairs, alike, as_pair, step_back
from .operation import Scan, rolled
from .stepping import LOG, PLAIN_LOOP, looped, watches_steps
from .zeros import needs_masks


class Given(NamedTuple):
    """What the way back starts from."""

    seeds: Pairs
    before: list[Value]  # the carries before each step
    after: list[Value]
    operands: list[Value]


def pull_back(
    scan: Scan, gradients: Any, results: Any, operands: Any, wanted: Any
) -> dict[int, Value]:
    body, n = scan.loop.body, scan.carries
    ends = [*body.ends, *[i if body.tracked[i] else None for i in range(n)]]
    seeds = {j: as_pair(g) for j, g in sorted(gradients.items()) if ends[j] is not None}
    kept = results[len(body.outputs) :]
    given = Given(seeds, kept[:n], list(map(value_of, kept[n:])), operands)
    reached = {*range(n), *body.ends, *[k for record in body.records for k in record.sources]}
    seeded = tuple((j, used is not None) for j, (_, used) in seeds.items())
    way = WayBack(scan, tuple(i for i in wanted if i in reached), seeded)
    with np.errstate(all="ignore"):  # an unused entry may pass through NaN
        found = way.gradients(given)
    return {
        i: g if used is None else masked(operands[i], g, used) for i, (g, used) in found.items()
    }


@dataclass(frozen=True)
class WayBack:
    scan: Scan
    wanted: tuple[int, ...]
    seeded: tuple[tuple[int, bool], ...]  # each result that has a gradient, and if that has a mask

    __name__ = "with_unused_entries"

    def gradients(self, given: Given) -> Pairs:
        mode, values = MODE.get(), leaves(given)
        is_recorded = mode.recording and any(getattr(x, "_tracked", False) for x in values)
        if WITHOUT_MASKS.get() and not is_recorded:
            return self._run(given, with_masks=False)
        if is_recorded or watches_steps() or (mode.tracer and mode.batch):
            return self._run(given, with_masks=True)
        found = self._run(given, with_masks=False)
        first_try = [g for g, _ in found.values()]
        if mode.tracer:  # only a replay can tell whether its values need the masks
            nesting = {i: (0, 0 if self.scan.slopes[i] else None) for i in self.wanted}
            checked = apply(self, *map(value_of, first_try + values))
            return rebuild(nesting, checked)  # type: ignore[no-any-return]
        is_right = self._are_right(first_try, given.operands)
        return found if is_right else self._run(given, with_masks=True)

    def __call__(self, *values: Value) -> tuple[Value, ...]:
        """A compiled program's check of a first try. It gives the masks that may matter, too."""
        count, slopes = len(self.wanted), self.scan.slopes
        if self._are_right(values[:count], values[-len(slopes) :]):
            found = {i: (g.copy(), None) for i, g in zip(self.wanted, values, strict=False)}
        else:
            seeds = {j: (0, 0 if has_mask else None) for j, has_mask in self.seeded}
            kept = [0] * self.scan.carries
            given = rebuild(Given(seeds, kept, kept, [0] * len(slopes)), values[count:])
            found = using(batch=None).run(self._run, given, with_masks=True)
        results = []
        for i, (g, used) in found.items():
            results.append(g)
            if slopes[i]:
                results.append(np.ones(g.shape, bool) if used is None else np.asarray(used))
        return tuple(results)

    def _are_right(self, gradients: Any, operands: Any) -> bool:
        return not any(
            needs_masks(value_of(innermost(g)), value_of(operands[i]), self.scan.slopes[i])
            for i, g in zip(self.wanted, gradients, strict=True)
        )

    def _run(self, given: Given, with_masks: bool) -> Pairs:
        loop, n = self.scan.loop, self.scan.carries
        _, xs, shared = loop.parts(given.operands)
        of_ys = {
            j: alike((g, used), g.dtype, with_masks and used is not None)
            for j, (g, used) in given.seeds.items()
            if j >= n
        }
        step = functools.partial(step_back, loop.body, self.wanted, with_masks)
        rows = given.before, given.after, xs, of_ys
        arguments = self._first_carry(given, with_masks), rows, loop.length, not loop.reverse
        memo = loop.body.made.setdefault((n, len(xs), self.wanted, self.seeded, with_masks), {})
        try:
            if watches_steps():
                raise Unfollowable("every step is watched")
            last, stacks = rolled(step, *arguments, (shared,), native=loop.native, memo=memo)
        except Unfollowable as obstacle:
            LOG.info(PLAIN_LOOP, obstacle)
            last, stacks = looped(functools.partial(step, shared=shared), *arguments)
        found = last | stacks
        dtypes = {i: given.operands[i].dtype for i in self.wanted}
        return {i: (cast(settled(found[i][0]), dtype), found[i][1]) for i, dtype in dtypes.items()}

    def _first_carry(self, given: Given, with_masks: bool) -> Pairs:
        def nothing(shape: tuple[int, ...], dtype: Any) -> Pair:
            return np.zeros(shape, dtype)[()], np.False_

        loop, carry = self.scan.loop, {}
        for i, stack in enumerate(given.before):
            if loop.body.tracked[i]:
                pair = given.seeds.get(i) or nothing(stack.shape[1:], stack.dtype)
                carry[i] = alike(pair, stack.dtype, with_masks)
        for i in self.wanted:
            if i >= loop.carries + loop.rows:
                shared = given.operands[i]
                dtype = widened(np.zeros((), shared.dtype), loop.length).dtype
                carry[i] = alike(nothing(shared.shape, dtype), dtype, with_masks)
        return carry
