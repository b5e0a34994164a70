"""One run of `fit`: its rates, its history, and the best state to go back to."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd import Tensor, no_grad
from autograd._shared import array_of, warn

from ..module import Module
from ..state.contents import find, parts
from ..state.snapshot import Snapshot
from .history import History


class Run:
    """As a context, it leaves the model and the optimizer in order, after Ctrl-C too."""

    def __init__(self, model: Any, optimizer: Any, schedule: Any, patience: int | None) -> None:
        self.model, self.optimizer, self.history = model, optimizer, History()
        self.schedule, self.patience = schedule, patience
        self.first_lr: Any = None if schedule is None else optimizer.lr
        self.first_loss = self.lowest_loss = math.inf
        self.best_epoch = 0
        self.kept_off = _kept_off(model)
        self.moved = [*model.parameters(), *(x for _, x in find(optimizer, Tensor, parts))]
        self.first = self.best = self.snapshot()

    def snapshot(self) -> Snapshot:
        return Snapshot(self.model, self.optimizer)

    def set_training(self, mode: bool) -> None:
        """The model's own `train` does it, but the notes of the user's `eval()` stay."""
        notes = [(module, module._eval_path) for module in self.model._modules()]
        self.model.train(mode)
        for module, note in notes:
            module._eval_path = note
        for module in self.kept_off:
            module._training = False

    def __enter__(self) -> None:
        self.optimizer.zero_grad()

    def __exit__(self, *error: object) -> None:
        if self.patience and self.history.val_loss:
            self.best.restore()
        self.set_training(False)
        self.model.zero_grad()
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
        self.set_training(True)

    def add_batch(self, loss: float, samples: int) -> None:
        if self.first_loss == math.inf:
            self.first_loss = loss
        self.total += loss * samples
        if not math.isfinite(self.total):
            self.end_epoch(samples)

    def end_epoch(self, samples: int) -> None:
        self.set_training(False)
        losses = self.history.train_loss
        are_finite = all(np.isfinite(array_of(x)).all() for x in self.moved)
        if not (are_finite and math.isfinite(self.total)):
            self.best.restore()
            raise FloatingPointError(
                f"The loss became non-finite (NaN or infinite) in epoch {len(losses) + 1}. The "
                "model is back at its best weights. Lower the learning rate or scale the "
                "features; `with ag.detect_anomaly():` names the operation."
            )
        losses.append(self.total / samples)
        if not self.patience and losses[-1] <= self.lowest_loss:
            # An epoch's loss vouches for its first weights, and not for its last.
            self.lowest_loss, self.best = losses[-1], self.start

    def is_out_of_patience(self) -> bool:
        """With `patience`, the best state is that with the lowest validation loss."""
        if not self.patience:
            return False
        epoch, loss = len(self.history.val_loss) - 1, self.history.val_loss[-1]
        if math.isfinite(loss) and loss < self.lowest_loss:
            self.lowest_loss, self.best_epoch, self.best = loss, epoch, self.snapshot()
        return epoch - self.best_epoch >= self.patience

    @no_grad()
    def warn_if_worse(self, mean_loss: Callable[[], float]) -> None:
        """Compare the model with its first state, on all samples: one batch proves little."""
        if _is_far_above(self.history.train_loss[-1], self.first_loss):
            last = self.snapshot()
            try:
                ended = mean_loss()
                self.first.restore()
                began = mean_loss()
            finally:
                last.restore()
            if _is_far_above(ended, began):
                warn(
                    f"The loss rose from {began:.3g} to {ended:.3g}, so training has diverged. "
                    "Start again with a lower learning rate, or scale the features."
                )


def _is_far_above(ended: float, began: float) -> bool:
    return ended - began > 2 * abs(began) + 0.1  # the 0.1 spares a loss that only jitters near 0


def _kept_off(model: Module) -> list[Module]:
    """The parts that the user has put in eval(). That of the whole model only ends a training."""
    modules = list(find(model, Module))
    is_whole = all(module._eval_path is not None for _, module in modules)
    off = [(path, module) for path, module in modules if module._eval_path is not None]
    return [module for path, module in off if not (is_whole and module._eval_path == path)]
