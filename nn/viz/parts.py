"""What an architecture is made of: parts, some inside others, and the wires between them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from autograd import Tensor

Parameters = dict[int, Tensor]  # by id, so that a shared one counts once


@dataclass(eq=False)
class Wire:
    """One value of the forward pass."""

    value: Any
    number: int  # when it was made, on the clock of the graph's nodes
    node: Any = None
    last_read: int = -1
    is_guessed: bool = False  # it went on as plain data, which cannot be followed

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.value.shape)


@dataclass(eq=False)
class Part:
    """One box. It is open if it has parts `inside`, and then it sums theirs up."""

    kind: str  # input, output, operation, layer, block or omitted
    lines: list[str]  # a layer's class, or the operations in turn
    name: str = ""
    reads: list[Wire] = field(default_factory=list)
    makes: list[Wire] = field(default_factory=list)
    parameters: Parameters = field(default_factory=dict)
    inside: list["Part"] = field(default_factory=list)
    signature: Any = None  # equal for two parts that do the same, whatever their weights
    number: int = 0  # when it ended
    repeats: list["Part"] = field(default_factory=list)  # those that were folded into it
    manner: str = ""  # how the repeats are joined
    each: list[Parameters] = field(default_factory=list)  # in a fold, those of each repeat
    carried: list[Wire] = field(default_factory=list)  # what it reads from the repeat before

    @property
    def has_a_matrix(self) -> bool:
        """Does it apply weights, and not just add a bias or a table of positions?"""
        is_a_sum = all(line.startswith(("+", "−")) or line.endswith("+") for line in self.lines)
        return not is_a_sum and any(p.ndim > 1 for p in self.parameters.values())

    def walk(self) -> Iterator["Part"]:
        yield self
        for part in self.inside:
            yield from part.walk()

    def leaves(self) -> list["Part"]:
        return [part for part in self.walk() if not part.inside]


def holding(kind: str, lines: list[str], inside: list[Part], name: str = "") -> Part:
    """A part that consists of others."""
    makers = {wire: i for i, part in enumerate(inside) for wire in part.makes}
    reads = [(wire, i) for i, part in enumerate(inside) for wire in part.reads]
    links = frozenset((makers[wire], i) for wire, i in reads if wire in makers)
    whole = Part(kind, lines, name, inside=inside, number=inside[-1].number)
    whole.reads = unique(wire for wire, _ in reads if wire not in makers)
    whole.makes = list(makers)
    whole.parameters = parameters_of(inside)
    whole.signature = hash((*lines, *(part.signature for part in inside), links))
    return whole


def parameters_of(parts: Iterable[Any]) -> Parameters:
    return {key: p for part in parts for key, p in part.parameters.items()}


def unique(items: Iterable[Any]) -> list[Any]:
    return list(dict.fromkeys(items))
