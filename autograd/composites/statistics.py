"""Means, spreads, differences and correlations."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..arrays import as_operand, cast
from ..core import Value
from ..table import implements
from ..rules.elementwise import nonzero
from ..rules.reduce import as_dtype, axes_of, count, merged_last
from ..rules.shape import along


def root(total: Value, order: float = 2) -> Value:
    """The root of a sum of powers, with gradient 0 at its kink, where the sum is 0."""
    safe = nonzero(total)
    return np.where(total == 0, 0, np.sqrt(safe) if order == 2 else safe ** (1 / order))


@implements(np.mean)
def mean(a: Value, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Value:
    if dtype is None and a.dtype == np.float16:  # whose sum and count overflow at 65,504
        return np.mean(a, axis, np.float32, keepdims=keepdims).astype(a.dtype)
    if dtype is None and a.dtype.kind != "f":  # a sum of integers could wrap round
        dtype = float
    return as_dtype(np.sum(a, axis, dtype, keepdims=keepdims) / count(a, axis), dtype)


@implements(np.var)
def var(
    a: Value,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    correction: float | None = None,
) -> Value:
    if ddof and correction is not None:
        raise ValueError("ddof and correction are the same thing. Give only one.")
    a = as_dtype(a, dtype)
    squares = np.square(a - np.mean(a, axis, keepdims=True))
    freedom = max(count(a, axis) - float(correction or ddof), 0)
    return np.sum(squares, axis, keepdims=keepdims) / freedom


implements(np.std)(lambda *args, **kwargs: root(np.var(*args, **kwargs)))


@implements(np.ptp)
def ptp(a: Value, axis: Any = None, *, keepdims: bool = False) -> Value:
    return np.max(a, axis, keepdims=keepdims) - np.min(a, axis, keepdims=keepdims)


@implements(np.nansum)
def nansum(a: Value, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Value:
    return np.sum(np.where(np.isnan(a), 0, a), axis, dtype, keepdims=keepdims)


@implements(np.nanmean)
def nanmean(a: Value, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Value:
    total = np.nansum(a, axis, dtype, keepdims=keepdims)
    return total / np.sum(~np.isnan(a), axis, total.dtype, keepdims=keepdims)


@implements(np.average)
def average(
    a: Value,
    axis: Any = None,
    weights: Value = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Value:
    a = as_operand(a)
    weights = np.ones_like(a) if weights is None else as_operand(weights)
    if weights.shape != a.shape:
        axes = axes_of(a, axis)
        if axis is None or weights.shape != tuple(a.shape[i] for i in axes):
            raise ValueError(
                f"np.average: the weights have shape {weights.shape}, which is neither the "
                f"array's {a.shape} nor its lengths along axis={axis}. Reshape them."
            )
        lengths = tuple(n if i in axes else 1 for i, n in enumerate(a.shape))
        weights = weights.transpose(np.argsort(axes).tolist()).reshape(lengths)
    weights = cast(np.broadcast_to(weights, a.shape), np.result_type(a, weights, 1.0))
    total = np.sum(weights, axis, keepdims=keepdims)
    result = np.sum(a * weights, axis, keepdims=keepdims) / total
    return (result, total) if returned else result


@implements(np.median)
def median(a: Value, axis: Any = None, *, keepdims: bool = False) -> Value:
    axes, n = axes_of(a, axis), count(a, axis)
    ordered = np.sort(merged_last(a, axes))
    result = np.mean(ordered[..., (n - 1) // 2 : n // 2 + 1], -1)
    if n:  # NaN sorts last, and makes the median NaN
        result = np.where(np.isnan(ordered[..., -1]), ordered[..., -1], result)
    return np.expand_dims(result, axes) if keepdims else result


@implements(np.diff)
def diff(a: Value, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Value:
    if n < 0:
        raise ValueError(f"np.diff needs an order of 0 or more, not {n}.")
    a = as_operand(a)
    axis = normalize_axis_index(axis, a.ndim)
    if n and (prepend is not None or append is not None):
        edge = (*a.shape[:axis], 1, *a.shape[axis + 1 :])
        parts = [part for part in (prepend, a, append) if part is not None]
        a = np.concatenate([p if np.ndim(p) else np.broadcast_to(p, edge) for p in parts], axis)
    for _ in range(n):
        a = a[along(axis, slice(1, None))] - a[along(axis, slice(-1))]
    return a


@implements(np.trapezoid)
def trapezoid(y: Value, x: Value = None, dx: Value = 1.0, axis: int = -1) -> Value:
    y = as_operand(y)
    axis = normalize_axis_index(axis, y.ndim)
    if x is not None and np.ndim(x) == 1:
        dx = np.diff(x).reshape((len(x) - 1,) + (1,) * (y.ndim - 1 - axis))
    elif x is not None:
        dx = np.diff(x, axis=axis - y.ndim)
    return np.sum(dx * (y[along(axis, slice(1, None))] + y[along(axis, slice(-1))]) / 2, axis)


@implements(np.cov)
def cov(
    m: Value, y: Value = None, rowvar: bool = True, bias: bool = False, ddof: int | None = None
) -> Value:
    groups = [as_operand(group) for group in (m, y) if group is not None]
    if any(group.ndim > 2 for group in groups):
        raise ValueError("np.cov takes vectors or matrices. Reshape the data to two dimensions.")
    rows = np.vstack([group if rowvar else group.T for group in groups])
    centred = rows - np.mean(rows, 1, keepdims=True)
    freedom = max(rows.shape[1] - (int(not bias) if ddof is None else int(ddof)), 0)
    return np.squeeze(centred @ centred.T / freedom)


@implements(np.corrcoef)
def corrcoef(x: Value, y: Value = None, rowvar: bool = True) -> Value:
    c = np.cov(x, y, rowvar)
    if c.ndim == 0:
        return c / c
    deviations = np.sqrt(np.diagonal(c))
    return c / deviations[:, None] / deviations
