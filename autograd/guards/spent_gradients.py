"""Noticing a training loop that uses a gradient, or a loss, again after its step.

A step leaves a note on each tensor, and setting `.grad` clears it. A write into the array or a
compiled step does not, so a note counts only while the gradient still has the noted numbers.
"""

from typing import Any

import numpy as np

from ..core import Node, Value
from ..messages.places import warn
from ..mode import MODE
from ..ops.buffers import settled
from ..ops.operands import is_stand_in
from ..ops.pullback import ancestors

FORGOTTEN = (
    "This step's gradient still holds the last step's, since backward() adds to .grad. Call "
    "zero_grad() on the optimizer, or on each tensor, before the next backward()."
)
NO_LEAF = (
    "This tensor is a result and not a leaf, so backward() leaves its .grad None. To update a "
    "weight, write `w -= lr * w.grad` inside `with no_grad():`, for `w = w - ...` makes a new "
    "tensor. To see the gradient of a result, call its .retain_grad() before backward()."
)


def spend(x: Any, g: Value) -> bool:
    """A step goes along `g`, the gradient of `x`. Does that hold an earlier step's?"""
    note = x._spent
    x._spent = g, False  # and nothing has been added to it yet
    return note is not None and note[1] and _is_same(note[0], g)


def note_update(x: Any) -> None:
    """`x -= ...` or its like is a step that the user takes by hand."""
    if x._grad is not None and not MODE.get().tracer and spend(x, x._grad):
        warn(FORGOTTEN)


def note_sum(x: Any, old: Value, total: Value) -> None:
    """`backward` has added to the `old` gradient of `x`, which has a note."""
    holds_spent = old is not None and _is_same(x._spent[0], old)
    x._spent = (total, True) if holds_spent else None


def _is_same(noted: Value, g: Value) -> bool:
    noted, g = (settled(a._value) if is_stand_in(a) else a for a in (noted, g))
    return bool(g.any()) and (noted is g or np.array_equal(noted, g))


def warn_if_outdated(loss: Node) -> None:
    """Has a leaf changed since the graph recorded it?"""
    for node in () if MODE.get().tracer else ancestors([loss]):
        for i in node.edges:
            leaf = node.inputs[i].owner and node.inputs[i].owner()
            if leaf is not None and leaf._is_parameter():
                then, now = settled(node.values[i]), settled(leaf._value)
                if not np.array_equal(then, now, equal_nan=True):
                    return warn(
                        "This loss was computed before the weights changed, so each backward() "
                        "repeats its first gradient. Compute it, and the outputs, inside the loop."
                    )
