"""`scipy.special`, with the functions that are not ufuncs. Its ufuncs take tensors as they are."""

import math
from typing import Any

import numpy as np
import scipy.special

from ..core import Value
from ..ops.operands import as_floats, as_operand, cast
from ..rules.elementwise import gap, nan_where, nonzero
from ..rules.shape import or_scalar
from ..rules.special import hurwitz_zeta, ufuncs
from ._bridge import instead_of, reals, require

__all__ = scipy.special.__all__
__getattr__, __dir__ = scipy.special.__getattribute__, scipy.special.__dir__


def _log_sum(a: Value, axis: Any) -> Value:
    peak = np.max(a, axis, keepdims=True)
    shifted = gap(a, peak)
    # The peak adds 1 to the sum. Leaving that to log1p keeps terms that are far smaller.
    is_peak = shifted == 0
    others = np.sum(np.exp(shifted) - is_peak, axis, keepdims=True)
    ties = np.sum(is_peak, axis, a.dtype, keepdims=True) - 1
    return peak + np.log1p(others + ties)


def _weighted_log_sum(a: Value, b: Value, axis: Any) -> tuple[Value, Value]:
    """The logarithm of the sum's size, and the sum's sign."""
    if a.size == 0:
        out = np.sum(a * b, axis, keepdims=True) - np.inf
        return out, np.sign(out)
    peak = np.max(np.where(b == 0, -np.inf, np.real(a)), axis, keepdims=True)
    shifted = gap(a, peak)
    # A term of weight 0 has a slope in that weight, so it stays unless it would make 0 * inf.
    in_range = np.real(shifted) < math.log(np.finfo(shifted.dtype).max)
    terms = b * np.exp(np.where((b == 0) & ~in_range, -np.inf, shifted))
    total = np.sum(terms, axis, keepdims=True)
    cancels = abs(total) < np.sum(abs(terms), axis, keepdims=True)
    total = nan_where((peak == np.inf) & cancels, total)  # inf - inf
    out = np.where(total == 0, -np.inf, peak + np.log(nonzero(abs(total))))
    return out, np.where(peak == -np.inf, 0, np.sign(total))


@instead_of(scipy.special.logsumexp)
def logsumexp(
    a: Any, axis: Any = None, b: Any = None, keepdims: bool = False, return_sign: bool = False
) -> Any:
    """The logarithm of a sum of exponentials, without overflow.

    >>> ag.grad(logsumexp)(np.array([1000.0, 1000.0]))
    array([0.5, 0.5])
    """
    a = np.atleast_1d(as_operand(a))
    if b is None and not return_sign and a.size and not np.iscomplexobj(a):
        out = _log_sum(as_floats(a), axis)
        return out if keepdims else or_scalar(np.squeeze(out, axis))
    b = 1 if b is None else b
    is_bare = type(b) in (int, float, complex)  # and so it adapts to the dtype of `a`
    dtype = np.result_type(a.dtype, b if is_bare else as_operand(b).dtype, 1.0)
    a, b = np.broadcast_arrays(cast(a, dtype), cast(b, dtype))
    out, sign = _weighted_log_sum(a, b, axis)
    if not keepdims:
        out, sign = or_scalar(np.squeeze(out, axis)), or_scalar(np.squeeze(sign, axis))
    if return_sign:
        return out, sign
    if a.size == 0:
        return out
    return out + np.angle(sign) * 1j if np.iscomplexobj(sign) else nan_where(sign < 0, out)


@instead_of(scipy.special.softmax)
def softmax(x: Any, axis: Any = None) -> Any:
    """Exponentials that sum to 1.

    >>> ag.grad(lambda x: softmax(x)[0])(np.zeros(2))
    array([ 0.25, -0.25])
    """
    x = as_floats(x)
    # The peak stays in the graph: its slope takes the place of 1 - p, which would round to 0.
    terms = np.exp(x - np.max(x, axis, keepdims=True))
    return terms / np.sum(terms, axis, keepdims=True)


@instead_of(scipy.special.log_softmax)
def log_softmax(x: Any, axis: Any = None) -> Any:
    """The logarithm of `softmax`.

    >>> ag.grad(lambda x: log_softmax(x)[0])(np.zeros(2))
    array([ 0.5, -0.5])
    """
    x = as_floats(x)
    peak = np.max(x, axis, keepdims=True)
    shifted = x - np.where(np.isfinite(peak), peak, 0)
    return shifted - np.log(np.sum(np.exp(shifted), axis, keepdims=True))


@instead_of(scipy.special.polygamma)
def polygamma(n: Any, x: Any) -> Any:
    """Derivative `n` of the digamma function.

    >>> print(ag.grad(polygamma, 1)(0, 1.0).round(3))  # π² / 6
    1.645
    """
    n, x = as_operand(n), reals(x, "polygamma")
    s = np.where(n == 0, 1, n) + 1.0  # zeta has a pole at s = 1
    return np.where(n == 0, ufuncs.psi(x), (-1.0) ** s * ufuncs.gamma(s) * hurwitz_zeta(s, x))


@instead_of(scipy.special.multigammaln)
def multigammaln(a: Any, d: int) -> Any:
    """The logarithm of the gamma function of `d` dimensions.

    >>> print(ag.grad(multigammaln)(1.0, 1).round(3))
    -0.577
    """
    if d != int(d):
        raise ValueError(f"multigammaln needs a whole number as its dimension, not d={d}.")
    a = reals(a, "multigammaln")
    require(~(a <= (d - 1) / 2), f"multigammaln needs a > (d - 1) / 2, which is {(d - 1) / 2}.")
    terms = ufuncs.gammaln(a[..., None] - np.arange(d, dtype=a.dtype) / 2)
    return np.sum(terms, -1) + np.float64(d * (d - 1) / 4 * math.log(math.pi))
