"""The whole loop as the text of one function, and that function."""

import functools
import math
import re
from collections import Counter
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from ...compiler.native import machine_code
from ...compiler.program import Var
from ...core import Function
from . import kernels
from .calls import lowered
from .entries import Entries, named, positions
from .writer import LONGEST_TEXT, Writer, are_small_integers, held_as, tightened

OPERATIONS_PER_CALL = 35  # on Python's floats, in the time of one NumPy call on small arrays
# What the text means by `np` when Python runs it. Its buffers are lists.
_AS_PYTHON = SimpleNamespace(
    float64=float, int64=int, bool=bool, empty=lambda n, kind: [kind()] * n
)


class Cycle(NamedTuple):
    """One step of a loop. It reads `carry`, `rows` and `shared`, and gives `new` and `ys`."""

    steps: list[Var]
    carry: list[Var]
    rows: list[Var]
    shared: list[Var]
    new: list[Any]
    ys: list[Any]
    reverse: bool


class Lowered:
    """Call it with the length, then the arrays of the carry, rows, shared values and stacked ys.

    It overwrites the carry and the ys. It raises wherever it would differ from NumPy.
    """

    def __init__(self, cycle: Cycle, native: bool) -> None:
        writer = _LoopWriter(cycle, native)
        self.source, self.native = writer.source(), native
        self.constants = list(writer.constants.values())
        if native:
            self.function = machine_code(self.source, lasting=True)
        else:
            self.function = _python_code(self.source)
            self.constants = [x if callable(x) else x.tolist() for x in self.constants]

    def __call__(self, length: int, inputs: list[Any], outputs: list[Any], carries: int) -> None:
        if not all(are_small_integers(x) for x in inputs if x.dtype.kind in "iu"):
            raise OverflowError
        arrays = [*inputs, *outputs]
        flat: list[Any] = [
            np.require(x, held_as(x.dtype), ["C", "A", "W"]).reshape(-1) for x in arrays
        ]
        self.function(length, *[x if self.native else x.data for x in flat], *self.constants)
        for i in (*range(carries), *range(len(inputs), len(arrays))):
            if flat[i].dtype != arrays[i].dtype:
                arrays[i][...] = flat[i].reshape(arrays[i].shape)


@functools.lru_cache(64)
def _python_code(source: str) -> Function:
    namespace: dict[str, Any] = {"np": _AS_PYTHON, "math": math}
    exec(compile(source, "<scan>", "exec"), namespace)
    return namespace["loop"]  # type: ignore[no-any-return]


class _LoopWriter(Writer):
    def __init__(self, cycle: Cycle, native: bool) -> None:
        budget = OPERATIONS_PER_CALL * (len(cycle.steps) + len(cycle.rows) + len(cycle.ys) + 1)
        super().__init__(native, math.inf if native else budget)
        self.cycle = cycle
        self.parameters: dict[str, Any] = {}  # with their dtypes

    def source(self) -> str:
        cycle = self.cycle
        homes = [self._parameter(x) for x in cycle.carry]
        rows = [self._parameter(x, is_stacked=True) for x in cycle.rows]
        shared = [self._parameter(x) for x in cycle.shared]
        carry = [self._kept_in_variables(x, "c") for x in homes]
        shared = [self._kept_in_variables(x, "h") for x in shared]
        self.buffers |= {
            str(x.buffer): (0, None) for x in carry if x.buffer
        }  # ours, but never spare
        inputs = zip(cycle.carry + cycle.rows + cycle.shared, carry + rows + shared, strict=True)
        self._write_steps({var: self.computed(x) for var, x in inputs})
        for y in map(self._output, cycle.ys):
            self.each("{0} = {1}", self._parameter(y, is_stacked=True), y)
        self._hand_on(carry, list(map(self._output, cycle.new)))
        body, self.lines = tightened(self.lines), []
        for home, x in zip(homes, carry, strict=True):
            if x is not home:
                self.each("{0} = {1}", home, x)

        times = "range(length - 1, -1, -1)" if cycle.reverse else "range(length)"
        lines = [
            *self.before,
            f"for t in {times}:",
            *[f" {x}" for x in body or ["pass"]],
            *self.lines,
        ]
        dtypes = [
            *self.parameters.values(),
            *[getattr(x, "dtype", "call") for x in self.constants.values()],
        ]
        header = f"def loop(length, {', '.join([*self.parameters, *self.constants])}):"
        text = "\n ".join([header, f"# {', '.join(map(str, dtypes))}", *lines])
        return f"{kernels.definitions(text)}{text}\n"

    def _parameter(self, like: Any, is_stacked: bool = False) -> Entries:
        size = math.prod(like.shape)
        self.check(like.dtype)
        if not size:
            raise NotImplementedError("an empty array")
        self.parameters[name := self.new_name("a")] = held_as(like.dtype)
        start = f"{self.local('t' if size == 1 else f'(t * {size})')} + " if is_stacked else ""
        return self.in_buffer(name, like.shape, like.dtype, start)

    def _kept_in_variables(self, x: Entries, letter: str) -> Entries:
        if x.size > self.few:
            return x
        names = [self.new_name(letter) for _ in range(x.size)]
        self.before += map("{} = {}".format, names, x.texts())
        return named(names, x.shape, x.dtype)

    def _write_steps(self, inputs: dict[Var, Entries]) -> None:
        cycle = self.cycle
        reads = [x for step in cycle.steps for x in step.operands]
        uses = Counter(reads + [x for x in cycle.new + cycle.ys if isinstance(x, Var)])
        self.live = {var: x for var, x in inputs.items() if uses[var]}
        for step in cycle.steps:
            self.spare = [name for name in self.buffers if not self.is_read_later(name)]
            values = {x: self.live[x] for x in step.operands if x.constant is None}
            uses.subtract(step.operands)
            for x in values:
                if not uses[x]:
                    del self.live[x]
            result = lowered(self, step, values)
            is_costly = uses[step] > 1 or len(getattr(result, "text", "")) > LONGEST_TEXT
            if isinstance(result, Entries) and (is_costly or result.size <= self.few):
                result = self.computed(result)
            self.live[step] = result
        self.spare = []

    def _output(self, x: Any) -> Entries:
        return self.operand(self.live.get(x, x.constant) if isinstance(x, Var) else x)

    def _hand_on(self, carry: list[Entries], new: list[Entries]) -> None:
        """Make the new carry the old one. Nothing is overwritten while another part needs it."""
        pairs = list(zip(carry, new, strict=True))
        waiting = {old: x for old, x in pairs if old.buffer}
        while waiting:
            for old, x in waiting.items():
                others = [y for other, y in waiting.items() if other is not old]
                if _reads_in_step(x, old) and not any(y.reads(old.buffer) for y in others):
                    if waiting.pop(old).buffer != old.buffer:  # or it was changed in place
                        self.each("{0} = {1}", old, x)
                    break
            else:
                old = next(
                    old for old, x in waiting.items() if any(x.reads(y.buffer) for y in waiting)
                )
                waiting[old] = self.copied(waiting[old])
        moves = [
            (name, self.local(f"({text})" if text[0] == "c" else text))
            for old, x in pairs
            if not old.buffer
            for name, text in zip(old.texts(), x.texts(), strict=True)
            if name != text
        ]
        self.lines += [f"{name} = {text}" for name, text in moves]


def _reads_in_step(x: Entries, target: Entries) -> bool:
    """Does each entry of `x` read no other entry of `target` than the one that it will replace?"""
    blanks = re.findall(r"(\w+\[)?\{\}", x.text)
    grids = [
        grid for blank, grid in zip(blanks, x.grids, strict=True) if blank == f"{target.buffer}["
    ]
    is_all = len(grids) == x.text.count(f"{target.buffer}[")
    return is_all and all(np.array_equal(grid, positions(target.shape)) for grid in grids)
