"""One box for each of the user's plain arrays, however often it is used or a layer converts it."""

import bisect
import math
from collections import Counter
from typing import Any

import numpy as np

from ..core import Node, Value
from ..ops.calls import Argument, Layer, Origin
from ..tree import is_atom, leaves, tree_map
from .arrays import ByValue
from .formula import term
from .steps import Link, Step


def with_inputs(steps: list[Step]) -> list[Step]:
    """The steps, with the copies of an array as one step, which all its users are linked to."""
    known = ByValue[Step]()
    merged = _merged_copies(steps, known)
    inputs = _plain_inputs(steps, known)

    def substitute(x: Any) -> Any:
        source = merged.get(x.node) if isinstance(x, Argument) else inputs.get(id(x))
        return Argument(source.node, source.value) if source else x

    for step in steps:
        if step.call:
            step.operands = [Link(merged.get(x.node, x), edges) for x, edges in step.operands]
            step.operands += [Link(inputs[id(x)]) for x in _arrays(step) if id(x) in inputs]
            args, kwargs = tree_map(substitute, (step.call.args, step.call.kwargs), is_leaf=is_atom)
            step.call = step.call._replace(args=args, kwargs=kwargs)
    kept = dict.fromkeys([*(x for x in steps if x.node not in merged), *inputs.values()])
    return sorted(kept, key=lambda step: (step.node.number, bool(step.call)))


def _merged_copies(steps: list[Step], known: ByValue[Step]) -> dict[Node, Step]:
    """For each tensor that a layer or a loss has made of some data, the first that was made."""
    merged: dict[Node, Step] = {}
    firsts: dict[tuple[int, int], Step] = {}
    for step in steps:
        step.is_data = isinstance(step.node.layer, Origin)
        if (step.is_data or step.node.owner) and not (step.tracked or step.is_output):
            origin = step.node.layer.reference if step.is_data else step.node.owner
            equal = known[step.value]
            first = firsts.setdefault((id(equal), id(origin)), step)
            if first is step:
                equal.append(step)
            else:
                merged[step.node], first.is_data = first, True
                first.copies += (step.node,)
    return merged


def _plain_inputs(steps: list[Step], known: ByValue[Step]) -> dict[int, Step]:
    """By its id, the step of each plain operand that is not simply written into a formula."""
    found: dict[int, Step] = {}
    uses = Counter[Step]()
    layer_start = math.inf  # of the layer that we are in, going back
    for step in reversed(steps):
        if isinstance(step.node.layer, Layer):
            layer_start = min(layer_start, step.node.layer.start)
        for x in _arrays(step):
            if id(x) not in found:
                found[id(x)] = _nearest(known[x], x, step)
            # A closed layer hides its formulas, so there one use is enough for a box.
            uses[found[id(x)]] += 2 if step.node.number > layer_start else 1
            if not found[id(x)].node.owner:
                found[id(x)].node.number = step.node.number  # it stands before its first use

    def needs_a_box(step: Step) -> bool:
        is_written_out = not term(step.value).text.startswith("array")
        return bool(step.node.owner) or uses[step] > 1 or not is_written_out

    boxed = set(filter(needs_a_box, uses))
    return {key: step for key, step in found.items() if step in boxed}


def _nearest(equal: list[Step], x: Value, user: Step) -> Step:
    """Among the equal arrays, the last that came before `user`. The first use makes a step."""
    if not equal:
        equal.append(Step(Node(name="array"), x, False, "array", is_data=True))
    before = bisect.bisect(equal, user.node.number, key=lambda step: step.node.number)
    return equal[max(before - 1, 0)]


def _arrays(step: Step) -> list[Value]:
    """Its plain operands. A mask is left out, as it was most likely computed from a tensor."""
    given = leaves((step.call.args, step.call.kwargs), is_atom) if step.call else []
    return [x for x in given if type(x) is np.ndarray and x.ndim and x.dtype.kind in "fciu"]
