"""Running a model without training it: predictions, validation, and `fit`'s looks at the loss."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from autograd import Tensor, no_grad

from .advice import warn
from .data import Samples, as_array, batches
from .history import History
from .losses import (
    LOSSES,
    accuracy,
    binary_cross_entropy_with_logits,
    cross_entropy,
    mse_loss,
    nll_loss,
    quadratic_loss,
)
from .module import Module
from .stateless import functional_call
from .targets import warn_of_probabilities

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
    with _evaluating(model):
        if X.ndim < 2:
            return np.array(model(X.copy()))
        starts = range(0, max(len(X), 1), _BATCH)
        return np.concatenate([np.asarray(model(X[i : i + _BATCH].copy())) for i in starts])


@contextlib.contextmanager
def _evaluating(model: Module) -> Iterator[None]:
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


@no_grad()
def warn_if_squashed(model: Module, loss: Loss, outputs: Any, x: NDArray[Any]) -> None:
    """Find a last sigmoid, however it is spelt: no weights take its outputs out of [0, 1]."""

    def is_in_range(values: Any) -> bool:
        return not np.any((values < 0) | (values > 1))

    if loss not in (cross_entropy, binary_cross_entropy_with_logits) or outputs is None:
        return
    if is_in_range(outputs) and np.any(outputs):
        weights = model.state_dict().items()
        shifted = ({name: w + shift for name, w in weights} for shift in (2, -2))
        with _evaluating(model):
            if all(is_in_range(functional_call(model, params, x)) for params in shifted):
                warn_of_probabilities(loss.__name__, "logits")


@no_grad()
def warn_if_broadcasts(loss: Loss, seen: Any, y: NDArray[Any]) -> None:
    """For outputs of shape (n, 1) and a 1-D `y`: does the loss pair each with every target?

    Such a loss takes two outputs with three targets, and gives another value for a column of
    targets than for a vector.
    """
    if loss in LOSSES or y.ndim != 1 or np.shape(seen)[1:] != (1,):
        return
    outputs, targets = Tensor([[0.25], [0.625]]), np.array([y.min(), y.max(), y.max()])
    try:
        loss(outputs, targets)
        of_vector, of_column = (loss(outputs, t).item() for t in (targets[:2], targets[:2, None]))
    except Exception:  # it minds the shapes, as it should
        return
    if abs(of_vector - of_column) > 1e-6 * abs(of_column):
        warn(
            "The model's outputs have shape (n, 1) and y has shape (n,), so this loss broadcasts "
            "them to (n, n) and compares every output with every target. Pass y.reshape(-1, 1)."
        )


def is_far_above(ended: float, began: float) -> bool:
    return ended - began > 2 * abs(began) + 0.1  # the 0.1 spares a loss that only jitters near 0


@no_grad()
def warn_if_worse(
    model: Module, first: dict[str, Tensor], loss: Loss, samples: Samples, batch_size: int | None
) -> None:
    """Compare the model with its `first` weights, on all samples: one batch proves little."""

    def mean_loss(run: Callable[[Any], Any]) -> float:
        parts = batches(*samples, batch_size, "round_robin")
        return sum(float(loss_of(loss, run(x), y)) * len(x) for x, y in parts) / len(samples[0])

    began, ended = mean_loss(functools.partial(functional_call, model, first)), mean_loss(model)
    if is_far_above(ended, began):
        warn(
            f"The loss rose from {began:.3g} to {ended:.3g}, so training has diverged. Start again "
            "with a lower learning rate, or scale the features."
        )
