"""A layer as one step, which holds its parameters."""

from ..ops.calls import Argument, Call, Layer
from .steps import Link, Step, users_of


def close_layers(steps: list[Step], most: int, keep: Step | None) -> list[Step]:
    """The steps, with each layer's as one.

    A layer stays open if it has more than `most` operations, or holds something to be seen: the
    step to `keep`, a named value, or one that is used outside.
    """
    users = users_of(steps)
    hidden: set[Step] = set()

    def may_hide(x: Step, inside: set[Step]) -> bool:
        return not (x.name or x.is_output or x is keep) and inside.issuperset(users[x])

    for step in reversed(steps):  # so the outermost of nested layers comes first
        layer = step.node.layer
        if layer is None or step in hidden:
            continue
        inside = _inside(step, layer)
        if len(inside) > most or not all(may_hide(x, inside) for x in inside - {step}):
            continue
        in_order = sorted(inside, key=lambda x: x.node.number)
        sources = dict.fromkeys(link.source for x in in_order for link in x.operands)
        outside = [x for x in sources if x not in inside]
        older = [x for x in outside if not x.call and x.node.number < layer.start]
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
        hidden |= inside - {step}

    shown = [step for step in steps if step not in hidden]
    users = users_of(shown)
    for step in shown:  # a parameter that is also seen outside keeps its own box
        step.operands += [Link(x) for x in step.held if users[x] or x.is_output or x is keep]
        step.held = [x for x in step.held if Link(x) not in step.operands]
    held = {x for step in shown for x in step.held}
    return [step for step in shown if step not in held]


def _inside(result: Step, layer: Layer) -> set[Step]:
    inside, stack = {result}, [result]
    while stack:
        for x, _ in stack.pop().operands:
            if x.call and x.node.number > layer.start and x not in inside:
                inside.add(x)
                stack.append(x)
    return inside
