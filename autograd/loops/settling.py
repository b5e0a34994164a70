"""Tracing a step until the carry that it gives is of the kind that it was given.

A carry that starts as a plain number may turn into a tensor, or under `vmap` into a batch. Then the
step is traced again, with that from the start. A body is always that of whole batches.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from ..compiler.program import Unfollowable
from ..core import Function, Value
from ..mode import MODE
from ..transforms.batched import batches_of, innermost
from ..tree import leaves, outline, rebuild, tree_map
from .body import Body, Kind, kind_of, traced

MOST_KEPT = 1 << 20  # bytes of constants in a body that outlives its call


class Trace(NamedTuple):
    body: Body
    closed: list[Value]  # what the step closes over
    template: Any  # the nesting of (carry, y)
    batches: list[list[Any]]  # those that map each output


class Settling:
    """It traces `step(carry, x, *shared)`, and has the leaves of the `carry` as that takes them."""

    def __init__(self, step: Function, carry: Any, xs: Any, shared: Any, native: bool) -> None:
        self.step, self.nesting, self.native = step, (carry, xs, shared), native
        self.carry = leaves(carry)
        self.others = [x[0] for x in leaves(xs)] + leaves(shared)
        self.kinds = [kind_of(innermost(x)) for x in self.carry + self.others]
        self._apart: list[Any] = []

    def of_a_user(self, later: Any) -> Trace:
        """For a user's step, which has made the carry `later` of the first."""
        batch = MODE.get().batch
        # `grad` inside `vmap` keeps the samples' gradients apart only for values that are mapped.
        self._apart = [each for each in batch.nest if each.differentiated] if batch else []
        parts = leaves(later)
        self._adapt([kind_of(innermost(x)) for x in parts], list(map(batches_of, parts)))
        return self._settled(self._confirmed)

    def of_our_own(self, memo: dict[Any, Trace]) -> Trace:
        """For a step that is sure to do the same each time, so that `memo` may keep its traces."""

        def remembered() -> Trace:
            found = memo.get(key := tuple(self.kinds)) or self._trace()
            return found if found.closed else memo.setdefault(key, found)

        return self._settled(self._trace if MODE.get().batch else remembered)

    def _settled(self, trace: Function) -> Trace:
        found: Trace = trace()
        while self._adapt(found.body.kinds, found.batches):
            found = trace()
        return found

    def _adapt(self, kinds: list[Kind], batches: list[list[Any]]) -> bool:
        """Make the carry suit what it turns into. Did that change anything?"""
        before = list(self.kinds)
        for i, x in enumerate(self.carry):
            old, new = self.kinds[i], kinds[i]
            is_tensor, is_tracked = old.is_tensor or new.is_tensor, old.is_tracked or new.is_tracked
            if old.is_python and (old.dtype != new.dtype or not new.is_python):
                one = new.dtype.type(1)  # a product converts a stand-in of `compile` too
                x = x * (one.item() if new.is_python else one)
            x = self.carry[i] = _mapped_by(batches[i] + self._apart * is_tracked, x)
            kind = kind_of(innermost(x))
            self.kinds[i] = kind._replace(is_tensor=is_tensor, is_tracked=is_tracked)
            if kind.dtype != new.dtype or np.shape(x) != new.shape[len(batches[i]) :]:
                raise Unfollowable("the shape or the dtype of its carry changes")
        return self.kinds != before

    def _trace(self) -> Trace:
        values = self.carry + self.others
        batches, facts = list(map(batches_of, values)), []

        def on_wholes(*wholes: Value) -> list[Value]:
            carry, x, shared = rebuild(self.nesting, map(hidden, wholes, batches))
            new, y = self.step(carry, x, *shared)
            if outline(type, _blank(new)) != outline(type, _blank(self.nesting[0])):
                raise Unfollowable("the nesting of its carry changes")
            outputs = [*map(_mapped_by, batches, leaves(new)), *leaves(y)]
            facts.extend([_blank((new, y)), list(map(batches_of, outputs))])
            return list(map(innermost, outputs))

        body, closed = traced(on_wholes, list(map(innermost, values)), self.kinds, self.native)
        return Trace(body, closed, *facts)

    def _confirmed(self) -> Trace:
        """A body counts once two traces have given it. The step may read the clock, say."""
        found = self._trace()
        is_small = sum(x.nbytes for x in found.body.constants) <= MOST_KEPT
        # A user's rule may close over something that changes, so its body is not kept.
        place = _place_for(found.body) if is_small and not found.body.reverse_only else []
        if not place:
            if self._trace().body != found.body:
                raise Unfollowable("two calls of it did different things")
            place.append(found.body)
        return found._replace(body=place[0])


def _blank(tree: Any) -> Any:
    return tree_map(lambda _: 0, tree)


def _mapped_by(batches: list[Any], x: Value) -> Value:
    for batch in batches:
        x = x if batch in batches_of(x) else batch.repeat(x)
    return x


def hidden(whole: Value, batches: list[Any]) -> Value:
    for batch in batches:
        whole = batch.hide(whole)
    return whole


@functools.lru_cache(32)
def _place_for(body: Body) -> list[Body]:
    """For the first of all equal bodies, which has the code that was written for them."""
    return []
