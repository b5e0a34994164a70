"""A batch: the axis that `vmap` hides, and how an operation runs on all its samples."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core import Function, Node, Op, Settings, Value, next_number
from ..messages.exits import refusal
from ..mode import MODE, using
from ..ndarray.lineage import apply
from ..ops.buffers import settled
from ..ops.operands import FIRST_BATCH, as_operand
from ..ops.table import Elementwise
from ..ops.unused import Moving
from ..tensor import Tensor
from ..tree import is_atom, leaves, tree_map
from .batched import Batched, constant_truth, innermost
from .compound import Compound

if TYPE_CHECKING:
    from .effects import Effects

# How operations run on a whole batch, by their class, themselves or their forward function.
# An operation may also bring a rule of its own: `on_batch(batch, *operands, **settings)` gives its
# results with the batch as their first axis. Where there is no rule, or it raises, we loop.
RULES: dict[Any, Function] = {}


class Batch:
    """One call of a mapped function. A later one has a higher level, and so wraps the earlier."""

    def __init__(self, size: int = 0) -> None:
        self.size, self.level, self.outer = size, FIRST_BATCH + next_number(), MODE.get().batch
        self.nest: list[Batch] = [self, *self.outer.nest] if self.outer else [self]
        # By their numbers: does a `grad` inside this batch reach through the node?
        self.differentiated: dict[int, bool] = {}
        self.effects: Effects | None = None  # the library's own functions have none

    def run(self, function: Function, /, *args: Any, **kwargs: Any) -> Any:
        return using(batch=self).run(function, *args, **kwargs)

    def is_running(self) -> bool:
        innermost = MODE.get().batch
        return bool(innermost and self in innermost.nest)

    def maps(self, x: Any) -> bool:
        return type(x) is Batched and x._batch is self

    def hide(self, x: Value) -> Batched:
        """`x` with its first axis as this batch."""
        if type(x) is Batched and x._level > self.level:
            return Batched(self.hide(x._all().swapaxes(0, 1)), x._batch)
        return Batched(x, self)

    def expose(self, x: Value) -> Value:
        """`x` with this batch as its first axis. What is the same for all samples is repeated."""
        if type(x) is Batched and x._level > self.level:
            return Batched(self.expose(x._all()).swapaxes(0, 1), x._batch)
        return x._all() if self.maps(x) else spread(as_operand(x), self, 0)

    def repeat(self, x: Value) -> Batched:
        """A mapped value that starts as `x` in every sample."""
        return self.hide(self.expose(x))

    def truth(self, condition: Batched) -> bool:
        """Which way an `if` goes. The ODE solvers' batch sorts its samples by that."""
        return bool(constant_truth(condition))

    # Writes

    def note_write(self, root: Value) -> None:
        """A loop would write once for each sample, and each would see the writes before it."""
        for batch in self.nest:
            if batch.effects and batch._shares(root):
                batch.effects.once.append("writes into an array that all samples share")

    def check_write(self, root: Value) -> None:
        """Call this before `root += x` for a mapped `x`."""
        if self._shares(root):
            message = (
                "This array was made outside vmap's function, so it cannot take a mapped value. "
                "Return each sample's part, and add them up afterwards."
            )
            raise refusal(TypeError(message))

    def _shares(self, root: Value) -> bool:
        """Is it from before the call?"""
        if type(root) is Batched:
            return root._level < self.level
        if isinstance(root, Tensor):
            return FIRST_BATCH + root._node.number < self.level
        return bool(self.effects and id(root) in self.effects.handles)

    # Operations

    def apply(self, op: Op, operands: Sequence[Value], settings: Settings) -> Value:
        """`op` on all samples: at once if there is a rule for that, and else one by one."""
        mode = MODE.get()
        if self.differentiated and mode.recording:
            operands = [self.repeat(x) if self._needs_own_gradient(x) else x for x in operands]
        refusals = [] if mode.refusals is None else mode.refusals
        earlier = len(refusals)
        try:
            if own_rule := getattr(op, "on_batch", None):
                return tree_map(self.hide, own_rule(self, *operands, **settings))
            if rule := _rule_for(op):
                return rule(op, self, *operands, **settings)
        except Exception:  # it does not apply, or the call is wrong
            # Then the loop will raise too, and speak of one sample's shapes and axes.
            del refusals[earlier:]
        if isinstance(op, Compound):  # it may call a user's function
            return self.each(op, operands, {})
        return self._loop(functools.partial(apply, op, **settings), operands, {})

    def _needs_own_gradient(self, x: Value) -> bool:
        """Is `x` the same for all samples, although each will give it a gradient of its own?"""
        if self.maps(x) or not (isinstance(x, Tensor) and x.requires_grad):
            return False
        start: Node = innermost(x)._node
        stack, seen = [start], set()
        while stack:
            node = stack.pop()
            known = self.differentiated.get(node.number)
            if known:
                self.differentiated[start.number] = True
                return True
            if known is None and node.number >= self.level and node.number not in seen:
                seen.add(node.number)
                stack += [node.inputs[i] for i in node.edges]
        self.differentiated.update(dict.fromkeys(seen, False))
        return False

    def is_tucked_into(self, args: Any, kwargs: Any) -> bool:
        """Is a mapped value in a list or a keyword, where an operation would not notice it?"""
        containers = [x for x in args if not is_atom(x)]
        return Batched in map(type, leaves((containers, kwargs), is_atom))

    def each(self, function: Function, args: Any, kwargs: Any) -> Any:
        """`function` on one sample after another, with the results stacked. It may have effects."""
        with self.effects.looping() if self.effects else contextlib.nullcontext():
            return self._loop(function, args, kwargs)

    def _loop(self, function: Function, args: Any, kwargs: Any) -> Any:
        def sample(x: Any, i: int) -> Any:
            if not self.maps(x):
                return x
            # An empty batch needs a made-up sample to show the shape of its result.
            return x._all()[i] if self.size else x._all().sum(0, x.dtype)

        def results() -> list[Any]:
            return [function(*args, **kwargs) for args, kwargs in calls]

        calls = [
            tree_map(functools.partial(sample, i=i), (args, kwargs), is_leaf=is_atom)
            for i in range(self.size or 1)
        ]
        return tree_map(self.stacked, *using(batch=self.outer).run(results))

    def stacked(self, *samples: Value) -> Batched:
        if len({np.shape(x) for x in samples}) > 1:
            message = (
                "Under vmap all samples need results of one shape, and here it depends on the "
                "data. Keep it fixed: np.where(mask, x, 0) in place of x[mask]."
            )
            raise refusal(ValueError(message))
        whole = np.stack([settled(x) for x in samples])
        return Batched(whole if self.size else whole[:0], self)


def _rule_for(op: Op) -> Function | None:
    if rule := RULES.get(Elementwise if isinstance(op, Elementwise) else type(op)):
        return rule
    return RULES.get(op) or RULES.get(op.forward)


def _spread(x: Value, batch: Batch, axis: int) -> Value:
    shape = (*x.shape[:axis], batch.size, *x.shape[axis:])
    return np.broadcast_to(np.expand_dims(x, axis) if axis else x, shape)


def _spread_vjp(g: Value, _out: Value, _x: Value, batch: Batch, axis: int) -> Value:
    """`grad` inside `vmap` keeps each sample's gradient apart. Outside, the walk adds them up."""
    g = np.moveaxis(g, axis, 0) if axis else g
    return batch.hide(g) if batch.is_running() else g


spread = Moving(_spread, _spread_vjp, None, None, name="each_sample")
