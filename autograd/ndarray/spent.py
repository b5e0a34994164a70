"""Advice for a training loop that forgets `zero_grad`.

A step notes the gradient that it went along, and setting `.grad` clears the note. So if the next
step still finds the note, beside another gradient, `backward` has added the two.
"""

from typing import Any

from ..core import Value
from ..messages.places import warn
from ..mode import MODE
from ..ops.operands import is_stand_in

FORGOTTEN = (
    "This step's gradient still holds the last step's, since backward() adds to .grad. Call "
    "zero_grad() on the optimizer, or on each tensor, before the next backward()."
)


def spend(x: Any, g: Value) -> bool:
    """A step goes along `g`, the gradient of `x`. Does that hold an earlier step's?"""
    earlier = getattr(x, "_spent", None)
    x._spent = g
    if earlier is None or earlier is g:
        return False
    numbers = earlier._value if is_stand_in(earlier) else earlier
    return bool(numbers.any())  # or else the user has cleared it in place


def note_update(x: Any) -> None:
    """`x -= ...` or its like is a step that the user takes by hand."""
    if x._grad is not None and not MODE.get().tracer and spend(x, x._grad):
        warn(FORGOTTEN)
