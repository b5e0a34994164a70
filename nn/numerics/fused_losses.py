"""A loss and its reduction as one operation, and the quick ways to work with class numbers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from autograd import Tensor, primitive
from autograd._shared import is_complex, opaque

from ..checks.targets import as_labels
from .dtypes import at_least_float32
from .softmax import shifted, softmax

Function = Callable[..., Any]
_latest_softmax: tuple[Any, Any, Any] = None, None, None  # logits, their exponentials, the sums


def fused(
    name: str, each: Function, *vjps: Function | None, per_row: bool = True
) -> Callable[[Tensor, Tensor, str], Tensor]:
    """`each(prediction, target)` is the loss of every row or entry; a rule takes `g` before them."""

    def forward(prediction: Any, target: Any, reduction: str = "none") -> Any:
        losses = each(prediction, target)
        if reduction == "none":
            return losses
        return losses.sum() / losses.size if reduction == "mean" else losses.sum()

    def spread(vjp: Function) -> Function:
        def rule(g: Any, out: Any, prediction: Any, target: Any, reduction: str = "none") -> Any:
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
                return real + loss(wide.imag, target.imag, reduction)
            if target.dtype != wide.dtype and not target.requires_grad:
                target = Tensor(target, dtype=wide.dtype, name=target.name)
        if reduction == "none" and not per_row:
            value = entries(wide, target)  # so that a mask can drop a missing target
        else:
            value = whole(wide, target, reduction)
        return value if wide is prediction else value.astype(prediction.dtype)

    return loss


def weighted(weights: Any, terms: Any) -> Any:
    return weights * np.where(weights == 0, 0, terms)  # 0 * log(0) counts as 0


def valid_labels(labels: Any, n: int) -> Any:
    # As unsigned numbers the negative ones are huge, so one comparison clears the usual case.
    # The full check would add 8% to a small eager step.
    if labels.dtype == np.int64 and labels.size:
        unsigned = labels.view(np.uint64)
        if unsigned.item(unsigned.argmax()) < n:
            return labels
    return as_labels(labels, n)


# As a primitive, the check runs at every call of a compiled step too, and once for a whole vmap.
checked_labels = primitive(opaque(valid_labels, pure=True), None, pure=True, elementwise=True)


def is_label(labels: Any, n: int) -> Any:
    return labels[..., None] == np.arange(n)


def picked(scores: Any, labels: Any) -> Any:
    """Each row's entry at its label."""
    check = valid_labels if type(labels) is np.ndarray else checked_labels
    labels = check(labels, scores.shape[-1])
    if labels.ndim == 1 and type(scores) is type(labels):  # a plain array takes no traced index
        return scores[np.arange(len(labels)), labels]
    return np.take_along_axis(scores, labels[..., None], -1)[..., 0]


def minus_log_softmax_at(z: Any, labels: Any) -> Any:
    global _latest_softmax
    lowered = shifted(z, -1)
    e = np.exp(lowered)
    total = e.sum(-1, keepdims=True)
    if type(z) is np.ndarray and z.size < 2**16:  # anything larger should not be kept alive
        _latest_softmax = z, e, total
    return np.log(total)[..., 0] - picked(lowered, labels)


def softmax_again(z: Any) -> Any:
    """The forward pass has just done most of this, which is 5% of a small eager step."""
    seen, e, total = _latest_softmax
    return e / total if seen is z else softmax(z, -1)
