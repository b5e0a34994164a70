"""What a model owns: all in its attributes, lists, tuples and dicts. Each place has a path."""

import gc
import sys
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from autograd import Tensor
from autograd._shared import package


class Holder:
    """What the search needs of a `Module`."""

    unsaved: Collection[str] = ()

    def _children(self) -> Iterable[tuple[Any, Any]]:
        return vars(self).items()


ATOMS = {type(None), bool, int, float, str}
LIBRARIES = {"autograd", "numpy", *sys.stdlib_module_names} - {"__main__"}
_BOOKKEEPING = {"unsaved", "_training", "_eval_path", "_named", "_is_layer", "_searched"}


def joined(path: str, key: Any) -> str:
    return f"{path}.{key}" if path else str(key)


def _entries(x: Any) -> dict[Any, Any] | None:
    if isinstance(x, Holder):
        return dict(x._children())
    return x if isinstance(x, dict) else dict(enumerate(x)) if isinstance(x, list | tuple) else None


def find(model: Any, kind: Any, inside: Any = _entries) -> Iterator[tuple[str, Any]]:
    """All of one kind that the model owns, itself included, once each and with its path."""
    seen: set[int] = set()
    stack: list[tuple[str, Any]] = [("", model)]
    while stack:
        path, item = stack.pop()
        if type(item) in ATOMS or id(item) in seen:
            continue
        if not isinstance(item, np.generic):  # every np.True_ is one object, and yet no tie
            seen.add(id(item))
        if isinstance(item, kind):
            yield path[1:], item
        if entries := inside(item):
            stack += reversed([(f"{path}.{key}", child) for key, child in entries.items()])


def is_numeric(x: Any) -> bool:
    return isinstance(x, Tensor | np.ndarray | np.generic) and x.dtype.kind in "biufc"


def is_optimizer(x: Any) -> bool:
    return hasattr(type(x), "step") and hasattr(type(x), "zero_grad") and not isinstance(x, Holder)


def has_attributes(x: Any) -> bool:
    """Is it a module, or a helper such as a scaler, which is nothing but its attributes?"""
    kind: Any = type(x)
    if isinstance(x, Holder | SimpleNamespace) or kind.__module__ == "argparse":
        return True
    is_plain_python = kind.__new__ is object.__new__ and not hasattr(kind, "__array__")
    return is_plain_python and package(kind.__module__) not in LIBRARIES


def left_out(x: Any) -> set[str]:
    """The attributes that are no part of its state."""
    names = getattr(x, "__dict__", {}).get("unsaved", getattr(type(x), "unsaved", ()))
    return _BOOKKEEPING.union([names] if isinstance(names, str) else names)


def attributes(x: Any) -> dict[str, Any]:
    found: Any = object.__getstate__(x) or {}
    if type(found) is tuple:  # its dict, and its slots
        found = {**(found[0] or {}), **found[1]}
    omitted = left_out(x)
    return {name: value for name, value in found.items() if name not in omitted}


def parts(x: Any) -> dict[Any, Any] | None:
    """The state that `x` holds, by its keys. None if we cannot look into `x`."""
    if isinstance(x, Holder):
        omitted = left_out(x)
        return {key: value for key, value in x._children() if key not in omitted}
    if isinstance(x, list | tuple | dict | deque):
        inside = dict(x if isinstance(x, dict) else enumerate(x))
        has_more = any(name not in inside for name in getattr(x, "__dict__", ()))
        return None if has_more else inside  # a subclass may hold attributes beside its items
    if isinstance(x, MethodType) and not isinstance(x.__self__, Holder | type):
        return {"__self__": x.__self__}  # such as `scaler.transform`
    return attributes(x) if has_attributes(x) else None


def state_of(model: Any) -> dict[str, Any]:
    """The parameters and the buffers themselves, by path."""
    found = {path: x for path, x in find(model, object, parts) if is_numeric(x)}
    return found | dict(model._name_parameters())


def views_of_parameters(model: Any) -> set[int]:
    """The ids of such as `self.decoder = self.encoder.weight.T`. They follow, and are no state."""
    parameters = {id(p) for _, p in model._name_parameters()}
    return {id(x) for _, x in find(model, Tensor, parts) if id(x.base) in parameters}


def parts_of(x: Any) -> list[Any]:
    """The objects that `x` itself refers to, where a parameter can only hide."""
    if isinstance(x, (Tensor, type, ModuleType)):
        return []
    if isinstance(x, np.ndarray):
        return list(x.flat) if x.dtype == object else []
    return list(x.__closure__ or ()) if isinstance(x, FunctionType) else gc.get_referents(x)


def check_alike(mine: Mapping[str, Any], given: Mapping[str, Any], owner: str) -> None:
    """Raise unless the two have the same names and shapes."""
    problems = [f"{name} is missing" for name in mine if name not in given]
    for name, value in given.items():
        if name not in mine:
            problems.append(f"{name} is not in the {owner}")
        elif value.shape != mine[name].shape:
            problems.append(f"{name} is {value.shape} but the {owner}'s is {mine[name].shape}")
        elif not np.can_cast(value.dtype, mine[name].dtype, "same_kind"):
            problems.append(f"{name} is {value.dtype} but the {owner}'s is {mine[name].dtype}")
    if problems:
        raise ValueError(
            f"These values do not fit the {owner}: {'; '.join(problems)}. Nothing was changed. "
            f"Build the {owner} like the one that they came from."
        )
