"""Whole trees of tensors and arrays: out of the graph, or as one vector."""

import itertools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ..core import Value
from ..ops.foreign import is_sparse
from ..ops.operands import as_operand, cast
from ..tensor import Tensor
from ..tree import leaves, rebuild, tree_map

T = TypeVar("T")


def stop_gradient(x: T) -> T:
    """The same values outside the graph, for a tensor, a plain array or a tree of them.

    >>> ag.grad(lambda x: x * ag.stop_gradient(x))(3.0)
    array(3.)
    """
    return tree_map(_detached, x)  # type: ignore[no-any-return]


def _detached(x: Any) -> Any:
    return x.detach() if isinstance(x, Tensor) or (is_sparse(x) and hasattr(x, "detach")) else x


def flatten(tree: Any) -> tuple[Any, Callable[[Any], Any]]:
    """All the numbers of a tree as one vector, and the way back. Both can be differentiated.

    >>> vector, unflatten = ag.flatten({"w": np.array([1.0, 2.0]), "b": 3.0})
    >>> vector
    array([1., 2., 3.])
    >>> unflatten(2 * vector)
    {'w': array([2., 4.]), 'b': array(6.)}
    """
    parts = [as_operand(float(x) if type(x) is int else x) for x in leaves(tree)]
    vector = np.concatenate([x.reshape(-1) for x in parts] or [np.zeros(0)])
    # The way back keeps these, and none of the tree's arrays or graphs.
    skeleton = tree_map(lambda _: 0, tree)
    shapes, dtypes = [x.shape for x in parts], [x.dtype for x in parts]
    ends = [0, *itertools.accumulate(x.size for x in parts)]

    def leaf(vector: Value, i: int) -> Value:
        x = vector[ends[i] : ends[i + 1]].reshape(shapes[i])
        if len(set(dtypes)) > 1:  # joining them has promoted some
            x = cast(x if dtypes[i].kind == "c" else x.real, dtypes[i])
        return x.copy()

    def unflatten(vector: Any) -> Any:
        vector = as_operand(vector)
        if vector.shape != (ends[-1],):
            raise ValueError(
                f"This tree holds {ends[-1]} numbers, but the vector has shape {vector.shape}. "
                f"Give one of shape ({ends[-1]},)."
            )
        return rebuild(skeleton, [leaf(vector, i) for i in range(len(shapes))])

    return vector, unflatten
