"""The whole loop as the text of one function."""

import math
import operator
import re
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from ...compiler.program import Var, value_in
from .calls import lowered
from .entries import Entries, named, positions
from .writer import LONGEST_TEXT, Writer, held_as, tightened

OPERATIONS_PER_CALL = 35  # on Python's floats, in the time of one NumPy call on small arrays


class Cycle(NamedTuple):
    """One step of a loop. It reads `carry`, `rows` and `shared`, and gives `new` and `ys`."""

    steps: list[Var]
    carry: list[Var]
    rows: list[Var]
    shared: list[Var]
    new: list[Any]
    ys: list[Any]
    reverse: bool


class LoopWriter(Writer):
    """Its function takes the length, and then flat arrays: the carry, the rows, what is shared,
    the stacked ys and the constants. It overwrites the carry and the ys.
    """

    def __init__(self, cycle: Cycle, native: bool) -> None:
        calls = len(cycle.steps) + len(cycle.rows) + len(cycle.ys) + 1
        super().__init__(native, math.inf if native else OPERATIONS_PER_CALL * calls)
        self.cycle = cycle
        self._parameters: dict[str, Any] = {}  # with their dtypes
        self._inner: list[str] = []  # the functions of the scans inside it

    def function(self, name: str) -> str:
        cycle = self.cycle
        homes = [self._parameter(x) for x in cycle.carry]
        rows = [self.computed(self._parameter(x, is_stacked=True)) for x in cycle.rows]
        shared = [self._in_variables_from_the_start(self._parameter(x), "h") for x in cycle.shared]
        carry = [self._in_variables_from_the_start(x, "c") for x in homes]
        self.writable |= {x.buffer for x in carry}
        inputs = cycle.carry + cycle.rows + cycle.shared
        self._write_steps(dict(zip(inputs, carry + rows + shared, strict=True)), name)
        for y in map(self._output, cycle.ys):
            self.each("{0} = {1}", self._parameter(y, is_stacked=True), y)
        self._hand_on(carry, list(map(self._output, cycle.new)))
        body, self.lines = tightened(self.lines) or ["pass"], []
        for home, x in zip(homes, carry, strict=True):
            if x is not home:
                self.each("{0} = {1}", home, x)

        lines = [
            f"def {name}(length, {', '.join([*self._parameters, *self.constants])}):",
            *self.before,
            f"for t in {'range(length - 1, -1, -1)' if cycle.reverse else 'range(length)'}:",
            *[f" {line}" for line in body],
            *self.lines,
        ]
        return "".join(self._inner) + "\n ".join(lines) + "\n"

    @property
    def dtypes(self) -> list[Any]:
        """Those of the arrays that a native function takes."""
        return [*self._parameters.values(), *[x.dtype for x in self.constants.values()]]

    def _parameter(self, like: Any, is_stacked: bool = False) -> Entries:
        size = math.prod(like.shape)
        self.check(like.dtype)
        if not size:
            raise NotImplementedError("an empty array")
        self._parameters[name := self.new_name("a")] = held_as(like.dtype)
        start = f"{self.local('t' if size == 1 else f'(t * {size})')} + " if is_stacked else ""
        return self.in_buffer(name, like.shape, like.dtype, start)

    def _in_variables_from_the_start(self, x: Entries, letter: str) -> Entries:
        if x.size > self.few:
            return x
        names = [self.new_name(letter) for _ in range(x.size)]
        self.before += map("{} = {}".format, names, x.texts())
        return named(names, x.shape, x.dtype)

    def _write_steps(self, inputs: dict[Var, Entries], name: str) -> None:
        cycle = self.cycle
        reads = [x for step in cycle.steps for x in step.operands]
        uses = Counter(reads + [x for x in cycle.new + cycle.ys if isinstance(x, Var)])
        self.live = {var: x for var, x in inputs.items() if uses[var]}
        result: Any
        for step in cycle.steps:
            self.spare = [name for name in self.buffers if not self.is_read_later(name)]
            values = {x: self.live[x] for x in step.operands if x.constant is None}
            uses.subtract(step.operands)
            for x in values:
                if not uses[x]:
                    del self.live[x]
            if self.native and hasattr(step.function, "cycle"):
                operands = [value_in(values, x) for x in step.args]
                result = self._inner_loop(step.function, operands, self.new_name(f"{name}_"))
            else:
                result = lowered(self, step, values)
            is_costly = uses[step] > 1 or len(getattr(result, "text", "")) > LONGEST_TEXT
            if isinstance(result, Entries) and (is_costly or result.size <= self.few):
                result = self.computed(result)
            self.live[step] = result
        self.spare = []

    def _inner_loop(self, loop: Any, operands: list[Any], name: str) -> tuple[Entries, ...]:
        """A scan inside the step is a function of its own. This gives the results of `Loop`."""
        inner, n = LoopWriter(loop.cycle, native=True), loop.carries
        self._inner.append(f"{inner.function(name)}{name} = jit({name})\n")
        given = list(map(self.operand, operands))
        last = list(map(self.copied, given[:n]))
        ys = [self.new_buffer((loop.length, *y.shape), y.dtype) for y in loop.body.kinds[n:]]
        states = [self.new_buffer((loop.length + 1, *x.shape), x.dtype) for x in last * loop.keeps]
        before, after, ends = (
            [x.moved(operator.itemgetter(rows)) for x in states] for rows in loop.sides
        )
        arrays = [*last, *given[n:], *ys, *before, *map(self.table, inner.constants.values())]
        self.lines.append(f"{name}({loop.length}, {', '.join(map(self.flat, arrays))})")
        for end, x in zip(ends, last, strict=False):
            self.each("{0} = {1}", end, x)
        return *last, *ys, *before, *after

    def _output(self, x: Any) -> Entries:
        return self.operand(value_in(self.live, x))

    def _hand_on(self, carry: list[Entries], new: list[Entries]) -> None:
        """Make the new carry the old one. Nothing is overwritten while another part needs it."""
        pairs = list(zip(carry, new, strict=True))
        waiting = {old: x for old, x in pairs if old.buffer}
        while waiting:
            if old := next((old for old in waiting if _is_free(old, waiting)), None):
                if (x := waiting.pop(old)).buffer != old.buffer:  # or it was changed in place
                    self.each("{0} = {1}", old, x)
            else:
                old = next(y for y, x in waiting.items() if any(x.reads(z.buffer) for z in waiting))
                waiting[old] = self.copied(waiting[old])
        moves = [
            (name, self.local(f"({text})" if text[0] == "c" else text))
            for old, x in pairs
            if not old.buffer
            for name, text in zip(old.texts(), x.texts(), strict=True)
            if name != text
        ]
        self.lines += [f"{name} = {text}" for name, text in moves]


def _is_free(target: Entries, waiting: dict[Entries, Entries]) -> bool:
    """Is each entry of `target` read only for the one that will replace it?"""
    if any(x.reads(target.buffer) for old, x in waiting.items() if old is not target):
        return False
    new, opening = waiting[target], f"{target.buffer}["
    blanks = re.findall(r"(\w+\[)?\{\}", new.text)
    grids = [grid for blank, grid in zip(blanks, new.grids, strict=True) if blank == opening]
    is_all = len(grids) == new.text.count(opening)
    return is_all and all(np.array_equal(grid, positions(target.shape)) for grid in grids)
