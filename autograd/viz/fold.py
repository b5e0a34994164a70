"""Shortening a big graph: repeats fold into blocks, and what is still too much is left out."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from .steps import Step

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
    if len(steps) <= budget:
        return groups
    operations = [step for step in steps if step.call]
    users = defaultdict(list)
    for step in operations:
        for operand, _ in step.operands:
            users[operand].append(step)
    for start, period, count in _repeats(operations):
        block = Group(operations[start : start + period * count], period)
        turn = {step: i // period for i, step in enumerate(block.steps)}
        leaves = dict.fromkeys(x for step in block.steps for x, _ in step.operands if not x.call)
        own = [x for x in leaves if len({turn.get(user) for user in users[x]}) == 1]
        block.absorbed = tuple(own) if len(own) >= count else ()  # a lone first state keeps its box
        groups.update(dict.fromkeys([*block.steps, *block.absorbed], block))

    nearest = dict.fromkeys([groups[steps[-1]], groups[keep or steps[-1]]])
    queue = list(nearest)
    for group in queue:  # breadth first, from the output
        for source in (groups[x] for step in group.steps for x, _ in step.operands):
            if source not in nearest and len(queue) <= budget:
                nearest[source] = None
                queue.append(source)
    if len(queue) > budget:
        shown = set(queue[: budget - 1])
        rest = Group([step for step in steps if groups[step] not in shown], omitted=True)
        groups.update(dict.fromkeys(rest.steps, rest))
    return groups


def _repeats(operations: list[Step]) -> list[tuple[int, int, int]]:
    """(start, period, count) of the stretches that repeat their operations and shapes."""
    codes: dict[object, int] = {}
    kinds = [(step.call.name, step.value.shape) for step in operations if step.call]
    tokens = np.array([codes.setdefault(kind, len(codes)) for kind in kinds])
    found = []
    for period in range(1, min(LONGEST_PERIOD, len(tokens) // FEWEST_REPEATS) + 1):
        same = np.r_[False, tokens[period:] == tokens[:-period], False]
        starts, ends = np.flatnonzero(np.diff(same)).reshape(-1, 2).T
        enough = ends - starts >= period * (FEWEST_REPEATS - 1)
        for start, end in zip(starts[enough].tolist(), ends[enough].tolist(), strict=True):
            found.append((start, period, (end - start) // period + 1))
    chosen, free = [], np.ones(len(tokens), bool)
    for start, period, count in sorted(found, key=lambda r: (-r[1] * r[2], r[1])):
        if free[start : start + period * count].all():
            free[start : start + period * count] = False
            chosen.append((start, period, count))
    return chosen
