"""Keeping compiled steps up to date with settings, such as `Dropout.p` or a list of activations.

`compile` freezes Python values, but traces anew when a boolean tensor that it branched on has
changed. So every layer branches on one, and a change of any setting retires that one for good.
"""

from collections.abc import Callable
from typing import Any

from autograd import Tensor

_current = Tensor(True)


def follow() -> None:
    """Tie the program that is being traced, if any, to the present settings."""
    bool(_current)


def changed() -> None:
    global _current
    retired, _current = _current, Tensor(True)
    retired.assign(False)


def _reporting(method: Callable[..., Any]) -> Any:
    def call(*args: Any) -> Any:
        changed()
        return method(*args)

    return call


class FollowedList(list[Any]):
    """A list of layers or activations. To edit it is to change a setting."""

    def __reduce__(self) -> tuple[Any, ...]:
        return FollowedList, (list(self),)  # a copy is no edit


_EDITS = "__setitem__ __delitem__ __iadd__ __imul__ append clear extend insert pop remove reverse"
for _name in _EDITS.split():
    setattr(FollowedList, _name, _reporting(getattr(list, _name)))
