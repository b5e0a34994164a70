"""Whose code is it? That decides whether a walk looks inside, and whether a call can be trusted."""

import enum
import functools
import os
import sys
from types import ModuleType
from typing import Any

from ..messages.places import package

OURS = {"autograd", "nn"}
# Their results depend on their arguments alone, or on a random generator, which is watched.
TRUSTED = OURS | {
    *("numpy", "scipy", "math", "cmath", "random", "statistics", "fractions", "numbers"),
    *("builtins", "operator", "functools", "itertools", "collections", "heapq", "bisect", "array"),
    *("abc", "contextlib", "copy", "copyreg", "dataclasses", "enum", "types", "typing", "weakref"),
    *("re", "string"),
}
OUTSIDE = {"print", "input", "breakpoint", "open", "fromfile", "eval", "exec"}  # but not these


class Owner(enum.Enum):
    USER = enum.auto()  # all that it names is followed
    TRUSTED = enum.auto()  # it has no state of its own
    FOREIGN = enum.auto()  # any other library, which may do anything


def library(module_name: object) -> str:
    """The package, where Python's `_operator` counts as `operator`."""
    return package(module_name).lstrip("_").removesuffix("_abc")


@functools.lru_cache(1024)
def owner(module_name: str | None) -> Owner:
    module = sys.modules.get(module_name or "")
    if package(module_name) in OURS or str(module_name).startswith("importlib._bootstrap"):
        return Owner.TRUSTED
    if module is None or module_name == "__main__" or not _is_installed(module):
        return Owner.USER
    if library(module_name) in TRUSTED:
        return Owner.TRUSTED
    # A package of models may be installed like any other, but it imports us.
    return Owner.USER if any(map(_is_ours, list(vars(module).values()))) else Owner.FOREIGN


def owner_of_code(scope: dict[str, Any]) -> Owner:
    """By its globals. A doctest runs in a copy of ours, and is the user's all the same."""
    name = str(scope.get("__name__"))
    if name.startswith("namedtuple_"):  # its constructor, which Python generates
        return Owner.TRUSTED
    is_copy = (
        package(name) in OURS and getattr(sys.modules.get(name), "__dict__", None) is not scope
    )
    return Owner.USER if is_copy else owner(name)


@functools.lru_cache(1024)
def owner_of_class(cls: type) -> Owner:
    """`make_dataclass`, and `type(...)` under a metaclass, file the user's class as their own."""
    if cls.__module__ in ("types", "abc") and cls.__name__ not in vars(sys.modules[cls.__module__]):
        return Owner.USER
    return owner(cls.__module__)


def _is_installed(module: ModuleType) -> bool:
    name, file = package(module.__name__), str(vars(module).get("__file__") or sys.base_prefix)
    if name in sys.stdlib_module_names:  # unless a file of the user's has taken that name
        return file.startswith((sys.base_prefix, os.path.realpath(sys.base_prefix)))
    return name in ("numpy", "scipy") or "site-packages" in file or "dist-packages" in file


def _is_ours(x: Any) -> bool:
    if issubclass(type(x), ModuleType):
        return package(vars(x).get("__name__")) in OURS
    return issubclass(type(x), type) and package(x.__module__) in OURS


def is_outside(builtin: Any) -> bool:
    """Does this function, written in C, read or change the world outside Python's objects?"""
    if builtin.__module__:
        return builtin.__name__ in OUTSIDE or library(builtin.__module__) not in TRUSTED
    bound_to = builtin.__self__
    kind = bound_to if issubclass(type(bound_to), type) else type(bound_to)
    return builtin.__name__ == "tofile" or owner(kind.__module__) is Owner.FOREIGN
