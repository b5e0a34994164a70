"""How a compiled program takes a tensor's value and gives it a new one.

A loop over the tensors would take a fifth of a small training step, so `compile` writes this out as
straight-line code. The pieces stand here, beside the fields that they spell. Each is for the tensor
named `t`, and calls `take` or `put` only if somebody else may see its buffer.
"""

from sys import getrefcount
from typing import Any
from weakref import getweakrefcount

import numpy as np

from ..core import Value
from ..ops.buffers import Version, settled
from .saving import State
from .storage import Storage


def is_as_before(t: str, before: State, reads_grad: bool, truth: bool | None) -> str:
    """Is all that a program relies on, beside the numbers, as it was?"""
    tests = [f"{t}._tracked is {before.tracked}"]
    if before.value.ndim:
        tests.append(f"{t}._value.strides == {before.value.strides}")
    if before.node.op:
        tests.append(f"{t}._node.number == {before.node.number}")  # the graph behind it
    if truth is not None:
        tests.append(f"bool({t}._value if {t}._is_private else {t}) is {truth}")
    if reads_grad and before.grad is None:
        tests.append(f"{t}._grad is None")
    elif reads_grad:
        tests.append(f"getattr({t}._grad, 'strides', None) == {before.grad.strides}")
    return " and ".join(tests)


def is_seen_elsewhere(t: str) -> str:
    return f"{t}._shared or {t}._lent"


def value(t: str) -> str:
    return f"{t}._value if {t}._is_private and type({t}._value) is not Version else take({t})"


def buffer(t: str, change: str | None) -> str:
    """Its value, in an array that the program may overwrite."""
    array = f"{t}._value"
    is_plain = f"{t}._is_private and type({array}) is ndarray and {array}.base is None"
    # A weak reference is that of the cache of snapshots, which would hand the array out again.
    is_alone = f"getrefcount({array}) + getweakrefcount({array}) == 2"
    return f"{array} if {is_plain} and {is_alone} else take_buffer({t}, {change!r})"


def copy_of_value(t: str) -> str:
    return f"array({value(t)})"


def grad(t: str) -> str:
    return f"{t}._grad"


def store_value(t: str, new: str, change: str | None) -> list[str]:
    return [f"if {is_seen_elsewhere(t)}: put({t}, {new}, {change!r})", f"else: {t}._value = {new}"]


def forget_step(t: str) -> str:
    """A new gradient is none that an optimizer has stepped along."""
    return f"{t}._spent = None"


def take(x: Storage) -> Value:
    x._refresh()
    x._is_private = not (x._lent or x._view)
    return settled(x._read() if x._lent else x._value)


def take_buffer(x: Storage, change: str | None) -> Value:
    x._refresh()
    x._is_private = not (x._lent or x._view)
    if x._lent and change != "assigned":  # whoever holds `.data` is to see the new values
        return x._value
    is_buffer = type(x._value) is np.ndarray and x._value.base is None
    if not is_buffer or x._is_held_elsewhere() or getweakrefcount(x._value):
        x._value = np.array(x._read())
        if x._lent:
            x._end_loan()
    return x._value


def put(x: Storage, new: Value, change: str | None) -> None:
    if not x._lent or change == "assigned":
        x._replace_value(new)
    elif new is not x._value:
        x._value[...] = new


def are_entangled(tensors: list[Any], changes: dict[int, str | None], arrays: list[Any]) -> bool:
    """Would a write into one of them reach another, or one of the arrays, or go through a view?"""
    viewed = {id(x._shared) for x in tensors if x._view}
    for i, change in changes.items():
        x = tensors[i]
        if id(x._shared) in viewed:
            return True
        is_on_show = x._lent and change != "assigned"
        if is_on_show and any(np.may_share_memory(x._value, array) for array in arrays):
            return True
    return False


def memory_of(x: Storage) -> int:
    """One number for a tensor and all its views."""
    return id(x._shared or x)


# What the generated code may call.
_CALLED: list[Any] = [np.array, np.ndarray, Version, getrefcount, getweakrefcount]
SCOPE = {f.__name__: f for f in (*_CALLED, take, take_buffer, put)}
