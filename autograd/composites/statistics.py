"""Means, spreads, correlations and quantiles, and the reductions that skip NaN."""

import functools
from typing import Any

import numpy as np

from ..core import Function, Value
from ..messages.exits import refusal
from ..ops.copies import freeze
from ..ops.operands import as_operand, cast, is_float
from ..ops.table import implements, implements_each
from ..rules.elementwise import conj, is_complex, nonzero
from ..rules.kinks import with_kink_at_zero
from ..rules.reduce import axes_of, count, merged_last, only, promoted
from ..rules.shape import or_scalar
from ..rules.steps import on_values, with_value

# Is a single row several variables, where `rowvar` is false? That has changed since NumPy 2.0.
_COV_TURNS_ONE_ROW = np.cov([[0, 1]], rowvar=False, ddof=0).ndim == 2


def _inexact(dtype: Any) -> Any:
    if dtype is not None and not is_float(np.dtype(dtype)):
        message = f"This statistic has fractions, which {np.dtype(dtype)} cannot hold."
        raise refusal(TypeError(message))
    return dtype


def root(total_of: Function, x: Value, order: float = 2) -> Value:
    """The root of a sum of powers of `x`, with gradient 0 at its kink, where the sum is 0."""
    total = total_of(x)
    safe, at_zero = nonzero(total), 0 if order > 0 else np.inf
    result = np.where(total == 0, at_zero, np.sqrt(safe) if order == 2 else safe ** (1 / order))
    return with_kink_at_zero(or_scalar(result), total_of, x)


def squared_size(x: Value) -> Value:
    """|x|**2, without the kink of `abs`."""
    return np.square(np.real(x)) + np.square(np.imag(x)) if is_complex(x) else np.square(x)


def _summable(a: Value, dtype: Any) -> tuple[Value, Any]:
    """`a` in a dtype that its sum and count will not overflow, and the dtype of its mean."""
    dtype = np.dtype(np.result_type(as_operand(a).dtype, 1.0) if dtype is None else dtype)
    return promoted(cast(a, dtype)) if is_float(dtype) else cast(a, dtype), dtype


def _per_entry(a: Value, axis: Any, keepdims: bool, where: Any, ddof: float = 0) -> Value:
    """The sum of the chosen entries, over `ddof` less than their number."""
    total = np.sum(a, axis, keepdims=keepdims, where=where)
    if where is True:
        return total / max(count(a, axis) - ddof, 0)
    n = np.sum(np.broadcast_to(where, a.shape), axis, keepdims=keepdims)
    freedom = cast(np.maximum(n - ddof, 0), total.dtype)
    return or_scalar(np.where(n == 0, np.nan, total / np.where(n == 0, 1, freedom)))


@implements(np.mean)
def mean(
    a: Value, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = True
) -> Value:
    a, dtype = _summable(a, dtype)
    return cast(_per_entry(a, axis, keepdims, where), dtype)


@implements(np.var)
def var(
    a: Value,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    where: Any = True,
    mean: Value = None,
    correction: float | None = None,
) -> Value:
    if ddof and correction is not None:
        raise ValueError("ddof and correction are the same thing. Give only one.")
    a, ddof = as_operand(a), float(freeze(ddof if correction is None else correction))
    precision = np.result_type(a.dtype, getattr(mean, "dtype", 1.0), 1.0)
    result_dtype = np.finfo(precision).dtype if dtype is None else dtype
    a = _summable(a, None if dtype is None else np.result_type(a.dtype, dtype, 1.0))[0]
    centre = _per_entry(a, axis, True, where) if mean is None else mean
    squares = squared_size(only(where, a - centre, 0))
    return cast(_per_entry(squares, axis, keepdims, where, ddof), result_dtype)


@implements(np.average)
def average(
    a: Value, axis: Any = None, weights: Any = None, returned: bool = False, keepdims: bool = False
) -> Value:
    a = as_operand(a)
    if weights is None:
        result = np.mean(a, axis, keepdims=keepdims)
        return (result, np.full(result.shape, count(a, axis), result.dtype)) if returned else result
    weights, axes = as_operand(weights), axes_of(a, axis)
    # NumPy judges the weights: their shape, and that their sum is not 0.
    values = on_values(np.average)(a, axis, weights, True, keepdims=keepdims)
    if weights.shape != a.shape:
        lengths = tuple(n if i in axes else 1 for i, n in enumerate(a.shape))
        weights = weights.transpose(np.argsort(axes).tolist()).reshape(lengths)
    weights = np.broadcast_to(_summable(weights, values[0].dtype)[0], a.shape)
    total = np.sum(weights, axis, keepdims=keepdims)
    result = with_value(np.sum(a * weights, axis, keepdims=keepdims) / total, values[0])
    return (result, with_value(total, values[1])) if returned else result


@implements(np.cov)
def cov(
    m: Value,
    y: Value = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    *,
    dtype: Any = None,
) -> Value:
    groups = [as_operand(group) for group in (m, y) if group is not None]
    if any(group.ndim > 2 for group in groups):
        raise ValueError("np.cov takes vectors or matrices. Reshape the data to two dimensions.")
    if ddof is not None and ddof != int(ddof):
        raise ValueError(f"np.cov needs a whole number for ddof, not {ddof}.")
    if not rowvar:
        turns_one_row = [_COV_TURNS_ONE_ROW, False]  # that of `y` always stays
        pairs = zip(groups, turns_one_row, strict=False)
        groups = [g.T if turns or g.shape[:1] != (1,) else g for g, turns in pairs]
    dtype = np.result_type(*groups, np.float64) if dtype is None else dtype
    rows = _summable(np.vstack(groups), _inexact(dtype))[0]
    centred = rows - np.mean(rows, 1, keepdims=True)
    freedom = max(rows.shape[1] - (int(not bias) if ddof is None else int(ddof)), 0)
    return cast(np.squeeze(centred @ conj(centred.T) / freedom), dtype)


@implements(np.corrcoef)
def corrcoef(x: Value, y: Value = None, rowvar: bool = True, *, dtype: Any = None) -> Value:
    c = np.cov(x, y, rowvar, dtype=dtype)
    if c.ndim == 0:
        return c / c
    deviations = np.sqrt(np.real(np.diagonal(c)))
    # NumPy clips round-off beyond ±1, and np.clip would flatten the derivatives there.
    value = on_values(np.corrcoef)(x, y, rowvar, dtype=dtype)
    return with_value(c / deviations[:, None] / deviations, value)


@implements(np.median)
def median(
    a: Value, axis: Any = None, *, overwrite_input: bool = False, keepdims: bool = False
) -> Value:
    axes, n = axes_of(a, axis), count(a, axis)
    ordered = np.sort(merged_last(a, axes))
    result = np.mean(ordered[..., (n - 1) // 2 : n // 2 + 1], -1)
    if n:  # NaN sorts last, and makes the median NaN
        result = or_scalar(np.where(np.isnan(ordered[..., -1]), ordered[..., -1], result))
    return np.expand_dims(result, axes) if keepdims else result


@implements_each(np.quantile, np.percentile, np.nanquantile, np.nanpercentile)
def _quantile(
    function: Function,
    a: Value,
    q: Any,
    axis: Any = None,
    *,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
) -> Value:
    a, q = as_operand(a), freeze(q)
    value = on_values(function)(a, q, axis, method=method, keepdims=keepdims)
    if not a.size:
        return with_value(np.broadcast_to(np.sum(a), value.shape), value)
    ordered = np.sort(merged_last(a, axes_of(a, axis)))
    # The same quantile of the ranks 0, 1, 2... tells between which two entries it lies.
    ranks = np.where(np.isnan(ordered), np.nan, np.arange(ordered.shape[-1]))
    place = on_values(function)(ranks, np.ravel(q), -1, method=method)
    place = np.moveaxis(place, 0, -1)
    if function in (np.nanquantile, np.nanpercentile):  # a skipped NaN passes no gradient
        ordered = np.where(np.isnan(ordered), np.nan, ordered)
    low, high = (cast(rounded(np.nan_to_num(place)), int) for rounded in (np.floor, np.ceil))
    share = np.where(place == low, 0.5, place - low)  # never 0, which would spoil an infinity
    lower, higher = (np.take_along_axis(ordered, rank, -1) for rank in (low, high))
    between = lower * (1 - share) + higher * share
    return with_value(np.moveaxis(between, -1, 0).reshape(value.shape), value)


@implements(np.nanmedian)
def nanmedian(
    a: Value, axis: Any = None, *, overwrite_input: bool = False, keepdims: bool = False
) -> Value:
    if not a.size:
        return np.nanmean(a, axis, keepdims=keepdims)
    ordered = np.sort(merged_last(np.where(np.isnan(a), np.nan, a), axes_of(a, axis)))
    n = np.sum(~np.isnan(ordered), -1, keepdims=True)
    middle = np.take_along_axis(ordered, np.concatenate([(n - 1) // 2, n // 2], -1), -1)
    result = np.mean(middle, -1)
    return np.expand_dims(result, axes_of(a, axis)) if keepdims else result


def _cumulative(
    running: Function,
    neutral: int,
    x: Value,
    *,
    axis: Any = None,
    dtype: Any = None,
    include_initial: bool = False,
) -> Value:
    if axis is None and x.ndim > 1:
        raise ValueError(f"An array of shape {x.shape} can accumulate several ways. Pass axis=.")
    result = running(x, axis, dtype)
    if not include_initial:
        return result
    widths = [(int(i == (axis or 0) % result.ndim), 0) for i in range(result.ndim)]
    return np.pad(result, widths, constant_values=neutral)


def _nan_as(neutral: int, reduce: Function, a: Value, *args: Any, **kwargs: Any) -> Value:
    return reduce(only(~np.isnan(a), a, neutral), *args, **kwargs)


@implements(np.nanmean)
def nanmean(
    a: Value, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = True
) -> Value:
    return np.mean(a, axis, _inexact(dtype), keepdims=keepdims, where=~np.isnan(a) & where)


@implements(np.nanvar)
def nanvar(a: Value, axis: Any = None, *, where: Any = True, **options: Any) -> Value:
    _inexact(options.get("dtype"))
    present = ~np.isnan(a) & where
    ddof = options.get("correction") or options.get("ddof", 0)
    enough = np.sum(present, axis, keepdims=True) > ddof
    return np.var(a, axis, where=present & enough, **options)


def _deviation(variance: Function, a: Value, *args: Any, **kwargs: Any) -> Value:
    def square(a: Value) -> Value:
        result = variance(a, *args, **kwargs)
        _inexact(result.dtype)
        return result

    return root(square, a)


def _nan_extreme(pick: Function, worst: float, a: Value, axis: Any = None, **options: Any) -> Any:
    if not is_float(a):
        return pick(a, axis, **options)
    present = ~np.isnan(a)
    result = pick(only(present, a, worst), axis, **options)
    if options.get("initial") is not None:
        return result
    has_some = np.any(present, axis, keepdims=options.get("keepdims", False))
    return or_scalar(only(has_some, result, np.nan))


implements(np.nanmax)(functools.partial(_nan_extreme, np.max, -np.inf))
implements(np.nanmin)(functools.partial(_nan_extreme, np.min, np.inf))
implements(np.nansum)(functools.partial(_nan_as, 0, np.sum))
implements(np.nanprod)(functools.partial(_nan_as, 1, np.prod))
implements(np.nancumsum)(functools.partial(_nan_as, 0, np.cumsum))
implements(np.nancumprod)(functools.partial(_nan_as, 1, np.cumprod))
implements(np.ptp)(lambda *args, **kwargs: np.max(*args, **kwargs) - np.min(*args, **kwargs))
implements(np.std)(functools.partial(_deviation, np.var))
implements(np.nanstd)(functools.partial(_deviation, np.nanvar))
if hasattr(np, "cumulative_sum"):  # NumPy 2.1
    implements(np.cumulative_sum)(functools.partial(_cumulative, np.cumsum, 0))
    implements(np.cumulative_prod)(functools.partial(_cumulative, np.cumprod, 1))
