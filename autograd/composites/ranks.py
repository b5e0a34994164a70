"""Sorting, and the statistics that pick entries by their rank."""

import functools
from typing import Any

import numpy as np

from ..core import Function, Value
from ..ops.copies import freeze
from ..ops.operands import as_operand, cast
from ..ops.table import implements
from ..rules.reduce import axes_of, count, merged_last
from ..rules.steps import on_values, with_value


@implements(np.sort)
def sort(a: Value, axis: int | None = -1, kind: Any = None, *, stable: Any = None) -> Value:
    if axis is None:
        a, axis = a.reshape(-1), 0
    return np.take_along_axis(a, np.argsort(a, axis, kind="stable"), axis)  # any kind gives this


@implements(np.partition)
def partition(a: Value, kth: Any, axis: int | None = -1) -> Value:
    if axis is None:
        a, axis = a.reshape(-1), 0
    # np.argpartition may leave the two sides in another order than np.partition does.
    arranged = on_values(np.partition)(a, kth, axis)
    ranks = np.argsort(np.argsort(arranged, axis, kind="stable"), axis)
    return np.take_along_axis(np.sort(a, axis), ranks, axis)


@implements(np.median)
def median(a: Value, axis: Any = None, *, keepdims: bool = False) -> Value:
    axes, n = axes_of(a, axis), count(a, axis)
    ordered = np.sort(merged_last(a, axes))
    result = np.mean(ordered[..., (n - 1) // 2 : n // 2 + 1], -1)
    if n:  # NaN sorts last, and makes the median NaN
        result = np.where(np.isnan(ordered[..., -1]), ordered[..., -1], result)
    return np.expand_dims(result, axes) if keepdims else result


def _without_nan(a: Value) -> Value:
    """The same values, with each NaN a constant that passes no gradient."""
    return np.where(np.isnan(a), on_values(np.copy)(a), a)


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
    if function in (np.nanquantile, np.nanpercentile):
        ordered = _without_nan(ordered)
    low, high = (cast(rounded(np.nan_to_num(place)), int) for rounded in (np.floor, np.ceil))
    share = np.where(place == low, 0.5, place - low)  # never 0, which would spoil an infinity
    lower, higher = (np.take_along_axis(ordered, rank, -1) for rank in (low, high))
    between = lower * (1 - share) + higher * share
    return with_value(np.moveaxis(between, -1, 0).reshape(value.shape), value)


for _function in (np.quantile, np.percentile, np.nanquantile, np.nanpercentile):
    implements(_function)(functools.partial(_quantile, _function))


@implements(np.nanmedian)
def nanmedian(a: Value, axis: Any = None, *, keepdims: bool = False) -> Value:
    if not a.size:
        return np.nanmean(a, axis, keepdims=keepdims)
    ordered = np.sort(merged_last(_without_nan(a), axes_of(a, axis)))
    n = np.sum(~np.isnan(ordered), -1, keepdims=True)
    middle = np.take_along_axis(ordered, np.concatenate([(n - 1) // 2, n // 2], -1), -1)
    result = np.mean(middle, -1)
    return np.expand_dims(result, axes_of(a, axis)) if keepdims else result
