"""What a model owns: all in its attributes, lists, tuples and dicts. Each place has a path."""

import gc
from collections.abc import Iterable, Iterator, Mapping
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from autograd import Tensor
from autograd._shared import node_of


class Holder:
    """What the search needs of a `Module`."""

    def _children(self) -> Iterable[tuple[Any, Any]]:
        return vars(self).items()


CONTAINERS = (Holder, list, tuple, dict)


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


def places(model: Holder) -> Iterator[tuple[str, Any, Any, Any]]:
    """Every place as `(path, container, key, item)`, although several may hold the same item."""
    for path, container in find(model, CONTAINERS):
        for key, item in _entries(container):
            yield f"{path}.{key}" if path else str(key), container, key, item


def parts_of(x: Any) -> list[Any]:
    """The objects that `x` itself refers to, where a parameter can only hide."""
    if isinstance(x, (Tensor, type, ModuleType)):
        return []
    if isinstance(x, np.ndarray):
        return list(x.flat) if x.dtype == object else []
    return list(x.__closure__ or ()) if isinstance(x, FunctionType) else gc.get_referents(x)


def is_numeric(x: Any) -> bool:
    return isinstance(x, Tensor | np.ndarray | np.generic) and x.dtype.kind in "biufc"


def state_of(model: Any) -> dict[str, Any]:
    """The parameters, then the buffers (other tensors, arrays and NumPy scalars), by path."""
    named = list(model.named_parameters())
    listed = {id(p) for _, p in named}
    for path, _, _, x in places(model):
        # Scalars are not tied by being the same object, as every np.True_ is.
        if is_numeric(x) and (id(x) not in listed or isinstance(x, np.generic)):
            listed.add(id(x))
            named.append((path, x))
    return by_name(named)


def by_name(named: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    state = {}
    for name, x in named:
        if name in state:
            raise ValueError(f"Two values are both called {name}. Change a dict's key.")
        state[name] = x
    return state


def frozen(x: Any) -> Any:
    """The present value of a tensor or an array, safe from what training does to it."""
    return x.detach() if isinstance(x, Tensor) else x.copy()


def restore(model: Holder, state: Mapping[str, Any]) -> list[str]:
    """Give the model that state, and return the names that it has no place for."""
    known: dict[str, Any] = {path: place for path, *place in places(model)}
    modules = dict(find(model, Holder))
    # An array that is also held under a name that `state` lacks is tied, and must stay so.
    tied = {id(x) for path, (_, _, x) in known.items() if path not in state}
    written, homeless = set(), []
    for name, new in state.items():
        owner, _, attribute = name.rpartition(".")
        container, key, old = known.get(name, (modules.get(owner), attribute, None))
        if isinstance(container, Holder):  # a method's name is not free
            container = None if callable(getattr(container, str(key), old)) else vars(container)
        is_free = isinstance(container, list | dict) and not callable(old)
        fits = _can_overwrite(old, new) and id(old) not in written
        written.add(id(old))
        if fits and isinstance(old, Tensor):
            old.assign(frozen(new))  # so that an optimizer and a compiled step see it
        elif fits and (id(old) in tied or not is_free or np.array_equal(old, new)):
            old[...] = frozen(new)
        elif is_free:  # and not overwrite, for the array may be the user's own data
            container[key] = frozen(new)
        else:
            homeless.append(name)
    return homeless


def _can_overwrite(old: Any, new: Any) -> bool:
    if not is_numeric(old) or (old.shape, old.dtype) != (new.shape, new.dtype):
        return False
    return not node_of(old).op if isinstance(old, Tensor) else bool(old.flags.writeable)
