"""The many spellings of a sum of products."""

import functools
import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..core import Value
from ..ops.operands import as_operand
from ..ops.table import implements
from ..rules.elementwise import conj
from ..rules.products import full_convolution


@implements(np.tensordot)
def tensordot(a: Value, b: Value, axes: Any = 2) -> Value:
    a, b = as_operand(a), as_operand(b)
    of_a, of_b = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    of_a, of_b = normalize_axis_tuple(of_a, a.ndim), normalize_axis_tuple(of_b, b.ndim)
    summed = [a.shape[i] for i in of_a]
    if summed != [b.shape[i] for i in of_b]:
        raise ValueError(
            f"Cannot sum axes {of_a} of shape {a.shape} with axes {of_b} of shape {b.shape}. "
            "Their lengths must match."
        )
    a, b = np.moveaxis(a, of_a, range(-len(of_a), 0)), np.moveaxis(b, of_b, range(len(of_b)))
    rows, columns, n = a.shape[: a.ndim - len(of_a)], b.shape[len(of_b) :], math.prod(summed)
    product = a.reshape(math.prod(rows), n) @ b.reshape(n, math.prod(columns))
    return product.reshape(rows + columns)


@implements(np.dot)
def dot(a: Value, b: Value) -> Value:
    a, b = as_operand(a), as_operand(b)  # even a Python number has a dtype here
    if a.ndim == 0 or b.ndim == 0:
        return np.multiply(a, b)
    return np.matmul(a, b) if b.ndim <= 2 else np.tensordot(a, b, (-1, -2))


@implements(np.inner)
def inner(a: Value, b: Value) -> Value:
    return np.tensordot(a, b, (-1, -1)) if np.ndim(a) and np.ndim(b) else np.dot(a, b)


@implements(np.vecdot, np.linalg.vecdot)
def vecdot(x1: Value, x2: Value, *, axis: int = -1) -> Value:
    x1, x2 = np.moveaxis(x1, axis, -1), np.moveaxis(x2, axis, -1)
    return (conj(x1)[..., None, :] @ x2[..., None])[..., 0, 0]


implements(np.vdot)(lambda a, b: conj(np.ravel(a)) @ np.ravel(b))
implements(np.outer, np.linalg.outer)(lambda a, b: np.ravel(a)[:, None] * np.ravel(b))
implements(np.linalg.matmul)(lambda x1, x2: np.matmul(x1, x2))
implements(np.linalg.tensordot)(lambda x1, x2, *, axes=2: np.tensordot(x1, x2, axes))
implements(np.linalg.cross)(lambda x1, x2, *, axis=-1: np.cross(x1, x2, axis=axis))
implements(np.linalg.trace)(lambda x, *, offset=0: np.trace(x, offset, -2, -1))
if hasattr(np, "matvec"):  # NumPy 2.2
    implements(np.matvec)(lambda a, x: (a @ as_operand(x)[..., None])[..., 0])
    implements(np.vecmat)(lambda x, a: (conj(as_operand(x))[..., None, :] @ a)[..., 0, :])


@implements(np.linalg.multi_dot)
def multi_dot(arrays: Any) -> Value:
    arrays = [as_operand(a) for a in arrays]
    if len(arrays) < 2:
        raise ValueError("np.linalg.multi_dot needs two arrays or more.")
    lengths = [math.prod(arrays[0].shape[:-1]), *[math.prod(a.shape[:1]) for a in arrays[1:]]]
    lengths += [math.prod(arrays[-1].shape[1:])]

    @functools.cache
    def cheapest(i: int, j: int) -> tuple[int, int]:
        """The fewest multiplications that give the product of arrays[i:j], and where they split."""
        costs = [
            (cheapest(i, k)[0] + cheapest(k, j)[0] + lengths[i] * lengths[k] * lengths[j], k)
            for k in range(i + 1, j)
        ]
        return min(costs, default=(0, i))

    def product(i: int, j: int) -> Value:
        k = cheapest(i, j)[1]
        return arrays[i] if j == i + 1 else np.dot(product(i, k), product(k, j))

    return product(0, len(arrays))


@implements(np.trace)
def trace(a: Value, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Value:
    return np.sum(np.diagonal(a, offset, axis1, axis2), -1, dtype)


@implements(np.kron)
def kron(a: Value, b: Value) -> Value:
    ndim = max(np.ndim(a), np.ndim(b))
    of_a, of_b = ((1,) * (ndim - np.ndim(x)) + np.shape(x) for x in (a, b))
    a = np.reshape(a, [length for n in of_a for length in (n, 1)])
    b = np.reshape(b, [length for n in of_b for length in (1, n)])
    return (a * b).reshape([m * n for m, n in zip(of_a, of_b, strict=True)])


@implements(np.cross)
def cross(
    a: Value, b: Value, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Value:
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = np.moveaxis(as_operand(a), axisa, -1), np.moveaxis(as_operand(b), axisb, -1)
    if a.shape[-1] != 3 or b.shape[-1] != 3:
        raise ValueError("np.cross takes vectors of 3 elements. Give plane vectors a third, of 0.")
    second, third = [1, 2, 0], [2, 0, 1]
    return np.moveaxis(a[..., second] * b[..., third] - a[..., third] * b[..., second], -1, axisc)


@implements(np.convolve)
def convolve(a: Value, v: Value, mode: str = "full") -> Value:
    a, v = np.atleast_1d(a), np.atleast_1d(v)
    short, long = sorted((len(a), len(v)))
    start = {"full": 0, "same": (short - 1) // 2, "valid": short - 1}.get(mode)
    if start is None:
        raise ValueError(f"There is no mode {mode!r}. Use 'full', 'same' or 'valid'.")
    return full_convolution(a, v)[start : {"same": start + long, "valid": long}.get(mode)]


@implements(np.correlate)
def correlate(a: Value, v: Value, mode: str = "valid") -> Value:
    a, v = as_operand(a), as_operand(v)
    if len(v) > len(a):  # the middle that "same" keeps is then counted from the other end
        return np.convolve(conj(v), a[::-1], mode)[::-1]  # type: ignore[call-overload]
    return np.convolve(a, conj(v)[::-1], mode)  # type: ignore[call-overload]
