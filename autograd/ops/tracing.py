"""The two things that code with NumPy calls may have to tell `compile`."""

from typing import Any

from ..core import Function, Value
from ..mode import MODE
from .operands import takes_over


def blank(array: Value) -> Value:
    """A new plain array, as one that can also take the values that `compile` is tracing."""
    tracer = MODE.get().tracer
    return tracer.blank(array) if tracer else array


def opaque(function: Function, *, pure: bool) -> Function:
    """`function`, which `compile` calls at every replay instead of looking inside it."""

    def call(*args: Any, **kwargs: Any) -> Any:
        tracer = MODE.get().tracer
        if tracer is None or any(map(takes_over, args)):
            return function(*args, **kwargs)
        return tracer.call(function, args, kwargs, pure)

    call.__name__ = function.__name__
    return call
