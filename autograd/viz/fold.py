"""Shortening a big graph: repeats fold into blocks, and what is still too much is left out."""

from dataclasses import dataclass

import numpy as np

from .steps import Step, users_of

LONGEST_PERIOD, FEWEST_REPEATS = 128, 3


@dataclass(eq=False, slots=True)
class Group:
    """The steps that share one box: a single step, a block of repeats, or those left out."""

    steps: list[Step]  # for a block, its operations alone
    period: int = 0
    absorbed: tuple[Step, ...] = ()  # the leaves that belong to single repeats
    omitted: bool = False


def grouped(steps: list[Step], budget: int, keep: Step | None) -> dict[Step, Group]:
    """Each step's group, in at most `budget` groups. The step to `keep` is not left out."""
    groups = {step: Group([step]) for step in steps}
    held = {x for step in steps for x in step.held}
    if len(steps) + len(held) <= budget:
        return groups
    operations = [step for step in steps if step.call]
    users = users_of(steps)
    for start, end, period in _repeats(operations):
        block = Group(_whole_repeats(operations[start:end], period), period)
        count = len(block.steps) // period
        turn = {step: i // period for i, step in enumerate(block.steps)}
        leaves = dict.fromkeys(x for step in block.steps for x, _ in step.operands if not x.call)
        own = [x for x in leaves if len({turn.get(user) for user in users[x]}) == 1]
        own = [x for x in own if not x.is_output]
        block.absorbed = tuple(own) if len(own) >= count else ()  # a lone first state keeps its box
        groups.update(dict.fromkeys([*block.steps, *block.absorbed], block))

    outputs = [step for step in reversed(steps) if step.is_output]
    nearest = dict.fromkeys(groups[step] for step in [keep or outputs[0], *outputs])
    queue = list(nearest)
    for group in queue:  # breadth first, from the outputs
        for source in (groups[x] for step in group.steps for x, _ in step.operands):
            if source not in nearest and len(queue) <= budget:
                nearest[source] = None
                queue.append(source)
    if len(queue) > budget:
        shown = set(queue[: budget - 1])
        rest = Group([step for step in steps if groups[step] not in shown], omitted=True)
        groups.update(dict.fromkeys(rest.steps, rest))
    return groups


def _whole_repeats(stretch: list[Step], period: int) -> list[Step]:
    """Cut the repeats apart where the fewest values pass: there the user's loop begins again."""

    def cost(offset: int) -> tuple[int, int]:
        before = set(stretch[offset : offset + period])
        after = stretch[offset + period : offset + 2 * period]
        passing = {x for step in after for x, _ in step.operands if x in before}
        return len(passing), -((len(stretch) - offset) // period)

    offset = min(range(period), key=cost)
    return stretch[offset : len(stretch) - (len(stretch) - offset) % period]


def _repeats(operations: list[Step]) -> list[tuple[int, int, int]]:
    """(start, end, period) of the stretches that repeat their operations and shapes."""
    codes: dict[object, int] = {}
    kinds = [(step.call.name, step.value.shape) for step in operations if step.call]
    tokens = np.array([codes.setdefault(kind, len(codes)) for kind in kinds])
    found = []
    for period in range(1, min(LONGEST_PERIOD, len(tokens) // FEWEST_REPEATS) + 1):
        same = np.r_[False, tokens[period:] == tokens[:-period], False]
        starts, ends = np.flatnonzero(np.diff(same)).reshape(-1, 2).T
        enough = ends - starts >= period * (FEWEST_REPEATS - 1)
        for start, end in zip(starts[enough].tolist(), ends[enough].tolist(), strict=True):
            found.append((start, end + period, period))
    chosen, free = [], np.ones(len(tokens), bool)
    for start, end, period in sorted(found, key=lambda r: (r[0] - r[1], r[2])):
        # Two loops in a row can both lay claim to a few operations between them.
        left = np.flatnonzero(free[start:end]) + start
        if len(left) >= period * FEWEST_REPEATS and left[-1] - left[0] < len(left):
            free[left] = False
            chosen.append((int(left[0]), int(left[-1]) + 1, period))
    return chosen
