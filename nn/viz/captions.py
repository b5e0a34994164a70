"""What is written on the boxes of an architecture, in Graphviz's HTML-like labels."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any

from autograd._shared import node_of, typeset

from . import labels as write
from .architecture import Pass
from .folding import STEPS
from .parts import Parameters, Part

_MOST_BARS, _LONGEST_BAR, _HIGHEST_BAR = 32, 50, 40  # the last two in points


class Captions:
    def __init__(self, run: Pass, boxes: list[Part]) -> None:
        self.run, self.boxes = run, boxes
        self.uses = Counter(key for box in boxes for key in box.parameters)
        self.scale = [self.size_of(own) for box in boxes for own in box.each or [box.parameters]]

    def title(self) -> str:
        root = self.run.root
        text = f"<b>{typeset.escape(root.lines[0])}</b>, {_count(root.parameters)}"
        if self.run.loss is not None:
            text += f". The loss is {typeset.number(self.run.loss)}"
        lines = [typeset.font(text, points=16)]
        if any(box.carried for box in self.boxes):
            lines.append(typeset.font("dashed: handed on to the next repeat", "positive", 14))
        if any(wire.is_guessed for box in self.boxes for wire in box.reads):
            lines.append(typeset.font("dotted: a guess, for it went on as plain data", "line", 14))
        return typeset.table([f"<td>{line}</td>" for line in lines])

    def key(self) -> str:
        text = "&nbsp; ∇ the norm of the parameters' gradient; bars on a log scale"
        return "" if self.run.loss is None else text

    def label(self, part: Part, path: str, is_continued: bool) -> str:
        """Its name within the block at `path`, its kind, its parameters and their gradient."""
        lines = list(map(typeset.escape, part.lines))
        if part.kind != "operation":
            lines = [f"<b>{line}</b>" for line in lines]
        if name := part.name.removeprefix(f"{path}."):
            is_brief = part.inside or len(name) < 3 or len(name + part.lines[0]) < 12
            name = typeset.escape(name)
            lines[:1] = [f"{name}: {lines[0]}"] if is_brief else [name, lines[0]]
        if part.repeats:
            lines.append(f"<b>× {len(part.repeats):,} {part.manner}</b>")
        rows = [typeset.font(line, points=16) for line in lines]
        if part.parameters or is_continued:
            rows.append(
                typeset.font("continued" if is_continued else self.amount(part), "line", 13)
            )
        if part.inside:
            rows = ["&nbsp;&nbsp;&nbsp;".join(rows)]
        if self.run.loss is not None and not is_continued:
            rows += self.chart(part) or self.gradient(part)
        align = "left" if part.inside else "center"
        return typeset.table([f'<td align="{align}">{row}</td>' for row in rows], 'cellpadding="1"')

    def amount(self, part: Part) -> str:
        own = part.each[-1] if part.each else part.parameters
        text = _count(own)
        if part.repeats and own.keys() != part.parameters.keys():
            text += " each"
        elif part.repeats or (not part.inside and any(self.uses[key] > 1 for key in own)):
            text += ", shared"
        return text if _are_trained(own) else f"{text}, frozen"

    def norm_at(self, nodes: Iterable[Any]) -> float:
        return math.hypot(*(self.run.sizes.get(node, 0) for node in nodes))

    def size_of(self, parameters: Parameters) -> float:
        return self.norm_at(map(node_of, parameters.values()))

    def gradient(self, box: Part) -> list[str]:
        """Its norm, with a bar. In a fold, those of the first repeat and of the last."""
        if box.inside or not _are_trained(box.parameters):
            return []
        first, last = (self.size_of((box.each or [box.parameters])[k]) for k in (0, -1))
        if len(box.each) > 1 and box.each[0].keys() != box.each[-1].keys():
            return [_purple(f"∇ {write.numbers(first)} … {write.numbers(last)}")]
        bar = _bar(_LONGEST_BAR * write.strength(first, self.scale), 9)
        return [_in_a_row([_purple(f"∇ {write.numbers(first)}"), bar], "middle")]

    def chart(self, fold: Part) -> list[str]:
        """A bar for each repeat. Steps share their parameters, so there it is for the state."""
        if fold.manner == STEPS:
            states = [[x.node for x in wires] for wires in _states(fold.repeats)]
            title, sizes = "∇ of the state:", list(map(self.norm_at, states))
        else:
            title, sizes = "∇", [self.size_of(part.parameters) for part in fold.repeats]
        if not any(sizes):
            return []
        heights = [_HIGHEST_BAR * write.strength(x, sizes) for x in write.spread(sizes, _MOST_BARS)]
        width = min(24, 190 / len(heights))
        first, last = (
            _purple(f"{title} {write.numbers(sizes[0])}"),
            _purple(write.numbers(sizes[-1])),
        )
        return [_in_a_row([first, *(_bar(width, height) for height in heights), last], "bottom")]


def _states(steps: list[Part]) -> list[list[Any]]:
    """What each step hands to the next. The last makes the same values, at the same places."""
    places = [k for k, wire in enumerate(steps[-2].makes) if wire in steps[-1].reads]
    return [[step.makes[k] for k in places] for step in steps]


def _count(parameters: Parameters) -> str:
    return typeset.counted(sum(p.size for p in parameters.values()), "parameter")


def _are_trained(parameters: Parameters) -> bool:
    return any(p.requires_grad for p in parameters.values())


def _purple(text: str) -> str:
    return typeset.font(f"&nbsp;{text}&nbsp;", "gradient", 14)


def _in_a_row(cells: list[str], level: str) -> str:
    row = "".join(f'<td valign="{level}">{cell}</td>' for cell in cells)
    return typeset.table([row], 'cellpadding="1"')


def _bar(width: float, height: float) -> str:
    size = f'width="{max(1, round(width))}" height="{max(1, round(height))}" fixedsize="true"'
    cell = f'<td {size} bgcolor="{typeset.COLOURS["gradient"]}"></td>'
    return typeset.table([cell], f'cellpadding="0" valign="bottom" {size}')
