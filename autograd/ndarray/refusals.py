"""NumPy calls that have no gradient here: what we say, and when NumPy may do them after all."""

import sys
from typing import Any

import numpy as np

from ..core import Box, Function
from ..messages import exits
from ..messages.conversions import PLAIN_TARGET
from ..mode import running_batch
from ..ops.operands import TENSOR, is_mapped, needs_gradient, value_of
from ..tree import is_atom, leaves, tree_map


class Refusal(TypeError):
    """The function, or one of its arguments, is not supported on tensors."""


def numpy_name(function: Function) -> str:
    if getattr(np, function.__name__, None) is function:
        return f"np.{function.__name__}"
    if isinstance(getattr(function, "__self__", None), np.ufunc):
        return f"{numpy_name(function.__self__)}.{function.__name__}"  # type: ignore[attr-defined]
    if getattr(sys.modules.get("scipy.special._ufuncs"), function.__name__, None) is function:
        return f"scipy.special.{function.__name__.strip('_')}"  # `lambertw` wraps `_lambertw`
    module = getattr(function, "__module__", None)
    return f"{module.replace('numpy', 'np')}.{function.__name__}" if module else function.__name__


def no_rule(function: Function) -> Refusal:
    return Refusal(
        f"{numpy_name(function)} has no gradient rule. Give it one with ag.primitive, or call it "
        "on .data if no gradient should pass through it."
    )


def unsupported(function: Function, argument: str) -> Refusal:
    remedy = {
        "out": f"If `a` is an ndarray, write `a = a + t` for `a += t`. {PLAIN_TARGET}",
        "where": "Select the entries with np.where or a boolean index instead.",
    }.get(argument, "Leave it out, or define the operation with ag.primitive.")
    return Refusal(f"{numpy_name(function)} does not support {argument}= on tensors. {remedy}")


def on_constants(refusal: Refusal, function: Function, args: Any, kwargs: Any) -> Any:
    """NumPy's own result, if no gradient is at stake and no write would be lost."""
    boxes = [x for x in leaves((args, kwargs), is_atom) if isinstance(x, Box)]
    is_at_stake = any(map(needs_gradient, boxes))
    others = [x for x in boxes if not is_mapped(x)]
    are_plain = all(x._level == TENSOR and not isinstance(value_of(x), Box) for x in others)
    if is_at_stake or not are_plain or function.__name__ == "at":  # `at` ignores read-only flags
        raise exits.refusal(refusal)
    if "out" in kwargs and any(is_mapped(x) and x._varies for x in boxes):  # type: ignore[attr-defined]
        raise refusal
    if "out" not in kwargs and any(map(is_mapped, boxes)):

        def locked(x: Any) -> Any:
            return np.broadcast_to(x, x.shape) if type(x) is np.ndarray else x  # a read-only view

        def on_a_sample(*args: Any, **kwargs: Any) -> Any:
            args, kwargs = tree_map(locked, (args, kwargs), is_leaf=is_atom)
            return function(*args, **kwargs)

        return running_batch().each(on_a_sample, args, kwargs)
    args, kwargs = tree_map(_as_array, (args, kwargs), is_leaf=is_atom)
    return function(*args, **kwargs)


def _as_array(x: Any) -> Any:
    if getattr(x, "_holds_an_array", False) and x._lends_memory():
        return np.asarray(x)
    if isinstance(x, Box):
        x = np.array(value_of(x))
        x.flags.writeable = False  # a write into this copy would be lost
    return x
