"""`scipy.integrate`. The states are SciPy's own, and the ODE gives their derivatives."""

import functools
from typing import Any

import numpy as np
import scipy.integrate

from ..core import Function, Value
from ..mode import MODE
from ..rules.steps import with_value
from ._plain import Plain, further_calls, on_values, refuse, solver
from ._trajectory import Run, trajectory

__all__ = scipy.integrate.__all__
__getattr__, __dir__ = scipy.integrate.__getattribute__, scipy.integrate.__dir__

_DEFAULT_TOLERANCES = {"solve_ivp": (1e-3, 1e-6), "odeint": (1.49012e-8, 1.49012e-8)}


def _options(plain: Plain, given: dict[str, Any]) -> dict[str, Any]:
    options = {key: x for key, x in (given | given.get("options", {})).items() if key != "options"}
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
    values = plain(times)
    if plain.tracked:
        raise TypeError(
            f"{name} has no derivative in {key}. For a duration T that needs a gradient, integrate "
            "T * f(T * s, y) over s from 0 to 1."
        )
    return values


def _followed(plain: Plain, given: dict[str, Any], run_of: Function, *found: Any) -> Function:
    """From times to the states as a tensor, along the `Run` that is `run_of(*found)`."""
    function, args = next(iter(given.values())), () if given.get("args") is None else given["args"]
    is_time_first = plain.name == "solve_ivp" or given.get("tfirst")

    def f(t: Value, y: Value) -> Value:
        y = y[:, None] if given.get("vectorized") else y
        return function(t, y, *args) if is_time_first else function(y, t, *args)

    with further_calls(given):
        with on_values():
            run = run_of(*found)
            if run.steps[0] != run.steps[-1] and not plain.repeats_itself():
                refuse(run.name, "the right-hand side draws random numbers, or has a memory")
        return trajectory(run, f, given["y0"])


# solve_ivp


def _run_of_solve_ivp(options: dict[str, Any], result: Any = None) -> Run:
    options = options | {"dense_output": True}
    if result is None:  # it is a tighter run, in which BDF's steps would be too short for the clock
        if options.get("method") == "BDF" and not np.iscomplexobj(options["y0"]):
            options["method"] = "Radau"
        result = scipy.integrate.solve_ivp(**options)
    if not result.success:
        refuse("solve_ivp", f"the integration failed. {result.message.rstrip('.')}")
    if any(map(len, result.t_events or ())):
        refuse(
            "solve_ivp",
            "an event took place. Leave events= out. To differentiate its time T, integrate "
            "T * f(T * s, y) over s from 0 to 1, and find T with optimize.brentq",
        )
    dense = result.sol or scipy.integrate.solve_ivp(**options).sol
    return Run("solve_ivp", dense.ts, lambda times: dense(times).T, options, _run_of_solve_ivp)


@solver(scipy.integrate.solve_ivp)
def solve_ivp(plain: Plain, given: dict[str, Any]) -> Any:
    """SciPy's `solve_ivp`, with the same arguments. Its `y` and `sol` have derivatives.

    >>> from autograd.scipy.integrate import solve_ivp
    >>> left = lambda k: solve_ivp(lambda t, y: -k * y, (0, 1), [1.0]).y[0, -1]
    >>> print(ag.grad(left)(1.0).round(2))
    -0.37
    """
    # The derivatives need the dense output. We know of a closed-over tensor only afterwards.
    options, wants_sol = _options(plain, given), given.get("dense_output")
    options["dense_output"] = wants_sol or plain.tracked or MODE.get().differentiating
    result = plain.run(scipy.integrate.solve_ivp, options)
    states_at = plain.tracked and _followed(plain, given, _run_of_solve_ivp, options, result)
    if states_at and len(result.t):
        result.y = with_value(states_at(result.t).T, result.y)
    if not wants_sol:
        result.sol = None
    elif states_at:
        theirs, result.sol = result.sol, functools.partial(_dense_output, result.sol, states_at)
        vars(result.sol).update(ts=theirs.ts, t_min=theirs.t_min, t_max=theirs.t_max)
    return result


def _dense_output(theirs: Any, states_at: Function, t: Any) -> Value:
    """The `sol(t)` of `solve_ivp`, as a tensor."""
    t = np.asarray(_times("solve_ivp", "the time of sol(t)", t))
    margin = 1e-9 * (theirs.t_max - theirs.t_min)
    if np.any((t < theirs.t_min - margin) | (t > theirs.t_max + margin)):
        refuse("solve_ivp", "sol(t) is asked for a time outside t_span. Widen that")
    values = theirs(t)
    return with_value(states_at(t.ravel()).T.reshape(values.shape), values)


# odeint


def _noting_odeint(**options: Any) -> tuple[Value, dict[str, Any], list[float]]:
    """It keeps no steps, so we note the times that it tries."""
    func, time_at, tried = options["func"], 0 if options.get("tfirst") else 1, []

    def noting(*args: Any) -> Any:
        tried.append(args[time_at])
        return func(*args)

    states, report = scipy.integrate.odeint(**options | {"func": noting, "full_output": True})
    return states, report, tried


def _run_of_odeint(options: dict[str, Any], *found: Any) -> Run:
    _, report, tried = found or _noting_odeint(**options)
    t = np.array(options["t"], float)
    if "successful" not in report["message"] and t[0] != t[-1]:
        refuse("odeint", f"the integration failed. {report['message'].rstrip('.')}")
    options = options | {"full_output": False, "printmessg": False, "mxstep": 1_000_000}
    # With the same first step it takes the same steps, whichever times it is asked for.
    first_step = next((time - t[0] for time in tried if time != t[0]), 0.0)

    def states_at(times: Value) -> Value:
        again = options | {"h0": first_step, "t": np.append(t[0], times)}
        return scipy.integrate.odeint(**again)[1:]

    # The times that it never went back behind are the ends of its steps.
    earliest = np.minimum if t[-1] >= t[0] else np.maximum
    ends = earliest.accumulate([t[-1], *tried[::-1], t[0]])[::-1]
    return Run("odeint", ends, states_at, options, _run_of_odeint)


@solver(scipy.integrate.odeint)
def odeint(plain: Plain, given: dict[str, Any]) -> Any:
    """SciPy's `odeint`, with the same arguments. Its states have derivatives.

    >>> from autograd.scipy.integrate import odeint
    >>> left = lambda k: odeint(lambda y, t: -k * y, 1.0, [0, 1])[-1, 0]
    >>> print(ag.grad(left)(1.0).round(6))
    -0.367879
    """
    options = _options(plain, given)
    states, report, tried = plain.run(_noting_odeint, options)
    if plain.tracked:
        states_at = _followed(plain, given, _run_of_odeint, options, states, report, tried)
        states = with_value(states_at(np.array(options["t"], float)), states)
    return (states, report) if given.get("full_output") else states
