"""Operations that users define."""

from __future__ import annotations

import functools
import sys
from typing import Any

from .arrays import freeze, opaque, to_array
from .core import Function, Op, Value
from .tensor import Tensor, record


def primitive(
    forward: Function, *vjps: Function | None, name: str | None = None, pure: bool = False
) -> Function:
    """A new operation: `forward` on arrays, and a rule for the gradient of each operand.

    Rule `i` is `vjp(g, out, *args, **kwargs)`, or None where there is no gradient. Written with
    operators and `np.*` calls it serves every order, and need not undo broadcasting.

    The functions work on copies, and `compile` calls them at every replay, so they may write in
    place, branch, draw random numbers or raise. `pure=True` promises that they only make NumPy
    calls and return new arrays: they are spared the copies, and `compile` writes them out.

    >>> cube = ag.primitive(lambda x: x**3, lambda g, out, x: 3 * g * x**2, name="cube")
    >>> ag.grad(cube)(2.0)
    array(12.)
    """
    if not callable(forward) or not all(vjp is None or callable(vjp) for vjp in vjps):
        raise TypeError("primitive takes a function, then a function or None for each operand.")
    label = name or str(getattr(forward, "__name__", "primitive"))
    if not pure:
        forward = _isolated(forward, label, label)
        vjps = tuple(
            vjp and _isolated_rule(vjp, f"{label}_vjp{i}", f"The VJP of {label}, operand {i},")
            for i, vjp in enumerate(vjps)
        )
    op = Op(forward, *vjps, name=label)

    def operation(*args: Any, **kwargs: Any) -> Any:
        for arg in args:
            if isinstance(arg, Tensor):
                return record(op, args, kwargs)
        # A tracked tensor in a list or a keyword would miss its rule, so `freeze` refuses it.
        plain = [freeze(x) if type(x) in (list, tuple, dict) else x for x in args]
        return forward(*plain, **freeze(kwargs))

    operation.__name__ = operation.__qualname__ = label
    operation.__module__ = sys._getframe(1).f_globals.get("__name__", "")  # where pickle will look
    return operation


def _isolated(function: Function, name: str, described: str) -> Function:
    """`function` on copies, so that what it overwrites or keeps is no part of any graph."""

    def call(*args: Any, **kwargs: Any) -> Value:
        result = function(*map(freeze, args), **(kwargs and freeze(kwargs)))
        if result is None or isinstance(result, tuple):
            raise TypeError(f"{described} returned {type(result).__name__}. Return one array.")
        return to_array(result)

    call.__name__ = name
    return opaque(call, pure=False)


def _isolated_rule(vjp: Function, name: str, described: str) -> Function:
    on_arrays = _isolated(vjp, name, described)

    @functools.wraps(vjp)  # so that a gradient check can say where the rule is written
    def call(*args: Any, **kwargs: Any) -> Value:
        if not any(isinstance(arg, Tensor) for arg in args):
            return on_arrays(*args, **kwargs)
        result = vjp(*(x if isinstance(x, Tensor) else freeze(x) for x in args), **freeze(kwargs))
        return result if isinstance(result, Tensor) else to_array(result)

    return call
