"""Copies of a model, in which tied weights stay tied.

`copy.deepcopy` does the work, but it shares functions. So a function that reaches into the model,
as `lambda h: h @ encoder.weight` does, first gets a twin whose names lead into the copy.
"""

import copy
import dis
import functools
import sys
import weakref
from collections.abc import Callable, Mapping
from types import CellType, CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

from autograd import Tensor
from autograd._shared import Compiled, as_floats, package, warn

from ..checks.arguments import check_alike
from ..module import Module
from ..state.contents import find, parts_of

# No model hides in these packages' globals and classes, nor in most of their objects.
_LIBRARIES = {"nn", "autograd", "numpy", "scipy", "pandas", "torch", *sys.stdlib_module_names}
_CLOSED = _LIBRARIES - {"nn", "numpy", "builtins", "collections", "functools", "types"}


def functional_call(model: Module, params: Mapping[str, Any], /, *args: Any, **kwargs: Any) -> Any:
    """The model's output with `params`, all or part of a `state_dict()`, in place of its own."""
    if not isinstance(model, Module) or not isinstance(params, Mapping):
        raise TypeError("functional_call takes a model, a dict like its state_dict(), and inputs.")
    given = {name: x if isinstance(x, Tensor) else Tensor(x) for name, x in params.items()}
    mine = {name: p for name, p in model.named_parameters() if name in given}
    check_alike(mine, given, "model")
    # To swap the values into the model itself would show in other threads.
    twin = copy_model(model, {id(p): as_floats(given[name]) for name, p in mine.items()})
    return twin(*args, **kwargs)


def copy_model(model: Module, values: dict[int, Any] | None = None) -> Any:
    """An independent copy; or one with `values` for some parameters, which shares all else."""
    modules = model._modules()
    state = find(model, (Tensor, np.ndarray, np.random.Generator))
    replaced = {id(x) for _, x in state} if values is None else set(values)
    objects, leading = _ways_to(model, {*replaced, *map(id, modules)})
    holders = [x for key, x in objects.items() if key in leading and key not in replaced]

    # Blanks come first and are filled last, since the ways may run in circles.
    twins: dict[int, Any] = {id(x): CellType() for x in holders if isinstance(x, CellType)}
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
        attributes = vars(twin(module))
        attributes.update({name: twin(x) for name, x in vars(module).items()})
        attributes["named_parameters"] = functools.partial(_named_values, module, values)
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
        new.__globals__.update({name: twin(value) for name, value in _read_by(x)[0].items()})
        new.__defaults__, new.__kwdefaults__ = twin(x.__defaults__), twin(x.__kwdefaults__)
        vars(new).update(twin(vars(x)))
        return leading.isdisjoint(map(id, _read_by(x)[1]))
    for name, method in _methods_of(type(x)):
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


def _ways_to(root: Any, targets: set[int]) -> tuple[dict[int, Any], set[int]]:
    """All that can be reached from `root`, and which of it leads on to a target."""
    objects, holders = {id(root): root}, {id(root): list[int]()}
    queue = [root]
    for x in queue:  # which grows meanwhile
        for part in [part for part in _references(x) if type(part) not in (int, float, str)]:
            if id(part) not in objects:
                objects[id(part)] = part
                queue.append(part)
            holders.setdefault(id(part), []).append(id(x))
    leading = newest = targets & objects.keys()
    while newest := {holder for key in newest for holder in holders[key]} - leading:
        leading = leading | newest
    return objects, leading


def _references(x: Any) -> list[Any]:
    if isinstance(x, FunctionType):
        named, imported = _read_by(x)
        return [*parts_of(x), x.__defaults__, x.__kwdefaults__, vars(x), *named.values(), *imported]
    if isinstance(x, type):
        members = [] if package(x.__module__) in _LIBRARIES else [*vars(x).values(), *x.__bases__]
        return [member for member in members if not hasattr(type(member), "__get__")]
    if isinstance(x, Compiled | weakref.ref):
        return [x() if isinstance(x, weakref.ref) else vars(x)["__wrapped__"]]
    if package(type(x).__module__) in _CLOSED or type(x).__name__ in ("generator", "frame"):
        return []
    return parts_of(x) + [method for _, method in _methods_of(type(x))]


def _methods_of(kind: type) -> list[tuple[str, Any]]:
    """The methods and properties that a user has written, and that a forward pass may call."""
    bases = [base for base in kind.__mro__ if package(base.__module__) not in _LIBRARIES]
    members = [item for base in bases for item in vars(base).items() if item[0] != "__init__"]
    return [(name, member) for name, member in members if hasattr(type(member), "__get__")]


def _read_by(f: FunctionType) -> tuple[dict[str, Any], list[Any]]:
    """The globals that a user's function reads, and what it may read as `experiment.model`."""
    scope = {} if package(f.__globals__.get("__name__")) in _LIBRARIES else f.__globals__
    named = {name: scope[name] for name in scope.keys() & _names(f.__code__, "LOAD_GLOBAL")}
    modules = [vars(x) for x in named.values() if isinstance(x, ModuleType)]
    theirs = [each for each in modules if package(each.get("__name__")) not in _LIBRARIES]
    return named, [each[name] for each in theirs for name in each.keys() & _names(f.__code__, "")]


@functools.lru_cache(1024)
def _names(code: CodeType, instruction: str) -> set[str]:
    """Those in nested code too, such as a generator expression or a lambda."""
    steps = [step for step in dis.get_instructions(code) if step.opname.startswith(instruction)]
    inner = [_names(x, instruction) for x in code.co_consts if isinstance(x, CodeType)]
    return {step.argval for step in steps if step.opcode in dis.hasname}.union(*inner)
