"""The plain Python loop, which says what `scan` means, and runs whatever cannot be traced."""

import logging
from typing import Any

import numpy as np

from ..core import Function, Value
from ..mode import MODE, using
from ..ndarray.views import Handle
from ..tree import tree_map

LOG = logging.getLogger("autograd.scan")
PLAIN_LOOP = "A scan runs as a plain Python loop, because of this: %s\nSee docs/loops.md for edits."


def times(length: int, reverse: bool) -> range:
    return range(length)[:: -1 if reverse else 1]


def watches_steps() -> bool:
    """Is there a watcher that wants to see every step, as `detect_anomaly`'s does?"""
    return hasattr(MODE.get().watcher, "in_step")


def take_step(step: Function, carry: Any, xs: Any, t: int) -> tuple[Any, Any]:
    """Step `t`. It gets values of its own, so what it writes into them spoils no earlier result."""
    arguments = tree_map(_own, (carry, tree_map(lambda x: x[t], xs)))
    watcher: Any = MODE.get().watcher
    if watches_steps():
        result = using(watcher=watcher.in_step(t)).run(step, *arguments)
    else:
        result = step(*arguments)
    if not (are_several := isinstance(result, tuple | list)) or len(result) != 2:
        given = f"{len(result)} values" if are_several else f"a {result.__class__.__name__}"
        raise TypeError(
            f"scan's step must return a pair (carry, y), but it gave {given}. "
            "If there is nothing to collect, write `return carry, None`."
        )
    return result[0], result[1]


def _own(x: Value) -> Value:
    if isinstance(x, Handle):
        return x._alias()
    return x.copy("K") if isinstance(x, np.ndarray) else x


def stacked(ys: list[Any], reverse: bool) -> Any:
    """The `y` of each step, in the order in which the steps were taken, as one tree of arrays."""

    def stack(*parts: Value) -> Value:
        if len(shapes := {np.shape(part) for part in parts}) > 1:
            raise ValueError(
                f"scan cannot stack a y whose shape changes: it has the shapes {sorted(shapes)}. "
                "Give the first carry the shape that the later ones have, or return None for y."
            )
        return np.stack(parts)

    return tree_map(stack, *(ys[::-1] if reverse else ys))


def looped(step: Function, carry: Any, xs: Any, length: int, reverse: bool) -> tuple[Any, Any]:
    ys = []
    for t in times(length, reverse):
        carry, y = take_step(step, carry, xs, t)
        ys.append(y)
    return carry, stacked(ys, reverse)
