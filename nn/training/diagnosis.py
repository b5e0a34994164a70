"""`fit`'s looks at a model and its loss, for mistakes that raise no error."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd import Tensor, no_grad
from autograd._shared import UNTRACED, warn

from .run import Run


@UNTRACED
@no_grad()
def warn_if_broadcasts(loss: Callable[..., Any], shape: tuple[int, ...], y: NDArray[Any]) -> None:
    """For outputs of shape (n, 1) and a 1-D `y`: does the loss pair each with every target?

    Such a loss takes two outputs with three targets, and gives another value for a column of
    targets than for a vector.
    """
    if y.ndim != 1 or shape[1:] != (1,):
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


def _is_far_above(ended: float, began: float) -> bool:
    return ended - began > 2 * abs(began) + 0.1  # the 0.1 spares a loss that only jitters near 0


@no_grad()
def warn_if_worse(run: Run, loss: Callable[[Any, Any], Any], batches: Callable[[], Any]) -> None:
    """Compare the model with its first state, on all samples: one batch proves little."""
    if not _is_far_above(run.history.train_loss[-1], run.first_loss):
        return

    def mean_loss() -> float:
        values, sizes = zip(*[(float(loss(x, y)), len(x)) for x, y in batches()], strict=True)
        return float(np.average(values, weights=sizes))

    last = run.snapshot()
    try:
        ended = mean_loss()
        run.go_back_to(run.first)
        began = mean_loss()
    finally:
        run.go_back_to(last)
    if _is_far_above(ended, began):
        warn(
            f"The loss rose from {began:.3g} to {ended:.3g}, so training has diverged. Start again "
            "with a lower learning rate, or scale the features."
        )
