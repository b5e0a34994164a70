"""From a ufunc's call on a tensor, or from one of its methods, to an entry in the table."""

import importlib
import sys
from typing import Any

import numpy as np

from ..core import Function, Op, Settings, Value
from ..ops.operands import as_operand, cast, holds_boxes, is_float
from ..ops.table import NUMPY
from ..ops.unused import add_at
from .functions import function_in_table, parameters_of, written_to
from .refusals import no_rule, numpy_name, unsupported
from .views import Handle
from .writers import writable

Inputs = tuple[Any, ...]

# A ufunc's `reduce` and `accumulate` are these functions, along the first axis.
_ALONG: dict[Any, Function] = {np.add.reduce: np.sum, np.multiply.reduce: np.prod}
_ALONG |= {np.maximum.reduce: np.max, np.minimum.reduce: np.min}
_ALONG |= {np.logical_and.reduce: np.all, np.logical_or.reduce: np.any}
_ALONG |= {np.add.accumulate: np.cumsum, np.multiply.accumulate: np.cumprod}
# From NumPy 2.6, a Python number takes the other's dtype in `outer` too.
_OUTER_ADAPTS = np.add.outer(1.0, np.ones(1, np.float32)).dtype == np.float32


def ufunc_in_table(ufunc: np.ufunc, method: str, inputs: Inputs, kwargs: Settings) -> Value:
    if "out" in kwargs:
        return _into(ufunc, method, inputs, kwargs)
    if method in _METHODS:
        return _METHODS[method](ufunc, inputs, kwargs)
    bound = getattr(ufunc, method)  # `reduce`, `accumulate` or `reduceat`
    if bound in _ALONG:  # not by NumPy's own dispatch, which would miss a tensor in where=
        return function_in_table(_ALONG[bound], [as_operand(*inputs)], {"axis": 0, **kwargs})
    return function_in_table(bound, inputs, kwargs)


def _plain(ufunc: np.ufunc, inputs: Inputs, kwargs: Settings) -> Value:
    if ufunc not in NUMPY and "scipy.special" in sys.modules:
        importlib.import_module("autograd.rules.special")  # only now: SciPy is optional, and slow
    if (entry := NUMPY.get(ufunc)) is None:
        raise no_rule(ufunc)
    if (dtype := kwargs.pop("dtype", None)) is not None:
        return _in_dtype(ufunc, np.dtype(dtype), inputs, kwargs)
    if type(inputs[0]) is complex and getattr(inputs[-1], "dtype", None) == np.float64:
        inputs = (np.complex128(inputs[0]), *inputs[1:])  # 1j * np.float64(2) has no dtype
    if isinstance(entry, Op) and not kwargs:
        return entry(*[as_operand(x) if holds_boxes(x) else x for x in inputs])
    for name in kwargs.keys() - (parameters_of(entry)[1] or set()):
        raise unsupported(ufunc, name)
    return function_in_table(ufunc, inputs, kwargs)


def _in_dtype(ufunc: np.ufunc, dtype: np.dtype[Any], inputs: Inputs, kwargs: Settings) -> Value:
    if not is_float(dtype):
        raise unsupported(ufunc, "dtype")
    if dtype.kind == "c" or not any(map(np.iscomplexobj, inputs)):
        return ufunc(*(cast(x, dtype) for x in inputs), **kwargs)
    blanks = [np.zeros((), as_operand(x).dtype) for x in inputs]
    ufunc(*blanks, dtype=dtype)  # NumPy refuses this, except for np.abs
    return cast(ufunc(*inputs, **kwargs), dtype)


def _into(ufunc: np.ufunc, method: str, inputs: Inputs, kwargs: Settings) -> Value:
    """Any of the calls, with `out=`."""
    if ufunc.nout > 1 or not isinstance(kwargs["out"][0], Handle):
        raise unsupported(ufunc, "out")
    if "where" in kwargs:
        raise unsupported(ufunc, "where")
    return written_to(kwargs["out"][0], getattr(ufunc, method), inputs, kwargs)


def _at(ufunc: np.ufunc, inputs: Inputs, kwargs: Settings) -> None:
    if ufunc not in (np.add, np.subtract):
        raise no_rule(ufunc.at)
    target, index, values = inputs
    if ufunc is np.subtract:  # in their own dtype, unsigned numbers would wrap round
        values = -cast(values, np.result_type(target.dtype, as_operand(values).dtype))
    writable(target, f"{numpy_name(ufunc)}.at")._write(add_at, index, values)


def _outer(ufunc: np.ufunc, inputs: Inputs, kwargs: Settings) -> Value:
    if _OUTER_ADAPTS and any(type(x) in (int, float, complex) for x in inputs):
        return ufunc(*inputs, **kwargs)
    x, y = map(as_operand, inputs)
    return ufunc(np.reshape(x, np.shape(x) + (1,) * np.ndim(y)), y, **kwargs)


_METHODS: dict[str, Function] = {"__call__": _plain, "at": _at, "outer": _outer}
