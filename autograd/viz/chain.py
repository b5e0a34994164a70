"""The chain rule, written out for each step of the reverse walk."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial

import numpy as np

from ..core import Node, Value
from ..ops.unused import masked
from ..rules.elementwise import conj, is_complex
from .formula import PRODUCT, SUM, Term, in_full, norm, term
from .steps import Link, Step
from .symbols import LONGEST, Symbol, dressed, textbook
from .typeset import shortened

_MOST_LINES = 6
Line = tuple[str, str]  # an equation, and an aside


class ChainRule:
    """`names` has a name for each step's node, and `loss` is what is being differentiated."""

    def __init__(self, steps: list[Step], names: Mapping[Node, Term], loss: str) -> None:
        self.names, self.loss = names, loss
        self.flows = {step: step.flows() for step in steps if step.call}
        # The parts of each step's gradient, in the order of the walk, and who sends them.
        self.parts: dict[Step, list[tuple[Step | None, Value]]] = defaultdict(list)
        for step in reversed(steps):
            if step.seed is not None:
                self.parts[step].insert(0, (None, step.seed))
            for link, part in self.flows.get(step, {}).items():
                self.parts[link.source].append((step, part))

    def derivative(self, step: Step, of: str = "") -> str:
        return f"∂{of or self.loss}/∂{self.names[step.node].within(PRODUCT)}"

    def start(self, step: Step) -> Line:
        return f"{self._receiver(step)} {_numbers(step.seed)}", ""

    def lines(self, step: Step) -> list[Line]:
        """What the step sends to each operand, and then the sums that this completes."""
        flows, lines, legend = self.flows[step], [], []
        # Between real numbers, a rule gives the local derivative if it is handed a 1.
        is_real = not any(x.shape or is_complex(x) for x in (step.value, *flows.values()))
        slopes = step.flows(step.value.dtype.type(1)) if is_real else {}
        for link, part in flows.items():
            if not step.used.any() and step.value.size:
                text, aside = "0", f"since {self.loss} does not use this value"
            elif is_real and _agree(step.grad * slopes[link], part):
                text, aside = self._product(step, link, slopes[link], part), ""
            else:
                text, aside = self._rule(step, link, part)
                sides = [self._incoming(step).text, self.derivative(step), _numbers(step.grad)]
                legend = [(" = ".join(dict.fromkeys(sides)), _shape(step.value))]
            lines.append((f"{self._receiver(link.source)} {text}", aside))
        if len(lines) > _MOST_LINES:
            lines[_MOST_LINES - 1 :] = [(f"… and {len(lines) - _MOST_LINES + 1} more", "")]
        sources = dict.fromkeys(link.source for link in flows)
        complete = [x for x in sources if len(self.parts[x]) > 1 and self.parts[x][-1][0] is step]
        return legend + lines + [self._sum(x) for x in complete[:_MOST_LINES]]

    def _receiver(self, step: Step) -> str:
        return f"{self.derivative(step)} {'+=' if len(self.parts[step]) > 1 else '='}"

    def _product(self, step: Step, link: Link, slope: Value, part: Value) -> str:
        """Such as ∂L/∂h · h(1 − h) = 0.4049 × 0.2139 = 0.08661."""
        rule = self._in_symbols(step, link, Symbol(step.value.dtype.type(1), Term("1")), slope)
        local = self.derivative(link.source, of=self.names[step.node].within(PRODUCT))
        local = local if rule is None else rule.formula.within(PRODUCT)
        local = f"({local})" if local[0] == "−" else local
        numbers = f"{_numbers(step.grad)} × {term(slope).within(PRODUCT)}"
        return f"{self.derivative(step)} · {local} = {numbers} = {_numbers(part)}"

    def _incoming(self, step: Step) -> Term:
        is_taken = Term("g") in self.names.values()
        return Term(self.derivative(step), PRODUCT) if is_taken else Term("g")

    def _rule(self, step: Step, link: Link, part: Value) -> Line:
        """Such as gᵀ @ x, with the shapes."""
        g = conj(Symbol(step.grad, self._incoming(step)))
        rule = self._in_symbols(step, link, g, part)
        if rule is None and not step.used.all():  # the walk has cleared a NaN outside the mask
            g = masked(step.value, g, Symbol(step.used, Term("used")))
            rule = self._in_symbols(step, link, g, part)
        if rule is None:
            return _numbers(part), _shape(part)
        shapes = f"{rule.shapes} → {part.shape}" if rule.shapes else _shape(part)
        if len(in_full(part)) == 1:
            return f"{rule.formula.within(SUM)} = {_numbers(part)}", shapes
        return rule.formula.text, f"{shapes}, of norm {norm(part)}"

    def _in_symbols(self, step: Step, link: Link, g: Value, expected: Value) -> Symbol | None:
        """The rule's result, if it is short and has the very numbers that the walk found."""
        try:
            rule = step.flows(g, partial(dressed, dict(self.names)), only=link)[link]
        except Exception:  # a user's rule may do anything with an array, and a symbol is none
            return None
        if not isinstance(rule, Symbol):
            return None if np.any(rule) or np.any(expected) else Symbol(rule, Term("0"))
        is_true = textbook(step.node) or _agree(np.asarray(rule), expected)
        return rule if is_true and len(rule.formula.text) <= LONGEST else None

    def _sum(self, step: Step) -> Line:
        senders, parts = zip(*self.parts[step], strict=True)
        names = [self.names[x.node].text if x else "the seed" for x in senders]
        addends = shortened([term(part).within(SUM) for part in parts], " + ", most=5)
        if len(in_full(step.grad)) != 1:
            addends = f"the sum of its {len(parts)} parts"
        text = f"{self.derivative(step)} = {addends} = {_numbers(step.grad)}"
        return text, f"from {shortened(names, most=5)}"


def _numbers(x: Value) -> str:
    return lines[0] if len(lines := in_full(x)) == 1 else f"an array of norm {norm(x)}"


def _shape(x: Value) -> str:
    return f"shape {x.shape}" if x.shape else ""


def _agree(x: Value, y: Value) -> bool:
    tolerance = np.finfo(y.dtype).eps ** 0.5
    return x.shape == y.shape and np.allclose(x, y, rtol=tolerance, atol=0, equal_nan=True)
