"""Running a traced step many times: natively, on Python's floats, or else on NumPy."""

import contextlib
import functools
import logging
import operator
from typing import Any

import numpy as np

from ..compiler.emit import emit
from ..compiler.program import Var, in_form
from ..compiler.schedule import Plan
from ..core import Function
from .lowering.loop import Cycle, Lowered

LOG = logging.getLogger("autograd.scan")


class Runner:
    """What does not change from step to step is computed once, before the loop."""

    def __init__(self, cycle: Cycle, native: bool) -> None:
        changing = {*cycle.carry, *cycle.rows}
        for step in cycle.steps:
            if not changing.isdisjoint(step.operands):
                changing.add(step)
        steps = [step for step in cycle.steps if step in changing]
        read = [x for step in steps for x in step.operands] + cycle.new + cycle.ys
        fixed = {x: None for x in read if isinstance(x, Var) and x.constant is None}
        fixed_steps = [step for step in cycle.steps if step not in changing]
        shared = cycle.shared + [x for x in fixed if x.function and x not in changing]
        self.cycle = cycle._replace(steps=steps, shared=shared)
        self.native = native
        self._prepare = emit(
            Plan(fixed_steps, shared[len(cycle.shared) :], {}, False), cycle.shared, "prepare"
        )[1]
        self.lowered: Lowered | None = None
        try:
            self.lowered = Lowered(self.cycle, native)
        except NotImplementedError as obstacle:
            LOG.info("A loop runs on NumPy, because of this: %s", obstacle)

    def __call__(self, length: int, carry: Any, rows: Any, shared: Any, ys: Any) -> list[Any]:
        """The last carry. It fills the arrays `ys`."""
        shared = [in_form(x, v.form) for x, v in zip(shared, self.cycle.shared, strict=False)]
        shared += self._prepare(*shared)
        if self.lowered:
            # It raises where NumPy gives inf, NaN or a wrapped integer, or an error of its own.
            with contextlib.suppress(ArithmeticError, ValueError, IndexError):
                last = self._copies(carry)
                self.lowered(length, [*last, *rows, *map(np.asarray, shared)], ys, len(last))
                return last
        order = -1 if self.cycle.reverse else 1
        carry = list(map(in_form, self._copies(carry), [x.form for x in self.cycle.carry]))
        step = self._on_numpy
        for row in zip(range(length)[::order], *[x[::order] for x in rows], strict=True):
            carry = step(*carry, *row, *shared, *ys)
        return self._copies(carry)

    def _copies(self, carry: Any) -> list[Any]:
        return [
            np.array(x, v.dtype, order="C") for x, v in zip(carry, self.cycle.carry, strict=True)
        ]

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
            stores.setdefault(y if y in cycle.steps else None, []).append(store)
        steps = stores.get(None, []) + [
            x for step in cycle.steps for x in (step, *stores.get(step, ()))
        ]
        for x in cycle.carry:
            x.fresh = True  # they are the loop's own, so a step may overwrite them
        inputs = [*cycle.carry, t, *cycle.rows, *cycle.shared, *stacks]
        return emit(Plan(steps, cycle.new, {}, self.native), inputs, "step")[1]
