"""From a NumPy call on a tensor to its entry in the table, or to a clear refusal."""

import functools
import inspect
import sys
from typing import Any

import numpy as np

from .. import composites, rules  # noqa: F401 (importing them fills the table)
from ..core import Box, Function, Op, next_number
from ..ops.calls import note_call
from ..ops.foreign import check_plain, is_foreign, leave_to
from ..ops.operands import as_operand, cast, holds_boxes, is_float
from ..ops.table import NUMPY
from ..ops.unused import add_at
from ..tree import is_atom, leaves
from .refusals import Refusal, no_rule, numpy_name, on_constants, unsupported
from .view_calls import VIEWS, link_views, unread_view
from .views import Handle
from .writers import copyto, writable

# A ufunc's `reduce` and `accumulate` are these functions, along the first axis.
_METHODS: dict[Any, Function] = {np.add.reduce: np.sum, np.multiply.reduce: np.prod}
_METHODS |= {np.maximum.reduce: np.max, np.minimum.reduce: np.min}
_METHODS |= {np.logical_and.reduce: np.all, np.logical_or.reduce: np.any}
_METHODS |= {np.add.accumulate: np.cumsum, np.multiply.accumulate: np.cumprod}
_OF_SEQUENCES = {np.concatenate, np.stack, np.hstack, np.vstack, np.dstack, np.column_stack}
_OF_SEQUENCES |= {np.select, np.linalg.multi_dot}
_LISTS = {list, tuple}
_NOT_GIVEN = type(vars(np)["_NoValue"])  # a default in NumPy's signatures, which wrappers pass on


def call_function(self: Any, function: Function, types: Any, args: Any, kwargs: Any) -> Any:
    for kind in types:
        if is_foreign(kind, "__array_function__"):
            return leave_to(kind)
    if function is np.clip and args:  # NumPy would call that array's own method
        check_plain(args[0])
    try:
        return _call_function(function, args, kwargs)
    except Refusal as refusal:
        return on_constants(refusal, function, args, kwargs)


def call_ufunc(ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], kwargs: Any) -> Any:
    for kind in map(type, (*inputs, *kwargs.get("out", ()))):
        if is_foreign(kind):
            return leave_to(kind)
    try:
        return _call_ufunc(ufunc, method, inputs, dict(kwargs))
    except Refusal as refusal:
        return on_constants(refusal, getattr(ufunc, method), inputs, kwargs)


def _call_function(function: Function, args: Any, kwargs: Any) -> Any:
    if isinstance(kwargs.get("out"), Handle):
        return _written_to(kwargs["out"], function, args, kwargs)
    implementation = NUMPY.get(function)
    if implementation is None:
        raise no_rule(function)
    positional, keywords = _parameters(implementation)
    has_more = len(args) > positional or (keywords is not None and not kwargs.keys() <= keywords)
    if has_more or _NOT_GIVEN in map(type, (*args, *kwargs.values())):
        args, kwargs = _supported(function, args, kwargs, positional, keywords)
    if kwargs.get("out") is not None:
        raise unsupported(function, "out")
    args, kwargs = with_lists_joined(function, args, kwargs)

    if function in VIEWS and (view := unread_view(function, args, kwargs)) is not None:
        return view
    start = next_number()
    result = implementation(*args, **kwargs)
    note_call(function.__name__, args, kwargs, start, result)
    link_views(function, args, kwargs, result)
    return result


def with_lists_joined(function: Function, args: Any, kwargs: Any) -> tuple[Any, Any]:
    """The arguments, with each nested list of tensors as the one tensor that NumPy would make."""
    if not any(map(holds_boxes, (*args, *kwargs.values()))) or function is np.block:
        return args, kwargs
    join = functools.partial(_joined, is_sequence=function in _OF_SEQUENCES)
    return [join(x) for x in args], {name: join(x) for name, x in kwargs.items()}


def _joined(x: Any, is_sequence: bool = False) -> Any:
    if is_sequence and type(x) in _LISTS:
        return type(x)(map(_joined, x))
    if holds_boxes(x) and any(isinstance(y, Box) and is_float(y) for y in leaves(x, is_atom)):
        return as_operand(x)
    return x  # integers in a tuple are more likely a shape


def _call_ufunc(ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], kwargs: Any) -> Any:
    if "out" in kwargs:
        if ufunc.nout > 1 or not isinstance(kwargs["out"][0], Handle):
            raise unsupported(ufunc, "out")
        return _written_to(kwargs["out"][0], getattr(ufunc, method), inputs, kwargs)
    if method == "at" and ufunc in (np.add, np.subtract):
        target, index, values = inputs
        if ufunc is np.subtract:  # in their own dtype, unsigned numbers would wrap round
            values = -cast(values, np.result_type(target.dtype, as_operand(values).dtype))
        return writable(target, f"{numpy_name(ufunc)}.at")._write(add_at, index, values)
    if function := _METHODS.get(getattr(ufunc, method)):  # NumPy's would miss a tensor in where=
        return call_function(None, function, (), [as_operand(*inputs)], {"axis": 0, **kwargs})
    if method == "reduce" and ufunc.reduce in NUMPY:
        return _call_function(ufunc.reduce, inputs, kwargs)
    if method == "outer":
        x, y = map(as_operand, inputs)
        return ufunc(np.reshape(x, np.shape(x) + (1,) * np.ndim(y)), y, **kwargs)
    if method != "__call__":
        raise no_rule(getattr(ufunc, method))
    if ufunc not in NUMPY and "scipy.special" in sys.modules:
        from ..rules import special  # noqa: F401 (only now, since SciPy is optional and slow to load)
    if ufunc not in NUMPY:
        raise no_rule(ufunc)
    dtype = kwargs.pop("dtype", None)
    if dtype is not None:
        if not is_float(np.dtype(dtype)):
            raise unsupported(ufunc, "dtype")
        if np.dtype(dtype).kind == "f" and any(map(np.iscomplexobj, inputs)):
            blanks = [np.zeros((), as_operand(x).dtype) for x in inputs]
            ufunc(*blanks, dtype=dtype)  # NumPy refuses this, except for np.abs
            return cast(ufunc(*inputs, **kwargs), dtype)
        return ufunc(*(cast(x, dtype) for x in inputs), **kwargs)
    if type(inputs[0]) is complex and getattr(inputs[-1], "dtype", None) == np.float64:
        inputs = (np.complex128(inputs[0]), *inputs[1:])  # 1j * np.float64(2) has no dtype
    if isinstance(NUMPY[ufunc], Op) and not kwargs:
        return NUMPY[ufunc](*[as_operand(x) if holds_boxes(x) else x for x in inputs])
    for name in kwargs.keys() - (_parameters(NUMPY[ufunc])[1] or set()):
        raise unsupported(ufunc, name)
    return _call_function(ufunc, inputs, kwargs)


def _written_to(out: Handle, function: Function, args: Any, kwargs: Any) -> Handle:
    if isinstance(getattr(function, "__self__", None), np.ufunc) and "where" in kwargs:
        raise unsupported(function.__self__, "where")  # type: ignore[attr-defined]
    copyto(out, function(*args, **{key: x for key, x in kwargs.items() if key != "out"}))
    return out


@functools.cache
def _parameters(implementation: Function) -> tuple[int, set[str] | None]:
    """How many arguments it takes by position, and which by keyword (None for any)."""
    spec = inspect.getfullargspec(implementation)
    keywords = None if spec.varkw else {*spec.args, *spec.kwonlyargs}
    return sys.maxsize if spec.varargs else len(spec.args), keywords


def _supported(
    function: Function, args: Any, kwargs: Any, positional: int, keywords: set[str] | None
) -> tuple[Any, Any]:
    """The call without the arguments that only repeat NumPy's defaults; others must be ours."""
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:  # before NumPy 2.4, functions written in C have no signature
        parameters = inspect.Signature().parameters
    names = [*parameters, *["out"] * len(args)]
    positional = min([positional, *(i for i, x in enumerate(args) if type(x) is _NOT_GIVEN)])
    kept = {}
    for name, value in [*zip(names[positional:], args[positional:], strict=False), *kwargs.items()]:
        default = parameters[name].default if name in parameters else None
        if (keywords is None or name in keywords) and type(value) is not _NOT_GIVEN:
            kept[name] = value
        elif value is not default and not (isinstance(value, str) and value == default):
            raise unsupported(function, name)
    return args[:positional], kept
