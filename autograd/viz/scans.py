"""What an `ag.scan` does at each step, such as hₜ₊₁ = tanh(hₜ @ w + xₜ)."""

from collections import Counter
from typing import Any

import numpy as np

from ..core import Node
from ..ops.calls import Argument
from ..ops.operands import is_float, value_of
from .formula import ATOM, Names, Term, named, written_with
from .recurrence import LONGEST
from .steps import Step, read_steps
from .typeset import LOW, shortened

_MOST_LINES = 10


class ScanText:
    """`given` has the picture's term for each operand of the scan."""

    def __init__(self, joint: Node, given: list[Term]) -> None:
        self.op, self.one = joint.op, joint.op.one_step(joint)
        self.given = given
        self.varying = [*self.one.carry, *self.one.x]
        self.supply = Names({x.text for x in self.given})
        self.letters = [self._letter(x.name) for x in self.varying]
        self.ys = [self._letter("out" if "y" in self.letters else "y") for _ in self.one.y]
        terms = [Term(f"{x}ₜ") for x in self.letters] + self.given[len(self.varying) :]
        inputs = [x._node for x in (*self.varying, *self.one.closed)]
        self.terms = dict(zip(inputs, terms, strict=True))

    def _letter(self, wish: str | None) -> str:
        return named(self.supply.new(wish or "x", has_subscript=True)).within(ATOM)

    def meaning_of(self, result: Step) -> str:
        position = result.node.values[1]
        meanings = [f"the last {x}" for x in self.letters[: self.op.carries]]
        meanings += [f"every {y}ₜ" for y in self.ys]
        return meanings[position] if position < len(meanings) else "kept for the way back"

    def starts(self) -> list[str]:
        """Where the first carries and the rows come from."""
        n, pairs = self.op.carries, list(zip(self.letters, self.given, strict=False))
        texts = [f"{x} starts at {given.text}" for x, given in pairs[:n]]
        return texts + [f"{x}ₜ = {given.within(ATOM)}[t]" for x, given in pairs[n:]]

    def lines(self) -> list[str]:
        """An equation for each result, and for each value that is named, long or used twice."""
        time = ("t−1" if self.op.reverse else "t+1").translate(LOW)
        sides = [x + time for x in self.letters[: self.op.carries]] + [f"{y}ₜ" for y in self.ys]
        outputs = [*self.one.new, *self.one.y]
        results = list(zip(sides, outputs, strict=False))
        steps = [step for step in read_steps(outputs * 2, None) if step.call]  # two need no seed
        uses = Counter(x.node for step in steps for x, _ in step.operands)
        lines: list[str] = []
        for step in steps:
            formula = written_with(self._argument, step.call)  # type: ignore[arg-type]
            side = next((side for side, y in results if y._node is step.node), None)
            if not side and (step.name or uses[step.node] > 1 or len(formula.text) > LONGEST / 2):
                side = named(self.supply.new(step.name or f"u{len(lines) + 1}")).text
            self.terms[step.node] = Term(side) if side else formula
            lines += [f"{side} = {formula.text}"] if side else []
        for side, y in results:  # those that are only passed on, or are no floats
            if (known := self.terms.get(y._node, Term("…"))).text != side:
                lines.append(f"{side} = {known.text}")
        if len(lines) > _MOST_LINES:
            names = [step.call.name for step in steps if step.call]
            return [f"{len(names):,} operations: {shortened(names, ' → ', most=6)}"]
        return lines

    def _argument(self, x: Any) -> Any:
        """Only floats are recorded. Of all else that may vary, we have just the first value."""
        if isinstance(x, Argument) and x.node in self.terms:
            return self.terms[x.node]
        value = x.value if isinstance(x, Argument) else x
        if not isinstance(value, np.ndarray | np.generic):
            return value
        counters = [y for y in self.varying if not is_float(y)]
        for y in counters:
            if value_of(y) is value and y.dtype != bool:  # all that are True are one object
                return self.terms[y._node]
        return Term("…") if counters or not is_float(value) else value
