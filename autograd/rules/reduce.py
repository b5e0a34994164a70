"""Sums, products and extremes along axes."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..arrays import cast
from ..core import Function, Op, Value
from ..table import implements

Axes = tuple[int, ...]


def axes_of(a: Value, axis: Any) -> Axes:
    if axis is None or (a.ndim == 0 and axis in (0, -1)):
        return tuple(range(a.ndim))
    return normalize_axis_tuple(axis, a.ndim)


def count(a: Value, axis: Any) -> int:
    return math.prod(a.shape[i] for i in axes_of(a, axis))


def kept(reduced: Value, x: Value, axes: Axes) -> Value:
    """`reduced` with length 1 along the `axes` of `x` that it lost, so that the two broadcast."""
    if reduced.ndim in (0, x.ndim):
        return reduced
    return reduced.reshape(tuple(1 if i in axes else n for i, n in enumerate(x.shape)))


def merged_last(x: Value, axes: Axes) -> Value:
    """`x` with the `axes` merged into one, which comes last."""
    others = [i for i in range(x.ndim) if i not in axes]
    return x.transpose((*others, *axes)).reshape((*[x.shape[i] for i in others], count(x, axes)))


def _shifted(x: Value, by: int, fill: int) -> Value:
    """`x` moved `by` places to the right along its last axis, keeping its length."""
    padding = np.full((*x.shape[:-1], by), fill, x.dtype)
    return np.concatenate([padding, x], -1)[..., : x.shape[-1]]


def product_of_others(x: Value) -> Value:
    """Along the last axis. It multiplies from both ends, since prod(x) / x fails at a 0."""
    before, after = (np.cumprod(_shifted(y, 1, 1), -1) for y in (x, x[..., ::-1]))
    return before * after[..., ::-1]


def _sum_vjp(g: Value, out: Value, x: Value, axes: Axes, keepdims: bool) -> Value:
    return np.broadcast_to(kept(g, x, axes), x.shape)


def _prod_vjp(g: Value, out: Value, x: Value, axes: Axes, keepdims: bool) -> Value:
    order = [i for i in range(x.ndim) if i not in axes] + list(axes)
    others = product_of_others(merged_last(x, axes)).reshape(tuple(x.shape[i] for i in order))
    return kept(g, x, axes) * others.transpose(tuple(order.index(i) for i in range(x.ndim)))


def _extreme_vjp(g: Value, out: Value, x: Value, axes: Axes, keepdims: bool) -> Value:
    winners = (x == kept(out, x, axes)) | np.isnan(x)
    return np.where(winners, kept(g, x, axes) / winners.sum(axes, g.dtype, keepdims=True), 0)


def _reduction(name: str, vjp: Function) -> Op:
    return Op(lambda x, axes, keepdims: getattr(x, name)(axes, keepdims=keepdims), vjp, name=name)


_sum, _prod = _reduction("sum", _sum_vjp), _reduction("prod", _prod_vjp)
_max, _min = _reduction("max", _extreme_vjp), _reduction("min", _extreme_vjp)


def as_dtype(a: Value, dtype: Any) -> Value:
    return a if dtype is None else cast(a, dtype)


@implements(np.sum)
def sum_(a: Value, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Value:
    return _sum(as_dtype(a, dtype), axes_of(a, axis), keepdims)


@implements(np.prod)
def prod(a: Value, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Value:
    return _prod(as_dtype(a, dtype), axes_of(a, axis), keepdims)


@implements(np.max, np.amax)
def max_(a: Value, axis: Any = None, *, keepdims: bool = False) -> Value:
    return _max(a, axes_of(a, axis), keepdims)


@implements(np.min, np.amin)
def min_(a: Value, axis: Any = None, *, keepdims: bool = False) -> Value:
    return _min(a, axes_of(a, axis), keepdims)


def _cumprod_vjp(g: Value, out: Value, x: Value) -> Value:
    # With s[i] = g[i] + x[i+1] * s[i+1], the gradient is out[i-1] * s[i]. Doubling the reach of
    # the recurrence solves it in log(n) steps, and with no division, which would fail at a 0.
    s, factor, reach = g[..., ::-1], _shifted(x[..., ::-1], 1, 0), 1
    while reach < x.shape[-1]:
        s = s + factor * _shifted(s, reach, 0)
        factor, reach = factor * _shifted(factor, reach, 0), 2 * reach
    return _shifted(out, 1, 1) * s[..., ::-1]


def _running(function: Function, vjp: Function) -> None:
    op = Op(lambda x: function(x, -1), vjp, name=function.__name__)

    @implements(function)
    def along_axis(a: Value, axis: int | None = None, dtype: Any = None) -> Value:
        a = as_dtype(a.reshape(-1) if axis is None or a.ndim == 0 else a, dtype)
        axis = normalize_axis_index(axis or 0, a.ndim)
        return op(a) if axis == a.ndim - 1 else op(a.swapaxes(axis, -1)).swapaxes(axis, -1)


_running(np.cumsum, lambda g, out, x: np.cumsum(g[..., ::-1], -1)[..., ::-1])
_running(np.cumprod, _cumprod_vjp)
