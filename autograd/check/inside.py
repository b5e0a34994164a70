"""The operations behind a result, with those inside a scan or a checkpoint brought to light."""

from typing import Any, Self

from ..core import Function, Node, ancestors
from ..mode import using
from ..ndarray.saving import node_of
from ..tensor import Tensor
from ..transforms.compound import Compound, pick


class _Unfolding:
    """A watcher that does nothing. For its sake, those two record each of their operations."""

    def forward(self, *_: Any) -> None: ...
    def backward(self, *_: Any) -> None: ...
    def in_step(self, t: int) -> Self:
        return self


def unfolded(y: Tensor, compute: Function) -> Tensor:
    """`y`, computed again if its graph has anything to unfold."""
    is_folded = any(node.op is pick for node in ancestors([node_of(y)]))
    return using(watcher=_Unfolding()).run(compute) if is_folded else y


def can_run_alone(node: Node) -> bool:
    return not (isinstance(node.op, Compound) or node.op is pick)
