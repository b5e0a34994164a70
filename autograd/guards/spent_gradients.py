"""Noticing a forgotten `zero_grad`: a step along a sum that holds the last step's gradient.

Setting `.grad` clears a tensor's note. A write into the array or a compiled step does not, so a
note counts only while the gradient still has the noted numbers.
"""

from typing import Any

import numpy as np

from ..core import Value
from ..ops.buffers import settled
from ..ops.operands import is_stand_in


def spend(x: Any, g: Value) -> bool:
    """An optimizer steps along `g`, the gradient of `x`. Does that hold an earlier step's?"""
    note = x._spent
    x._spent = g, False  # and nothing has been added to it yet
    return note is not None and note[1] and _is_same(note[0], g)


def note_sum(x: Any, old: Value, total: Value) -> None:
    """`backward` has added to the `old` gradient of `x`, which has a note."""
    holds_spent = old is not None and _is_same(x._spent[0], old)
    x._spent = (total, True) if holds_spent else None


def _is_same(noted: Value, g: Value) -> bool:
    noted, g = (settled(a._value) if is_stand_in(a) else a for a in (noted, g))
    return bool(g.any()) and (noted is g or np.array_equal(noted, g))
