"""When a gradient that was computed without masks is the one that the masks would have given.

The way back first treats an unused entry as a gradient of 0, which is several times as fast. That
goes wrong only where the 0 meets an infinite slope. Inside the loop, this shows as a NaN. Behind
the loop it is yet to come, so what matters is whether a slope there could be infinite.
"""

import enum

import numpy as np

from ..core import Node, Value
from ..ops.table import NUMPY
from ..ops.unused import Moving
from ..rules.elementwise import power, relu, sigmoid
from ..tensor import Tensor

FARTHEST = 200  # nodes to look at, behind one operand
_GENTLE = {relu, sigmoid} | {
    NUMPY[f]
    for f in (
        *(np.add, np.subtract, np.multiply, np.divide, np.negative, np.matmul, np.square),
        *(np.exp, np.expm1, np.log, np.log1p, np.logaddexp, np.tanh, np.sin, np.cos),
        *(np.absolute, np.maximum, np.minimum),
    )
}


class Slopes(enum.IntEnum):
    NONE = 0  # entries were only moved and added up
    GENTLE = 1  # a finite result has finite slopes
    STEEP = 2  # as that of `np.sqrt` is at 0


def slopes_behind(x: Value) -> Slopes:
    nodes = [x._node] if isinstance(x, Tensor) and x._tracked else []
    seen, steepest = set(nodes), Slopes.NONE
    for node in nodes:  # which grows meanwhile
        steepest = max(steepest, _slopes(node))
        if steepest is Slopes.STEEP or len(nodes) > FARTHEST:
            return Slopes.STEEP
        parents = {node.inputs[i] for i in node.edges} - seen
        seen |= parents
        nodes += parents
    return steepest


def _slopes(node: Node) -> Slopes:
    if node.op is None or isinstance(node.op, Moving):
        return Slopes.NONE
    is_polynomial = node.op is power and type(node.values[1]) is int and node.values[1] > 0
    return Slopes.GENTLE if is_polynomial or node.op in _GENTLE else Slopes.STEEP


def needs_masks(g: Value, operand: Value, slopes: Slopes) -> bool:
    """Might the plain array `g`, the gradient of `operand`, be wrong for the lack of masks?"""
    if np.count_nonzero(g != g):
        return True
    if slopes is Slopes.NONE or np.count_nonzero(g != 0) == g.size:
        return False
    return slopes is Slopes.STEEP or not np.isfinite(operand).all()
