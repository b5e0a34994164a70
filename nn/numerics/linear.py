"""`x @ weight.T + bias` as one operation."""

import functools
from typing import Any

import numpy as np

from autograd import Tensor, primitive
from autograd._shared import product

from .precision import LONG_SUM

_ones = functools.lru_cache(16)(np.ones)


def _rows(a: Any) -> Any:
    return a if a.ndim == 2 else a.reshape(-1, a.shape[-1])


def _bias_vjp(g: Any, *_: Any) -> Any:
    if g.ndim == 1:
        return g
    g = _rows(g)
    if len(g) > LONG_SUM:
        return g.astype(np.result_type(g.dtype, float)).sum(0)  # in float32 it would drift
    return np.dot(_ones(len(g), g.dtype), g)  # several times as fast as g.sum(0)


def _weight_vjp(g: Any, _out: Any, x: Any, *_: Any) -> Any:
    return np.outer(g, x) if g.ndim == 1 else product(_rows(g).T, _rows(x))


def _affine(x: Any, weight: Any, bias: Any = None) -> Any:
    out = np.dot(_rows(x), weight.T)
    if x.ndim != 2:
        out = out.reshape(*x.shape[:-1], len(weight)).copy()
    if bias is not None and bias.dtype == out.dtype:
        out += bias  # saves a temporary
        return out
    return out if bias is None else out + bias


def _input_vjp(g: Any, _out: Any, _x: Any, weight: Any, *_: Any) -> Any:
    return np.dot(g, weight) if g.ndim == 2 else g @ weight


_fused = primitive(_affine, _input_vjp, _weight_vjp, _bias_vjp, name="linear", pure=True)


def linear(x: Any, weight: Tensor, offset: Tensor | None = None) -> Any:
    """Under `vmap`, the plain formula lets the samples share one product each way."""
    bias = () if offset is None else (offset,)
    return _fused(x, weight, *bias) if issubclass(type(x), Tensor) else sum(bias, x @ weight.T)
