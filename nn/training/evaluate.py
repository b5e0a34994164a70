"""Running a model without training it."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from autograd import Tensor, no_grad, tree_map
from autograd._shared import leaves, next_number

from .. import losses
from ..checks.arguments import check_model
from ..checks.mistakes import check_broadcasts
from ..checks.samples import as_array, check_columns
from ..module import Module

Loss = Callable[[Any, Any], Tensor]
_ENTRYWISE = (losses.mse_loss, losses.quadratic_loss, losses.binary_cross_entropy_with_logits)
_NONE = frozenset[int]()  # always this one, so that `compile` knows it again
BATCH = 1024  # samples at a time


def predict(model: Module, X: ArrayLike) -> Any:
    """The outputs for a row of `X` each, computed in batches, without dropout or a graph.

    They are an array; or, if the model returns a tuple or a dict, one of arrays.

    >>> nn.predict(nn.Perceptron([2, 2], -3), [[0, 1], [1, 1]])
    array([0., 1.])
    """
    check_model(model, "samples")
    check_columns(getattr(model, "_columns", None), X, "X")
    X = as_array(X, "X")
    if X.ndim < 2:
        return tree_map(np.array, outputs_for(model, X))
    parts = []
    for start in range(0, max(len(X), 1), BATCH):
        x = X[start : start + BATCH]
        parts.append(tree_map(np.array, outputs_for(model, x)))
        if not has_rows(parts[-1], len(x)):
            raise ValueError(
                f"predict needs a row for each of {len(x)} samples in every output, but the model "
                f"returns {tree_map(np.shape, parts[-1])}. Call model(X) inside ag.no_grad()."
            )
    return concatenated(parts)


@no_grad()  # which has a context of its own, so not even Ctrl-C leaves dropout off
def outputs_for(model: Module, x: Any) -> Any:
    with evaluating(model):
        return model(x.copy())


@contextlib.contextmanager
def evaluating(model: Module) -> Iterator[None]:
    """Dropout is off in this thread, while the others go on as they were."""
    token = model._evaluating.set(_NONE)
    try:
        yield
    finally:
        model._evaluating.reset(token)


def has_rows(outputs: Any, n: int) -> bool:
    return {np.shape(x)[:1] for x in leaves(outputs)} == {(n,)}


def concatenated(parts: list[Any]) -> Any:
    return tree_map(lambda *each: np.concatenate(each), *parts) if parts[1:] else parts[0]


def loss_of(loss: Loss, outputs: Any, y: Any) -> Tensor:
    """With `nn`'s own losses, a single output takes a `y` that lacks its axis."""
    kind, shape = getattr(loss, "func", loss), getattr(outputs, "shape", None)  # func: a partial
    if kind is losses.quadratic_loss and shape == y.shape == (len(y),):  # these are samples
        return loss(outputs[:, None], y[:, None])
    if kind in losses.LOSSES:
        return loss(outputs, y[..., None] if kind in _ENTRYWISE and shape == (*y.shape, 1) else y)
    start = next_number()
    value = loss(outputs, y)
    if not isinstance(value, Tensor):
        raise TypeError(f"The loss must return a tensor, not {type(value).__name__}.")
    check_broadcasts(value, outputs, start, len(y))
    return value
