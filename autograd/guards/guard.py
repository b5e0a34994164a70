"""A guard rides on a tensor, and sees each operation that the tensor takes part in.

Its `follow(op, operands, i, result)` is called whenever that tensor has been operand `i`.
"""

from collections.abc import Sequence
from typing import Any

from ..core import Op, Settings, Value, Variable
from ..ops.operands import GUARDED


def guard(x: Any, new: Any) -> None:
    """A guarded tensor takes its operations over from the others, so they pay nothing for it."""
    x._guards = {**x._guards, type(new): new}
    x._level, x._apply = GUARDED, _apply_and_follow


def unguard(x: Any) -> None:
    del x._guards, x._level, x._apply


def _apply_and_follow(op: Op, operands: Sequence[Value], settings: Settings) -> Value:
    tensors = [(i, x) for i, x in enumerate(operands) if isinstance(x, Variable)]
    result = Variable._apply(tensors[0][1], op, operands, settings)
    for i, x in tensors:
        for each in getattr(x, "_guards", {}).values():
            each.follow(op, operands, i, result)
    return result
