"""`fit`'s looks at a model and its loss, for mistakes that raise no error."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd import Tensor, no_grad

from ..checks.advice import warn
from ..checks.targets import warn_of_probabilities
from ..data import Samples, batches
from ..losses import LOSSES, binary_cross_entropy_with_logits, cross_entropy
from ..module import Module
from ..tools.copies import functional_call
from .evaluate import Loss, evaluating, loss_of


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
        with evaluating(model):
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
    model: Module, first: dict[str, Any], loss: Loss, samples: Samples, batch_size: int | None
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
