"""Copies of a model, in which tied weights stay tied.

`copy.deepcopy` does the work, but it shares functions. So a function that reaches into the model,
as `lambda h: h @ encoder.weight` does, first gets a twin whose names lead into the copy.
"""

import copy
import functools
from collections.abc import Callable, Mapping
from types import CellType, FunctionType, MappingProxyType, MethodType
from typing import Any

import numpy as np

from autograd import Tensor
from autograd._shared import Compiled, as_floats, warn

from ..checks.arguments import check_alike
from ..module import Module
from ..state.contents import find
from ..state.references import ById, globals_of, imported_by, methods_of, ways_to


def functional_call(model: Module, params: Mapping[str, Any], /, *args: Any, **kwargs: Any) -> Any:
    """The model's output with `params`, all or part of a `state_dict()`, in place of its own.

    >>> model = nn.Linear(2, 1)
    >>> ag.grad(lambda params: nn.functional_call(model, params, [3, 4]).sum())(model.state_dict())
    {'weight': array([[3., 4.]], dtype=float32), 'bias': array([1.], dtype=float32)}
    """
    if not isinstance(model, Module) or not isinstance(params, Mapping):
        raise TypeError("functional_call takes a model, a dict like its state_dict(), and inputs.")
    given = {name: x if isinstance(x, Tensor) else Tensor(x) for name, x in params.items()}
    mine = {name: p for name, p in model.named_parameters() if name in given}
    check_alike(mine, given, "model")
    # To swap the values into the model itself would show in other threads.
    twin = copy_model(model, {id(p): as_floats(given[name]) for name, p in mine.items()})
    return twin(*args, **kwargs)


def copy_model(model: Module, values: ById | None = None) -> Any:
    """An independent copy; or one with `values` for some parameters, which shares all else."""
    modules = model._modules()
    if values is None:
        replaced = {id(x) for _, x in find(model, (Tensor, np.ndarray, np.random.Generator))}
    else:
        replaced = set(values)
    objects, leading = ways_to(model, replaced | set(map(id, modules)))
    holders = [x for key, x in objects.items() if key in leading and key not in replaced]

    # Blanks come first and are filled last, since the ways may run in circles.
    twins: ById = {id(x): CellType() for x in holders if isinstance(x, CellType)}
    twin = functools.partial(copy.deepcopy, memo=twins)
    for x in holders:
        if isinstance(x, FunctionType):
            cells = tuple(twins.get(id(cell), cell) for cell in x.__closure__ or ())
            twins[id(x)] = FunctionType(x.__code__, dict(x.__globals__), x.__name__, None, cells)
        elif isinstance(x, MethodType) and id(x.__func__) in leading:
            twins[id(x)] = _calling(twin, functools.partial(x.__func__, x.__self__))
        elif isinstance(x, Compiled) and values is not None:  # its programs read the old values
            twins[id(x)] = _calling(twin, vars(x)["__wrapped__"])
        elif isinstance(x, staticmethod | classmethod | MappingProxyType):
            twins[id(x)] = x  # deepcopy refuses these
    if values is None:
        twin(model)
    else:
        twins |= values | {id(module): object.__new__(type(module)) for module in modules}
    twins |= {key: x for key, x in objects.items() if key not in leading and key not in twins}
    for module in modules if values is not None else ():
        attributes = {name: twin(x) for name, x in vars(module).items()}
        attributes["named_parameters"] = functools.partial(_named_values, module, values)
        vars(twin(module)).update(attributes)
    for x in holders:
        if not _fill(x, twin, leading):
            warn(
                f"A copy of this model cannot follow {getattr(x, '__qualname__', type(x).__name__)}"
                ", which will still use the original's weights. Reach them through `self`."
            )
    return twin(model)


def _fill(x: Any, twin: Callable[[Any], Any], leading: set[int]) -> bool:
    """Have the twin of `x` lead into the copy, and say whether it does so in every way."""
    if isinstance(x, CellType):
        twin(x).cell_contents = twin(x.cell_contents)
    elif isinstance(x, FunctionType):
        new = twin(x)
        new.__globals__.update({name: twin(value) for name, value in globals_of(x).items()})
        new.__defaults__, new.__kwdefaults__ = twin(x.__defaults__), twin(x.__kwdefaults__)
        vars(new).update(twin(vars(x)))
        return leading.isdisjoint(map(id, imported_by(x)))
    for name, method in methods_of(type(x)):
        if id(method) in leading:
            # An instance can have its own method, unless Python or super() looks in the class.
            is_plain = isinstance(method, FunctionType) and method is getattr(type(x), name)
            if not (is_plain and name != "__call__" and hasattr(x, "__dict__")):
                return False
            vars(twin(x)).setdefault(name, MethodType(twin(method), twin(x)))
    return not (callable(x) or isinstance(x, MappingProxyType)) or twin(x) is not x


def _calling(twin: Callable[[Any], Any], f: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: twin(f)(*args, **kwargs)


def _named_values(module: Module, values: Any) -> list[tuple[str, Tensor]]:
    return [(name, values.get(id(p), p)) for name, p in module.named_parameters()]
