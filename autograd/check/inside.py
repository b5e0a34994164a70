"""The operations behind a result, with those inside a scan or a checkpoint brought to light."""

from collections.abc import Iterable, Iterator

from ..core import Node, ancestors
from ..tensor import wrap
from ..transforms.checkpoint import Checkpoint
from ..transforms.compound import Compound, pick


def operations(ends: Iterable[Node], most_steps: int | None = None) -> Iterator[Node]:
    """Their nodes, oldest first. Of each scan, those of at most so many steps."""
    for node in ancestors(ends):
        if hasattr(node.op, "ends_of_step"):
            for count in range(node.op.length)[:most_steps]:
                yield from operations(node.op.ends_of_step(node, count), most_steps)
        elif isinstance(node.op, Checkpoint):
            results = node.op.recipe(*[wrap(value, Node(), True) for value in node.values])
            yield from operations([y._node for y in results], most_steps)
        elif not (isinstance(node.op, Compound) or node.op is pick):  # neither can run alone
            yield node
