"""The training loop."""

from __future__ import annotations

import math
import sys
import warnings
from collections.abc import Callable
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike

import autograd as ag

from .activations import ACTIVATIONS
from .checks.advice import warning_once
from .checks.arguments import positive
from .data import Seed, batches, checked_samples, checked_sets
from .layers import RNN, Dropout, Linear, Perceptron
from .losses import LOSSES
from .module import Module
from .networks import MLP, Sequential
from .optim import SGD, Adam
from .training import evaluate, mistakes
from .training.history import History


class Stepper(Protocol):
    """What `fit` needs of an optimizer. A schedule also sets its `lr`."""

    def step(self) -> object: ...
    def zero_grad(self) -> object: ...


@warning_once
def fit(
    model: Module,
    X: ArrayLike,
    y: ArrayLike,
    *,
    loss: evaluate.Loss,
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
    if not callable(loss):
        raise TypeError(f"loss must be a function, such as nn.cross_entropy, not {loss!r}.")
    if callback is not None and not callable(callback):
        raise TypeError(f"callback must be a function (epoch, model, history), not {callback!r}.")
    if compile not in (None, True, False, "native"):
        raise ValueError(f"compile must be None, True, False or 'native', not {compile!r}.")
    if validation is None:
        (X, y), held_out = checked_samples(X, y, "training"), None
    else:
        (X, y), held_out = checked_sets(X, y, validation)
    steps = math.ceil(len(X) / positive("batch_size", len(X) if batch_size is None else batch_size))
    rate = _rates(schedule, optimizer, positive("epochs", epochs))
    if patience is not None and (positive("patience", patience) and held_out is None):
        raise ValueError("patience watches the validation loss. Pass validation=(X_val, y_val).")
    tensors = _all_state(model, optimizer)
    own_parts = _is_own(model) and loss in LOSSES
    if own_parts:
        evaluate.try_targets(model, loss, [(X, y), *filter(None, [held_out])])
    first_outputs: list[Any] = []

    def step(x: Any, y: Any) -> ag.Tensor:
        outputs = model(x)
        if not first_outputs:
            first_outputs.append(outputs.detach() if isinstance(outputs, ag.Tensor) else None)
        value = evaluate.loss_of(loss, outputs, y)
        value.backward()
        optimizer.step()
        optimizer.zero_grad()
        return value

    if compile or (compile is None and own_parts and type(optimizer) in (SGD, Adam)):
        step = ag.compile(step, native=compile == "native")
    history, rng, lowest = History(), np.random.default_rng(rng), math.inf
    scheduled: Any = optimizer
    first_lr = scheduled.lr if rate else None
    best = ag.stop_gradient(tensors)  # by validation loss with `patience`, or else by training loss
    first_weights, first_loss = ag.stop_gradient(dict(model.named_parameters())), None
    optimizer.zero_grad()
    try:
        with _progress_bar(epochs * steps, progress) as bar, np.errstate(all="ignore"):
            for epoch in range(epochs):
                if rate:
                    scheduled.lr = rate(epoch)
                model.train()
                start, total = ag.stop_gradient(tensors), 0.0
                for x, target in batches(X, y, batch_size, order, rng):
                    total += step(x, target).item() * len(x)
                    if first_loss is None:
                        first_loss = total / len(x)
                        mistakes.warn_if_broadcasts(loss, first_outputs[0], y)
                        if not (compile or own_parts):  # a traced output has no values to show
                            mistakes.warn_if_squashed(model, loss, first_outputs[0], x)
                    if not math.isfinite(total):
                        break
                    bar.update()
                if not (math.isfinite(total) and all(np.isfinite(t).all() for t in tensors)):
                    _restore(tensors, best)
                    raise FloatingPointError(
                        f"The loss became non-finite (NaN or infinite) in epoch {epoch + 1}. The "
                        "model is back at its best weights. Lower the learning rate or "
                        "scale the features; `with ag.detect_anomaly():` names the operation."
                    )
                history.train_loss.append(total / len(X))
                model.eval()
                if held_out:
                    evaluate.validate(model, loss, held_out, history)
                bar.set_postfix_str(history._latest(), refresh=False)
                if not patience:  # an epoch's loss vouches for its first weights, not its last
                    if history.train_loss[-1] <= lowest:
                        best, lowest = start, history.train_loss[-1]
                elif history.best_epoch == epoch:
                    best = ag.stop_gradient(tensors)
                if callback and callback(epoch, model, history):
                    break
                if patience and epoch - (history.best_epoch or 0) >= patience:
                    break
    finally:  # after Ctrl-C too
        if patience and history.val_loss:
            _restore(tensors, best)
        model.eval().zero_grad()
        optimizer.zero_grad()
        if rate:
            scheduled.lr = first_lr
    if first_loss is not None and mistakes.is_far_above(history.train_loss[-1], first_loss):
        mistakes.warn_if_worse(model, first_weights, loss, (X, y), batch_size)
    return history


def _rates(schedule: Any, optimizer: Any, epochs: int) -> Callable[[int], float] | None:
    if schedule == "cosine":
        first = optimizer.lr
        return lambda epoch: first * (1 + math.cos(math.pi * epoch / epochs)) / 2
    if schedule is not None and not callable(schedule):
        raise ValueError(f"schedule must be 'cosine' or a function of the epoch, not {schedule!r}.")
    return schedule  # type: ignore[no-any-return]


def _is_own(part: Any) -> bool:
    """Is it made of `nn`'s layers and activations alone? Those are known to compile."""
    if type(part) not in (MLP, Sequential, RNN, Linear, Dropout, Perceptron):
        return any(part is f for f in ACTIVATIONS.values())
    members = [x for v in vars(part).values() for x in (v if isinstance(v, list) else [v])]
    return all(_is_own(x) for x in members if callable(x))


def _all_state(model: Module, optimizer: Any) -> list[ag.Tensor]:
    if not hasattr(optimizer, "step") or isinstance(optimizer, type):
        raise TypeError("fit takes an optimizer itself, such as nn.Adam(model.parameters()).")
    tensors: list[ag.Tensor] = list(model.parameters())
    if isinstance(optimizer, SGD | Adam):
        if set(map(id, tensors)).isdisjoint(map(id, optimizer._params)):
            raise ValueError(
                "The optimizer holds none of this model's parameters, so nothing would learn. "
                "Make it from model.parameters()."
            )
        tensors += [*optimizer._params, *(t for state in optimizer._state for t in state)]
    return list({id(t): t for t in tensors}.values())


def _restore(tensors: list[ag.Tensor], snapshot: list[ag.Tensor]) -> None:
    for tensor, value in zip(tensors, snapshot, strict=True):
        tensor.assign(value)


def _progress_bar(total: int, shown: bool) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "IProgress")  # without ipywidgets, a bar of text will do
        from tqdm.auto import tqdm
    stream = sys.stderr  # None in a program without a console
    in_notebook = type(stream).__module__.startswith("ipykernel")
    is_watched = in_notebook or (hasattr(stream, "isatty") and stream.isatty())
    return tqdm(total=total, disable=not (shown and is_watched), unit="batch")
