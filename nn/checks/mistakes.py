"""Mistakes in a model or a training loop that would raise no error."""

from typing import Any

import numpy as np

from autograd import Tensor
from autograd._shared import FORGOTTEN, ancestors, leaves, node_of, spend, warn

_NO_GRADIENT = (
    "step() changed nothing, since no parameter has a gradient. Call zero_grad(), "
    "loss.backward() and step() in that order, with the model's own parameters."
)


def checked_gradients(optimizer: Any, params: list[Tensor]) -> list[Any]:
    """The gradient of each parameter, or None. An optimizer warns only of its first slip."""
    gradients = [p.grad for p in params]
    stale = [spend(p, g) for p, g in zip(params, gradients, strict=True) if g is not None]
    if (any(stale) or not stale) and not optimizer._has_warned:
        optimizer._has_warned = True
        warn(FORGOTTEN if stale else _NO_GRADIENT)
    return gradients


def check_update(optimizer: Any, new: Any, state: dict[str, Any], kept: dict[str, Tensor]) -> None:
    name = type(optimizer).__name__
    if new is None:
        raise TypeError(f"{name}.update returned None. Return the parameter's new values.")
    for key, x in state.items():
        if key not in kept or np.shape(x) != kept[key].shape:
            raise ValueError(
                f"{name}.update sets state.{key} to shape {np.shape(x)}. Have {name}.start give "
                f"{key!r} a first value of that shape, such as np.zeros_like(p)."
            )


def check_broadcasts(loss: Tensor, outputs: Any, start: int, n: int) -> None:
    """Has the loss, since that node, paired each of `n` outputs with each of `n` targets?"""
    column, vector = (n, 1), (n,)
    if n == 1 or not any(getattr(x, "shape", None) in (column, vector) for x in leaves(outputs)):
        return
    for node in ancestors([node_of(loss)], start):
        if node.number > start and np.shape(node.out) == (n, n):
            shapes = [getattr(x, "shape", None) for x in node.values]
            fixed = [shape for i, shape in enumerate(shapes) if i not in node.edges]
            if column in shapes and vector in shapes and (column in fixed or vector in fixed):
                raise ValueError(
                    f"This loss broadcasts {column} against {vector}, and so compares every output "
                    "with every target. Give both one shape, as y.reshape(outputs.shape) does. If "
                    "you mean all pairs, write the vector as a row: y[None, :]."
                )
