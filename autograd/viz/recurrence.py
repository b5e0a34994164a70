"""What a folded loop does at each repeat, such as hₜ₊₁ = tanh(x[t] + w × hₜ)."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..ops.calls import Argument
from ..tree import is_atom, leaves
from .fold import Group
from .formula import ATOM, SUM, Term, named, term, written_with
from .steps import Step

_LOW = str.maketrans("t+−0123456789", "ₜ₊₋₀₁₂₃₄₅₆₇₈₉", " ")
_MOST_LINES, _LONGEST = 6, 70


class _Irregular(Exception):
    """The repeats have the same operations, but are not wired alike."""


class Recurrence:
    """A place is a position within one repeat. Repeat `t`, from 0, makes the values `t + 1`."""

    def __init__(
        self, block: Group, name: str, outside: Callable[[Any], Term], spare: Iterator[str]
    ) -> None:
        self.block, self.outside, self.spare = block, outside, spare
        self.where = {x.node: divmod(i, block.period) for i, x in enumerate(block.steps)}
        self.names = {i: x.name for i, x in enumerate(block.steps[-block.period :]) if x.name}
        self.names[block.period - 1] = name
        self.uses: Counter[int] = Counter()
        self.carried: set[int] = set()  # the places whose values a later repeat uses
        for step in block.steps:
            for x, _ in step.operands:
                if x.node in self.where:
                    (made, place), (used, _) = self.where[x.node], self.where[step.node]
                    self.uses[place] += made == used == 0
                    self.carried |= {place} if made < used else set()
        self.inlined: dict[int, Term] = {}

    def lines(self) -> list[str]:
        """An equation for each value that is named, carried on or used twice, if that is brief."""
        lines = []
        for place in range(self.block.period):
            try:
                formula = self._formula(place)
            except _Irregular:
                return []
            is_brief = self.uses[place] == 1 and len(formula.text) < _LONGEST / 2
            if is_brief and place not in self.names and place not in self.carried:
                self.inlined[place] = formula
            else:
                lines.append(f"{self._value(place, lag=0).text} = {formula.text}")
            if len(lines) > _MOST_LINES or len(formula.text) > _LONGEST:
                return []
        return lines

    def name_of(self, step: Step) -> Term:
        """What the boxes outside call one of the block's earlier values."""
        made, place = self.where[step.node]
        name = named(self.names.get(place) or f"{step.call and step.call.name}(…)")
        return Term(name.within(ATOM) + str(made + 1).translate(_LOW))

    def _formula(self, place: int) -> Term:
        calls = [x.call for x in self.block.steps[place :: self.block.period] if x.call]
        rows = [leaves((call.args, dict(call.kwargs)), is_atom) for call in calls]
        if len(set(map(len, rows))) > 1:
            raise _Irregular
        columns = zip(*rows, strict=True)
        return written_with(lambda _: self._general(next(columns)), calls[-1])

    def _general(self, column: tuple[Any, ...]) -> Any:
        """One term for what an argument is at each repeat."""
        last = column[-1]
        origins = [self._origin(x, t) for t, x in enumerate(column)]
        if origins[-1]:
            lag, place = origins[-1]
            if lag > len(column) - 2 or set(origins[lag:]) != {origins[-1]}:
                raise _Irregular
            return self._value(place, lag)
        if any(origins):
            raise _Irregular
        if all(_same(x, last) for x in column):
            return self.outside(last) if isinstance(last, Argument) else last
        if all(isinstance(x, int | np.integer) for x in column) and _is_even(column):
            return _linear(int(column[1]) - int(column[0]), int(column[0]))
        name = last.node.name if isinstance(last, Argument) else None
        name = re.sub(r".*\.|[\d_]+$", "", name or "")  # layers.7.weight is one of many weights
        return Term(f"{named(name or 'given').within(ATOM)}ₜ")

    def _origin(self, x: Any, t: int) -> tuple[int, int] | None:
        """How many repeats ago, and at which place, the block made it."""
        if not (isinstance(x, Argument) and x.node in self.where):
            return None
        made, place = self.where[x.node]
        return t - made, place

    def _value(self, place: int, lag: int) -> Term:
        if place in self.inlined:
            return self.inlined[place]
        if place not in self.names:
            self.names[place] = next(self.spare)
        is_kept = place in self.carried or place == self.block.period - 1
        time = _linear(1, 1 - lag).text.translate(_LOW) if is_kept else ""
        return Term(named(self.names[place]).within(ATOM) + time)


def _same(x: Any, y: Any) -> bool:
    if isinstance(x, Argument) and isinstance(y, Argument):
        return x.node is y.node
    return x is y or (term(x) == term(y) and np.array_equal(x, y))


def _is_even(numbers: tuple[int, ...]) -> bool:
    return len(set(np.diff(np.array(numbers, int)))) == 1


def _linear(slope: int, start: int) -> Term:
    multiple = "t" if abs(slope) == 1 else f"{abs(slope)}t"
    if slope < 0:
        return Term(f"{start} − {multiple}", SUM)
    if start:
        return Term(f"{multiple} {'+' if start > 0 else '−'} {abs(start)}", SUM)
    return Term(multiple, ATOM if slope == 1 else SUM)
