"""What a walk finds in containers, arrays and other data."""

from __future__ import annotations

import gc
import operator
import sys
from collections import defaultdict
from types import BuiltinFunctionType
from typing import TYPE_CHECKING, Any

import numpy as np

from .contents import Contents, Draws, Numbers, Objects, distinct, items_of
from .owners import is_outside
from .places import Field, PublicKeys, Setting

if TYPE_CHECKING:
    from .walk import Walk

ATOMS = frozenset({int, float, complex, bool, str, bytes, type(None), range, type(...), object})
MOST_BYTES = 1 << 28  # of one array; a larger one is not copied


def is_data(x: Any) -> bool:
    """Is it a number, a string or an array, or a flat container of them?"""
    kinds = map(type, items_of(x) if type(x) in (list, dict) else x if type(x) is tuple else [x])
    return all(kind in ATOMS or issubclass(kind, np.ndarray | np.generic) for kind in kinds)


def container(walk: Walk, x: Any) -> None:
    if x is sys.modules:  # it leads to every object of the process
        return hidden(walk, x)
    walk.watch(Contents, x)
    items = items_of(x)
    if isinstance(x, defaultdict):
        _called_from_c(walk, x, x.default_factory)
    if isinstance(x, dict):
        keys, values = items[: len(items) // 2], items[len(items) // 2 :]
        _items(walk, x, keys)
        _items(walk, x, values, keys)
    else:
        _items(walk, x, items)


def fixed_container(walk: Walk, x: Any) -> None:
    base: Any = tuple if isinstance(x, tuple) else frozenset
    _items(walk, x, list(base.__iter__(x)))


def _items(walk: Walk, x: Any, items: list[Any], keys: Any = None) -> None:
    if not ATOMS.issuperset(map(type, items)):
        for key, item in zip(keys or range(len(items)), items, strict=True):
            walk.follow(x, item, f"[{key!r}]" if type(key) in ATOMS else "[...]")


def array(walk: Walk, x: Any) -> None:
    if x.dtype.hasobject:
        walk.watch(Objects, x)
        _items(walk, x, list(np.asarray(x).flat))
    elif x.nbytes <= MOST_BYTES or distinct(x).nbytes <= MOST_BYTES:
        walk.watch(Numbers, x)
    else:
        hidden(walk, x)


def box(walk: Walk, x: Any) -> None:
    """Its values are the transforms' business, but a user may give a tensor attributes."""
    walk.boxes.append(x)
    if hasattr(type(x), "requires_grad"):
        walk.offer(x, [name for name in vars(x) if name[0] != "_"])
        walk.offer(x, ["getattr", "hasattr"], PublicKeys)  # with these, code may miss one at first
        if walk.ran is not None:  # after the call, in which a model may name its parameters
            walk.offer(x, ["name"], Field, by_string=False)


def setting(walk: Walk, variable: Any) -> None:
    walk.watch(Setting, variable)
    walk.follow(variable, variable.get(None))


def reference(walk: Walk, x: Any) -> None:
    walk.follow(x, x())


def native(walk: Walk, x: Any) -> None:
    """One of Python's own objects, whose parts are fixed: a partial, a property, a dict's view."""
    walk.by_string |= isinstance(x, operator.attrgetter | operator.methodcaller)
    for part in gc.get_referents(x):
        _called_from_c(walk, x, part)


def _called_from_c(walk: Walk, x: Any, part: Any) -> None:
    if type(part) is BuiltinFunctionType and is_outside(part):  # which no listener would hear
        hidden(walk, x)
    walk.follow(x, part)


def generator(walk: Walk, x: Any) -> None:
    walk.watch(Draws, x)


def iterator(walk: Walk, x: Any) -> None:
    walk.iterators.append(x)


def hidden(walk: Walk, x: Any) -> None:
    walk.hidden.append(x)
