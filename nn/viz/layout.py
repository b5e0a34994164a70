"""Breaking a long chain of boxes into rows, like lines of text, so that it fits a slide."""

from collections import Counter
from itertools import pairwise

from autograd._shared import typeset

from .parts import Part, Wire

_SLIDE = 1240, 580  # points. On a slide, so large a picture has text of 12 points.
_WIDE, _HIGH = 190, 85  # about the room for a layer
_MOST_ROWS, FEW_BOXES = 6, 14


class Layout:
    """A box's rank is its place from left to right, were all in one row."""

    def __init__(self, whole: Part) -> None:
        self.whole, boxes = whole, whole.leaves()
        self.makers = {wire: box for box in boxes for wire in box.makes}
        self.edges: dict[tuple[Part, Part], list[Wire]] = {}
        self.ranks = dict.fromkeys(boxes, 0)
        for box in boxes:
            for wire in box.reads:
                self.edges.setdefault((self.makers[wire], box), []).append(wire)
                self.ranks[box] = max(self.ranks[box], self.ranks[self.makers[wire]] + 1)
        for box in reversed(boxes):  # a side branch stands near its first use
            uses = [self.ranks[target] - 1 for source, target in self.edges if source is box]
            self.ranks[box] = min(uses, default=self.ranks[box])

        self.breadths = Counter(self.ranks.values())
        self.widths = [0.0] * (max(self.breadths) + 1)
        for box, rank in self.ranks.items():
            self.widths[rank] = max(self.widths[rank], self.width_of(box))
        self.blocks = [part for part in whole.walk() if part.inside and part is not whole]
        for block in self.blocks:  # for its frame and its title
            self.widths[self.span(block)[0]] += 30
        self.harms = list(map(self.harm, range(len(self.widths))))
        counts = range(1, min(len(self.widths), _MOST_ROWS) + 1)
        cuts = min(map(self.cuts_for, counts), key=self.cost)
        self.rows = {box: sum(cut <= rank for cut in cuts[1:]) for box, rank in self.ranks.items()}
        self.excess = self.excess_with(cuts)

    def shape_on(self, source: Part, target: Part) -> str:
        """An edge's label. An operation that keeps the shape has none, nor in a crowd a layer."""
        wires = self.edges[source, target]
        if source.each and target.each:  # it stands for an edge of each repeat
            wires = wires[-max(1, len(wires) // len(target.each)) :]
        counts = Counter(wire.shape for wire in wires).items()
        text = typeset.shortened([f"{n} × {shape}" if n > 1 else str(shape) for shape, n in counts])
        is_kept = {str(x.shape) for x in source.reads} == {text} and target.kind != "output"
        is_brief = source.kind == "operation" or len(self.ranks) > FEW_BOXES
        return "" if is_kept and is_brief else text

    def width_of(self, box: Part) -> float:
        """About how many points it takes, with the edge that leaves it."""
        shapes = [self.shape_on(*ends) for ends in self.edges if ends[0] is box]
        label = max((6.2 * len(text) + 16 for text in shapes if text), default=0)
        least = (200 if box.repeats else 105) if box.parameters else 0
        return max(8 * max(map(len, box.lines)), least) + label + 28

    def span(self, block: Part) -> range:
        ranks = [self.ranks[box] for box in block.leaves()]
        return range(min(ranks), max(ranks) + 1)

    def harm(self, cut: int) -> int:
        """What a break before that rank would tear. A loop must stay whole."""
        torn = [block for block in self.blocks if cut in self.span(block)[1:]]
        carried = sum(len(box.carried) for block in torn for box in block.leaves())
        sources = {a for a, b in self.edges if self.ranks[a] < cut <= self.ranks[b]}
        return len(sources) + len(torn) + 1000 * carried

    def cuts_for(self, count: int) -> list[int]:
        """The ranks at which that many rows begin, and then the end."""

        def cost(cut: int, k: int) -> float:
            uneven = abs(sum(self.widths[:cut]) - sum(self.widths) * k / count)
            return self.harms[cut] + uneven / _WIDE

        places = range(1, len(self.widths))
        inner = {min(places, key=lambda cut: cost(cut, k)) for k in range(1, count)}
        return [0, *sorted(inner), len(self.widths)]

    def excess_with(self, cuts: list[int]) -> float:
        """By what factor the picture is too large for a slide."""
        width, height = max(sum(self.widths[start:end]) for start, end in pairwise(cuts)), 0
        for start, end in pairwise(cuts):
            nesting = max(sum(k in self.span(x) for x in self.blocks) for k in range(start, end))
            height += _HIGH * max(self.breadths[k] for k in range(start, end)) + 45 * nesting
        return max(width / _SLIDE[0], height / _SLIDE[1])

    def cost(self, cuts: list[int]) -> float:
        """Each break has to be worth its harm."""
        return max(1, self.excess_with(cuts)) + 0.1 * sum(self.harms[cut] for cut in cuts[1:-1])
