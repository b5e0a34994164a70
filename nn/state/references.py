"""Every way from a model back into it: through objects, closures, global names and methods."""

import dis
import functools
import sys
import weakref
from types import CodeType, FrameType, FunctionType, GeneratorType, ModuleType
from typing import Any

from autograd._shared import Compiled, package

from .contents import parts_of

ById = dict[int, Any]
# No model hides in these packages' globals and classes, nor in most of their objects.
_LIBRARIES = {"nn", "autograd", "numpy", "scipy", "pandas", "torch", *sys.stdlib_module_names}
_CLOSED = _LIBRARIES - {"nn", "numpy", "builtins", "collections", "functools", "types"}
_ATOMS = {int, float, bool, str, type(None)}


def ways_to(root: Any, targets: set[int]) -> tuple[ById, set[int]]:
    """All that can be reached from `root`, and which of it leads on to a target."""
    objects, holders = {id(root): root}, {id(root): list[int]()}
    queue = [root]
    for x in queue:  # which grows meanwhile
        for part in _references(x):
            if type(part) not in _ATOMS:
                if id(part) not in objects:
                    objects[id(part)] = part
                    queue.append(part)
                holders.setdefault(id(part), []).append(id(x))
    leading, newest = set[int](), targets & objects.keys()
    while newest:
        leading |= newest
        newest = {holder for key in newest for holder in holders[key]} - leading
    return objects, leading


def _references(x: Any) -> list[Any]:
    match x:
        case FunctionType():
            extras = x.__defaults__, x.__kwdefaults__, vars(x)
            return [*parts_of(x), *extras, *globals_of(x).values(), *imported_by(x)]
        case type():
            members = (
                [] if package(x.__module__) in _LIBRARIES else [*vars(x).values(), *x.__bases__]
            )
            return [member for member in members if not hasattr(type(member), "__get__")]
        case Compiled():
            return [vars(x)["__wrapped__"]]
        case weakref.ref():
            return [x()]
    kind = type(x)
    if package(kind.__module__) in _CLOSED or kind in (GeneratorType, FrameType):
        return []
    return parts_of(x) + [method for _, method in methods_of(kind)]


def methods_of(kind: type) -> list[tuple[str, Any]]:
    """The methods and properties that a user has written, and that a forward pass may call."""
    bases = [base for base in kind.__mro__ if package(base.__module__) not in _LIBRARIES]
    return [
        (name, member)
        for base in bases
        for name, member in vars(base).items()
        if hasattr(type(member), "__get__") and (name[:2] != "__" or name == "__call__")
    ]


def globals_of(f: FunctionType) -> dict[str, Any]:
    """The global values that a user's function reads."""
    scope = {} if package(f.__globals__.get("__name__")) in _LIBRARIES else f.__globals__
    return {name: scope[name] for name in scope.keys() & _names(f.__code__, "LOAD_GLOBAL")}


def imported_by(f: FunctionType) -> list[Any]:
    """What it may read from a user's Python module, as in `experiment.model`."""
    modules = [x for x in globals_of(f).values() if isinstance(x, ModuleType)]
    scopes = [vars(module) for module in modules if package(module.__name__) not in _LIBRARIES]
    return [scope[name] for scope in scopes for name in scope.keys() & _names(f.__code__, "LOAD_")]


@functools.lru_cache(1024)
def _names(code: CodeType, instruction: str) -> set[str]:
    """Those in nested code too, such as a generator expression or a lambda."""
    steps = [step for step in dis.get_instructions(code) if step.opname.startswith(instruction)]
    inner = [_names(x, instruction) for x in code.co_consts if isinstance(x, CodeType)]
    return {step.argval for step in steps if step.opcode in dis.hasname}.union(*inner)
