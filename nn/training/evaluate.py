"""Running a model without training it: predictions and validation."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from autograd import Tensor, no_grad

from ..data import Samples, as_array, batches
from ..losses import (
    accuracy,
    binary_cross_entropy_with_logits,
    cross_entropy,
    mse_loss,
    nll_loss,
    quadratic_loss,
)
from ..module import Module
from .history import History

Loss = Callable[[Any, Any], Tensor]
_BATCH = 1024


def predict(model: Module, X: ArrayLike) -> NDArray[Any]:
    """The outputs for a row of `X` each, computed in batches, without dropout or a graph.

    >>> nn.predict(nn.Perceptron([-2, -2], 3), [[0, 1], [1, 1]])
    array([1., 0.])
    """
    if not isinstance(model, Module):
        raise TypeError(f"Give the model and then the samples, not a {type(model).__name__} first.")
    return _predictions(model, as_array(X, "X"))


@no_grad()
def _predictions(model: Module, X: NDArray[Any]) -> NDArray[Any]:
    with evaluating(model):
        if X.ndim < 2:
            return np.array(model(X.copy()))
        starts = range(0, max(len(X), 1), _BATCH)
        return np.concatenate([np.asarray(model(X[i : i + _BATCH].copy())) for i in starts])


@contextlib.contextmanager
def evaluating(model: Module) -> Iterator[None]:
    modes = [(module, module.training) for module in model._modules()]
    try:
        model.eval()
        yield
    finally:
        for module, mode in modes:
            module.training = mode


def loss_of(loss: Loss, outputs: Any, y: Any) -> Tensor:
    """With `nn`'s own losses, a single output takes a `y` that lacks its axis."""
    is_column = getattr(outputs, "shape", None) == (*y.shape, 1)
    entrywise = (mse_loss, quadratic_loss, binary_cross_entropy_with_logits)
    if is_column and getattr(loss, "func", loss) in entrywise:  # `func`: functools.partial
        y = y[..., None]
    return loss(outputs, y)


@no_grad()
def try_targets(model: Module, loss: Loss, sets: list[Samples]) -> None:
    """Meet a wrong shape or label now, and not with the model half trained."""
    for X, y in sets:
        if X.ndim < 2:
            raise ValueError(f"X has shape {X.shape}. For one feature, pass X.reshape(-1, 1).")
        outputs = predict(model, X[:2]).shape[1:]
        loss_of(loss, np.zeros((len(X), *outputs), np.float32), y)


@no_grad()
def validate(model: Module, loss: Loss, samples: Samples, history: History) -> None:
    y = samples[1]
    outputs: Any = np.concatenate([model(x) for x, _ in batches(*samples, _BATCH, "round_robin")])
    history.val_loss.append(loss_of(loss, outputs, y).item())
    if _has_classes(loss, outputs, y):
        history.val_accuracy.append(accuracy(outputs, y, threshold=0))


def _has_classes(loss: Loss, outputs: Any, y: Any) -> bool:
    if outputs.shape[1:] in ((), (1,)):
        return loss is binary_cross_entropy_with_logits and bool(np.isin(y, (0, 1)).all())
    if y.shape == outputs.shape:
        one_hot = np.isin(y, (0, 1)).all() and (y.sum(-1) == 1).all()
        return loss in (cross_entropy, nll_loss) or bool(one_hot)
    one_each = y.shape in (outputs.shape[:-1], (*outputs.shape[:-1], 1))
    return one_each and bool(np.isin(y, range(outputs.shape[-1])).all())
