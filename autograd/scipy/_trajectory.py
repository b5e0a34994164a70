"""The derivatives of an ODE's solution, along the states that SciPy has found.

They come from the equation in `_collocation.py`. This file chooses its steps, and sees to it that
the states are exact enough.
"""

from typing import Any, NamedTuple

import numpy as np

from ..core import Function, Value
from ..ops.operands import as_floats, cast
from ._collocation import STAGES, Collocation, interpolated, stage_times
from ._plain import on_values, refuse
from ._switches import crosses_a_kink, sharp_turns

_TIGHTEST = 1e-13  # of SciPy's relative tolerances
_NEAR = 1e-2  # a relative error in the states from which Newton's method converges
_REFINEMENTS = 30
_NEWTON_STEPS = 4


class Run(NamedTuple):
    """What SciPy's solver has found."""

    name: str
    steps: Value  # the times at which they begin and end
    states_at: Function  # for times in their order, a row each
    options: dict[str, Any]
    again: Function  # another run, from other options


def trajectory(run: Run, f: Function, y0: Any) -> Function:
    """The solution of `y' = f(t, y)` from `y0`, as a function from times to a tensor."""
    y0 = as_floats(y0).ravel()
    if run.steps[0] == run.steps[-1]:  # no time has passed
        return lambda times: y0 * np.ones((len(times), 1))
    # Complex states become twice as many real ones.
    joined = _joined if np.iscomplexobj(y0) else lambda y: y

    def slope(t: Value, y: Value) -> Value:
        y = joined(y).copy()  # it may write into y, or into its last result
        dy = as_floats(f(t, y)).copy()
        dy = dy if dy.shape == y.shape else np.broadcast_to(dy.ravel(), y.shape)
        return _parted(dy + 0j) if np.iscomplexobj(y) else dy

    mesh, knots = _solved(run, slope, cast(_parted(y0), np.float64))
    return lambda times: joined(interpolated(mesh, knots, times))


def _solved(run: Run, f: Function, y0: Value) -> tuple[Value, Value]:
    """A mesh, and the states on it as a tensor."""
    wanted = np.clip(100 * np.min(run.options["rtol"]), 1e-8, _NEAR)

    def on(mesh: Value) -> Collocation:
        with on_values():
            states = run.states_at(stage_times(mesh))
        return Collocation(run.name, f, y0, mesh, _parted(states))

    steps = on(_mesh_of(run))
    ends = steps.stages[STAGES - 1 :: STAGES]
    has_kinks = steps.has_choices and crosses_a_kink(run.name, f, steps.mesh[1:], ends)

    # A derivative needs good states on the whole way, and not only at the times asked for. Where
    # small errors grow for a while, as in a relaxation oscillator, SciPy must run again.
    while not steps.drift <= _NEAR:
        room = _TIGHTEST / np.min(run.options["rtol"])
        if not (room < 0.5 and steps.drift * room < 1):
            refuse(run.name, "no tolerance makes its states exact. In chaos, shorten the span")
        factor = max(_NEAR / steps.drift / 10, 1e-4, room)
        tighter = {key: np.multiply(run.options[key], factor) for key in ("rtol", "atol")}
        with on_values():
            run = run.again(run.options | tighter)
        steps = on(_mesh_of(run))

    if turns := sharp_turns(run.name, f, stage_times(steps.mesh), steps.stages, steps.slopes):
        steps = on(_in_order(run, steps.mesh, turns))

    # SciPy's steps suit the states. Their derivatives may need shorter ones, but not for its noise.
    tolerance = np.clip(10 * steps.drift, min(wanted, 1e-4), _NEAR)
    for _ in range(_REFINEMENTS):
        mesh = steps.finer_mesh(tolerance)
        if len(mesh) == len(steps.mesh):
            break
        steps = on(mesh)
    else:
        refuse(run.name, "its derivative changes too abruptly to follow. Is the ODE smooth?")

    # SciPy's states are those of some nearby solution. Halfway to the true one, ours are of none.
    for _ in range(_NEWTON_STEPS if steps.drift > wanted else 0):
        if steps.drift > 1e-10:
            steps = Collocation(run.name, f, y0, mesh, steps.stages - steps.errors)
    return mesh, steps.knots(has_kinks)


def _mesh_of(run: Run) -> Value:
    mesh = _in_order(run, run.steps)
    # Each step is judged by the one before it, so the first had better be very short.
    return _in_order(run, mesh, mesh[0] + 1e-3 * (mesh[1] - mesh[0]))


def _in_order(run: Run, *times: Any) -> Value:
    sign = np.sign(run.steps[-1] - run.steps[0])
    return sign * np.unique(sign * np.hstack(times))


def _parted(z: Value) -> Value:
    return np.concatenate([z.real, z.imag], axis=-1) if np.iscomplexobj(z) else z


def _joined(y: Value) -> Value:
    real, imaginary = np.split(y, 2, axis=-1)
    return real + 1j * imaginary
