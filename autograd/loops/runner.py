"""Running a traced step many times: natively, on Python's floats, or else on NumPy."""

import contextlib
import functools
import operator
from dataclasses import replace
from typing import Any

import numpy as np

from ..compiler.emit import emit
from ..compiler.program import Var, in_form, nested
from ..compiler.schedule import Plan
from ..core import Function
from .lowering.loop import Cycle
from .lowering.running import Lowered
from .stepping import LOG, times


class Runner:
    """What does not change from step to step is computed once, before the loop."""

    def __init__(self, cycle: Cycle, native: bool) -> None:
        changing = {*cycle.carry, *cycle.rows}
        for step in cycle.steps:
            if not changing.isdisjoint(step.operands):
                changing.add(step)
        inside = [step for step in cycle.steps if step in changing]
        outside = [step for step in cycle.steps if step not in changing]
        read = {x for step in inside for x in step.operands}
        read |= {x for x in cycle.new + cycle.ys if isinstance(x, Var)}
        given = [x for x in cycle.shared if x in read]
        computed = [x for x in outside if x in read]

        self.native, self._shared, self._given = native, cycle.shared, given
        self._prepare = emit(Plan(outside, computed, {}, False), cycle.shared, "prepare")[1]
        self.cycle = _with_new_inputs(cycle._replace(steps=inside, shared=given + computed))
        self.lowered: Lowered | None = None
        try:
            self.lowered = Lowered(self.cycle, native)
        except NotImplementedError as obstacle:
            LOG.info("A loop runs on NumPy, because of this: %s", obstacle)

    def __call__(self, length: int, carry: Any, rows: Any, shared: Any, ys: Any) -> list[Any]:
        """The last carry. It fills the arrays `ys`."""
        values = {x: in_form(value, x.form) for x, value in zip(self._shared, shared, strict=True)}
        shared = [*map(values.get, self._given), *self._prepare(*values.values())]
        if self.lowered:
            # It raises where NumPy gives inf, NaN or a wrapped integer, or an error of its own.
            with contextlib.suppress(ArithmeticError, ValueError, IndexError):
                last = self._copies(carry)
                self.lowered(length, last, [*rows, *map(np.asarray, shared)], ys)
                return last
        step, reverse = self._on_numpy, self.cycle.reverse
        carry = list(map(in_form, self._copies(carry), [x.form for x in self.cycle.carry]))
        rows = [x[::-1] if reverse else x for x in rows]
        for row in zip(times(length, reverse), *rows, strict=True):
            carry = step(*carry, *row, *shared, *ys)
        return self._copies(carry)

    def _copies(self, carry: Any) -> list[Any]:
        pairs = zip(carry, self.cycle.carry, strict=True)
        return [np.array(value, x.dtype, order="C") for value, x in pairs]

    @functools.cached_property
    def _on_numpy(self) -> Function:
        """One step, as `compile` would write it. It stores its own ys, which so need no copy."""
        cycle = self.cycle
        t = Var((), np.dtype(int), "python", name="t", fresh=True)
        stacks = [Var((), None, "C", name="ys") for _ in cycle.ys]
        stores: dict[Any, list[Var]] = {}  # each comes as soon as its value is there
        for stack, y in zip(stacks, cycle.ys, strict=True):
            operands = [stack, t, y] if isinstance(y, Var) else [stack, t]
            store = Var((), None, "python", operator.setitem, (stack, t, y), {}, operands)
            stores.setdefault(y if getattr(y, "function", None) else None, []).append(store)
        steps = stores.get(None, [])
        for step in cycle.steps:
            steps += [step, *stores.get(step, ())]
        inputs = [*cycle.carry, t, *cycle.rows, *cycle.shared, *stacks]
        return emit(Plan(steps, cycle.new, {}, self.native), inputs, "step")[1]


def _with_new_inputs(cycle: Cycle) -> Cycle:
    """A step may overwrite the carry, which is the loop's own, but nothing that all steps share."""
    twins = {x: Var(x.shape, x.dtype, x.form) for x in cycle.shared}
    twins |= {x: replace(x, fresh=True) for x in cycle.carry}
    renamed = functools.partial(nested, lambda x: twins.get(x, x) if type(x) is Var else x)
    for step in cycle.steps:
        args, kwargs, operands = renamed((step.args, step.kwargs, step.operands))
        twins[step] = replace(step, args=args, kwargs=kwargs, operands=operands)
    return Cycle(*renamed(list(cycle)))
