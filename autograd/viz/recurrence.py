"""What a folded loop does at each repeat, such as hₜ₊₁ = tanh(x[t] + w × hₜ)."""

import re
from collections import Counter
from typing import Any

import numpy as np

from ..core import Function
from ..ops.calls import Argument
from ..tree import is_atom, leaves
from .formula import ATOM, SUM, Names, Term, named, term, written_with
from .shorten import Group
from .steps import Step
from .typeset import LOW

_MOST_LINES, LONGEST = 6, 70


class Recurrence:
    """A place is a position within one repeat. Repeat `t`, from 0, makes the values `t + 1`."""

    def __init__(self, block: Group, title: str, outside: Function, supply: Names) -> None:
        self.block, self.outside, self.supply = block, outside, supply
        self.where = {x.node: divmod(i, block.period) for i, x in enumerate(block.steps)}
        self.wishes = [x.name for x in block.steps[-block.period :]]
        self.wishes[-1] = self.wishes[-1] or title
        self.names: dict[object, str] = {}  # of places, and of the series that come from outside
        self.uses: Counter[int] = Counter()
        self.carried: set[int] = set()  # the places whose values a later repeat uses
        for step in block.steps:
            for x, _ in step.operands:
                if x.node in self.where:
                    (made, place), (used, _) = self.where[x.node], self.where[step.node]
                    self.uses[place] += made == used == 0
                    self.carried |= {place} if made < used else set()
        self.inlined: dict[int, Term] = {}
        self.is_irregular = False  # the repeats have the same operations, but are not wired alike

    def lines(self) -> list[str]:
        """An equation for each value that is named, carried on or used twice, if that is brief."""
        lines = []
        for place in range(self.block.period):
            formula = self._formula(place)
            is_brief = self.uses[place] == 1 and len(formula.text) < LONGEST / 2
            if is_brief and not self.wishes[place] and place not in self.carried:
                self.inlined[place] = formula
            else:
                lines.append(f"{self._value(place, lag=0).text} = {formula.text}")
            if self.is_irregular or len(lines) > _MOST_LINES or len(formula.text) > LONGEST:
                return []
        return lines

    def name_of(self, step: Step) -> Term:
        """What the boxes outside call one of the block's earlier values."""
        made, place = self.where[step.node]
        wish = self.wishes[place] or f"{step.call and step.call.name}(…)"
        return Term(self._name((place, True), wish, True) + str(made + 1).translate(LOW))

    def _name(self, key: object, wish: str | None, has_subscript: bool) -> str:
        if key not in self.names:
            self.names[key] = named(self.supply.new(wish, has_subscript)).within(ATOM)
        return self.names[key]

    def _formula(self, place: int) -> Term:
        calls = [x.call for x in self.block.steps[place :: self.block.period] if x.call]
        rows = [leaves((call.args, dict(call.kwargs)), is_atom) for call in calls]
        self.is_irregular |= len(set(map(len, rows))) > 1
        columns = zip(*rows, strict=False)
        return written_with(lambda x: self._general(next(columns, (x,))), calls[-1])

    def _general(self, column: tuple[Any, ...]) -> Any:
        """One term for what an argument is at each repeat."""
        last = column[-1]
        nodes: list[Any] = [x.node if isinstance(x, Argument) else id(x) for x in column]
        # How many repeats ago, and at which place, the block made it, if it did.
        origins = [at and (t - at[0], at[1]) for t, at in enumerate(map(self.where.get, nodes))]
        if any(origins):
            lag, place = origins[-1] or (len(column), 0)
            self.is_irregular |= lag > len(column) - 2 or set(origins[lag:]) != {origins[-1]}
            return self._value(place, lag)
        alike = [x for x in column if not isinstance(x, Argument) and term(x) == term(last)]
        if len(set(nodes)) == 1 or sum(np.array_equal(x, last) for x in alike) == len(column):
            return self.outside(last)
        is_whole = all(isinstance(x, int | np.integer) for x in column)
        if is_whole and len(strides := set(np.diff(np.array(column, int)))) == 1:
            return _linear(int(*strides), int(column[0]))
        name = last.node.name if isinstance(last, Argument) else None
        name = re.sub(r".*\.|[\d_]+$", "", name or "")  # layers.7.weight is one of many weights
        return Term(f"{self._name(tuple(nodes), name or 'given', True)}ₜ")

    def _value(self, place: int, lag: int) -> Term:
        if place in self.inlined:
            return self.inlined[place]
        is_kept = place in self.carried or place == self.block.period - 1
        time = _linear(1, 1 - lag).text.translate(LOW) if is_kept else ""
        return Term(self._name((place, is_kept), self.wishes[place], is_kept) + time)


def _linear(slope: int, start: int) -> Term:
    multiple = "t" if abs(slope) == 1 else f"{abs(slope)}t"
    if slope < 0:
        return Term(f"{start} − {multiple}", SUM)
    if start:
        return Term(f"{multiple} {'+' if start > 0 else '−'} {abs(start)}", SUM)
    return Term(multiple, ATOM if slope == 1 else SUM)
