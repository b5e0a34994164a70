"""Running a model without training it: predictions and validation."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from autograd import Tensor, no_grad

from .. import losses
from ..checks.arguments import check_model
from ..checks.samples import as_array
from ..data import batches
from ..module import Module
from .history import History

Loss = Callable[[Any, Any], Tensor]
_ENTRYWISE = (losses.mse_loss, losses.quadratic_loss, losses.binary_cross_entropy_with_logits)
_BATCH = 1024  # samples at a time


def predict(model: Module, X: ArrayLike) -> NDArray[Any]:
    """The outputs for a row of `X` each, computed in batches, without dropout or a graph."""
    check_model(model, "samples")
    X = as_array(X, "X")
    parts = [X[i : i + _BATCH] for i in range(0, max(len(X), 1), _BATCH)] if X.ndim > 1 else [X]
    with evaluating(model):
        outputs = no_grad().run(lambda: [np.array(model(part.copy())) for part in parts])
    return np.concatenate(outputs) if X.ndim > 1 else outputs[0]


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
    kind, shape = getattr(loss, "func", loss), getattr(outputs, "shape", None)  # func: a partial
    if kind is losses.quadratic_loss and shape == y.shape == (len(y),):  # these are samples
        return loss(outputs[:, None], y[:, None])
    return loss(outputs, y[..., None] if kind in _ENTRYWISE and shape == (*y.shape, 1) else y)


@no_grad()
def validate(model: Module, loss: Loss, X: Any, y: Any, history: History) -> None:
    outputs: Any = np.concatenate([model(x) for x, _ in batches(X, y, _BATCH, "round_robin")])
    history.val_loss.append(loss_of(loss, outputs, y).item())
    if _has_classes(loss, outputs, y):
        history.val_accuracy.append(losses.accuracy(outputs, y, threshold=0))


def _has_classes(loss: Loss, outputs: Any, y: Any) -> bool:
    if outputs.shape[1:] in ((), (1,)):
        return loss is losses.binary_cross_entropy_with_logits and bool(np.isin(y, (0, 1)).all())
    if y.shape == outputs.shape:
        one_hot = np.isin(y, (0, 1)).all() and (y.sum(-1) == 1).all()
        return loss in (losses.cross_entropy, losses.nll_loss) or bool(one_hot)
    one_each = y.shape in (outputs.shape[:-1], (*outputs.shape[:-1], 1))
    return one_each and bool(np.isin(y, range(outputs.shape[-1])).all())
