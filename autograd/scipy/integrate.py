"""`scipy.integrate`. The states are SciPy's own, and the ODE gives their derivatives."""

from typing import Any

import numpy as np
import scipy.integrate

from ..core import Value
from ..mode import MODE
from ..ops.operands import as_floats
from ..rules.steps import with_value
from ._plain import Plain, on_values, refuse, solver
from ._trajectory import Run, Trajectory

__all__ = scipy.integrate.__all__
__getattr__, __dir__ = scipy.integrate.__getattribute__, scipy.integrate.__dir__

_DEFAULT_TOLERANCES = {"solve_ivp": (1e-3, 1e-6), "odeint": (1.49012e-8, 1.49012e-8)}


def _options(plain: Plain, given: dict[str, Any]) -> dict[str, Any]:
    options = {**given, **given.get("options", {})}
    options.pop("options", None)
    for key, x in options.items():
        if key in ("t", "t_span", "t_eval"):
            options[key] = _times(plain.name, key, x)
        elif key in ("fun", "func", "jac", "Dfun", "events") and callable(x):
            options[key] = plain.callback(x)
        elif key == "events" and x is not None:
            options[key] = [plain.callback(event) for event in x]
        else:
            options[key] = plain(x)
    for key, default in zip(("rtol", "atol"), _DEFAULT_TOLERANCES[plain.name], strict=True):
        options[key] = default if options.get(key) is None else options[key]
    if "args" in given and not plain.tracked:  # else arrays spare most of the solver's time
        options["args"] = given["args"]
    plain.heeds_comparisons = True  # with `if t < stop`, the states depend on a tensor and are none
    return options


def _times(name: str, key: str, times: Any) -> Any:
    plain = Plain(name)
    values = plain.run(Plain.__call__, times)
    if plain.tracked:
        raise TypeError(
            f"{name} has no derivative in {key}. For a duration T that needs a gradient, integrate "
            "T * f(T * s, y) over s from 0 to 1."
        )
    return values


def _tightened(options: dict[str, Any], factor: float) -> dict[str, Any]:
    return options | {key: np.multiply(options[key], factor) for key in ("rtol", "atol")}


def _check(name: str, has_succeeded: bool, message: str) -> None:
    if not has_succeeded:
        refuse(name, f"the integration failed. {message.rstrip('.')}")


# solve_ivp


def _solve_ivp_on_values(plain: Plain, given: dict[str, Any]) -> Any:
    """The derivatives need the dense output. We know of a closed-over tensor only afterwards."""
    options = _options(plain, given)
    is_wanted = options.get("dense_output")
    options["dense_output"] = is_wanted or plain.tracked or MODE.get().differentiating
    result = scipy.integrate.solve_ivp(**options)
    if not plain.tracked:
        result.sol = result.sol if is_wanted else None
        return result
    options["dense_output"] = True
    return result if result.sol else scipy.integrate.solve_ivp(**options), options


def _run_of_solve_ivp(result: Any, options: dict[str, Any]) -> Run:
    _check("solve_ivp", result.success, result.message)
    if any(map(len, result.t_events or ())):
        refuse(
            "solve_ivp",
            "an event took place. Leave events= out. To differentiate its time T, integrate "
            "T * f(T * s, y) over s from 0 to 1, and find T with optimize.brentq",
        )

    def tighter(factor: float) -> Run:
        again = _tightened(options, factor)
        if again.get("method") == "BDF" and not np.iscomplexobj(result.y):
            again["method"] = "Radau"  # BDF's steps would become too short for the clock
        with on_values():
            return _run_of_solve_ivp(scipy.integrate.solve_ivp(**again), again)

    dense, rtol = result.sol, np.min(options["rtol"])
    return Run("solve_ivp", dense.ts, lambda times: dense(times).T, rtol, tighter)


@solver(scipy.integrate.solve_ivp, _solve_ivp_on_values)
def solve_ivp(found: Any, given: dict[str, Any]) -> Any:
    """SciPy's `solve_ivp`, with the same arguments. Its `y` and `sol` have derivatives.

    >>> from autograd.scipy.integrate import solve_ivp
    >>> left = lambda k: solve_ivp(lambda t, y: -k * y, (0, 1), [1.0]).y[0, -1]
    >>> print(ag.grad(left)(1.0).round(2))
    -0.37
    """
    result, options = found
    fun, args = given["fun"], () if given.get("args") is None else given["args"]

    def f(t: Value, y: Value) -> Value:
        return fun(t, y[:, None] if given.get("vectorized") else y, *args)

    trajectory = Trajectory(_run_of_solve_ivp(result, options), f, as_floats(given["y0"]))
    result.y = with_value(trajectory(result.t).T, result.y) if len(result.t) else result.y
    result.sol = _DenseOutput(result.sol, trajectory) if given.get("dense_output") else None
    return result


class _DenseOutput:
    """The `sol` of `solve_ivp`, which gives the states at any times as a tensor."""

    def __init__(self, theirs: Any, trajectory: Trajectory) -> None:
        self._theirs, self._trajectory = theirs, trajectory
        self.ts, self.t_min, self.t_max = theirs.ts, theirs.t_min, theirs.t_max

    def __call__(self, t: Any) -> Value:
        t = np.asarray(_times("solve_ivp", "the time of sol(t)", t))
        margin = 1e-9 * (self.t_max - self.t_min)
        if np.any((t < self.t_min - margin) | (t > self.t_max + margin)):
            refuse("solve_ivp", "sol(t) is asked for a time outside t_span. Widen that")
        values = self._theirs(t)
        return with_value(self._trajectory(t.ravel()).T.reshape(values.shape), values)


# odeint


def _noting_odeint(options: dict[str, Any]) -> tuple[Value, dict[str, Any], list[float]]:
    """It keeps no steps, so we note the times that it tries."""
    func, time_at, tried = options["func"], 0 if options.get("tfirst") else 1, []

    def noting(*args: Any) -> Any:
        tried.append(args[time_at])
        return func(*args)

    states, report = scipy.integrate.odeint(**options | {"func": noting, "full_output": True})
    return states, report, tried


def _odeint_on_values(plain: Plain, given: dict[str, Any]) -> Any:
    options = _options(plain, given)
    states, report, tried = _noting_odeint(options)
    if plain.tracked:
        return states, report, tried, options
    return (states, report) if given.get("full_output") else states


def _run_of_odeint(report: dict[str, Any], tried: list[float], options: dict[str, Any]) -> Run:
    t = np.array(options["t"], float)
    _check("odeint", "successful" in report["message"] or t[0] == t[-1], report["message"])
    options = options | {"full_output": False, "printmessg": False, "mxstep": 1_000_000}
    # With the same first step it takes the same steps, whichever times it is asked for.
    first_step = next((time - t[0] for time in tried if time != t[0]), 0.0)

    def states_at(times: Value) -> Value:
        again = options | {"h0": first_step, "t": np.append(t[0], times)}
        with on_values():
            return scipy.integrate.odeint(**again)[1:]

    def tighter(factor: float) -> Run:
        again = _tightened(options, factor)
        with on_values():
            return _run_of_odeint(*_noting_odeint(again)[1:], again)

    # The times that it never went back behind are the ends of its steps.
    earliest = np.minimum if t[-1] >= t[0] else np.maximum
    ends = earliest.accumulate([t[-1], *tried[::-1], t[0]])[::-1]
    return Run("odeint", ends, states_at, np.min(options["rtol"]), tighter)


@solver(scipy.integrate.odeint, _odeint_on_values)
def odeint(found: Any, given: dict[str, Any]) -> Any:
    """SciPy's `odeint`, with the same arguments. Its states have derivatives.

    >>> from autograd.scipy.integrate import odeint
    >>> left = lambda k: odeint(lambda y, t: -k * y, 1.0, [0, 1])[-1, 0]
    >>> print(ag.grad(left)(1.0).round(6))
    -0.367879
    """
    states, report, tried, options = found
    func, args = given["func"], given.get("args", ())

    def f(t: Value, y: Value) -> Value:
        return func(t, y, *args) if given.get("tfirst") else func(y, t, *args)

    trajectory = Trajectory(_run_of_odeint(report, tried, options), f, as_floats(given["y0"]))
    states = with_value(trajectory(np.array(options["t"], float)), states)
    return (states, report) if given.get("full_output") else states
