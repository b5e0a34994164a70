"""Losses, each `(prediction, target, reduction="mean")`, with classes along the last axis.

A reduction is "mean", "sum" or "none". A loss that takes classes tells from the target's shape
what it is: the prediction's own shape holds probabilities or multi-hot rows, and one number for
each sample is a class number.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from autograd import Tensor

from .activations import log_softmax, sigmoid, softmax
from .checks.arguments import check_real, positive
from .checks.probabilities import check_logarithms, check_logits, check_threshold
from .checks.samples import as_numbers
from .checks.targets import as_tensors, check_shares, checked_labels, matched, with_classes
from .numerics import softmax as stable
from .numerics.scores import fused, is_label, picked, share_right, surprise, weighted

# Each loss is its formula, then its gradients by the prediction and by the target.
_squared_vjps = (lambda g, p, y: 2 * g * (p - y), lambda g, p, y: 2 * g * (y - p))
_mse = fused("mse_loss", lambda p, y: np.square(p - y), *_squared_vjps, per_row=False)
_quadratic = fused("quadratic_loss", lambda p, y: np.square(p - y).sum(-1), *_squared_vjps)


def mse_loss(prediction: ArrayLike, target: ArrayLike, reduction: str = "mean") -> Tensor:
    """The squared error of each entry.

    >>> nn.mse_loss([1.0, 2.0], [0.0, 0.0]).item()
    2.5
    """
    p, y = matched("mse_loss", prediction, target, reduction)
    return _mse(p, y, reduction)


def quadratic_loss(prediction: ArrayLike, target: ArrayLike, reduction: str = "mean") -> Tensor:
    """The squared distance of each sample from its target: a sum over the outputs.

    >>> nn.quadratic_loss([[1.0, 2.0]], [[0.0, 0.0]]).item()
    5.0
    """
    p, y = matched("quadratic_loss", prediction, target, reduction)
    if p.ndim == 1 and p.size > 1 and reduction != "sum":
        raise ValueError(
            f"quadratic_loss cannot tell if a vector of {p.size} is many samples or one. Reshape "
            "both arguments: to (-1, 1) for many with one output each, or to (1, -1) for one."
        )
    return (_quadratic if p.ndim > 1 else _mse)(p, y, reduction)


_cross_entropy_of_labels = fused(
    "cross_entropy",
    surprise,
    lambda g, z, labels: g * (stable.softmax(z, -1) - is_label(labels, z.shape[-1])),
    None,
)
_cross_entropy_of_rows = fused(
    "cross_entropy",
    lambda z, y: -weighted(y, log_softmax(z)).sum(-1),
    lambda g, z, y: g * (y.sum(-1, keepdims=True) * softmax(z) - y),
    lambda g, z, y: -g * log_softmax(z),
)


def cross_entropy(prediction: ArrayLike, target: ArrayLike, reduction: str = "mean") -> Tensor:
    """`-log softmax(logits)[label]`. A multi-hot row adds up the terms of its labels.

    >>> round(nn.cross_entropy([[0.0, 0.0]], [1]).item(), 4)
    0.6931
    """
    z, y = with_classes("cross_entropy", prediction, target, reduction)
    check_logits("cross_entropy", z, y, per_row=True)
    loss = _cross_entropy_of_rows if y.ndim == z.ndim else _cross_entropy_of_labels
    return loss(z, y, reduction)


_nll_of_labels = fused(
    "nll_loss",
    lambda log_p, labels: -picked(log_p, labels),
    lambda g, log_p, labels: -g * is_label(labels, log_p.shape[-1]),
    None,
)
_nll_of_rows = fused(
    "nll_loss",
    lambda log_p, y: weighted(y, -log_p).sum(-1),
    lambda g, log_p, y: -g * y,
    lambda g, log_p, y: -g * log_p,
)


def nll_loss(prediction: ArrayLike, target: ArrayLike, reduction: str = "mean") -> Tensor:
    """`-prediction[label]`, for a prediction that holds log-probabilities.

    >>> nn.nll_loss([[-0.5, -1.0]], [1]).item()
    1.0
    """
    log_p, y = with_classes("nll_loss", prediction, target, reduction)
    check_logarithms(log_p)
    loss = _nll_of_rows if y.ndim == log_p.ndim else _nll_of_labels
    return loss(log_p, y, reduction)


_binary = fused(
    "binary_cross_entropy",
    lambda z, y: weighted(y, np.logaddexp(0, -z)) + weighted(1 - y, np.logaddexp(0, z)),
    lambda g, z, y: g * (sigmoid(z) - y),
    lambda g, z, y: -g * z,
    per_row=False,
)


def binary_cross_entropy_with_logits(
    prediction: ArrayLike, target: ArrayLike, reduction: str = "mean"
) -> Tensor:
    """The cross-entropy of `sigmoid(logit)`, with each entry a yes-or-no question of its own.

    >>> nn.binary_cross_entropy_with_logits([-100.0, 100.0], [1, 1]).item()
    50.0
    """
    name = "binary_cross_entropy_with_logits"
    z, y = matched(name, prediction, target, reduction)
    check_real(name, z, y)
    check_shares(y)
    check_logits(name, z, y, per_row=False)
    return _binary(z, y, reduction)


LOSSES = (quadratic_loss, mse_loss, cross_entropy, nll_loss, binary_cross_entropy_with_logits)


def accuracy(prediction: ArrayLike, target: ArrayLike, *, threshold: float | None = None) -> float:
    """The share of samples whose largest output is their class.

    A single output says yes above `threshold`: 0.5 suits a probability, and None reads a logit.
    A row with `k` labels counts if they are its `k` largest outputs; one with none, if no
    output says yes.

    >>> nn.accuracy([[0.1, 0.9], [0.8, 0.2]], [1, 1])
    0.5
    """
    outputs, target = as_tensors(prediction, target, "mean")
    check_real("accuracy", outputs, target)
    scores, target = outputs.detach(), target.detach()
    if scores.ndim < 2 and target.size == scores.size:
        scores = scores.reshape(-1, 1)
    share = share_right(scores, target, threshold or 0)
    if threshold is None and scores.shape[-1] == 1:
        check_threshold(outputs, half_is_better=share_right(scores, target, 0.5) > share)
    return share


def one_hot(labels: ArrayLike, n: int) -> NDArray[np.float32]:
    """A row of `n` for each class number: 1 in its place and 0 elsewhere.

    >>> nn.one_hot([2, 0], 3).tolist()
    [[0.0, 0.0, 1.0], [1.0, 0.0, 0.0]]
    """
    numbers = checked_labels(as_numbers(labels, "labels"), positive("n", n))
    numbers = numbers[:, 0] if numbers.shape[1:] == (1,) else numbers
    return is_label(numbers, n).astype(np.float32)  # type: ignore[no-any-return]
