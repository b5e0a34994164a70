"""Giving a model the state that gathering.py wrote down. The caller undoes a failure."""

import copy
from collections.abc import Mapping
from typing import Any, NamedTuple, NoReturn

import numpy as np

from autograd import Tensor, stop_gradient
from autograd._shared import node_of

from .contents import (
    ATOMS,
    check_alike,
    find,
    has_attributes,
    is_numeric,
    joined,
    left_out,
    parts,
    views_of_parameters,
)
from .gathering import KINDS, array_kind, is_data

_LEFT_OUT = object()  # it stands in for an unsaved attribute, and for all inside that


class Place(NamedTuple):
    holder: Any
    key: Any
    old: Any  # None where nothing is yet


class Restoring:
    def __init__(self, model: Any, arrays: Mapping[str, Any], others: Mapping[str, Any]) -> None:
        self.model, self.others = model, others
        # Copies, since the values may be the model's very parameters.
        self.arrays = {
            k: x.copy() if isinstance(x, Tensor) else Tensor(x) for k, x in arrays.items()
        }
        self.parameters = {id(p): (name, p) for name, p in model._name_parameters()}
        self.insides: dict[int, dict[str, Place]] = {}  # each holder's places, as they were
        self.made: dict[str, Any] = {}  # by path, so that what was tied is tied again
        self.taken: set[int] = set()
        self.views = views_of_parameters(model)
        # An array stays in place if a view of it, or a name that `arrays` lacks, must follow it.
        self.tied = {id(x.base) for _, x in find(model, np.ndarray, parts)} | {
            id(x)
            for path, holder in find(model, object, parts)
            for key, x in (parts(holder) or {}).items()
            if joined(path, key) not in arrays or isinstance(holder, tuple)
        }

    def run(self) -> None:
        for path, code in self.others.items():
            old = self.place(path).old
            if old is not _LEFT_OUT and id(old) not in self.parameters:
                self.put(path, self.decoded(path, code))
        # What is left are the parameters, and any buffers that came without their JSON.
        given = {name: x for name, x in self.arrays.items() if name not in self.made}
        given = {name: x for name, x in given.items() if self.place(name).old is not _LEFT_OUT}
        mine = {name: old for name in given if is_numeric(old := self.place(name).old)}
        found = {*map(id, mine.values())}
        lacking = {name: p for key, (name, p) in self.parameters.items() if key not in found}
        lacking = {name: p for name, p in lacking.items() if self.place(name).old is not _LEFT_OUT}
        check_alike(mine | lacking, given, "model")
        first: dict[int, str] = {}
        for name, old in mine.items():
            if id(old) not in self.parameters:
                self.arrays[name] = given[name].astype(old.dtype)
                self.put(name, self.array(name, array_kind(old)))
            elif (other := first.setdefault(id(old), name)) == name:  # any of its names will do
                old.assign(given[name])
            elif not np.array_equal(given[name].detach(), given[other].detach(), equal_nan=True):
                raise ValueError(f"{name} and {other} differ, but the model ties them. Untie them.")

    def place(self, path: str) -> Place:
        return self.place_in(self.model, path)

    def place_in(self, holder: Any, path: str) -> Place:
        """Follow a path, by any of the ways that lead to a shared part."""
        if holder is _LEFT_OUT:
            return Place(None, path, _LEFT_OUT)
        if id(holder) not in self.insides:
            inside = parts(holder) or {}
            if has_attributes(holder):
                inside |= dict.fromkeys(left_out(holder), _LEFT_OUT)
            inside |= {key: _LEFT_OUT for key, x in inside.items() if id(x) in self.views}
            self.insides[id(holder)] = {str(k): Place(holder, k, x) for k, x in inside.items()}
        places, head = self.insides[id(holder)], path
        while head and head not in places:  # a dict's key may have dots in it
            head = head.rpartition(".")[0]
        if head in places and head != path:
            return self.place_in(places[head].old, path[len(head) + 1 :])
        return places.get(path, Place(holder, path, None))

    def put(self, path: str, new: Any) -> None:
        holder, key, old = self.place(path)
        is_architecture = not is_data(old, self.parameters)  # such as a layer or a function
        if _is_same(old, new) or (is_architecture and new is None):
            return
        if is_architecture:
            _refuse(path)
        elif has_attributes(holder) and _is_free(holder, key):
            object.__setattr__(holder, key, new)
        elif isinstance(holder, list | dict) and str(key) in self.insides[id(holder)]:
            holder[key] = new
        elif new is not None and key != "p":  # a model for predictions may lack a Dropout
            _refuse(path)

    def decoded(self, path: str, code: Any) -> Any:
        if type(code) in ATOMS:
            return code
        kind, content = next(iter(code.items()))
        if kind in ("tensor", "array", "scalar"):
            return self.array(content, kind)
        if kind == "same":
            return self.made[content]
        if kind == "text":
            return np.array(content, code["dtype"])[()]
        if kind == "complex":
            return complex(*content)
        old = self.place(path).old
        if kind == "repr":
            return old if repr(old) == content else _refuse(f"{path} = {content}")
        keys = [self.decoded("", key) for key in code.get("keys", range(len(content)))]
        items = {k: self.decoded(joined(path, k), x) for k, x in zip(keys, content, strict=True)}
        self.made[path] = _container(old, items, kind, code["class"], path)
        return self.made[path]

    def array(self, name: str, kind: str) -> Any:
        if name in self.made or name not in self.arrays:  # or the user has taken it out of the dict
            return self.made.get(name, self.place(name).old)
        old, new = self.place(name).old, self.arrays[name]
        fits = is_numeric(old) and (old.shape, old.dtype) == (new.shape, new.dtype)
        fits = fits and id(old) not in self.taken
        self.taken.add(id(old))
        if fits and isinstance(old, Tensor) and not node_of(old).op and old.base is None:
            old.assign(new)  # so that an optimizer and a compiled step see it
        elif fits and id(old) in self.tied and isinstance(old, np.ndarray) and old.flags.writeable:
            old[...] = np.array(new)
        elif not (fits and np.array_equal(stop_gradient(old), np.array(new))):
            values = np.array(new)  # and not into the old array, which may be the user's own data
            old = Tensor(values) if kind == "tensor" else values if kind == "array" else values[()]
        self.made[name] = old
        return old


def _container(old: Any, items: dict[Any, Any], kind: str, name: str, path: str) -> Any:
    """The old container if it holds these items, and otherwise a new one of the saved class."""
    is_of_class, held = type(old).__name__ == name, parts(old)
    has_keys = is_of_class and held is not None and list(held) == list(items)
    if has_keys and all(map(_is_same, (held or {}).values(), items.values())):
        return old
    new = items if kind == "dict" else KINDS[kind](items.values())
    if name == kind and kind != "deque":
        return new
    if not is_of_class:  # the file has no code, so the class must come from the constructor
        _refuse(f"{path}, a {name}")
    if kind == "tuple":
        return old._make(new)
    twin = copy.copy(old)
    twin.clear()
    (twin.update if kind in ("dict", "set") else twin.extend)(new)
    return twin


def _is_same(old: Any, new: Any) -> bool:
    return old is new or (type(old) is type(new) and type(old) in ATOMS and old == new)


def _is_free(holder: Any, key: Any) -> bool:
    """Can it be an attribute, without hiding a method or a property?"""
    member = getattr(type(holder), str(key), None)
    return str(key).isidentifier() and not (callable(member) or isinstance(member, property))


def _refuse(what: str) -> NoReturn:
    raise ValueError(
        f"The model has no place for {what}, so nothing was changed. Build it like the one that "
        "was saved. Or leave that out, by naming its attribute in the module's `unsaved` list."
    )
