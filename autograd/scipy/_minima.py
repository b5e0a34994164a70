"""A minimum as a root. An unknown follows the bound that it presses on, or else its slope is 0."""

import contextlib
from typing import Any

import numpy as np

from ..core import Function, Value
from ..mode import using
from ..ops.operands import value_of
from ..transforms.derivatives import grad
from ._plain import on_values, refuse
from ._roots import at_root

_GAPS = (1e-12, 1e-6, 1e-4, 1e-2)  # some methods stop on a bound, and others only near it


def minimum_near(name: str, cost: Function, low: Value, high: Value, result: Any) -> Value:
    """The minimum of `cost` between `low` and `high` as a tensor, from SciPy's `result`."""
    slope, found = grad(cost), np.ravel(result.x)
    below, above = found - value_of(low), value_of(high) - found
    is_upper = above < below
    bound, low, high = np.where(is_upper, high, low), value_of(low), value_of(high)

    def presses(x: Value, which: Value) -> Value:
        if not which.any():
            return which
        with on_values(), np.errstate(all="ignore"):
            outward = np.where(is_upper, -1, 1) * slope(x) > 0
        return which & (outward | (low == high))

    def minimum(may_be_held: Value) -> Value:
        is_held = presses(np.where(may_be_held, value_of(bound), found), may_be_held)
        if is_held.all():
            return bound
        is_free = ~is_held
        places = np.cumsum(is_free) - 1  # of each unknown among the free ones

        def whole(free: Value) -> Value:
            return np.where(is_held, bound, free[places]) if is_held.any() else free

        tangent = at_root(name, lambda x: slope(whole(x))[is_free], found[is_free], result.success)
        if not tangent.curves_upward():
            refuse(name, "the solver stopped at a saddle or a maximum. Start it elsewhere")
        x = whole(tangent.root())
        values = value_of(x)
        if not np.all(
            np.where(is_held, presses(values, is_held), (low < values) & (values < high))
        ):
            refuse(name, "it only just touches a bound, or the method ignores the bounds")
        return x

    gaps = abs(np.minimum(below, above)) / (1 + abs(found))
    *guesses, last = {(gaps <= gap).tobytes(): gaps <= gap for gap in _GAPS}.values()
    for guess in guesses:
        with contextlib.suppress(ValueError), using(refusals=None):
            return minimum(guess)
    return minimum(last)
