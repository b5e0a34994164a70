"""The ways in which a differentiated function can get round its graph, and what we say to each.

It may catch an error that guards a gradient, and go on in another way than on plain arrays. Or it
may take a value out on purpose, with `.item()` or its like, and return what it made of that.
"""

import sys
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from ..core import Function
from ..mode import MODE, using
from .places import user_frame, user_line, user_place, warn

E = TypeVar("E", bound=Exception)
_UNLISTED = range(256) if sys.version_info >= (3, 14) else [0]  # code does not list these numbers


def refusal(error: E) -> E:
    """An error that plain arrays would not raise. `grad` raises it again, should it be caught."""
    refusals = MODE.get().refusals
    if refusals is not None:
        refusals.append((error, user_place()))
    return error


def heeding_refusals(f: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Call `f`, and let neither it nor a library hide one of those errors."""
    refusals = MODE.get().refusals  # one list, since an outer function may catch an inner's error
    if refusals is None:
        return using(refusals=[]).run(heeding_refusals, f, *args, **kwargs)
    earlier = len(refusals)
    try:
        result = f(*args, **kwargs)
    except Exception as error:
        if len(refusals) > earlier and error is not (hidden := refusals[-1][0]):
            raise hidden from None  # NumPy and SciPy put errors of their own in its place
        raise
    if len(refusals) > earlier:
        caught, place = refusals[earlier]
        message = (
            "The function caught this error, which plain arrays would not raise. So its value and "
            f"its gradient might be wrong.\nAt {user_line(place)}\n{caught}"
        )
        raise refusal(TypeError(message))
    return result


class Exit:
    """The user's running line, which takes the numbers out of a tensor that needs a gradient."""

    def __init__(self) -> None:
        frame = user_frame()
        self.place = frame.f_code.co_filename, frame.f_lineno
        self._code, self._globals = frame.f_code, frame.f_globals

    def constants(self) -> list[float]:
        """The numbers that stand in its function, as far as Python lists them."""
        written = [*self._code.co_consts, *map(self._globals.get, self._code.co_names)]
        return [x for x in written if isinstance(x, int | float)]


def note_exit() -> None:
    mode = MODE.get()
    if mode.exits is not None and mode.recording:
        mode.exits.append(Exit())


def explain_zero(exits: Sequence[Exit], values: Sequence[Any]) -> None:
    """No gradient reaches the function's `values`. Say why, unless a branch gave constants."""
    constants = [*_UNLISTED, *(x for at in exits for x in at.constants())]
    if not all(np.all(np.isin(y, constants) | ~np.isfinite(y)) for y in values):
        warn(
            "The gradient is 0, because the function took its value out of the graph, at "
            f"{user_line(exits[-1].place)}\nLeave out .item(), .tolist(), .numpy() or .data there. "
            "If no gradient should pass, use ag.stop_gradient."
        )
