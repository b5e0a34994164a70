"""The softmax family, in forms that neither overflow nor drift."""

from collections.abc import Callable
from typing import Any

import numpy as np

from autograd import primitive
from autograd._shared import opaque

from .precision import LONG_SUM, at_least_float32, reals


def along(op: Callable[..., Any], x: Any, axis: Any, *settings: Any) -> Any:
    """An operation that sums along an axis. Only along the last does NumPy's sum not drift."""
    x = reals(op.__name__, x)
    is_long = axis not in (-1, None) and np.prod(np.take(x.shape, axis)) > LONG_SUM
    wide = x.astype(np.result_type(x.dtype, float)) if is_long else at_least_float32(x)
    result = op(wide, axis, *settings)
    return result if wide is x else result.astype(x.dtype)


def _shifted(z: Any, axis: Any) -> Any:
    """`z` less its maximum: softmax is the same, and exp cannot overflow."""
    has_short_rows = type(z) is np.ndarray and z.ndim == 2 and z.shape[1] <= 32
    # NumPy goes down a few long columns several times as fast as along many short rows.
    peak = (np.asfortranarray(z) if has_short_rows else z).max(axis, keepdims=True)
    if type(peak) is np.ndarray and peak.size and peak.item(peak.argmax()) < np.inf:
        return z - peak  # the usual case, which saves 5% of a small eager step
    is_infinite = z == np.inf  # such a logit takes all the probability
    return np.where(is_infinite, 0.0, z) - np.where(is_infinite, 0.0, peak)


shifted = opaque(_shifted, pure=True)  # so that a compiled step takes the short way too


def _softmax(z: Any, axis: Any) -> Any:
    e = np.exp(shifted(z, axis))
    return e / e.sum(axis, keepdims=True)


def _log_softmax(z: Any, axis: Any) -> Any:
    z = shifted(z, axis)
    return z - np.log(np.exp(z).sum(axis, keepdims=True))


def _logsumexp(z: Any, axis: Any, keepdims: bool) -> Any:
    peak = np.nan_to_num(z.max(axis, keepdims=True), posinf=0, neginf=0)
    total = peak + np.log(np.exp(z - peak).sum(axis, keepdims=True))
    return total if keepdims else np.squeeze(total, axis)


def _logsumexp_vjp(g: Any, out: Any, z: Any, axis: Any, keepdims: bool) -> Any:
    if not keepdims and axis is not None:
        g, out = np.expand_dims(g, axis), np.expand_dims(out, axis)
    return g * softmax(np.where(out == -np.inf, 0.0, z), axis)  # all -inf: a tie, and not 0 / 0


def _softmax_vjp(g: Any, out: Any, _z: Any, axis: Any) -> Any:
    return out * (g - (g * out).sum(axis, keepdims=True))


def _log_softmax_vjp(g: Any, out: Any, _z: Any, axis: Any) -> Any:
    return g - np.exp(out) * g.sum(axis, keepdims=True)


softmax = primitive(_softmax, _softmax_vjp, name="softmax", pure=True)
log_softmax = primitive(_log_softmax, _log_softmax_vjp, name="log_softmax", pure=True)
logsumexp = primitive(_logsumexp, _logsumexp_vjp, name="logsumexp", pure=True)
