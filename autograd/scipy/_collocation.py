"""An ODE as one equation, so that the derivatives of its solution are those of a root.

On each step the states are a polynomial, whose slope equals `f` at a few times, the stages. We need
not solve for those, since SciPy has. The root's derivatives amount to integrating the linearised
ODE in the same way, which is Radau's: of order 7, and stable however stiff the problem is.
"""

import numpy as np
from numpy.polynomial import legendre

from ..core import Function, Value
from ..ops.operands import value_of
from ..transforms.derivatives import vjp
from ..transforms.implicit import Solution
from ._at_each import at_each
from ._plain import on_values, refuse
from ._substitution import Substitution
from ._switches import Recorded

STAGES = 4
# The stages, as shares of a step.
_WHEN = np.append((legendre.legroots([0, 0, 0, -1, 1]).real[:-1] + 1) / 2, 1)
_POWERS = np.arange(STAGES + 1)
# A step's knots are its start and its stages. This gives their polynomial's coefficients.
_COEFFICIENTS = np.linalg.inv(np.append(0, _WHEN)[:, None] ** _POWERS)
# From the slopes at the stages, the way from the start to each stage.
_INTEGRALS = np.linalg.inv((_POWERS * _WHEN[:, None] ** (_POWERS - 1) @ _COEFFICIENTS)[:, 1:])


def stage_times(mesh: Value) -> Value:
    times = mesh[:-1, None] + np.diff(mesh)[:, None] * _WHEN
    times[:, -1] = mesh[1:]  # round-off must not put them out of order
    return times.ravel()


def interpolated(mesh: Value, knots: Value, times: Value) -> Value:
    sign = np.sign(mesh[-1] - mesh[0])
    step = np.searchsorted(sign * mesh[1:-1], sign * times)
    share = (times - mesh[step]) / (mesh[step + 1] - mesh[step])
    weights = share[:, None] ** _POWERS @ _COEFFICIENTS
    return np.sum(weights[..., None] * knots[step], axis=1)


class Collocation:
    """The equation on one mesh, near the given `stages`, which have a row for each."""

    def __init__(self, name: str, f: Function, y0: Value, mesh: Value, stages: Value) -> None:
        self.name, self.mesh, self.stages = name, mesh, stages
        call = Recorded(lambda t, y: at_each(f, t, y), stage_times(mesh), stages)
        self.slopes, self.has_choices = call.value, call.has_choices
        self._parameters = [y0, *call.closed_over]
        recipe, lengths, shape = call.recipe, np.diff(mesh), stages.shape

        def equation(stages: Value, y0: Value, *closed_over: Value) -> Value:
            (slopes,) = recipe(stages.reshape(shape), *closed_over)
            return _residual(y0, stages, slopes, lengths)

        with on_values(), np.errstate(all="ignore"):
            values = [value_of(x) for x in call.closed_over]
            pullback = vjp(lambda stages: recipe(stages, *values)[0], stages)[1]
            self._divide = Substitution(name, pullback, len(y0), lengths, _INTEGRALS).divide
            # Newton's step tells how far the stages are from the true states.
            residual = _residual(value_of(y0), stages, call.value, lengths)
            self.errors = self._divide(residual[None], False).reshape(shape)
            self.drift = np.max(abs(self.errors) / _sizes(stages))
        self._equation = equation

    def knots(self, has_kinks: bool) -> Value:
        """The states at each step's start and stages, as a tensor."""
        solution = Solution(self.name, self.stages.ravel(), self._equation, self._divide)
        solution.is_smooth = not has_kinks
        return _knots(self._parameters[0], solution(*self._parameters)[0])

    def finer_mesh(self, tolerance: float) -> Value:
        """The mesh, with those steps split that are too long for the derivatives."""
        with on_values(), np.errstate(all="ignore"):
            change = self._typical_change()
        if not np.isfinite(change).all():
            refuse(self.name, "the right-hand side has no finite slope in one of its parameters")
        # A step's polynomial should begin with the slope that the one before it ended with.
        coefficients, lengths = _COEFFICIENTS @ change, np.diff(self.mesh)[:, None]
        first, last = coefficients[:, 1] / lengths, _POWERS @ coefficients / lengths
        sizes = _sizes(change) + 1e-3 * abs(self.stages).max(0)
        errors = abs(lengths[1:] * (first[1:] - last[:-1])) / sizes
        excess = np.append(0, errors.max(1)) / tolerance
        # That may hold by chance. So a step is also judged by the next, at its own length.
        shares = np.minimum(lengths[:-1, 0] / lengths[1:, 0], 1)
        excess[:-1] = np.maximum(excess[:-1], excess[1:] * shares ** (STAGES + 1))
        pieces = np.where(excess > 1, np.ceil(1.5 * excess ** (1 / (STAGES + 1))), 1)
        ends = np.append(0, np.cumsum(np.minimum(pieces, 16)))
        mesh = np.interp(np.arange(ends[-1] + 1), ends, self.mesh)
        return mesh[np.append(True, np.diff(mesh) != 0)]

    def _typical_change(self) -> Value:
        """How the knots move when all parameters change, each by as much as has a like effect."""
        values = [value_of(x) for x in self._parameters]
        pullback = vjp(lambda *p: self._equation(self.stages.ravel(), *p), *values)[1]
        # The gradients of a few random mixes of the states tell how strong each parameter is.
        mixes = np.random.default_rng(0).normal(size=(3, *self.stages.shape)) / _sizes(self.stages)
        seeds = self._divide(mixes.reshape(3, -1) / np.sqrt(mixes.size), True)
        changes = []
        for x, *gradients in zip(values, *map(pullback, seeds), strict=True):
            weakest = 1e-3 / np.maximum(abs(x), 1)  # or round-off might be blown up to an effect
            strength = np.maximum(np.linalg.norm(gradients, axis=0), weakest)
            changes.append(np.sign(gradients[0]) / strength)
        changes[0] *= getattr(self._parameters[0], "_tracked", False)  # the start may be fixed
        (push,) = vjp(pullback, seeds[0])[1](tuple(changes))  # as jvp does it
        change = _knots(changes[0], self._divide(-push[None], False))
        # An entry that does not move may yet do so at second order. Moving its start stands in.
        is_still = ~change.any((0, 1))
        if is_still.any():
            push = np.zeros(self.stages.shape)
            push[:STAGES] = start = is_still * (abs(change).max() or 1.0)
            change += is_still * _knots(start, self._divide(push.reshape(1, -1), False))
        return change


def _knots(y0: Value, stages: Value) -> Value:
    stages = stages.reshape(-1, STAGES, len(y0))
    starts = np.concatenate([y0[None], stages[:-1, -1]])
    return np.concatenate([starts[:, None], stages], axis=1)


def _residual(y0: Value, stages: Value, slopes: Value, lengths: Value) -> Value:
    knots = _knots(y0, stages)
    ways = lengths[:, None, None] * (_INTEGRALS @ slopes.reshape(-1, STAGES, len(y0)))
    return (knots[:, 1:] - knots[:, :1] - ways).ravel()


def _sizes(states: Value) -> Value:
    """Each entry's largest value. One that stays near 0 is measured by the others."""
    sizes = abs(states).reshape(-1, states.shape[-1]).max(0)
    return sizes + (1e-6 * sizes.max() or 1)
