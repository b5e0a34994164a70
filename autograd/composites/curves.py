"""Polynomials, and the slopes, areas and curves of given points."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..core import Value
from ..ops.operands import as_floats, as_operand, cast
from ..ops.table import implements
from ..rules.reduce import as_dtype, promoted
from ..rules.shape import along
from ..rules.steps import on_values, with_value


def horner(coefficients: Any, x: Value) -> Value:
    total = np.zeros_like(x)
    for coefficient in coefficients:
        total = total * x + coefficient
    return total


implements(np.polyval)(lambda p, x: horner(as_operand(p), as_operand(x)))


@implements(np.vander)
def vander(x: Value, N: int | None = None, increasing: bool = False) -> Value:
    if x.ndim != 1:
        raise ValueError(f"np.vander takes a vector, not shape {x.shape}. Use np.ravel.")
    exponents = np.arange(len(x) if N is None else N)
    powers = np.cumprod(np.where(exponents == 0, 1, promoted(x, int)[:, None]), 1)
    return powers if increasing else powers[:, ::-1]


@implements(np.polyfit)
def polyfit(
    x: Any, y: Any, deg: int, rcond: Any = None, full: Any = False, w: Any = None, cov: Any = False
) -> Value:
    x, y, terms = as_floats(x), as_floats(y), int(deg) + 1
    w = np.ones(x.shape, bool) if w is None else as_floats(w)
    on_values(np.polyfit)(x, y, deg, rcond, full, w, cov)  # NumPy judges the data, and may warn
    rcond = len(x) * np.finfo(x.dtype).eps if rcond is None else rcond
    design = np.vander(x, terms) * w[:, None]
    lengths = np.sqrt(np.sum(design * design, 0))
    design = design / lengths  # columns of one length are better conditioned
    solution, residuals, rank, sizes = np.linalg.lstsq(design, cast((y.T * w).T, y.dtype), rcond)
    coefficients = (solution.T / lengths).T
    if full:
        return coefficients, residuals, rank, sizes, rcond
    if not cov:
        return coefficients
    spread = np.linalg.inv(design.T @ design) / np.outer(lengths, lengths)
    variance = 1 if cov == "unscaled" else residuals / (len(x) - terms)
    return coefficients, (spread if y.ndim == 1 else spread[..., None]) * variance


@implements(np.linspace)
def linspace(
    start: Value,
    stop: Value,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
) -> Value:
    if num < 0:
        raise ValueError(f"np.linspace needs 0 or more points, not {num}.")
    bare = int | float | complex  # as an array, a Python number would widen float32
    start, stop = (x if isinstance(x, bare) else as_operand(x) for x in (start, stop))
    precision = np.result_type(start, stop, 1.0)
    start, stop = cast(start, precision), cast(stop, precision)
    steps = num - 1 if endpoint else num
    step = (stop - start) / max(steps, 1)
    counts = np.arange(num).reshape((num,) + (1,) * step.ndim)
    points = np.where(counts == max(steps, 1), stop, counts.astype(precision) * step + start)
    if dtype is not None and np.issubdtype(dtype, np.integer):
        points = np.floor(points)
    points = as_dtype(np.moveaxis(points, 0, axis), dtype)
    return (points, step if steps > 0 else np.nan) if retstep else points


@implements(np.interp)
def interp(x: Value, xp: Value, fp: Value, left: Value = None, right: Value = None) -> Value:
    x, xp, fp = (promoted(as_operand(a), np.float64) for a in (x, xp, fp))
    value = on_values(np.interp)(x, xp, fp, left, right)  # NumPy judges the shapes too
    below, above = x < xp[0], x > xp[-1]
    i = np.clip(np.searchsorted(xp, x, "right") - 1, 0, max(len(xp) - 2, 0))
    j = np.minimum(i + 1, len(xp) - 1)
    x0, x1, y0, y1 = (  # `compile` would not see the traced index in a[k] on a plain array
        np.take_along_axis(a, np.ravel(k), 0).reshape(x.shape) for a in (xp, fp) for k in (i, j)
    )
    t = np.where(below | above, 0, x - x0) / np.where(x1 == x0, 1, x1 - x0)
    inside = y0 + np.where(x1 == x0, 1, t) * (y1 - y0)
    left, right = fp[0] if left is None else left, fp[-1] if right is None else right
    return with_value(np.where(below, left, np.where(above, right, inside)), value)


@implements(np.diff)
def diff(a: Value, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Value:
    if n < 0:
        raise ValueError(f"np.diff needs an order of 0 or more, not {n}.")
    a = as_operand(a)
    axis = normalize_axis_index(axis, a.ndim) if n else 0
    if n and (prepend is not None or append is not None):
        edge = (*a.shape[:axis], 1, *a.shape[axis + 1 :])
        parts = [part for part in (prepend, a, append) if part is not None]
        a = np.concatenate([p if np.ndim(p) else np.broadcast_to(p, edge) for p in parts], axis)
    for _ in range(n):
        later, earlier = a[along(axis, slice(1, None))], a[along(axis, slice(-1))]
        a = later != earlier if a.dtype == bool else later - earlier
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


@implements(np.gradient)
def gradient(f: Value, *varargs: Value, axis: Any = None, edge_order: int = 1) -> Value:
    f = as_operand(f)
    axes = normalize_axis_tuple(range(f.ndim) if axis is None else axis, f.ndim)
    values = on_values(np.gradient)(f, *varargs, axis=axis, edge_order=edge_order)
    spacings = varargs if len(varargs) == len(axes) else (varargs or (1.0,)) * len(axes)
    slopes = [
        _slopes(as_floats(f).swapaxes(i, -1), spacing, edge_order).swapaxes(i, -1)
        for i, spacing in zip(axes, spacings, strict=True)
    ]
    if len(axes) == 1:
        return with_value(slopes[0], values)
    return tuple(map(with_value, slopes, values))


def _slopes(f: Value, spacing: Value, edge_order: int) -> Value:
    """Along the last axis, the slope of the parabola through each point and its neighbours."""
    if np.ndim(spacing):
        h = np.diff(as_floats(spacing))
    else:
        h = np.broadcast_to(spacing * np.ones((), f.dtype), (f.shape[-1] - 1,))
    chords = np.diff(f) / h
    bends = np.diff(chords) / (h[:-1] + h[1:])
    first, last = chords[..., :1], chords[..., -1:]
    if edge_order != 1:
        first, last = first - bends[..., :1] * h[0], last + bends[..., -1:] * h[-1]
    return np.concatenate([first, chords[..., :-1] + bends * h[:-1], last], -1)
