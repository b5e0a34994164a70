"""One run of `fit`: its rates, its history, and the best state to go back to."""

import math
from typing import Any

import numpy as np

from autograd._shared import node_of

from ..checks.arguments import positive
from ..state.snapshots import State, frozen, restore, state_of
from .history import History

Snapshot = tuple[State, list[Any]]  # of the model, and of the tensors that training moves


class Run:
    """As a context, it leaves the model and the optimizer in order, after Ctrl-C too."""

    def __init__(
        self,
        model: Any,
        optimizer: Any,
        epochs: int,
        schedule: Any,
        patience: int | None,
        is_validated: bool,
    ) -> None:
        if schedule not in (None, "cosine") and not callable(schedule):
            raise ValueError(
                f"schedule must be 'cosine' or a function of the epoch, not {schedule!r}."
            )
        if patience is not None and positive("patience", patience) and not is_validated:
            raise ValueError(
                "patience watches the validation loss. Pass validation=(X_val, y_val)."
            )
        self.model, self.optimizer, self.history = model, optimizer, History()
        self.epochs, self.schedule, self.patience = positive("epochs", epochs), schedule, patience
        self.first_lr = None if schedule is None else optimizer.lr
        self.first_loss = self.lowest = math.inf
        self.moved = _moved_by(optimizer, model)
        self.first = self.start = self.best = self.snapshot()

    def snapshot(self) -> Snapshot:
        state = {name: frozen(x) for name, x in state_of(self.model).items()}
        return state, [frozen(tensor) for tensor in self.moved]

    def go_back_to(self, snapshot: Snapshot) -> None:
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

    def begin_epoch(self, epoch: int) -> None:
        if self.schedule == "cosine":
            self.optimizer.lr = self.first_lr * (1 + math.cos(math.pi * epoch / self.epochs)) / 2
        elif self.schedule is not None:
            self.optimizer.lr = self.schedule(epoch)
        self.total, self.samples = 0.0, 0
        if epoch and not self.patience:
            self.start = self.snapshot()

    def add_batch(self, loss: float, samples: int) -> None:
        if self.first_loss == math.inf:
            self.first_loss = loss
        self.total += loss * samples
        self.samples += samples
        if not math.isfinite(self.total):
            self._give_up()

    def end_epoch(self) -> None:
        if not all(np.isfinite(tensor).all() for tensor in self.moved):
            self._give_up()
        self.history.train_loss.append(self.total / self.samples)

    def keep_if_best(self) -> None:
        if self.patience:
            if self.history.best_epoch == len(self.history.val_loss) - 1:
                self.best = self.snapshot()
        elif self.history.train_loss[-1] <= self.lowest:
            self.lowest = self.history.train_loss[-1]
            self.best = self.start  # an epoch's loss vouches for its first weights, not its last

    def is_out_of_patience(self) -> bool:
        waited = len(self.history.val_loss) - 1 - (self.history.best_epoch or 0)
        return self.patience is not None and waited >= self.patience

    def _give_up(self) -> None:
        self.go_back_to(self.best)
        raise FloatingPointError(
            f"The loss became non-finite (NaN or infinite) in epoch "
            f"{len(self.history.train_loss) + 1}. The model is back at its best weights. Lower the "
            "learning rate or scale the features; `with ag.detect_anomaly():` names the operation."
        )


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
