"""Operations that work out for themselves which entries of their operands are used."""

from typing import Any

import numpy as np

from ..core import Function, Node, Value
from ..ops.buffers import settled
from ..ops.table import Elementwise
from ..ops.unused import Masking, masked


class Combining(Masking):
    """It combines the entries that a sum would add, so that sum's rule moves its mask."""

    def __init__(self, forward: Function, vjp: Function, sum_vjp: Function, name: str) -> None:
        super().__init__(forward, vjp, name=name)
        self.sum_vjp = sum_vjp

    def pull_back_used(self, g: Value, used: Value, node: Node, i: int) -> Value:
        x, *settings = node.values
        used = self.sum_vjp(np.broadcast_to(settled(used), g.shape), node.out, x, *settings)
        harmless = np.where(used, x, 1)
        with np.errstate(all="ignore"):
            part = self.vjps[0](settled(g), node.out, harmless, *settings)
        return masked(x, np.where(used, part, 0), used)


class Choosing(Masking, Elementwise):
    """It gives one of its two operands, and drops `x` where `loses(x, y)`. Ties share evenly."""

    def __init__(self, ufunc: Any, loses: Function) -> None:
        def share(g: Value, x: Value, y: Value) -> Value:
            return np.where(loses(x, y), 0, np.where(x == y, g * 0.5, g))

        super().__init__(
            ufunc, lambda g, out, x, y: share(g, x, y), lambda g, out, x, y: share(g, y, x)
        )
        self.loses = loses

    def pull_back(self, g: Value, node: Node, i: int) -> Value:
        return self.pull_back_used(g, np.True_, node, i)

    def pull_back_used(self, g: Value, used: Value, node: Node, i: int) -> Value:
        x, y = node.values[i], node.values[1 - i]
        chosen = ~self.loses(x, y)
        used = chosen if used is np.True_ else settled(used) & chosen
        return masked(x, super().pull_back(settled(g), node, i), used)
