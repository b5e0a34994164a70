"""The training loop, and running a model without training it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

import autograd as ag

from . import losses
from .activations import ACTIVATIONS
from .checks.arguments import check_training
from .checks.once import without_repeats
from .checks.samples import Samples, as_array, checked_sets
from .data import Seed, batches
from .layers import RNN, Dropout, Linear, Perceptron
from .module import Module
from .networks import MLP, Sequential
from .optim import SGD, Adam
from .state.contents import find
from .training.diagnosis import warn_if_broadcasts, warn_if_worse
from .training.evaluate import evaluating
from .training.history import History
from .training.progress import progress_bar
from .training.run import Run

Loss = Callable[[Any, Any], ag.Tensor]
_OWN_LAYERS = (MLP, Sequential, RNN, Linear, Dropout, Perceptron)
_ENTRYWISE = (losses.mse_loss, losses.quadratic_loss, losses.binary_cross_entropy_with_logits)
_BATCH = 1024  # samples at a time, outside training


class Stepper(Protocol):
    """What `fit` needs of an optimizer. A schedule also sets its `lr`."""

    def step(self) -> object: ...
    def zero_grad(self) -> object: ...


@without_repeats
def fit(
    model: Module,
    X: ArrayLike,
    y: ArrayLike,
    *,
    loss: Loss,
    optimizer: Stepper,
    epochs: int,
    batch_size: int | None = 32,
    order: str = "shuffle",
    validation: tuple[ArrayLike, ArrayLike] | None = None,
    rng: Seed = None,
    progress: bool = True,
    schedule: str | Callable[[int], float] | None = None,
    patience: int | None = None,
    compile: bool | Literal["native"] | None = None,
    callback: Callable[[int, Any, History], object] | None = None,
) -> History:
    """Train `model` in place, and leave it in `eval()` mode.

    `batch_size=None` is the full batch. `schedule` is "cosine", or a function from the epoch
    (from 0) to its learning rate. With `patience`, training stops after that many epochs without a
    lower validation loss, and the model gets its best weights back. The step is compiled if it
    holds only `nn`'s own parts, unless `compile` says otherwise. `callback(epoch, model, history)`
    runs after each epoch, and stops the training with a true result.

    >>> X, y = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), [0, 1, 1, 0]
    >>> model = nn.MLP([2, 8, 2], rng=0)
    >>> optimizer = nn.Adam(model.parameters(), lr=0.05)
    >>> history = nn.fit(model, X, y, loss=nn.cross_entropy, optimizer=optimizer, epochs=50, rng=0)
    >>> nn.accuracy(model(X), y)
    1.0
    """
    check_training(loss, optimizer, callback, compile)
    (X, y), held_out = checked_sets(X, y, validation)
    run = Run(model, optimizer, epochs, schedule, patience, is_validated=bool(held_out))
    step = _training_step(model, loss, optimizer, compile, [(X, y), *filter(None, [held_out])])
    rng = np.random.default_rng(rng)

    with run, progress_bar(epochs, len(X), batch_size, progress) as bar, np.errstate(all="ignore"):
        for epoch in range(epochs):
            run.begin_epoch(epoch)
            model.train()
            for x, target in batches(X, y, batch_size, order, rng):
                run.add_batch(step(x, target).item(), len(x))
                bar.update()
            model.eval()
            run.end_epoch()
            if held_out:
                _validate(model, loss, held_out, run.history)
            run.keep_if_best()
            bar.set_postfix_str(run.history._latest(), refresh=False)
            if (callback and callback(epoch, model, run.history)) or run.is_out_of_patience():
                break

    in_order = functools.partial(batches, X, y, batch_size, "round_robin")
    warn_if_worse(run, lambda x, y: _loss_of(loss, model(x), y), in_order)
    return run.history


def _training_step(
    model: Module, loss: Loss, optimizer: Stepper, compile: Any, sets: list[Samples]
) -> Callable[[Any, Any], ag.Tensor]:
    unchecked = [] if loss in losses.LOSSES else [sets[0][1]]

    def step(x: Any, y: Any) -> ag.Tensor:
        outputs = model(x)
        value = _loss_of(loss, outputs, y)
        if unchecked:
            warn_if_broadcasts(loss, np.shape(outputs), unchecked.pop())
        value.backward()
        optimizer.step()
        optimizer.zero_grad()
        return value

    if loss in losses.LOSSES and _is_own(model):
        for X, y in sets:  # meet a wrong shape or label now, and not with the model half trained
            if X.ndim < 2:
                raise ValueError(f"X has shape {X.shape}. For one feature, pass X.reshape(-1, 1).")
            _loss_of(loss, np.zeros((len(X), *predict(model, X[:2]).shape[1:]), np.float32), y)
        if compile is None:
            compile = type(optimizer) in (SGD, Adam)
    return ag.compile(step, native=compile == "native") if compile else step


def _is_own(model: Module) -> bool:
    """Is it made of `nn`'s layers and activations alone? Those are known to compile."""
    parts = [part for _, part in find(model, Callable)]
    return all(type(x) in _OWN_LAYERS or any(x is f for f in ACTIVATIONS.values()) for x in parts)


def _loss_of(loss: Loss, outputs: Any, y: Any) -> ag.Tensor:
    """With `nn`'s own losses, a single output takes a `y` that lacks its axis."""
    kind, shape = getattr(loss, "func", loss), getattr(outputs, "shape", None)  # func: a partial
    if kind is losses.quadratic_loss and shape == y.shape == (len(y),):  # these are samples
        return loss(outputs[:, None], y[:, None])
    return loss(outputs, y[..., None] if kind in _ENTRYWISE and shape == (*y.shape, 1) else y)


@ag.no_grad()
def _validate(model: Module, loss: Loss, samples: Samples, history: History) -> None:
    y = samples[1]
    outputs: Any = np.concatenate([model(x) for x, _ in batches(*samples, _BATCH, "round_robin")])
    history.val_loss.append(_loss_of(loss, outputs, y).item())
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


def predict(model: Module, X: ArrayLike) -> NDArray[Any]:
    """The outputs for a row of `X` each, computed in batches, without dropout or a graph.

    >>> nn.predict(nn.Perceptron([-2, -2], 3), [[0, 1], [1, 1]])
    array([1., 0.])
    """
    if not isinstance(model, Module):
        raise TypeError(f"Give the model and then the samples, not a {type(model).__name__} first.")
    X = as_array(X, "X")
    parts = [X[i : i + _BATCH] for i in range(0, max(len(X), 1), _BATCH)] if X.ndim > 1 else [X]
    with evaluating(model):
        outputs = ag.no_grad().run(lambda: [np.array(model(part.copy())) for part in parts])
    return np.concatenate(outputs) if X.ndim > 1 else outputs[0]  # type: ignore[no-any-return]
