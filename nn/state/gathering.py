"""A model's state, written down: its arrays by path, and all other data as JSON.

In the JSON, a number, a string or None is itself. Anything else is a dict from its kind to its
content, such as `{"tuple": [1, 2]}`. An array is only named, as in `{"tensor": "norm.mean"}`.
"""

import copy
import enum
import random
from collections import deque
from collections.abc import Container, Hashable, Iterator
from typing import Any

import numpy as np

from autograd import Tensor
from autograd._shared import leaves, package

from .contents import ATOMS, LIBRARIES, is_numeric, is_optimizer, joined, parts, views_of_parameters

KINDS = {kind.__name__: kind for kind in (list, tuple, dict, deque, set, frozenset)}


class State(dict[str, Any]):
    """Arrays by path. All else rides along in `others`, so `grad` takes this like any dict."""

    __slots__ = ("others",)
    others: dict[str, Any]

    def copy(self) -> "State":
        return copy.copy(self)


def gathered(model: Any) -> State:
    """The parameters and buffers themselves, and the JSON of every place that holds data."""
    return _Gathering(model).state


def generators() -> tuple[type, ...]:
    return np.random.Generator, np.random.RandomState, random.Random  # NumPy loads them only now


def array_kind(x: Any) -> str:
    return "tensor" if isinstance(x, Tensor) else "array" if isinstance(x, np.ndarray) else "scalar"


class _Gathering:
    def __init__(self, model: Any) -> None:
        self.state = State()
        self.state.others = {}
        self.parameters = {id(p): name for name, p in model._name_parameters()}
        # The first path of all that may be tied. The views count as seen, and so are passed over.
        self.seen = dict.fromkeys(views_of_parameters(model), "")
        self.fixed = {*self.parameters, *self.seen}
        self.visit("", model)

    def visit(self, path: str, x: Any) -> None:
        if is_data(x, self.fixed):
            _add(self.state.others, path, self.encoded(path, x))
        elif id(x) not in self.seen and not is_optimizer(x):  # that is saved with `optimizer=`
            self.seen[id(x)] = path
            if id(x) in self.parameters:
                _add(self.state, self.parameters[id(x)], x)
            elif (inside := parts(x)) is not None:
                for key, part in inside.items():
                    if part is not None or key not in ("bias", "dropout"):  # that is architecture
                        self.visit(joined(path, key), part)
            elif not _is_equipment(x):
                raise TypeError(
                    f"A checkpoint cannot hold {path}, a {type(x).__name__}. Keep its data in "
                    "arrays, numbers, lists or dicts. Or leave it out, by naming the attribute in "
                    f"its module's class: unsaved = [{path.rpartition('.')[2]!r}]."
                )

    def encoded(self, path: str, x: Any) -> Any:
        if type(x) in ATOMS:
            return x
        if is_numeric(x):  # scalars are not tied by being the same object, as every np.True_ is
            first = path if isinstance(x, np.generic) else self.seen.setdefault(id(x), path)
            if first == path:
                _add(self.state, path, x)
            return {array_kind(x): first}
        if isinstance(x, np.ndarray | np.str_):
            return {"text": x.tolist(), "dtype": x.dtype.str}
        if type(x) is complex:
            return {"complex": [x.real, x.imag]}
        kind = next((name for name, base in KINDS.items() if isinstance(x, base)), None)
        if kind is None:
            return {"repr": repr(x)}
        if not isinstance(x, Hashable) and self.seen.setdefault(id(x), path) != path:
            return {"same": self.seen[id(x)]}
        if isinstance(x, set | frozenset):
            items = [self.encoded("", _key(key)) for key in x]
        else:
            inside = parts(x) or {}
            items = [self.encoded(joined(path, key), part) for key, part in inside.items()]
        code = {kind: items, "class": type(x).__name__}
        return code | {"keys": [self.encoded("", _key(k)) for k in x]} if kind == "dict" else code


def _add(entries: dict[str, Any], name: str, x: Any) -> None:
    if name in entries:
        raise ValueError(f"Two values are both called {name}. Change a dict's key.")
    entries[name] = x


def _key(key: Any) -> Any:
    if type(key) is tuple:
        return tuple(map(_key, key))
    return key.item() if isinstance(key, np.generic) else key


def is_data(x: Any, fixed: Container[int], outer: tuple[int, ...] = ()) -> bool:
    """Is it all values, with no module, helper, function or `fixed` array inside?"""
    if isinstance(x, np.ndarray) and type(x) not in (np.ndarray, np.memmap):
        return False  # it holds more than its numbers, such as a mask or a unit
    if type(x) in ATOMS or is_numeric(x):
        return id(x) not in fixed
    if isinstance(x, np.ndarray | np.str_):
        return all(type(item) in ATOMS for item in np.ravel(x).tolist())
    if not isinstance(x, tuple(KINDS.values())):
        return _is_constant(x)
    keys = leaves([*map(_key, x)]) if isinstance(x, dict | set | frozenset) else ()
    inside = {} if isinstance(x, set | frozenset) else parts(x)
    if inside is None or id(x) in outer or not all(type(key) in ATOMS for key in keys):
        return False
    return all(is_data(part, fixed, (*outer, id(x))) for part in inside.values())


def _is_constant(x: Any) -> bool:
    """A value that its text tells in full, such as a path, a dtype or a member of an enum."""
    kind: Any = type(x)
    has_value = isinstance(x, Hashable) and kind.__eq__ is not object.__eq__ and not callable(x)
    return isinstance(x, enum.Enum | slice) or (has_value and package(kind.__module__) in LIBRARIES)


def _is_equipment(x: Any) -> bool:
    """Code, a generator, a logger or a lock. These come from the constructor."""
    kind: Any = type(x)
    is_standard = package(kind.__module__) in LIBRARIES and kind.__eq__ is object.__eq__
    is_tool = is_standard and not isinstance(x, Iterator)
    is_code = callable(x) and isinstance(x, Hashable)  # a polynomial is not, for it holds data
    return is_tool or is_code or isinstance(x, generators())
