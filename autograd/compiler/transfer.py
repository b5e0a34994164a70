"""Moving the tensors' values into a program and out of it.

A loop over the tensors would take a fifth of a small training step. So this is straight-line code
too, which calls `take` and `put` only for a tensor whose buffer somebody else may see.
"""

from sys import getrefcount
from typing import Any

import numpy as np

from ..core import Function, Value
from ..ops.buffers import Version, settled
from ..tensor import Tensor
from .shadows import UNTRACED, Slot

# How the tensors at some positions change: "assigned", "written" into, or None through `.data`.
Changes = dict[int, str | None]


def are_entangled(tensors: list[Tensor], changes: Changes, arrays: list[Any]) -> bool:
    """Would a write into one of them reach another, or one of the arrays, or go through a view?"""
    for i, change in changes.items():
        x = tensors[i]
        if x._shared and any(y._view and y._shared is x._shared for y in tensors):
            return True
        is_on_show = x._lent and change != "assigned"
        if is_on_show and any(np.may_share_memory(x._value, array) for array in arrays):
            return True
    return False


def take(x: Tensor, is_overwritten: bool, change: str | None) -> Value:
    x._refresh()
    x._is_private = not (x._lent or x._view)
    if not is_overwritten:
        return settled(x._read() if x._lent else x._value)
    is_on_show = x._lent and change != "assigned"  # whoever holds `.data` is to see it
    is_buffer = type(x._value) is np.ndarray and x._value.base is None
    if not is_on_show and (not is_buffer or x._is_held_elsewhere()):
        x._value = np.array(x._read())
        if x._lent:
            x._end_loan()
    return x._value


def put(x: Tensor, value: Value, change: str | None) -> None:
    if not x._lent or change == "assigned":
        UNTRACED.run(x._replace_value, value)
    elif value is not x._value:
        x._value[...] = value


def _function(slots: list[Slot], body: list[str]) -> Function:
    """A function of the tensor arguments and of some values. `body` calls the tensors t0, t1..."""
    names = "".join(f"t{i}, " for i, slot in enumerate(slots) if slot.is_argument)
    closure = {f"t{i}": slot.tensor for i, slot in enumerate(slots) if not slot.is_argument}
    lines = ["def move(arguments, values=None):", f"[{names}] = arguments", *body]
    scope = {f.__name__: f for f in (Version, getrefcount, take, put)} | closure
    exec("\n    ".join(lines), scope)
    return scope.pop("move")  # type: ignore[return-value]


def checker(slots: list[Slot]) -> Function:
    """It tells whether all that a program relies on, beside the numbers, is as it was."""
    tests = []
    for i, slot in enumerate(slots):
        value, node, tracked, grad, _ = slot.before
        tests += [f"t{i}._tracked is {tracked}", f"t{i}._value.strides == {value.strides}"]
        if node.op:
            tests.append(f"t{i}._node.number == {node.number}")  # the graph behind it
        if slot.switch is not None:
            tests.append(f"bool(t{i}._value if t{i}._is_private else t{i}) is {slot.switch}")
        if slot.grad_use == "read":
            strides = getattr(grad, "strides", None)
            tests.append(f"getattr(t{i}._grad, 'strides', None) == {strides}")
    return _function(slots, [f"return {' and '.join(tests) or True}"])


def loader(slots: list[Slot], used: set[Any]) -> Function:
    """It gives the values that are `used`, then the gradients. What changes may be overwritten."""
    items = []
    for i, slot in enumerate(slots):
        is_overwritten = slot.has_new_value and slot.value.form in ("C", "F")
        needs_care = f"not t{i}._is_private or type(t{i}._value) is Version"
        if is_overwritten:
            needs_care += f" or t{i}._value.base is not None or getrefcount(t{i}._value) > 2"
        if slot.value in used:
            careful = f"take(t{i}, {is_overwritten}, {slot.change!r})"
            items.append(f"{careful} if {needs_care} else t{i}._value")
    items += [f"t{i}._grad" for i, slot in enumerate(slots) if slot.grad in used]
    # Old gradients go before the new ones are made, which saves a copy of the model's memory.
    clearing = [f"t{i}._grad = None" for i, slot in enumerate(slots) if slot.is_cleared_first]
    return _function(slots, [f"values = [{', '.join(items)}]", *clearing, "return values"])


def storer(slots: list[Slot], changes: Changes, grads: list[int]) -> Function:
    """It takes the new values, then the new gradients."""
    targets = [f"v{i}" for i in changes] + [f"t{i}._grad" for i in grads]
    body = [f"[{', '.join(targets)}] = values"]
    for i, change in changes.items():
        body.append(f"if t{i}._shared or t{i}._lent: put(t{i}, v{i}, {change!r})")
        body.append(f"else: t{i}._value = v{i}")
    body += [f"t{i}._spent = None" for i in grads if slots[i].grad_use == "replaced"]
    return _function(slots, body)
