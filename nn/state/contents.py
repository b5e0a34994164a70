"""Finding what a model holds.

A model owns what it keeps in attributes, lists, tuples and dicts, and each such place has a path.
`parts_of` also sees into the other objects, where a parameter can only hide.
"""

import gc
from collections.abc import Iterable, Iterator
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from autograd import Tensor


class Holder:
    """What the search needs of a `Module`."""

    def _children(self) -> Iterable[tuple[Any, Any]]:
        return vars(self).items()


CONTAINERS = (Holder, list, tuple, dict)


class Place(NamedTuple):
    """`item` lies in `container` under `key`."""

    path: str
    container: Any
    key: Any
    item: Any


def _entries(container: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(container, Holder):
        return [entry for entry in container._children() if entry[0] != "_training"]
    return container.items() if isinstance(container, dict) else enumerate(container)


def find(model: Holder, kind: Any) -> Iterator[tuple[str, Any]]:
    """All of one kind that the model owns, itself included, once each and with its path."""
    seen: set[int] = set()
    stack: list[tuple[str, Any]] = [("", model)]
    while stack:
        path, item = stack.pop()
        if id(item) in seen:
            continue
        seen.add(id(item))
        if isinstance(item, kind):
            yield path[1:], item
        if isinstance(item, CONTAINERS):
            stack += reversed([(f"{path}.{key}", child) for key, child in _entries(item)])


def places(model: Holder) -> Iterator[Place]:
    """Every place in the model, although several may hold the same item."""
    for path, container in find(model, CONTAINERS):
        for key, item in _entries(container):
            yield Place(f"{path}.{key}" if path else str(key), container, key, item)


def parts_of(x: Any) -> list[Any]:
    """The objects that `x` itself refers to."""
    if isinstance(x, (Tensor, type, ModuleType)):
        return []
    if isinstance(x, FunctionType):
        return list(x.__closure__ or ())
    if isinstance(x, np.ndarray):
        return list(x.flat) if x.dtype == object else []
    return gc.get_referents(x)
