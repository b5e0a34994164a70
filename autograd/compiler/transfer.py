"""Moving the tensors' values into a program and out of it.

A loop over the tensors would take a fifth of a small training step. So this is straight-line code
too, which calls `take` and `put` only for a tensor whose buffer somebody else may see.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from sys import getrefcount
from typing import Any

import numpy as np

from ..core import Function, Value
from ..ops.buffers import Version, settled
from ..tensor import Tensor

# How the tensors at some positions change: "assigned", "written" into, or None through `.data`.
Changes = dict[int, str | None]


def traits(x: Tensor) -> Any:
    """What can change about a tensor, beside its numbers, that a program relies on."""
    return x._tracked, x._value.strides, x._node.op and x._node.number


def are_entangled(tensors: Sequence[Tensor], changes: Changes, arrays: list[Any]) -> bool:
    """Would a write into one of them reach another, or one of the arrays, or go through a view?"""
    for i, change in changes.items():
        x = tensors[i]
        if x._is_private or change == "assigned":
            continue
        if x._shared and change and any(y._view and y._shared is x._shared for y in tensors):
            return True
        if x._lent and any(np.may_share_memory(x._value, array) for array in arrays):
            return True
    return False


def take(x: Tensor, is_overwritten: bool, change: str | None) -> Value:
    if x._shared:
        x._catch_up()
    x._is_private = not (x._lent or x._shared)
    if not is_overwritten:
        return settled(x._read() if x._lent else x._value)
    is_on_show = x._lent and change != "assigned"  # whoever holds `.data` is to see it
    is_buffer = type(x._value) is np.ndarray and x._value.base is None
    if not is_on_show and (not is_buffer or x._is_held_elsewhere()):
        x._value, x._lent = np.array(x._value), False
    return x._value


def put(x: Tensor, value: Value, change: str | None) -> None:
    if not x._lent or change == "assigned":
        x._value, x._lent = value, False
    elif value is not x._value:
        x._value[...] = value
    x._is_private = not (x._lent or x._shared)
    if x._shared and change == "assigned":
        x._stand_alone()
    elif x._shared and change == "written":
        x._shared.writes += 1
        x._shared.has_changed = True


def _function(count: int, body: list[str]) -> Function:
    """A function of the tensors, which its `body` calls t0, t1 and so on, and of some values."""
    names = "".join(f"t{i}, " for i in range(count))
    lines = ["def move(tensors, values=None):", f"[{names}] = tensors", *body]
    made: dict[str, Function] = {}
    scope = {"Version": Version, "holders": getrefcount, "take": take, "put": put}
    exec("\n    ".join(lines), scope, made)
    return made["move"]


def checker(expected: list[Any], switches: dict[int, bool], grads: dict[int, Any]) -> Function:
    """It tells whether tensors have those `traits` and settings, and gradients of those strides."""
    tests = [f"bool(t{i}) is {setting}" for i, setting in switches.items()]
    tests += [f"getattr(t{i}._grad, 'strides', None) == {steps}" for i, steps in grads.items()]
    for i, (tracked, strides, number) in enumerate(expected):
        tests += [f"t{i}._tracked is {tracked}", f"t{i}._value.strides == {strides}"]
        tests += [f"t{i}._node.number == {number}"] if number else []  # the graph behind it
    return _function(len(expected), [f"return {' and '.join(tests) or True}"])


def loader(
    count: int, reads: dict[int, bool], changes: Changes, grads: Iterable[int], cleared: list[int]
) -> Function:
    """It gives the values, as buffers to overwrite where the flag is set, then the gradients."""
    items = []
    for i, is_overwritten in reads.items():
        needs_care = f"not t{i}._is_private or type(t{i}._value) is Version"
        if is_overwritten:
            needs_care += f" or t{i}._value.base is not None or holders(t{i}._value) > 2"
        careful = f"take(t{i}, {is_overwritten}, {changes.get(i)!r})"
        items.append(f"{careful} if {needs_care} else t{i}._value")
    items += [f"t{i}._grad" for i in grads]
    clearing = [f"t{i}._grad = None" for i in cleared]  # early, to free memory
    return _function(count, [f"values = [{', '.join(items)}]", *clearing, "return values"])


def storer(count: int, changes: Changes, grads: Iterable[int]) -> Function:
    """It takes the new values, then the new gradients."""
    targets = [f"v{i}" for i in changes] + [f"t{i}._grad" for i in grads]
    body = [f"[{', '.join(targets)}] = values"]
    for i, change in changes.items():
        body.append(f"if not t{i}._is_private: put(t{i}, v{i}, {change!r})")
        body.append(f"else: t{i}._value = v{i}")
    return _function(count, body)
