"""`scipy.optimize`. SciPy finds a root or a minimum, and its equation gives the derivatives."""

import copy
import functools
import types
from typing import Any, NoReturn

import numpy as np
import scipy.optimize

from ..core import Function, Op, Value
from ..ops.operands import as_floats, cast
from ..rules.steps import with_value
from ._minima import minimum_near
from ._plain import Plain, further_calls, last_call, solver
from ._roots import at_root

__all__ = scipy.optimize.__all__
__getattr__, __dir__ = scipy.optimize.__getattribute__, scipy.optimize.__dir__

_CALLBACKS = {"f", "fun", "func", "fprime", "fprime2", "jac", "hess", "hessp"}
_SAME_AT_ANY_SOLUTION = {"fun", "fvec"}  # a root's residual is 0, so its derivative is too


def _solve(theirs: Function, attach: Function, plain: Plain, given: dict[str, Any]) -> Any:
    options = dict(given)
    for key, x in given.items():
        if key in _CALLBACKS and callable(x):
            options[key] = plain.callback(x)
        elif isinstance(x, scipy.optimize.Bounds):
            options[key] = copy.copy(x)
            options[key].lb, options[key].ub = plain([x.lb, x.ub])
        elif key not in ("args", "constraints"):  # only the user's functions get to see those
            options[key] = plain(x)
    result = plain.run(theirs, options)
    return attach(plain.name, result, given) if plain.tracked else result


def _objective(name: str, given: dict[str, Any]) -> Function:
    """The user's function of `x` alone, as SciPy calls it."""
    function, args = next(iter(given.values())), given.get("args", ())
    if not isinstance(args, tuple) and name not in ("newton", "fixed_point"):  # those unpack any
        args = (args,)
    gives_slopes_too = any(given.get(key) in (True,) for key in ("jac", "fprime", "fprime2"))

    def f(x: Value) -> Value:
        y = function(x, *args)
        return as_floats(y[0] if gives_slopes_too else y)

    return f


def _as_found(exact: Value, found: Any) -> Value:
    """SciPy's value, with the derivatives of the exact one."""
    found = np.array(found)[()]
    return with_value(cast(exact.reshape(found.shape), found.dtype), found)


# Roots


def _with_root(name: str, result: Any, given: dict[str, Any]) -> Any:
    f = _objective(name, given)
    equation = (lambda x: f(x.copy()) - x) if name == "fixed_point" else f

    def root(found: Any, has_converged: Any = True) -> Value:
        with further_calls(given) as surroundings:
            x = at_root(name, equation, found, bool(np.all(has_converged))).root()
        last_call(f, x.reshape(np.shape(found)).copy(), surroundings)
        return _as_found(x, found)

    match result:
        case scipy.optimize.RootResults():
            result.root = root(result.root, result.converged)
            return result
        case scipy.optimize.OptimizeResult():
            x = root(result.x, result.success)
            return scipy.optimize.OptimizeResult(_by_products(name, result, x), x=x)
        case tuple([_, scipy.optimize.RootResults() as report]):  # the rest is for full_output
            return _with_root(name, report, given).root, report
        case tuple([found, dict() as report, int() as status, message]):
            x = root(found, status == 1)
            return x, _by_products(name, report, x), status, message
        case tuple([found, converged, _]):
            return type(result)(root(found, converged), *result[1:])
    return root(result)


# Minima


def _with_minimum(name: str, result: Any, given: dict[str, Any]) -> Any:
    if given.get("constraints"):
        raise TypeError(
            f"{name} is differentiated with bounds, but not with constraints. Add a penalty for "
            "them, or give the optimality conditions to optimize.root."
        )
    f, shape = _objective(name, given), np.shape(result.x)

    def cost(x: Value) -> Value:
        return np.sum(f(x.reshape(shape).copy()[()]))

    low, high = _limits(given.get("bounds"), shape)
    with further_calls(given) as surroundings:
        x = minimum_near(name, cost, low, high, result)
    x, fun = _as_found(x, result.x), _as_found(last_call(cost, x, surroundings), result.fun)
    return scipy.optimize.OptimizeResult(_by_products(name, result, x, fun), x=x, fun=fun)


def _limits(bounds: Any, shape: tuple[int, ...]) -> list[Value]:
    """The lower and the upper bounds as vectors, however they were given."""
    if isinstance(bounds, scipy.optimize.Bounds):
        ends = [bounds.lb, bounds.ub]
    else:
        pairs = [(None, None)] if bounds is None else bounds if shape else [bounds]
        lows = [-np.inf if a is None else np.sum(a) for a, _ in pairs]
        highs = [np.inf if b is None else np.sum(b) for _, b in pairs]
        ends = [lows, highs]
    return [np.broadcast_to(as_floats(end), shape or 1) for end in ends]


# The rest of a result


def _by_products(name: str, report: dict[str, Any], *solution: Value) -> dict[str, Any]:
    """Estimates such as `hess_inv` depend on the solver's path. They can be read, and no more."""

    def guarded(key: str, item: Any) -> Any:
        def no_rule(*_: Any) -> NoReturn:
            raise TypeError(
                f"The {key} of {name} has no derivative. Compute it at the solution with ag.grad, "
                "ag.jacobian or ag.hessian, or take ag.stop_gradient of it."
            )

        if isinstance(item, list | tuple):
            return type(item)(guarded(key, part) for part in item)
        if isinstance(item, scipy.sparse.linalg.LinearOperator):  # the hess_inv of L-BFGS-B
            return types.SimpleNamespace(todense=no_rule, matvec=no_rule, dot=no_rule)
        if isinstance(item, np.ndarray | np.floating) and item.dtype.kind == "f":
            return Op(lambda *_: item, *[no_rule] * len(solution), name=key)(*solution)
        return item

    return {k: x if k in _SAME_AT_ANY_SOLUTION else guarded(k, x) for k, x in report.items()}


def _differentiable(name: str, attach: Function, example: str) -> Function:
    """`example` is the rest of a call that finds the square root of `a`."""
    theirs = getattr(scipy.optimize, name)
    ours = functools.partial(_solve, theirs, attach)
    ours.__doc__ = f"""SciPy's `{name}`, with the same arguments. Its result has derivatives.

    >>> from autograd.scipy.optimize import {name}
    >>> print(ag.grad(lambda a: {name}{example})(4.0).round(6))
    0.25
    """
    return solver(theirs)(ours)


brentq = _differentiable("brentq", _with_root, "(lambda x: x * x - a, 0, 9)")
bisect = _differentiable("bisect", _with_root, "(lambda x: x * x - a, 0, 9)")
newton = _differentiable("newton", _with_root, "(lambda x: x * x - a, 1.0)")
root_scalar = _differentiable("root_scalar", _with_root, "(lambda x: x * x - a, x0=1.0).root")
root = _differentiable("root", _with_root, "(lambda x: x * x - a, [1.0]).x[0]")
fsolve = _differentiable("fsolve", _with_root, "(lambda x: x * x - a, [1.0])[0]")
fixed_point = _differentiable("fixed_point", _with_root, "(lambda x: (x + a / x) / 2, 1.0)")
minimize = _differentiable("minimize", _with_minimum, "(lambda x: x + a / x, [1.0]).x[0]")
minimize_scalar = _differentiable(
    "minimize_scalar", _with_minimum, "(lambda x: x + a / x, bounds=(1, 9)).x"
)
