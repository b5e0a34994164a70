"""Losses, each `(prediction, target, reduction="mean")`, with classes along the last axis.

A reduction is "mean", "sum" or "none". A loss that takes classes tells from the target's shape
what it is: the prediction's own shape holds probabilities or multi-hot rows, and one number for
each sample is a class number.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from autograd import Tensor, primitive

from .activations import log_softmax, normalised_exp, shifted, sigmoid
from .targets import as_dtype_of, as_tensors, check_probabilities, is_label, labels_for, matched


def _reduced(losses: Any, reduction: str) -> Any:
    if reduction == "none":
        return losses
    return losses.sum() / losses.size if reduction == "mean" else losses.sum()


def _loss(name: str, each: Callable[..., Any], *vjps: Any, per_row: bool) -> Callable[..., Any]:
    """A primitive for `each(prediction, target)`, the loss of every row or entry, reduced."""

    def spread(vjp: Callable[..., Any]) -> Callable[..., Any]:
        def rule(g: Any, out: Any, prediction: Any, target: Any, reduction: str) -> Any:
            if reduction == "mean":
                g = g / max(prediction.size // (prediction.shape[-1] if per_row else 1), 1)
            return vjp(g[..., None] if per_row and g.ndim else g, prediction, target)

        return rule

    return primitive(
        lambda prediction, target, reduction: _reduced(each(prediction, target), reduction),
        *[vjp and spread(vjp) for vjp in vjps],
        name=name,
        pure=True,
    )


def _picked(scores: Any, labels: Any) -> Any:
    return scores[(*np.indices(labels.shape, sparse=True), labels)]


def _weighted(weights: Any, log_p: Any) -> Any:
    return -(weights * np.where(weights == 0, 0, log_p)).sum(-1)  # 0 * log(0) counts as 0


def _surprise(z: Any, labels: Any) -> Any:
    z = shifted(z, -1)
    return np.log(np.exp(z).sum(-1, keepdims=True))[..., 0] - _picked(z, labels)


_squared_vjps = (lambda g, p, y: 2 * g * (p - y), lambda g, p, y: 2 * g * (y - p))
_mse = _loss("mse_loss", lambda p, y: np.square(p - y), *_squared_vjps, per_row=False)
_quadratic = _loss(
    "quadratic_loss", lambda p, y: np.square(p - y).sum(-1), *_squared_vjps, per_row=True
)
_binary = _loss(
    "binary_cross_entropy",
    lambda z, y: y * np.logaddexp(0, -z) + (1 - y) * np.logaddexp(0, z),
    lambda g, z, y: g * (sigmoid(z) - y),
    lambda g, z, y: -g * z,
    per_row=False,
)
_cross_entropy_of_labels = _loss(
    "cross_entropy",
    _surprise,
    lambda g, z, labels: g * (normalised_exp(z, -1) - is_label(labels, z.shape[-1])),
    None,
    per_row=True,
)
_cross_entropy_of_weights = _loss(
    "cross_entropy",
    lambda z, y: _weighted(y, log_softmax(z)),
    lambda g, z, y: g * (y.sum(-1, keepdims=True) * normalised_exp(z, -1) - y),
    lambda g, z, y: -g * log_softmax(z),
    per_row=True,
)
_nll_of_labels = _loss(
    "nll_loss",
    lambda log_p, labels: -_picked(log_p, labels),
    lambda g, log_p, labels: -g * is_label(labels, log_p.shape[-1]),
    None,
    per_row=True,
)
_nll_of_weights = _loss(
    "nll_loss",
    lambda log_p, y: _weighted(y, log_p),
    lambda g, log_p, y: -g * y,
    lambda g, log_p, y: -g * log_p,
    per_row=True,
)


def _over_classes(name: str, of_labels: Any, of_weights: Any, *call: Any) -> Tensor:
    scores, target = as_tensors(*call)
    if not scores.ndim or scores.shape[-1] < 2:
        raise ValueError(
            f"{name} needs an output for each of two or more classes, but prediction is "
            f"{scores.shape}. For a single logit, use binary_cross_entropy_with_logits."
        )
    if target.shape != scores.shape:
        return of_labels(scores, labels_for(name, scores, target), call[-1])  # type: ignore[no-any-return]
    check_probabilities(target)
    return of_weights(scores, as_dtype_of(scores, target), call[-1])  # type: ignore[no-any-return]


def quadratic_loss(prediction: Any, target: Any, reduction: str = "mean") -> Tensor:
    """The squared distance of each sample from its target: a sum over the outputs.

    >>> nn.quadratic_loss([[1.0, 2.0]], [[0.0, 0.0]]).item()
    5.0
    """
    p, y = matched("quadratic_loss", prediction, target, reduction)
    return (_quadratic if p.ndim > 1 else _mse)(p, y, reduction)  # type: ignore[no-any-return]


def mse_loss(prediction: Any, target: Any, reduction: str = "mean") -> Tensor:
    """The squared error of each entry.

    >>> nn.mse_loss([[1.0, 2.0]], [[0.0, 0.0]]).item()
    2.5
    """
    return _mse(*matched("mse_loss", prediction, target, reduction), reduction)  # type: ignore[no-any-return]


def cross_entropy(prediction: Any, target: Any, reduction: str = "mean") -> Tensor:
    """`-log softmax(logits)[label]`. A multi-hot row adds up the terms of its labels.

    >>> round(nn.cross_entropy([[0.0, 0.0]], [1]).item(), 4)
    0.6931
    """
    ops = _cross_entropy_of_labels, _cross_entropy_of_weights
    return _over_classes("cross_entropy", *ops, prediction, target, reduction)


def nll_loss(prediction: Any, target: Any, reduction: str = "mean") -> Tensor:
    """`-prediction[label]`, for a prediction that holds log-probabilities.

    >>> nn.nll_loss([[-0.1, -2.3]], [1]).item()
    2.3
    """
    return _over_classes("nll_loss", _nll_of_labels, _nll_of_weights, prediction, target, reduction)


def binary_cross_entropy_with_logits(
    prediction: Any, target: Any, reduction: str = "mean"
) -> Tensor:
    """The cross-entropy of `sigmoid(logit)`, with each entry a yes-or-no question of its own.

    >>> round(nn.binary_cross_entropy_with_logits([0.0], [1]).item(), 4)
    0.6931
    """
    z, y = matched("binary_cross_entropy_with_logits", prediction, target, reduction)
    check_probabilities(y)
    return _binary(z, y, reduction)  # type: ignore[no-any-return]


LOSSES = (quadratic_loss, mse_loss, cross_entropy, nll_loss, binary_cross_entropy_with_logits)


def accuracy(prediction: Any, target: Any) -> float:
    """The share of samples whose largest output is their class. A single output is a logit.

    A row with `k` labels counts if they are its `k` largest outputs; one with none, if no
    logit is positive.

    >>> nn.accuracy([[0.1, 0.9], [0.8, 0.2]], [1, 1])
    0.5
    """
    scores: Any
    scores, target = (x.detach() for x in as_tensors(prediction, target, "mean"))
    if scores.ndim < 2 and target.size == scores.size:
        scores = scores.reshape(-1, 1)
    if scores.shape[-1] == 1:
        if np.any(target > 1):
            raise ValueError(
                f"accuracy reads a single output as the logit of two classes, but a label is "
                f"{target.max().item()}. Pass all of the model's outputs, not their argmax."
            )
        scores = np.concatenate([np.zeros(scores.shape), scores], -1)
    if target.shape == scores.shape:
        ranked = np.argsort(-scores, -1, stable=True)
        wanted = np.take_along_axis(target == target.max(-1, keepdims=True), ranked, -1)
        right = np.all(wanted[..., :-1] >= wanted[..., 1:], -1)
        right = np.where(target.any(-1), right, np.all(scores <= 0, -1))
    else:
        right = scores.argmax(-1) == labels_for("accuracy", scores, target)
    return float(np.mean(right & ~np.isnan(scores).any(-1)))
