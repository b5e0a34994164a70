"""What a picture of the graph says, as plain text. How it looks is `style`'s business."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..core import Node, Value
from ..notes import Argument, name_of
from ..tensor import Tensor
from .drawing import Drawing
from .fold import Group, grouped
from .steps import Backward, Step, read_steps

number = Drawing.number
_SIGNS = {
    **{"add": "+", "subtract": "−", "multiply": "×", "divide": "/", "power": "**", "matmul": "@"},
    **{"floor_divide": "//", "remainder": "%"},
}
_UNRECORDED = "Nothing was recorded: set requires_grad=True, and compute outside no_grad."


@dataclass
class Box:
    kind: str  # input, parameter, operation, output or omitted
    name: str
    formula: str = ""
    notes: list[str] = field(default_factory=list)
    value: list[str] = field(default_factory=list)  # lines
    grad: list[str] = field(default_factory=list)
    alarm: bool = False  # it holds the first value that is not finite
    repeats: int = 0
    active: bool = False


@dataclass
class Arrow:
    source: int  # positions in the list of boxes
    target: int
    flow: list[str] = field(default_factory=list)  # the gradient that comes back along it
    count: int = 1
    done: bool = True


@dataclass
class Picture:
    boxes: list[Box]
    arrows: list[Arrow]
    caption: str = ""


def _norm(x: Value) -> str:
    return number(np.hypot.reduce(np.ravel(x).astype(float), initial=0.0))


def _in_full(x: Value) -> list[str]:
    x = np.asarray(x)
    if x.ndim == 0:
        return [number(x[()])]
    fits = x.ndim <= 2 and x.shape[-1] <= 4 and 0 < x.size <= 4 * x.shape[-1]
    return [f"[{', '.join(map(number, row))}]" for row in np.atleast_2d(x)] if fits else []


def _value(x: Value) -> list[str]:
    if (lines := _in_full(x)) or not x.size:
        return lines or ["empty"]
    low, high = number(x.min()), number(x.max())
    return [f"{low} … {high}" if low != high else "some nan" if low == "nan" else f"all {low}"]


def _gradient(g: Value) -> list[str]:
    return [] if g is None else _in_full(g) or [f"norm {_norm(g)}"]


class Description:
    def __init__(self, y: Tensor, seed: Any, max_nodes: int) -> None:
        self.backward = Backward(y, seed)
        self.steps = read_steps(y, self.backward)
        self.alarm, self.alarm_note = self._first_non_finite()
        self.groups = grouped(self.steps, max_nodes, self.alarm)
        self.order = list(dict.fromkeys(self.groups[step] for step in self.steps))
        self.position = {group: i for i, group in enumerate(self.order)}
        self.links = self._links()
        taken = {name_of(step.node) for step in self.steps}
        spare = (name for i in itertools.count(1) if (name := f"v{i}") not in taken)
        names = {
            g: "…" if g.omitted else str(name_of(g.steps[-1].node) or next(spare))
            for g in self.order
        }
        self.names = {step.node.number: names[group] for step, group in self.groups.items()}

    def _first_non_finite(self) -> tuple[Step | None, str]:
        for step in self.steps:
            if not np.isfinite(step.value).all():
                return step, "first non-finite value"
        for step in reversed(self.steps):
            if step.grad is not None and not np.isfinite(step.grad).all():
                return step, "first non-finite gradient"
        return None, ""

    def picture(self, flows: bool) -> Picture:
        arrows = []
        for (source, target), links in self.links.items():
            is_plain = len(source.steps) == len(target.steps) == 1 and len(links) <= 4
            for part in [[link] for link in links] if is_plain else [links]:
                one_source = flows and len({x for x, _ in part}) == 1
                flow = (
                    self.backward.flow([e for _, edges in part for e in edges])
                    if one_source
                    else None
                )
                ends = self.position[source], self.position[target]
                arrows.append(Arrow(*ends, _gradient(flow), len(part)))
        caption = "" if self.steps[-1].tracked else _UNRECORDED
        return Picture([self._box(group) for group in self.order], arrows, caption)

    def _links(self) -> dict[tuple[Group, Group], list[tuple[Step, list[tuple[Node, int]]]]]:
        links = defaultdict(list)
        for step in self.steps:
            for operand, edges in step.operands:
                if self.groups[operand] is not self.groups[step]:
                    links[self.groups[operand], self.groups[step]].append((operand, edges))
        return links

    def walk(self) -> list[Picture]:
        """One picture for each step of the reverse walk."""
        if len(self.order) < len(self.steps) or not self.backward.grads:
            raise ValueError(
                f"steps=True needs a scalar output (or a seed) that requires a gradient, and room "
                f"for all {len(self.steps)} nodes. Raise max_nodes, or draw a smaller graph."
            )
        whole = self.picture(flows=True)
        frames: list[Picture] = []
        turns = [i for i in reversed(range(len(self.steps))) if self.steps[i].call]
        for turn in [len(self.steps), *turns]:
            boxes = [replace(box, active=i == turn) for i, box in enumerate(whole.boxes)]
            for i, box in enumerate(boxes[:-1]):
                links = [
                    (self.position[target] >= turn, edges)
                    for (source, target), parts in self.links.items()
                    for _, edges in parts
                    if source is self.order[i] and edges
                ]
                arrived = self.backward.flow([e for done, edges in links if done for e in edges])
                if missing := sum(not done for done, _ in links):
                    box.grad = _gradient(arrived) or [""] * len(box.grad)
                    box.grad[-1] += " + ?" * missing if arrived is not None else "?"
            name = self.names[self.steps[min(turn, len(self.steps) - 1)].node.number]
            caption = f"Step {len(frames)} of {len(turns)}: " + (
                f"the gradient of {name} is complete, so it passes to the operands"
                if frames
                else f"the walk starts from the seed at {name}"
            )
            arrows = [replace(arrow, done=arrow.target >= turn) for arrow in whole.arrows]
            frames.append(Picture(boxes, arrows, caption))
        return frames

    def _box(self, group: Group) -> Box:
        step = group.steps[-1]
        if group.omitted:
            kinds = Counter(x.call.name if x.call else "leaf" for x in group.steps).most_common(3)
            notes = [", ".join(f"{n:,} {name}" for name, n in kinds), "raise max_nodes to see more"]
            return Box("omitted", f"{len(group.steps):,} nodes left out", notes=notes)
        kind = "operation" if step.call else "parameter" if step.tracked else "input"
        box = Box("output" if step is self.steps[-1] else kind, self.names[step.node.number])
        box.value, box.grad = _value(step.value), _gradient(step.grad)
        box.notes = [f"shape {step.value.shape}"] if step.value.shape else []
        if group.period:
            self._describe_block(box, group)
        elif step.call:
            box.formula = self._formula(step)
        if self.alarm and self.groups[self.alarm] is group:
            inside = group.period and self.alarm in group.steps
            turn = (
                f", in repeat {group.steps.index(self.alarm) // group.period + 1}" if inside else ""
            )
            box.alarm, box.notes = True, [*box.notes, self.alarm_note + turn]
        return box

    def _describe_block(self, box: Box, group: Group) -> None:
        ends = group.steps[group.period - 1 :: group.period]
        names = [step.call.name for step in group.steps[: group.period] if step.call]
        box.repeats = len(ends)
        box.formula = " → ".join(names if len(names) < 7 else [*names[:4], "…", names[-1]])
        for tracked, word in ((False, "input"), (True, "parameter")):
            n = sum(leaf.tracked == tracked for leaf in group.absorbed)
            box.notes += [f"holds {n:,} {word} tensor{'s' * (n > 1)}"] if n else []
        if ends[-1].grad is not None:
            turns = sorted({1, (len(ends) + 1) // 2, len(ends)})
            box.grad = [f"norm {_norm(ends[k - 1].grad)} at repeat {k}" for k in turns]

    def _formula(self, step: Step) -> str:
        assert step.call is not None
        name, args, kwargs, _ = step.call
        texts = [self._operand(x) for x in args]
        if name in _SIGNS and len(texts) == 2:
            return f" {_SIGNS[name]} ".join(f"({t})" if t[:1] == "-" else t for t in texts)
        if name == "negative":
            return f"−{texts[0]}"
        if name == "index":
            return f"{texts[0]}[{texts[1][1:-1] if isinstance(args[1], tuple) else texts[1]}]"
        texts += [f"{key}={self._operand(x)}" for key, x in kwargs.items()]
        return f"{name}({_shortened(texts)})"

    def _operand(self, x: Any) -> str:
        if isinstance(x, Argument):
            name = self.names.get(x.node.number) or name_of(x.node) or self._operand(x.value)
            return name if len(name) < 24 else f"{name[:22]}…"
        if isinstance(x, list | tuple):
            inside = _shortened(
                [self._operand(item) for item in (x if len(x) < 9 else (*x[:4], x[-1]))]
            )
            return f"[{inside}]" if isinstance(x, list) else f"({inside})"
        if isinstance(x, slice):
            parts = ["" if n is None else str(n) for n in (x.start, x.stop, x.step)]
            return ":".join(parts if parts[2] else parts[:2])
        if hasattr(x, "__array__") and not isinstance(x, type):
            lines = _in_full(x)
            return lines[0] if len(lines) == 1 else f"array{np.shape(x)}"
        if isinstance(x, float):
            return number(x)
        if x is None or x is ... or isinstance(x, int | str | np.dtype):
            return "..." if x is ... else str(x)
        return str(getattr(x, "__name__", type(x).__name__))  # never an address, which would vary


def _shortened(texts: list[str]) -> str:
    return ", ".join(texts if len(texts) < 5 else [texts[0], "…", texts[-1]])
