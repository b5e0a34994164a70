"""A model's state: its parameters, and its buffers, such as a running mean."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from autograd import Tensor
from autograd._shared import node_of

from .contents import Holder, Place, find, places

State = dict[str, Any]


def by_name(named: Iterable[tuple[str, Any]]) -> State:
    state = {}
    for name, x in named:
        if name in state:
            raise ValueError(f"Two values are both called {name}. Change a dict's key.")
        state[name] = x
    return state


def is_numeric(x: Any) -> bool:
    return isinstance(x, Tensor | np.ndarray | np.generic) and x.dtype.kind in "biufc"


def state_of(model: Any) -> State:
    """The parameters, then the model's other tensors, arrays and NumPy scalars, by path."""
    named = list(model.named_parameters())
    listed = {id(p) for _, p in named}
    for path, _, _, x in places(model):
        # Scalars are not tied by being the same object, as every np.True_ is.
        if is_numeric(x) and (id(x) not in listed or isinstance(x, np.generic)):
            listed.add(id(x))
            named.append((path, x))
    return by_name(named)


def frozen(x: Any) -> Any:
    """The present value of a tensor or an array, safe from what training does to it."""
    return x.detach() if isinstance(x, Tensor) else x.copy()


def plan_restore(model: Holder, state: Mapping[str, Any]) -> tuple[list[Place], list[str]]:
    """The changes that give the model that state, and the names that it has no place for."""
    known = {place.path: place for place in places(model)}
    modules = dict(find(model, Holder))
    changes, homeless = [], []
    for name, value in state.items():
        owner, _, attribute = name.rpartition(".")
        place = known.get(name) or Place(name, modules.get(owner), attribute, None)
        if _can_overwrite(place.item, value) or _can_rebind(place):
            changes.append(place)
        else:
            homeless.append(name)
    return changes, homeless


def _can_overwrite(old: Any, new: Any) -> bool:
    if not is_numeric(old) or (old.shape, old.dtype) != (new.shape, new.dtype):
        return False
    if isinstance(old, Tensor):
        return not node_of(old).op
    return isinstance(old, np.ndarray) and old.flags.writeable


def _can_rebind(place: Place) -> bool:
    if isinstance(place.container, Holder):
        return not callable(getattr(place.container, str(place.key), place.item))
    return isinstance(place.container, list | dict) and not callable(place.item)


def restore(model: Holder, state: Mapping[str, Any]) -> None:
    """Give the model that state, as far as it has places for it."""
    # An array that is also held under a name that `state` lacks is tied, and must stay so.
    tied = {id(place.item) for place in places(model) if place.path not in state}
    done = set()
    for place in plan_restore(model, state)[0]:
        path, container, key, old = place
        new = frozen(state[path])
        fits = _can_overwrite(old, new) and id(old) not in done
        done.add(id(old))
        if fits and isinstance(old, Tensor):
            old.assign(new)  # so that an optimizer and a compiled step see it
        elif fits and (id(old) in tied or not _can_rebind(place) or np.array_equal(old, new)):
            old[...] = new
        elif _can_rebind(place):  # and not overwrite, for the array may be the user's own data
            (vars(container) if isinstance(container, Holder) else container)[key] = new
