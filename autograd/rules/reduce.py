"""Sums, products, extremes and running totals along axes."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..core import Function, Op, Value
from ..ops.operands import as_operand, cast, is_float
from ..ops.table import implements
from ..ops.unused import Dropping, Moving  # kinds of `Op` that know which entries go unused
from .elementwise import gap
from .masks import Combining
from .steps import on_values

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


def promoted(x: Value, at_least: Any = np.float32) -> Value:
    """`x` fit for long sums and counts: float16 cannot add 1 to 2,048, and ends at 65,504."""
    return cast(x, np.promote_types(x.dtype, at_least))


def _shifted(x: Value, by: int, fill: int) -> Value:
    """`x` moved `by` places to the right along its last axis, keeping its length."""
    padding = np.full((*x.shape[:-1], by), fill, x.dtype)
    return np.concatenate([padding, x], -1)[..., : x.shape[-1]]


def product_of_others(x: Value) -> Value:
    """Along the last axis. It multiplies from both ends, since prod(x) / x fails at a 0."""
    before, after = (np.cumprod(_shifted(y, 1, 1), -1) for y in (x, x[..., ::-1]))
    return before * after[..., ::-1]


def _sum_vjp(g: Value, _out: Value, _x: Value, axes: Axes, keepdims: bool) -> Value:
    return np.broadcast_to(kept(g, _x, axes), _x.shape)


def _prod_vjp(g: Value, _out: Value, x: Value, axes: Axes, keepdims: bool) -> Value:
    order = [i for i in range(x.ndim) if i not in axes] + list(axes)
    others = product_of_others(merged_last(x, axes)).reshape(tuple(x.shape[i] for i in order))
    return kept(g, x, axes) * others.transpose(tuple(order.index(i) for i in range(x.ndim)))


def _extreme_vjp(g: Value, out: Value, x: Value, axes: Axes, keepdims: bool) -> Value:
    winners = (x == kept(out, x, axes)) | np.isnan(x)
    if g.dtype == bool:  # a mask, which is not shared out
        return winners & kept(g, x, axes)
    ties = winners.sum(axes, np.promote_types(g.dtype, np.float32), keepdims=True)
    return np.where(winners, cast(kept(g, x, axes) / ties, g.dtype), 0)


def _logaddexp_vjp(g: Value, out: Value, x: Value, axes: Axes, keepdims: bool) -> Value:
    weights = promoted(np.exp(gap(x, kept(out, x, axes))))
    total = np.sum(weights, axes, keepdims=True)  # 1, unless huge or infinite values tie
    return kept(g, x, axes) * cast(weights / total, g.dtype)


def _method(name: str) -> Function:
    return lambda x, axes, keepdims: getattr(x, name)(axes, keepdims=keepdims)


_sum = Moving(_method("sum"), _sum_vjp, name="sum")
_prod = Combining(_method("prod"), _prod_vjp, _sum_vjp, name="prod")
_max = Dropping(_method("max"), _extreme_vjp, name="max")
_min = Dropping(_method("min"), _extreme_vjp, name="min")
_max.is_linear = _min.is_linear = False
_logaddexp = Combining(
    lambda x, axes, keepdims: np.logaddexp.reduce(x, axes, keepdims=keepdims),
    _logaddexp_vjp,
    _sum_vjp,
    name="logaddexp.reduce",
)
REDUCTIONS = _sum, _prod, _max, _min, _logaddexp  # each takes (x, axes, keepdims)


def as_dtype(a: Value, dtype: Any) -> Value:
    return a if dtype is None else cast(a, dtype)


def only(where: Any, a: Value, neutral: Any) -> Value:
    """`a`, with `neutral` in place of the entries that a reduction's `where=` leaves out."""
    if where is True:
        return a
    return np.where(np.broadcast_to(cast(where, bool), a.shape), a, cast(neutral, a.dtype))


def _total(op: Op, combine: Function, neutral: float, default_axis: int | None = None) -> Function:
    def reduce(
        a: Value,
        axis: Any = default_axis,
        dtype: Any = None,
        *,
        keepdims: bool = False,
        initial: Value = None,
        where: Any = True,
    ) -> Value:
        if neutral == -np.inf:  # which no integer can hold
            a = promoted(a, np.float16)
        total = op(as_dtype(only(where, a, neutral), dtype), axes_of(a, axis), keepdims)
        if initial is not None:
            total = combine(total, cast(initial, total.dtype))
        return as_dtype(total, dtype)  # small integers widen as they are summed

    return reduce


def _extreme(op: Op, worst: float) -> Function:
    def reduce(
        a: Any, axis: Any = None, *, keepdims: bool = False, initial: Any = None, where: Any = True
    ) -> Value:
        axes = axes_of(a, axis)
        if initial is None:
            if where is not True:
                raise ValueError(f"np.{op.name} with where= may select nothing. Give initial= too.")
            return op(a, axes, keepdims)
        rows = merged_last(only(where, a, worst if is_float(a) else initial), axes)
        start = np.broadcast_to(cast(initial, a.dtype), (*rows.shape[:-1], 1))
        result = reduce(np.concatenate([start, rows], -1), -1)
        return np.expand_dims(result, axes) if keepdims else result

    return reduce


implements(np.sum)(_total(_sum, np.add, 0))
implements(np.prod)(_total(_prod, np.multiply, 1))
implements(np.logaddexp.reduce)(_total(_logaddexp, np.logaddexp, -np.inf, default_axis=0))
implements(np.max, np.amax)(_extreme(_max, -np.inf))
implements(np.min, np.amin)(_extreme(_min, np.inf))

_bincount = Moving(
    np.bincount, None, lambda g, _out, bins, _weights, length: np.take_along_axis(g, bins, 0), None
)


@implements(np.bincount)
def bincount(x: Value, weights: Value = None, minlength: int = 0) -> Value:
    if weights is None:
        return on_values(np.bincount)(x, minlength=minlength)
    bins = as_operand(x)
    return _bincount(bins.astype(int) if bins.dtype == bool else bins, weights, minlength)


def _cumsum_vjp(g: Value, _out: Value, _x: Value) -> Value:
    # x[i] feeds out[i:], so add g up from the right; in float64, since a running sum drifts.
    return cast(np.cumsum(promoted(g, np.float64)[..., ::-1], -1)[..., ::-1], g.dtype)


def _cumprod_vjp(g: Value, out: Value, x: Value) -> Value:
    # With s[i] = g[i] + x[i+1] * s[i+1], the gradient is out[i-1] * s[i]. Doubling the reach of
    # the recurrence solves it in log(n) steps, and with no division, which would fail at a 0.
    s, factor, reach = g[..., ::-1], _shifted(x[..., ::-1], 1, 0), 1
    while reach < x.shape[-1]:
        s = s + factor * _shifted(s, reach, 0)
        factor, reach = factor * _shifted(factor, reach, 0), 2 * reach
    return _shifted(out, 1, 1) * s[..., ::-1]


def _running(function: Function, op: Op) -> None:
    @implements(function)
    def along_axis(a: Value, axis: int | None = None, dtype: Any = None) -> Value:
        a = as_dtype(a.reshape(-1) if axis is None or a.ndim == 0 else a, dtype)
        axis = normalize_axis_index(axis or 0, a.ndim)
        result = op(a) if axis == a.ndim - 1 else op(a.swapaxes(axis, -1)).swapaxes(axis, -1)
        return as_dtype(result, dtype)


cumsum = Moving(lambda x: np.cumsum(x, -1), _cumsum_vjp, name="cumsum")
cumprod = Combining(lambda x: np.cumprod(x, -1), _cumprod_vjp, _cumsum_vjp, "cumprod")
_running(np.cumsum, cumsum)
_running(np.cumprod, cumprod)
