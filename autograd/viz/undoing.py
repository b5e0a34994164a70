"""A picture runs a model, which may count, draw random numbers or keep a running mean."""

import contextlib
from collections.abc import Iterator
from types import FunctionType
from typing import Any

from ..ndarray.saving import restore, save
from ..surroundings import Surroundings, Walk
from ..tensor import Tensor


@contextlib.contextmanager
def left_as_it_is(model: Any) -> Iterator[None]:
    """Afterwards, put back all that `model` holds, and any generator that it has drawn from.

    What its code writes elsewhere, such as to a log in a global list, is left there.
    """
    around = Surroundings(model)
    tensors = [(x, save(x)) for x in around.boxes if isinstance(x, Tensor)]
    # Where the user holds a tensor's array, a write goes into that very array.
    arrays = [(state.value, state.value.copy()) for _, state in tensors if state.lent]
    try:
        yield
    finally:
        for change in around.changes():
            if change.kind == "draw" or _is_held_by(model, change.holder, around.walk):
                change.undo()
        for array, values in arrays:
            array[...] = values
        for x, state in tensors:
            if any(now is not then for now, then in zip(save(x), state, strict=True)):
                restore(x, state)


def _is_held_by(model: Any, x: Any, walk: Walk) -> bool:
    """Does a way lead from the model to `x` that passes through no code?"""
    found = [id(x)]
    for key in found:  # which grows meanwhile
        if not isinstance(walk.objects.get(key), FunctionType | type):
            found += [holder for holder in walk.holders[key] if holder not in found]
    return id(model) in found and not isinstance(x, FunctionType | type)
