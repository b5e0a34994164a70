"""What a picture of the graph says, as plain text. How it looks is `style`'s business."""

import functools
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..core import Node, Value
from ..ops.buffers import Version
from ..ops.calls import Argument
from ..rules.elementwise import is_complex
from .chain import ChainRule, Line
from .formula import Names, Term, in_brief, in_full, named, norm, term, written_with
from .inputs import with_inputs
from .recurrence import Recurrence
from .scans import ScanText
from .shorten import Group, by_scans, close_layers, grouped
from .steps import Link, Step, read_steps
from .typeset import counted, number, shortened

_UNRECORDED = "Nothing was recorded: set requires_grad=True, and compute outside no_grad."


@dataclass
class Card:
    """The text in one box of the picture."""

    kind: str  # input, parameter, operation, output or omitted
    name: str
    formula: str = ""
    notes: list[str] = field(default_factory=list)
    value: list[str] = field(default_factory=list)  # lines
    grad: list[str] = field(default_factory=list)
    alarm: str = ""  # that it holds the first value that is not finite
    held: list["Card"] = field(default_factory=list)  # a layer's parameters
    repeats: int = 0
    recurrence: list[str] = field(default_factory=list)
    loops: bool = False  # does one repeat feed the next?


@dataclass
class Arrow:
    source: int  # positions in the list of boxes
    target: int
    flow: list[str] = field(default_factory=list)  # the gradient that comes back along it
    count: int = 1


@dataclass
class Picture:
    boxes: list[Card]
    arrows: list[Arrow]
    caption: str = ""
    working: list[Line] = field(default_factory=list)  # the chain rule at this step
    turn: int = -1  # the box that the walk has reached


def _value(x: Value) -> list[str]:
    if (lines := in_full(x)) or not x.size:
        return lines or ["empty"]
    if is_complex(x):
        return [f"abs {_value(abs(x))[0]}"]
    low, high = number(x.min()), number(x.max())
    return [f"{low} … {high}" if low != high else "some nan" if low == "nan" else f"all {low}"]


class Description:
    def __init__(
        self, tree: Any, seed: Any, max_nodes: int, expand: bool = False, stepwise: bool = False
    ) -> None:
        self.steps = with_inputs(read_steps(tree, seed))
        self.is_seeded = seed is not None
        _mark_data(self.steps)
        self.alarm, self.alarm_note = self._first_non_finite()
        self.supply = Names({step.name for step in self.steps})
        if not expand:
            self.steps = close_layers(self.steps, max_nodes, self.alarm)
        groups = {x: Group([x]) for x in self.steps} if stepwise else by_scans(self.steps)
        self.groups = grouped(groups, max_nodes, self.alarm)
        self.order = list(dict.fromkeys(self.groups[step] for step in self.steps))
        boxed = [x for group in self.order if not group.omitted for x in group.results]
        own = {x: self.supply.new(x.name) for x in boxed}
        self.titles = {group: own[group.steps[-1]] for group in self.order if not group.omitted}
        titled = [x for x in self.steps if not (x.name and self.groups[x].omitted)]
        self.names = {x.node: named(self.titles.get(self.groups[x], "…")) for x in titled}
        self.names |= {x.node: named(name) for x, name in own.items()}
        self.names |= {copy: self.names[x.node] for x in titled for copy in x.copies}

    def _first_non_finite(self) -> tuple[Step | None, str]:
        # A large array that is being filled holds only what other steps have made.
        steps = [step for step in self.steps if type(step.value) is not Version]
        for step in steps:
            if not np.isfinite(step.value).all(where=step.used):
                return step, "first non-finite value"
        for step in reversed(steps):
            if step.arrived is not None and not np.isfinite(step.grad).all():
                return step, "first non-finite gradient"
        return None, ""

    def picture(self, flows: bool) -> Picture:
        between: dict[tuple[Group, Group], list[tuple[Step, Link]]] = defaultdict(list)
        for step in self.steps:
            for link in step.operands:
                if self.groups[link.source] is not self.groups[step]:
                    between[self.groups[link.source], self.groups[step]].append((step, link))
        flows_of = functools.cache(Step.flows)
        arrows = []
        for (source, target), links in between.items():
            is_plain = len(source.steps) == len(target.steps) == 1 and len(links) <= 4
            for bundle in [[link] for link in links] if is_plain else [links]:
                parts = []
                if flows and len({link.source for _, link in bundle}) == 1:
                    parts = [flows_of(x)[link] for x, link in bundle if link in flows_of(x)]
                ends = self.order.index(source), self.order.index(target)
                count = len(bundle) // len(target.steps) if target.is_a_scan else len(bundle)
                arrows.append(Arrow(*ends, in_brief(sum(parts)) if parts else [], count))
        caption = "" if any(step.tracked for step in self.steps) else _UNRECORDED
        return Picture([self._box(group) for group in self.order], arrows, caption)

    def walk(self) -> list[Picture]:
        """One picture for each step of the reverse walk."""
        seeded = [step for step in self.steps if step.seed is not None]
        if not seeded:
            raise ValueError("steps=True needs one tracked real number, or a seed for each output.")
        if len(self.order) < len(self.steps):
            raise ValueError(f"steps=True shows every node. Raise max_nodes to {len(self.steps)}.")
        loss, meaning = self._loss(seeded)
        chain = ChainRule(self.steps, self.names, loss)
        whole = self.picture(flows=True)
        turns = [i for i in reversed(range(len(self.steps))) if self.steps[i].call]
        frames: list[Picture] = []
        for turn in [len(self.steps), *turns]:
            done = {None, *self.steps[turn:]}
            boxes = [replace(box) for box in whole.boxes]
            for box, step in zip(boxes, self.steps, strict=True):
                arrived = [part for sender, part in chain.parts[step] if sender in done]
                if missing := len(chain.parts[step]) - len(arrived):
                    box.grad = in_brief(sum(arrived)) if arrived else [""] * len(box.grad)
                    box.grad[-1] += " + ?" * min(missing, 3) if arrived else "?"
            if frames:
                what = f"back through {boxes[turn].name} = {boxes[turn].formula}"
                working = chain.lines(self.steps[turn])
            else:
                what = f"the walk starts from the seed{meaning}"
                working = [chain.start(step) for step in seeded]
            caption = f"Step {len(frames)} of {len(turns)}: {what}"
            frames.append(Picture(boxes, whole.arrows, caption, working, turn))
        return frames

    def _loss(self, seeded: list[Step]) -> tuple[str, str]:
        """A letter for what is being differentiated, and what that stands for."""
        names = [self.names[step.node].text for step in seeded]
        if len(names[0]) == 1 and not self.is_seeded:
            return names[0], ""
        letter = next((x for x in "LJE" if Term(x) not in self.names.values()), "ℒ")
        if not (seeded[0].name or self.is_seeded):
            self.titles[self.groups[seeded[0]]], self.names[seeded[0].node] = letter, Term(letter)
            return letter, ""
        sums = [f"sum(seed · {name})" for name in names] if self.is_seeded else names
        return letter, f", and {letter} stands for {shortened(sums, ' + ')}"

    def _box(self, group: Group) -> Card:
        if group.omitted:
            kinds = Counter(x.call.name if x.call else "leaf" for x in group.steps).most_common(3)
            notes = [", ".join(f"{n:,} {name}" for name, n in kinds), "raise max_nodes to see more"]
            return Card("omitted", f"{len(group.steps):,} nodes left out", notes=notes)
        step = group.steps[-1]
        box = _plain_box(step, self.titles[group])
        if any(x.is_output for x in group.steps):
            box.kind = "output"
        if group.period:
            self._describe_block(box, group)
        elif step.call and step.scan:
            self._describe_scan(box, group, step.scan, step.call.args)
        elif step.call:
            box.formula = written_with(self._argument, step.call).text
            inside = Names({x.name for x in step.held})
            box.held = [_plain_box(x, inside.new(x.name or "parameter")) for x in step.held]
        if self.alarm and self.groups[self.alarm] is group:
            box.alarm = self.alarm_note
            if group.period and self.alarm in group.steps:
                box.alarm += f", in repeat {group.steps.index(self.alarm) // group.period + 1}"
        return box

    def _describe_block(self, box: Card, group: Group) -> None:
        ends = group.steps[group.period - 1 :: group.period]
        names = [step.call.name for step in group.steps[: group.period] if step.call]
        box.repeats, box.formula = len(ends), shortened(names, " → ", most=6)
        recurrence = Recurrence(group, box.name, self._argument, self.supply)
        box.recurrence, box.loops = recurrence.lines(), bool(recurrence.carried)
        box.formula = "a block" if box.recurrence else box.formula
        self.names.update({step.node: recurrence.name_of(step) for step in group.steps[:-1]})
        held = {*group.absorbed, *(x for step in group.steps for x in step.held)}
        for kind, n in sorted(Counter(leaf.kind for leaf in held).items()):
            box.notes.append(f"holds {counted(n, f'{kind} tensor')}")
        if ends[-1].arrived is not None:
            turns = sorted({1, (len(ends) + 1) // 2, len(ends)})
            grads = {k: ends[k - 1].grad for k in turns}
            box.grad = [f"norm {norm(g)} at repeat {k}" for k, g in grads.items() if g is not None]

    def _describe_scan(self, box: Card, group: Group, joint: Node, operands: Any) -> None:
        text = ScanText(joint, [term(self._argument(x)) for x in operands])
        box.repeats, box.loops, box.recurrence = joint.op.length, True, text.lines()
        box.formula = "a reverse scan" if joint.op.reverse else "a scan"
        results = [_plain_box(x, self.names[x.node].text) for x in group.steps]
        box.name, box.notes = shortened([x.name for x in results]), text.starts()
        for result, step in zip(results, group.steps, strict=True):
            result.name += f", {text.meaning_of(step)}"
        if len(results) > 1:
            box.held, box.value, box.grad = results, [], []
        else:
            box.notes += [results[0].name.replace(", ", " is ", 1), *results[0].notes]

    def _argument(self, x: Any) -> Any:
        if not isinstance(x, Argument):
            return x
        if x.node.name and x.node not in self.names:  # it has no box of its own
            self.names[x.node] = named(self.supply.new(x.node.name))
        return self.names.get(x.node) or term(x.value)


def _mark_data(steps: list[Step]) -> None:
    """A drawn function that has parameters of its own is a model, and its arguments are data."""
    if any(step.tracked and not step.node.op for step in steps):
        for step in steps:
            step.is_data |= bool(step.node.op and not step.call)


def _plain_box(step: Step, name: str) -> Card:
    box = Card(step.kind, name, value=_value(np.asarray(step.value)), grad=in_brief(step.grad))
    box.notes = [f"shape {step.value.shape}"] if step.value.shape else []
    used, size = np.count_nonzero(step.used), step.value.size
    if used < size:
        box.notes.append(f"{used:,} of {size:,} entries used" if used else "not used")
    return box
