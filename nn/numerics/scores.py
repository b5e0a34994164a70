"""Scoring predictions: a loss and its reduction as one operation, and the work with labels."""

from collections.abc import Callable
from typing import Any

import numpy as np

from autograd import Tensor, primitive
from autograd._shared import is_complex, note_origin

from ..checks.probabilities import ORDER
from ..checks.targets import as_labels, checked_labels, labels_for
from .precision import at_least_float32
from .softmax import shifted

Function = Callable[..., Any]


def fused(
    name: str, each: Function, *vjps: Function | None, per_row: bool = True
) -> Callable[[Tensor, Tensor, str], Tensor]:
    """`each(prediction, target)` gives the loss of each row or entry. A rule takes `g` first."""

    def forward(prediction: Any, target: Any, reduction: str = "none") -> Any:
        losses = each(prediction, target)
        if reduction == "none":
            return losses
        return losses.sum() / losses.size if reduction == "mean" else losses.sum()

    def spread(vjp: Function) -> Function:
        def rule(g: Any, _out: Any, prediction: Any, target: Any, reduction: str = "none") -> Any:
            if reduction == "mean":
                g = g / max(prediction.size // (prediction.shape[-1] if per_row else 1), 1)
            return vjp(g[..., None] if per_row and g.ndim else g, prediction, target)

        return rule

    rules = [vjp and spread(vjp) for vjp in vjps]
    whole = primitive(forward, *rules, name=name, pure=True)
    entries = primitive(forward, *rules, name=name, pure=True, elementwise=True)

    def loss(prediction: Tensor, target: Tensor, reduction: str) -> Any:
        wide = at_least_float32(prediction)
        if rules[1]:  # the target holds numbers, and no labels
            if is_complex(wide) or is_complex(target):  # |a + bi|² = a² + b²
                real = loss(wide.real, target.real, reduction)
                return real + loss(_imag(wide), _imag(target), reduction)
            if target.dtype != wide.dtype and not target.requires_grad:
                target = note_origin(Tensor(target, dtype=wide.dtype, name=target.name), target)
        if reduction == "none" and not per_row:
            value = entries(wide, target)  # so that a mask can drop a missing target
        else:
            value = whole(wide, target, reduction)
        return value if wide is prediction else value.astype(prediction.dtype)

    return loss


def _imag(x: Tensor) -> Any:
    return x.imag if is_complex(x) else Tensor(np.zeros(x.shape, x.dtype))


def weighted(weights: Any, terms: Any) -> Any:
    return weights * np.where(weights == 0, 0, terms)  # 0 * log(0) counts as 0


def is_label(labels: Any, n: int) -> Any:
    return labels[..., None] == np.arange(n)


def picked(scores: Any, labels: Any) -> Any:
    """Each row's entry at its label."""
    labels = (as_labels if type(labels) is np.ndarray else checked_labels)(labels, scores.shape[-1])
    if labels.ndim == 1 and type(scores) is type(labels):  # a plain array takes no traced index
        return scores[np.arange(len(labels)), labels]
    return np.take_along_axis(scores, labels[..., None], -1)[..., 0]


def surprise(z: Any, labels: Any) -> Any:
    """`-log_softmax(z)[label]`."""
    lowered = shifted(z, -1)
    return np.log(np.exp(lowered).sum(-1, keepdims=True))[..., 0] - picked(lowered, labels)


def share_right(scores: Any, target: Any, threshold: float) -> float:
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
        labels = checked_labels(labels_for("accuracy", scores, target), scores.shape[-1])
        right = scores.argmax(-1) == labels
    return float(np.mean(right & ~np.isnan(scores).any(-1)))
