"""What to say when a function has taken its value out of the graph, and so its gradient is 0."""

from typing import Any

import numpy as np

from .places import user_frame, user_line, warn


class Exit:
    """The user's running line. Its function's numbers tell whether a branch gave a constant."""

    def __init__(self, refusal: Exception | None) -> None:
        frame = user_frame()
        self.place, self.refusal = (frame.f_code.co_filename, frame.f_lineno), str(refusal or "")
        self.code, self.names = frame.f_code, frame.f_globals


def explain_zero(exits: list[Exit], values: list[Any]) -> None:
    """No gradient reaches the function's `values`. Warn, unless a branch gave constants."""
    if refusals := [x.refusal for x in exits if x.refusal]:
        warn(f"The gradient is 0, because the function caught this error: {refusals[-1]}")
    elif not all(_is_constant(value, exits) for value in values):
        warn(
            "The gradient is 0, because the function took its value out of the graph, at "
            f"{user_line(exits[-1].place)}\nLeave out .item(), .tolist(), .numpy() or .data there. "
            "If no gradient should pass, use ag.stop_gradient."
        )


def _is_constant(value: Any, exits: list[Exit]) -> bool:
    """Is it 0, an infinity, or a number that stands in the code that looked at the value?"""
    written = [x for at in exits for x in at.code.co_consts]
    written += [at.names.get(name) for at in exits for name in at.code.co_names]
    numbers = [x for x in written if isinstance(x, int | float)]
    return bool(np.all(np.isin(value, [0, *numbers]) | ~np.isfinite(value)))
