"""A model as a function of its parameters.

Swapping values into the model would show in other threads. So the call runs on a twin, a light
copy that shares all with the model but the way to its parameters.
"""

import contextlib
import copy
import dataclasses
import functools
from collections.abc import Mapping
from types import CellType, FunctionType, MethodType, SimpleNamespace
from typing import Any

import autograd as ag

from ..checks.advice import is_ours
from ..module import Module, check_fit
from ..numerics.dtypes import floats

Twins = dict[int, Any]  # by the id of the original
_Compiled = type(ag.compile(floats))


def functional_call(model: Module, params: Mapping[str, Any], /, *args: Any, **kwargs: Any) -> Any:
    """The model's output with `params`, all or part of a `state_dict()`, in place of its own.

    >>> model = nn.Linear(2, 1)
    >>> ag.grad(lambda params: nn.functional_call(model, params, [3, 4]).sum())(model.state_dict())
    {'weight': array([[3., 4.]], dtype=float32), 'bias': array([1.], dtype=float32)}
    """
    if not isinstance(model, Module) or not isinstance(params, Mapping):
        raise TypeError("functional_call takes a model, a dict like its state_dict(), and inputs.")
    given = {name: x if isinstance(x, ag.Tensor) else ag.Tensor(x) for name, x in params.items()}
    mine = {name: p for name, p in model.named_parameters() if name in given}
    check_fit(mine, given, "model")
    values = {id(p): floats(given[name]) for name, p in mine.items()}
    modules = model._modules()
    twins = values | {id(module): object.__new__(type(module)) for module in modules}
    for module in modules:
        twin: Any = twins[id(module)]
        vars(twin).update(_twin(vars(module), twins))
        twin.named_parameters = functools.partial(_named_values, module, values)
        for name, method in _users_methods(type(module)).items():
            if (own := _twin(method, twins)) is not method:
                vars(twin).setdefault(name, MethodType(own, twin))
    return twins[id(model)](*args, **kwargs)


def _users_methods(kind: type) -> dict[str, Any]:
    users = [base for base in kind.__mro__[:-1] if not is_ours(base.__module__)]
    members = {name: f for base in reversed(users) for name, f in vars(base).items()}
    return {name: f for name, f in members.items() if type(f) is FunctionType}


def _named_values(module: Module, values: Twins) -> list[tuple[str, ag.Tensor]]:
    return [(name, values.get(id(p), p)) for name, p in module.named_parameters()]


def _twin(x: Any, twins: Twins) -> Any:
    """`x` with twins in place of the modules and parameters that it holds; `x` itself if none."""
    if id(x) in twins:
        return twins[id(x)]
    parts = _parts(x)
    if not parts:
        return x
    twins[id(x)] = x  # while we look inside, for it may hold itself
    new = {key: twin for key, part in parts.items() if (twin := _twin(part, twins)) is not part}
    del twins[id(x)]
    return _rebuilt(x, parts | new) if new else x


def _parts(x: Any) -> dict[Any, Any]:
    match x:
        case ag.Tensor() | Module() | type():
            pass
        case dict():
            return dict(x)
        case list() | tuple():
            return dict(enumerate(x))
        case MethodType():
            return {"function": x.__func__, "self": x.__self__}
        case functools.partial():
            return {"function": x.func, "args": x.args, "keywords": x.keywords}
        case FunctionType():  # such as `lambda h: h @ encoder.weight`
            names = () if is_ours(x.__module__) else x.__globals__.keys() & x.__code__.co_names
            used = {name: x.__globals__[name] for name in names}
            return {"globals": used, "cells": x.__closure__, "defaults": x.__defaults__}
        case CellType():
            with contextlib.suppress(ValueError):  # an empty one
                return {"contents": x.cell_contents}
        case _Compiled():
            return {"function": vars(x)["__wrapped__"]}
        case _ if callable(x) or isinstance(x, SimpleNamespace) or dataclasses.is_dataclass(x):
            return dict(getattr(x, "__dict__", ()))
    return {}


def _rebuilt(x: Any, parts: dict[Any, Any]) -> Any:
    match x:
        case tuple():
            return tuple.__new__(type(x), parts.values())
        case list():
            return list(parts.values())
        case MethodType():
            return MethodType(parts["function"], parts["self"])
        case functools.partial():
            return functools.partial(parts["function"], *parts["args"], **parts["keywords"])
        case FunctionType():
            scope = x.__globals__ | parts["globals"]
            f = FunctionType(x.__code__, scope, x.__name__, parts["defaults"], parts["cells"])
            f.__kwdefaults__ = x.__kwdefaults__
            return f
        case CellType():
            return CellType(parts["contents"])
        case _Compiled():  # its programs read the model's own parameters
            return parts["function"]
    twin = copy.copy(x)
    (twin if isinstance(twin, dict) else vars(twin)).update(parts)
    return twin
