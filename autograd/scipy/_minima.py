"""A minimum as a root. An unknown follows the bound that it presses on, or else its slope is 0."""

import contextlib

import numpy as np

from ..core import Function, Value
from ..mode import using
from ..ops.operands import value_of
from ..transforms.derivatives import grad
from ._plain import on_values, refuse
from ._roots import at_root

_GAPS = (1e-12, 1e-6, 1e-4, 1e-2)  # some methods stop on a bound, and others only near it


class Minimum:
    """That of `cost`, a function of a vector between `low` and `high`."""

    def __init__(self, name: str, cost: Function, low: Value, high: Value) -> None:
        self.name, self.slope, self.low, self.high = name, grad(cost), low, high

    def near(self, found: Value, has_converged: bool) -> Value:
        """The minimum as a tensor, from where the solver stopped."""
        below, above = found - value_of(self.low), value_of(self.high) - found
        gaps = abs(np.minimum(below, above)) / (1 + abs(found))
        guesses = {(gaps <= gap).tobytes(): gaps <= gap for gap in _GAPS}
        *first, last = guesses.values()
        for is_near in first:
            with contextlib.suppress(ValueError), using(refusals=None):
                return self._with_bounds(found, has_converged, is_near, above < below)
        return self._with_bounds(found, has_converged, last, above < below)

    def _with_bounds(self, found: Value, converged: bool, is_near: Value, is_upper: Value) -> Value:
        """The same, given which unknowns may be at a bound, and at which."""
        low, high = value_of(self.low), value_of(self.high)
        bound = np.where(is_upper, self.high, self.low)

        def presses(x: Value, which: Value) -> Value:
            if not which.any():
                return which
            with on_values(), np.errstate(all="ignore"):
                outward = np.where(is_upper, -1, 1) * self.slope(x) > 0
            return which & (outward | (low == high))

        is_held = presses(np.where(is_near, value_of(bound), found), is_near)
        if is_held.all():
            return bound
        is_free = ~is_held
        places = np.cumsum(is_free) - 1  # of each unknown among the free ones

        def whole(free: Value) -> Value:
            return np.where(is_held, bound, free[places]) if is_held.any() else free

        def equation(free: Value) -> Value:
            return self.slope(whole(free))[is_free]

        tangent = at_root(self.name, equation, found[is_free], converged)
        if not tangent.curves_upward():
            refuse(self.name, "the solver stopped at a saddle or a maximum. Start it elsewhere")
        x = whole(tangent.root())
        values = value_of(x)
        is_inside = (low < values) & (values < high)
        if not np.all(np.where(is_held, presses(values, is_held), is_inside)):
            refuse(self.name, "it only just touches a bound, or the method ignores the bounds")
        return x
