"""From a NumPy function's call on a tensor to its entry in the table."""

import functools
import inspect
import sys
from typing import Any

import numpy as np

from ..core import Box, Function, next_number
from ..ops.calls import note_call
from ..ops.operands import as_operand, holds_boxes, is_float
from ..ops.table import NUMPY
from ..tree import is_atom, leaves
from .refusals import no_rule, unsupported
from .view_calls import VIEWS, link_views, unread_view
from .views import Handle
from .writers import copyto

_OF_SEQUENCES = {np.concatenate, np.stack, np.hstack, np.vstack, np.dstack, np.column_stack}
_OF_SEQUENCES |= {np.select, np.linalg.multi_dot}
# A default in NumPy's signatures, which wrappers pass on.
_NOT_GIVEN = type(inspect.signature(np.sum).parameters["keepdims"].default)


def function_in_table(function: Function, args: Any, kwargs: Any) -> Any:
    if isinstance(kwargs.get("out"), Handle):
        return written_to(kwargs["out"], function, args, kwargs)
    implementation = NUMPY.get(function)
    if implementation is None:
        raise no_rule(function)
    positional, keywords = parameters_of(implementation)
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
    if is_sequence and type(x) in (list, tuple):  # it stays one, and only its items are joined
        return type(x)(map(_joined, x))
    if holds_boxes(x) and any(isinstance(y, Box) and is_float(y) for y in leaves(x, is_atom)):
        return as_operand(x)
    return x  # integers in a tuple are more likely a shape


def written_to(out: Handle, function: Function, args: Any, kwargs: Any) -> Handle:
    copyto(out, function(*args, **{key: x for key, x in kwargs.items() if key != "out"}))
    return out


@functools.cache
def parameters_of(implementation: Function) -> tuple[int, set[str] | None]:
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
