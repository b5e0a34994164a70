"""The training loop."""

import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

import autograd as ag
from autograd._shared import using

from .activations import ACTIVATIONS
from .checks.arguments import check_training, positive
from .checks.probabilities import SAID
from .checks.samples import Samples, check_columns, checked_sets, columns_of
from .checks.untrained import watch_for
from .data import Seed, batches
from .layers import RNN, Dropout, Linear, Perceptron
from .losses import LOSSES
from .module import Module
from .networks import MLP, Sequential
from .optim import SGD, Adam, Optimizer
from .state.contents import find
from .training.evaluate import BATCH, Loss, loss_of, predict
from .training.history import History
from .training.progress import progress_bar
from .training.run import Run
from .training.validation import validate

_OWN_LAYERS = (MLP, Sequential, RNN, Linear, Dropout, Perceptron)


@using()  # a context of its own, so that no mode outlives the call, even after Ctrl-C
def fit(
    model: Module,
    X: ArrayLike,
    y: ArrayLike,
    *,
    loss: Loss,
    optimizer: Any,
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

    `optimizer` is anything with `step()` and `zero_grad()`. `batch_size=None` is the full batch.
    `schedule` is "cosine", or a function from the epoch (from 0) to `optimizer.lr`. With
    `patience`, training stops after that many epochs without a lower validation loss, and the model
    gets its best state back. The step is compiled if it holds only `nn`'s own parts, unless
    `compile` says otherwise. A true `callback(epoch, model, history)` ends the training.

    >>> line = nn.Linear(1, 1, rng=0)
    >>> optimizer = nn.SGD(line.parameters(), lr=0.5)
    >>> history = nn.fit(line, [[0], [1]], [1, 3], loss=nn.mse_loss, optimizer=optimizer, epochs=99)
    >>> round(line.weight.item(), 3), round(line.bias.item(), 3)
    (2.0, 1.0)
    """
    check_training(loss, optimizer, callback, compile, schedule, patience, validation)
    columns, before = columns_of(X), getattr(model, "_columns", None)
    if set(columns or ()) == set(before or ()):  # the same features must keep their order
        check_columns(before, X, "X")
    (X, y), held_out = checked_sets(X, y, validation)
    size = len(X) if batch_size is None else positive("batch_size", batch_size)
    steps = positive("epochs", epochs) * math.ceil(len(X) / size)
    SAID.set(set())
    step = _training_step(model, loss, optimizer, compile, [(X, y), *filter(None, [held_out])])
    if columns != before:
        vars(model)["_columns"] = columns  # for `predict`
    run, rng = Run(model, optimizer, schedule, patience), np.random.default_rng(rng)

    with run, progress_bar(steps, progress) as bar, np.errstate(all="ignore"):
        for epoch in range(epochs):
            run.begin_epoch(epoch, epochs)
            for x, target in batches(X, y, size, order, rng):
                run.add_batch(step(x, target).item(), len(x))
                if bar:
                    bar.update()
            run.end_epoch(len(X))
            if held_out:
                validate(model, loss, *held_out, run.history)
            if bar:
                bar.set_postfix_str(run.history._latest(), refresh=False)
            is_done = run.is_out_of_patience()
            if (callback and callback(epoch, model, run.history)) or is_done:
                break

    def mean_loss() -> float:
        parts = batches(X, y, size, "round_robin")
        return sum(float(loss_of(loss, model(x), target)) * len(x) for x, target in parts) / len(X)

    run.warn_if_worse(mean_loss)
    return run.history


def _training_step(
    model: Module, loss: Loss, optimizer: Any, compile: Any, sets: list[Samples]
) -> Callable[[Any, Any], ag.Tensor]:
    if isinstance(optimizer, Optimizer):
        watch_for(optimizer, model)

    def step(x: Any, y: Any) -> ag.Tensor:
        value = loss_of(loss, model(x), y)
        value.backward()
        optimizer.step()
        optimizer.zero_grad()
        return value

    # `nn`'s own parts are known to compile, and to be safe to try out.
    parts = [x for _, x in find(model, Callable) if not any(x is f for f in ACTIVATIONS.values())]
    if loss in LOSSES and all(type(x) in _OWN_LAYERS for x in parts):
        for X, y in sets:  # meet a wrong shape or label now, and not with the model half trained
            if X.ndim < 2:
                raise ValueError(f"X has shape {X.shape}. For one feature, pass X.reshape(-1, 1).")
            shape = predict(model, X[:2]).shape[1:]
            for part in np.split(y, range(BATCH, len(y), BATCH)):
                loss_of(loss, np.zeros((len(part), *shape), np.float32), part)
        if compile is None:
            compile = type(optimizer) in (SGD, Adam)
    return ag.compile(step, native=compile == "native") if compile else step
