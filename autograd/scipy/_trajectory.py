"""The derivatives of an ODE's solution, along the states that SciPy has found.

They come from the equation in `_collocation.py`. This file chooses its steps, and sees to it that
the states are exact enough.
"""

from typing import NamedTuple

import numpy as np

from ..core import Function, Value
from ..ops.operands import as_floats, cast, value_of
from ._collocation import STAGES, Collocation, interpolated, stage_times
from ._plain import on_values, refuse
from ._switches import crosses_a_kink

_TIGHTEST = 1e-13  # of SciPy's relative tolerances
_NEAR = 1e-2  # a relative error in the states from which Newton's method converges
_REFINEMENTS = 30
_NEWTON_STEPS = 4


class Run(NamedTuple):
    """What SciPy's solver has found."""

    name: str
    steps: Value  # the times at which they begin and end
    states_at: Function  # for times in their order, a row each
    rtol: float
    tighter: Function  # another run, with the tolerances times a factor


class Trajectory:
    """The solution of `y' = f(t, y)` from `y0`. Called with times, it gives a tensor."""

    def __init__(self, run: Run, f: Function, y0: Value) -> None:
        self._is_complex = np.iscomplexobj(y0)
        f, self._y0 = _in_real_numbers(f, y0.ravel())
        self._mesh = None
        if run.steps[0] != run.steps[-1]:
            self._mesh, self._knots = _solved(run, f, self._y0)

    def __call__(self, times: Value) -> Value:
        if self._mesh is None:  # no time has passed
            states = self._y0 * np.ones((len(times), 1))
        else:
            states = interpolated(self._mesh, self._knots, times)
        return _joined(states) if self._is_complex else states


def _solved(run: Run, f: Function, y0: Value) -> tuple[Value, Value]:
    """A mesh, and the states on it as a tensor."""
    wanted = np.clip(100 * run.rtol, 1e-8, _NEAR)

    def on(mesh: Value) -> Collocation:
        states = run.states_at(stage_times(mesh))
        return Collocation(run.name, f, y0, mesh, _parted(states))

    with on_values():
        once, again = (value_of(f(run.steps[0], value_of(y0))) for _ in range(2))
    if not np.allclose(once, again, rtol=1e-12, atol=0, equal_nan=True):
        refuse(run.name, "the right-hand side draws random numbers, or remembers its earlier calls")

    steps = on(_mesh_of(run))
    ends = slice(STAGES - 1, None, STAGES)
    has_kinks = steps.has_choices and crosses_a_kink(
        run.name, f, stage_times(steps.mesh)[ends], steps.stages[ends]
    )

    # A derivative needs good states on the whole way, and not only at the times asked for. Where
    # small errors grow for a while, as in a relaxation oscillator, SciPy must run again.
    while not steps.drift <= _NEAR:
        if not (run.rtol > 2 * _TIGHTEST and steps.drift * _TIGHTEST / run.rtol < 1):
            refuse(run.name, "no tolerance makes its states exact. In chaos, shorten the span")
        run = run.tighter(max(_NEAR / steps.drift / 10, 1e-4, _TIGHTEST / run.rtol))
        steps = on(_mesh_of(run))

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
    sign = np.sign(run.steps[-1] - run.steps[0])
    mesh = sign * np.unique(sign * run.steps)
    # Each step is judged by the one before it, so the first had better be very short.
    early = mesh[0] + 1e-3 * (mesh[1] - mesh[0])
    return sign * np.unique(sign * np.append(mesh, early))


def _in_real_numbers(f: Function, y0: Value) -> tuple[Function, Value]:
    """The problem with vectors of doubles. Complex states become twice as many real ones."""

    def slope(t: Value, y: Value) -> Value:
        dy = as_floats(f(t, y.copy())).copy()  # it may write into y, or into its last result
        return dy if dy.shape == y.shape else np.broadcast_to(dy.ravel(), y.shape)

    def of_parts(t: Value, y: Value) -> Value:
        return _parted(slope(t, _joined(y)) + 0j)

    return of_parts if np.iscomplexobj(y0) else slope, cast(_parted(y0), np.float64)


def _parted(z: Value) -> Value:
    return np.concatenate([z.real, z.imag], axis=-1) if np.iscomplexobj(z) else z


def _joined(y: Value) -> Value:
    real, imaginary = np.split(y, 2, axis=-1)
    return real + 1j * imaginary
