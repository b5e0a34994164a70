"""Losses, each `(prediction, target, reduction="mean")`, with classes along the last axis.

A reduction is "mean", "sum" or "none". A loss that takes classes tells from the target's shape
what it is: the prediction's own shape holds probabilities or multi-hot rows, and one number for
each sample is a class number.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from autograd import Tensor, primitive

from .activations import elementwise, is_squashed, log_softmax, shifted, sigmoid, softmax
from .checks.advice import warn, warning_once
from .checks.targets import (
    ORDER,
    as_dtype_of,
    as_tensors,
    check_not_softmax,
    check_probabilities,
    check_roles,
    checked_labels,
    is_label,
    labels_for,
    matched,
)
from .numerics.dtypes import check_real, is_complex, widened

_LOGS = "log-probabilities"
_latest_softmax: tuple[Any, Any, Any] = None, None, None  # logits, their exponentials, the sums


def _reduced(losses: Any, reduction: str) -> Any:
    if reduction == "none":
        return losses
    return losses.sum() / losses.size if reduction == "mean" else losses.sum()


def _loss(name: str, each: Callable[..., Any], *vjps: Any, per_row: bool) -> Callable[..., Any]:
    """A primitive for `each(prediction, target)`, the loss of every row or entry, reduced."""

    def spread(vjp: Callable[..., Any]) -> Callable[..., Any]:
        def rule(g: Any, out: Any, prediction: Any, target: Any, reduction: str = "none") -> Any:
            if reduction == "mean":
                g = g / max(prediction.size // (prediction.shape[-1] if per_row else 1), 1)
            return vjp(g[..., None] if per_row and g.ndim else g, prediction, target)

        return rule

    def forward(prediction: Any, target: Any, reduction: str = "none") -> Any:
        return _reduced(each(prediction, target), reduction)

    rules = [vjp and spread(vjp) for vjp in vjps]
    whole = primitive(forward, *rules, name=name, pure=True)
    if per_row:
        return whole
    entries = elementwise(name, forward, *rules)  # so that a mask can drop a missing target
    return lambda p, y, reduction: entries(p, y) if reduction == "none" else whole(p, y, reduction)


def _picked(scores: Any, labels: Any) -> Any:
    labels = checked_labels(labels, scores.shape[-1])
    if labels.ndim == 1 and type(scores) is type(labels):  # a plain array takes no traced index
        return scores[np.arange(len(labels)), labels]
    return np.take_along_axis(scores, labels[..., None], -1)[..., 0]


def _weighted(weights: Any, terms: Any) -> Any:
    return weights * np.where(weights == 0, 0, terms)  # 0 * log(0) counts as 0


def _surprise(z: Any, labels: Any) -> Any:
    check_not_softmax("cross_entropy", z)
    global _latest_softmax
    lowered = shifted(z, -1)
    e = np.exp(lowered)
    total = e.sum(-1, keepdims=True)
    if type(z) is np.ndarray and z.size < 2**16:  # anything larger should not be kept alive
        _latest_softmax = z, e, total
    return np.log(total)[..., 0] - _picked(lowered, labels)


def _softmax_again(z: Any) -> Any:
    """The forward pass has just done most of this, which is 5% of a small eager step."""
    seen, e, total = _latest_softmax
    return e / total if seen is z else softmax(z)


def _weighted_surprise(z: Any, weights: Any) -> Any:
    check_not_softmax("cross_entropy", z)
    return -_weighted(weights, log_softmax(z)).sum(-1)


def _negative(log_p: Any) -> Any:
    check_not_softmax("nll_loss", log_p, _LOGS)
    return -log_p


_squared_vjps = (lambda g, p, y: 2 * g * (p - y), lambda g, p, y: 2 * g * (y - p))
_mse = _loss("mse_loss", lambda p, y: np.square(p - y), *_squared_vjps, per_row=False)
_quadratic = _loss(
    "quadratic_loss", lambda p, y: np.square(p - y).sum(-1), *_squared_vjps, per_row=True
)
_binary = _loss(
    "binary_cross_entropy",
    lambda z, y: _weighted(y, np.logaddexp(0, -z)) + _weighted(1 - y, np.logaddexp(0, z)),
    lambda g, z, y: g * (sigmoid(z) - y),
    lambda g, z, y: -g * z,
    per_row=False,
)
_cross_entropy_of_labels = _loss(
    "cross_entropy",
    _surprise,
    lambda g, z, labels: g * (_softmax_again(z) - is_label(labels, z.shape[-1])),
    None,
    per_row=True,
)
_cross_entropy_of_weights = _loss(
    "cross_entropy",
    _weighted_surprise,
    lambda g, z, y: g * (y.sum(-1, keepdims=True) * softmax(z) - y),
    lambda g, z, y: -g * log_softmax(z),
    per_row=True,
)
_nll_of_labels = _loss(
    "nll_loss",
    lambda log_p, labels: _picked(_negative(log_p), labels),
    lambda g, log_p, labels: -g * is_label(labels, log_p.shape[-1]),
    None,
    per_row=True,
)
_nll_of_weights = _loss(
    "nll_loss",
    lambda log_p, y: _weighted(y, _negative(log_p)).sum(-1),
    lambda g, log_p, y: -g * y,
    lambda g, log_p, y: -g * log_p,
    per_row=True,
)


def _apply(
    loss: Any, prediction: Tensor, target: Tensor, reduction: str, cast: bool = True
) -> Tensor:
    wide = widened(prediction)
    value: Tensor = loss(wide, as_dtype_of(wide, target) if cast else target, reduction)
    return value if wide is prediction else value.astype(prediction.dtype)


def _squared(loss: Any, p: Tensor, y: Tensor, reduction: str) -> Tensor:
    if is_complex(p) or is_complex(y):  # |a + bi|² = a² + b²
        return _apply(loss, p.real, y.real, reduction) + _apply(loss, p.imag, y.imag, reduction)
    return _apply(loss, p, y, reduction)


def _over_classes(
    name: str, of_labels: Any, of_weights: Any, prediction: Any, target: Any, reduction: str
) -> Tensor:
    scores, given = as_tensors(prediction, target, reduction)
    check_real(name, scores, given)
    if not scores.ndim or scores.shape[-1] < 2:
        raise ValueError(
            f"{name} needs an output for each of two or more classes, but prediction is "
            f"{scores.shape}. For a single logit, use binary_cross_entropy_with_logits."
            + (f" {ORDER}" if given.size > scores.size else "")
        )
    if given.shape != scores.shape:
        labels = labels_for(name, scores, given)
        if not isinstance(target, Tensor):
            labels = labels.named("labels")
        return _apply(of_labels, scores, labels, reduction, cast=False)
    check_probabilities(given)
    return _apply(of_weights, scores, given, reduction)


def quadratic_loss(prediction: ArrayLike, target: ArrayLike, reduction: str = "mean") -> Tensor:
    """The squared distance of each sample from its target: a sum over the outputs.

    >>> nn.quadratic_loss([[1.0, 2.0]], [[0.0, 0.0]]).item()
    5.0
    """
    p, y = matched("quadratic_loss", prediction, target, reduction)
    return _squared(_quadratic if p.ndim > 1 else _mse, p, y, reduction)


def mse_loss(prediction: ArrayLike, target: ArrayLike, reduction: str = "mean") -> Tensor:
    """The squared error of each entry.

    >>> nn.mse_loss([[1.0, 2.0]], [[0.0, 0.0]]).item()
    2.5
    """
    return _squared(_mse, *matched("mse_loss", prediction, target, reduction), reduction)


@warning_once
def cross_entropy(prediction: ArrayLike, target: ArrayLike, reduction: str = "mean") -> Tensor:
    """`-log softmax(logits)[label]`. A multi-hot row adds up the terms of its labels.

    >>> round(nn.cross_entropy([[0.0, 0.0]], [1]).item(), 4)
    0.6931
    """
    check_roles("cross_entropy", prediction, target)
    ops = _cross_entropy_of_labels, _cross_entropy_of_weights
    return _over_classes("cross_entropy", *ops, prediction, target, reduction)


@warning_once
def nll_loss(prediction: ArrayLike, target: ArrayLike, reduction: str = "mean") -> Tensor:
    """`-prediction[label]`, for a prediction that holds log-probabilities.

    >>> nn.nll_loss([[-0.1, -2.3]], [1]).item()
    2.3
    """
    check_roles("nll_loss", prediction, target, _LOGS)
    return _over_classes("nll_loss", _nll_of_labels, _nll_of_weights, prediction, target, reduction)


def binary_cross_entropy_with_logits(
    prediction: ArrayLike, target: ArrayLike, reduction: str = "mean"
) -> Tensor:
    """The cross-entropy of `sigmoid(logit)`, with each entry a yes-or-no question of its own.

    >>> round(nn.binary_cross_entropy_with_logits([0.0], [1]).item(), 4)
    0.6931
    """
    name = "binary_cross_entropy_with_logits"
    check_roles(name, prediction, target)
    z, y = matched(name, prediction, target, reduction)
    check_real(name, z, y)
    check_probabilities(y)
    return _apply(_binary, z, y, reduction)


LOSSES = (quadratic_loss, mse_loss, cross_entropy, nll_loss, binary_cross_entropy_with_logits)


def accuracy(prediction: ArrayLike, target: ArrayLike, *, threshold: float | None = None) -> float:
    """The share of samples whose largest output is their class.

    A single output says yes above `threshold`: 0.5 suits a probability, and None reads a logit.
    A row with `k` labels counts if they are its `k` largest outputs; one with none, if no
    output says yes.

    >>> nn.accuracy([[0.1, 0.9], [0.8, 0.2]], [1, 1])
    0.5
    >>> nn.accuracy([0.1, 0.9], [0, 1], threshold=0.5)
    1.0
    """
    scores, target = (x.detach() for x in as_tensors(prediction, target, "mean"))
    check_real("accuracy", scores, target)
    if scores.ndim < 2 and target.size == scores.size:
        scores = scores.reshape(-1, 1)
    if threshold is not None:
        return _share_right(scores, target, threshold)
    share = _share_right(scores, target, 0)
    in_range = scores.shape[-1] == 1 and np.all((scores >= 0) & (scores <= 1))
    if in_range and (is_squashed(prediction) or _share_right(scores, target, 0.5) > share):
        warn(
            "accuracy reads a single output as a logit, but these look like probabilities. "
            "Pass threshold=0.5; or, if they are logits, threshold=0."
        )
    return share


def _share_right(scores: Any, target: Any, threshold: float) -> float:
    if scores.shape[-1] == 1:
        if np.any(target > 1):
            raise ValueError(
                f"accuracy reads a single output as the score of two classes, but a label is "
                f"{target.max().item()}. Pass all of the model's outputs, not their argmax. {ORDER}"
            )
        scores = np.concatenate([np.full(scores.shape, threshold, scores.dtype), scores], -1)
    if target.shape == scores.shape:
        ranked = np.argsort(-scores, -1, stable=True)
        wanted = np.take_along_axis(target == target.max(-1, keepdims=True), ranked, -1)
        right = np.all(wanted[..., :-1] >= wanted[..., 1:], -1)
        right = np.where(target.any(-1), right, np.all(scores <= threshold, -1))
    else:
        right = scores.argmax(-1) == checked_labels(
            labels_for("accuracy", scores, target), scores.shape[-1]
        )
    return float(np.mean(right & ~np.isnan(scores).any(-1)))
