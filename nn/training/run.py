"""One run of `fit`: its rates, its history, and the best state to go back to."""

import math
import sys
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd import no_grad
from autograd._shared import node_of, warn

from ..state.contents import frozen, restore, state_of
from .history import History


class Run:
    """As a context, it leaves the model and the optimizer in order, after Ctrl-C too."""

    def __init__(self, model: Any, optimizer: Any, schedule: Any, patience: int | None) -> None:
        self.model, self.optimizer, self.history = model, optimizer, History()
        self.schedule, self.patience = schedule, patience
        self.first_lr: Any = None if schedule is None else optimizer.lr
        self.first_loss = math.inf
        self.moved = _moved_by(optimizer, model)
        self.first = self.best = self.snapshot()

    def snapshot(self) -> tuple[dict[str, Any], list[Any]]:
        state = {name: frozen(x) for name, x in state_of(self.model).items()}
        return state, [frozen(tensor) for tensor in self.moved]

    def go_back_to(self, snapshot: tuple[dict[str, Any], list[Any]]) -> None:
        restore(self.model, snapshot[0])
        for tensor, value in zip(self.moved, snapshot[1], strict=True):
            tensor.assign(value)

    def __enter__(self) -> None:
        self.optimizer.zero_grad()

    def __exit__(self, *error: object) -> None:
        if self.patience and self.history.val_loss:
            self.go_back_to(self.best)
        self.model.eval().zero_grad()
        self.optimizer.zero_grad()
        if self.schedule is not None:
            self.optimizer.lr = self.first_lr

    def begin_epoch(self, epoch: int, epochs: int) -> None:
        if self.schedule == "cosine":
            self.optimizer.lr = self.first_lr * (1 + math.cos(math.pi * epoch / epochs)) / 2
        elif self.schedule is not None:
            self.optimizer.lr = self.schedule(epoch)
        self.total = 0.0
        self.start = self.best if self.patience else self.snapshot()

    def add_batch(self, loss: float, samples: int) -> None:
        if self.first_loss == math.inf:
            self.first_loss = loss
        self.total += loss * samples
        if not math.isfinite(self.total):
            self.end_epoch(samples)

    def end_epoch(self, samples: int) -> None:
        losses = self.history.train_loss
        if not (math.isfinite(self.total) and all(np.isfinite(x).all() for x in self.moved)):
            self.go_back_to(self.best)
            raise FloatingPointError(
                f"The loss became non-finite (NaN or infinite) in epoch {len(losses) + 1}. The "
                "model is back at its best weights. Lower the learning rate or scale the "
                "features; `with ag.detect_anomaly():` names the operation."
            )
        losses.append(self.total / samples)
        if losses[-1] == min(losses):
            self.best = self.start  # an epoch's loss vouches for its first weights, not its last

    def is_out_of_patience(self) -> bool:
        """With `patience`, the best state is that with the lowest validation loss."""
        if self.patience and self.history.best_epoch == len(self.history.val_loss) - 1:
            self.best = self.snapshot()
        waited = len(self.history.val_loss) - 1 - (self.history.best_epoch or 0)
        return self.patience is not None and waited >= self.patience

    @no_grad()
    def warn_if_worse(self, mean_loss: Callable[[], float]) -> None:
        """Compare the model with its first state, on all samples: one batch proves little."""
        if _is_far_above(self.history.train_loss[-1], self.first_loss):
            last = self.snapshot()
            try:
                ended = mean_loss()
                self.go_back_to(self.first)
                began = mean_loss()
            finally:
                self.go_back_to(last)
            if _is_far_above(ended, began):
                warn(
                    f"The loss rose from {began:.3g} to {ended:.3g}, so training has diverged. "
                    "Start again with a lower learning rate, or scale the features."
                )


def _is_far_above(ended: float, began: float) -> bool:
    return ended - began > 2 * abs(began) + 0.1  # the 0.1 spares a loss that only jitters near 0


def _moved_by(optimizer: Any, model: Any) -> list[Any]:
    """The model's parameters and, if the optimizer is one of ours, its own and their state."""
    tensors = list(model.parameters())
    if hasattr(optimizer, "_STATE"):
        if set(map(id, tensors)).isdisjoint(map(id, optimizer._params)):
            raise ValueError(
                "The optimizer holds none of this model's parameters, so nothing would learn. "
                "Make it from model.parameters()."
            )
        tensors += [p for p in optimizer._params if not node_of(p).op]
        tensors += [tensor for state in optimizer._state for tensor in state]
    return list({id(tensor): tensor for tensor in tensors}.values())


def progress_bar(steps: int, shown: bool) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "IProgress")  # without ipywidgets, a bar of text will do
        from tqdm.auto import tqdm
    stream = sys.stderr  # None in a program without a console
    in_notebook = type(stream).__module__.startswith("ipykernel")
    is_watched = in_notebook or (hasattr(stream, "isatty") and stream.isatty())
    return tqdm(total=steps, disable=not (shown and is_watched), unit="batch")
