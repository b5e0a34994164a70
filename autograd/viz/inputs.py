"""One box for each of the user's plain arrays, however often it is used or a layer converts it."""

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
    merged = {}
    for step in steps:
        step.is_data = isinstance(step.node.layer, Origin)
        if (step.is_data or step.node.owner) and not (step.tracked or step.is_output):
            equal = known.find(step.value)
            first = next((x for x in equal if _origin(x) is _origin(step)), None)
            if first:
                first.is_data = True
                merged[step.node] = first
                first.nodes = [*first.nodes, step.node]
            else:
                known.add(step.value, step)
    return merged


def _origin(step: Step) -> object:
    """A weak reference to the user's array or tensor."""
    return step.node.layer.reference if step.node.layer else step.node.owner


def _plain_inputs(steps: list[Step], known: ByValue[Step]) -> dict[int, Step]:
    """By its id, the step of each plain operand that is not simply written into a formula."""
    found: dict[int, Step] = {}
    uses = Counter[Step]()
    for step in steps:
        for x in _arrays(step):
            if id(x) not in found:
                if not known.find(x):
                    node = Node(number=step.node.number, name="array")
                    known.add(x, Step(node, x, False, node.name, is_data=True))
                equal = known.find(x)
                older = [other for other in equal if other.node.number < step.node.number]
                found[id(x)] = older[-1] if older else equal[0]
            uses[found[id(x)]] += 1
    layers = [(x.node.layer.start, x.node.number) for x in steps if type(x.node.layer) is Layer]

    def needs_a_box(step: Step) -> bool:
        is_written_out = not term(step.value).text.startswith("array")
        if step.node.owner or uses[step] > 1 or not is_written_out:
            return True
        return any(start < step.node.number <= end for start, end in layers)  # which hides it

    boxed = set(filter(needs_a_box, uses))
    return {key: step for key, step in found.items() if step in boxed}


def _arrays(step: Step) -> list[Value]:
    """Its plain operands. A mask is left out, as it was most likely computed from a tensor."""
    given = leaves((step.call.args, step.call.kwargs), is_atom) if step.call else []
    return [x for x in given if type(x) is np.ndarray and x.ndim and x.dtype.kind in "fciu"]
