"""Shortening a graph: layers close, repeats fold, and what is still too much is left out."""

from collections import defaultdict
from dataclasses import dataclass

from ..ops.calls import Argument, Call, Layer
from ..ops.pullback import ancestors
from .repeats import loops
from .steps import Link, Step, users_of


@dataclass(eq=False, slots=True)
class Group:
    """The steps that share one box: a single one, a scan's results, repeats, or those left out."""

    steps: list[Step]  # for a block, its operations alone
    period: int = 0
    absorbed: tuple[Step, ...] = ()  # the leaves that belong to single repeats
    omitted: bool = False

    @property
    def results(self) -> list[Step]:
        """The steps whose values its box shows."""
        return self.steps if self.is_a_scan else self.steps[-1:]

    @property
    def is_a_scan(self) -> bool:
        return not (self.period or self.omitted) and bool(self.steps[-1].scan)


def close_layers(steps: list[Step], most: int, keep: Step | None) -> list[Step]:
    """The steps, with each layer's as one.

    A layer stays open if it has more than `most` operations, or holds something to be seen: the
    step to `keep`, a named value, or one that is used outside.
    """
    users, operations = users_of(steps), {step.node: step for step in steps if step.call}
    hidden: set[Step] = set()

    def may_hide(x: Step, inside: list[Step]) -> bool:
        return not (x.name or x.is_output or x is keep) and set(inside).issuperset(users[x])

    for step in reversed(steps):  # so the outermost of nested layers comes first
        layer = step.node.layer
        if not isinstance(layer, Layer) or step in hidden:
            continue
        nodes = ancestors([step.node], newer_than=layer.start)
        inside = [operations[x] for x in nodes if x in operations and x.number > layer.start]
        if len(inside) > most or not all(may_hide(x, inside) for x in inside[:-1]):
            continue
        outside = dict.fromkeys(x for user in inside for x, _ in user.operands if x not in inside)
        older = [x for x in outside if not (x.call or x.is_data) and x.node.number < layer.start]
        step.held = [x for x in older if x.node not in layer.arguments]  # its own, and not given
        position = {node: k for k, node in enumerate(layer.arguments)}
        given = [x for x in outside if x not in step.held]
        args, step.operands = [], []
        for x in sorted(given, key=lambda x: position.get(x.node, len(position))):
            if x.call and x.call.name == "stack" and x.call.args and may_hide(x, inside):
                hidden.add(x)  # it only gathers the layer's inputs
                args.append(x.call.args[0])
                step.operands += x.operands
            else:
                args.append(Argument(x.node, x.value))
                step.operands.append(Link(x))
        step.call = Call(layer.name, tuple(args), {}, layer.start)
        hidden.update(inside[:-1])

    shown = [step for step in steps if step not in hidden]
    users = users_of(shown)
    for step in shown:  # a parameter that is also seen outside keeps its own box
        step.operands += [Link(x) for x in step.held if users[x] or x.is_output or x is keep]
        step.held = [x for x in step.held if Link(x) not in step.operands]
    held = {x for step in shown for x in step.held}
    return [step for step in shown if step not in held]


def by_scans(steps: list[Step]) -> dict[Step, Group]:
    """A group for each step, except that the results of one scan share theirs."""
    shared: dict[object, Group] = defaultdict(lambda: Group([]))
    groups = {step: shared[step.scan or step] for step in steps}
    for step, group in groups.items():
        group.steps.append(step)
    return groups


def grouped(groups: dict[Step, Group], budget: int, keep: Step | None) -> dict[Step, Group]:
    """Each step's group, in at most `budget` groups. The step to `keep` and the ends stay."""
    steps = list(groups)
    held = {x for step in steps for x in step.held}
    if len(steps) + len(held) <= budget:
        return groups
    operations = [step for step in steps if step.call]
    users = users_of(steps)
    arguments = [step for step in steps if step.node.op and not step.call]  # of a drawn function
    arguments = arguments if len(arguments) <= budget // 2 else []
    kinds = [(step.call.name, step.value.shape) for step in operations if step.call]
    for repeats in loops(operations, kinds, lambda step: [x for x, _ in step.operands]):
        turn = {step: t for t, repeat in enumerate(repeats) for step in repeat}
        block = Group(list(turn), len(repeats[0]))
        leaves = dict.fromkeys(x for step in block.steps for x, _ in step.operands if not x.call)
        own = [x for x in leaves if len({turn.get(user) for user in users[x]}) == 1]
        own = [x for x in own if not x.is_output and x not in arguments]
        block.absorbed = tuple(own) if len(own) >= len(repeats) else ()  # not a lone first state
        groups.update(dict.fromkeys([*block.steps, *block.absorbed], block))

    outputs = [step for step in reversed(steps) if step.is_output]
    queue = list(dict.fromkeys(groups[x] for x in [keep or outputs[0], *outputs, *arguments]))
    for group in queue:  # breadth first, from the outputs
        for source in (groups[x] for step in group.steps for x, _ in step.operands):
            if len(queue) <= budget and source not in queue:
                queue.append(source)
    if len(queue) > budget:
        shown = set(queue[: budget - 1])
        rest = Group([step for step in steps if groups[step] not in shown], omitted=True)
        groups.update(dict.fromkeys(rest.steps, rest))
    return groups
