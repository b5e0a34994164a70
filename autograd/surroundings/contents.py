"""The places inside containers, arrays, random generators and caches."""

import array
import operator
import pickle
from collections import OrderedDict, deque
from typing import Any

import numpy as np

from .generators import children_of, set_state, state_of
from .places import Place, Spell, is_still, same

CONTAINERS = (OrderedDict, dict, list, set, deque, bytearray, array.array)
_SHORT = 16  # a list or a dict up to this length is tested item by item


class Contents(Place):
    """What a container holds. The methods of a user's subclass are not called."""

    def read(self) -> Any:
        return items_of(self.holder)

    def holds(self) -> bool:
        now = self.read()
        if len(now) != len(self.before):
            return False
        return all(map(operator.is_, now, self.before)) or all(map(same, now, self.before))

    def restore(self) -> None:
        x, base = self.holder, _base_of(self.holder)
        if base is array.array:
            x[:] = array.array(x.typecode, self.before)
            return
        base.clear(x)
        if issubclass(base, dict):
            half = len(self.before) // 2
            for key, item in zip(self.before[:half], self.before[half:], strict=True):
                base.__setitem__(x, key, item)
        else:
            (set.update if base is set else base.extend)(x, self.before)

    def test(self, spell: Spell) -> str:
        kind, name, count = type(self.holder), spell(self.holder), len(self.before)
        keys: Any = self.before[: count // 2]
        if kind is list and count <= _SHORT:
            keys, values, test = range(count), self.before, f"len({name}) == {count}"
        elif kind is dict and count <= 2 * _SHORT and {str}.issuperset(map(type, keys)):
            values, test = self.before[count // 2 :], f"[*{name}] == {spell(keys)}"
        else:
            return super().test(spell)
        items = [is_still(f"{name}[{k!r}]", v, spell) for k, v in zip(keys, values, strict=True)]
        return " and ".join([test, *items])


def _base_of(container: Any) -> Any:
    if type(container) in CONTAINERS:
        return type(container)
    return next(base for base in type(container).__mro__ if base in CONTAINERS)


def items_of(container: Any) -> list[Any]:
    """Of a dict, the keys and then the values."""
    base = _base_of(container)
    values = base.values(container) if issubclass(base, dict) else ()
    return [*base.__iter__(container), *values]


class Numbers(Place):
    """The bytes of an array, however they come to be written."""

    words = "writes into the array {}"

    def read(self) -> Any:
        x = self.holder
        return (x.shape, x.dtype), distinct(x).tobytes()

    def holds(self) -> bool:
        x, (form, kept) = self.holder, self.before
        if (x.shape, x.dtype) != form:
            return False
        if type(x) is not np.ndarray or not x.flags.c_contiguous:
            x = np.ascontiguousarray(distinct(x))
        # One pass, which allocates nothing and stops at the first difference.
        return bool(kept.startswith(x.view(np.uint8) if x.dtype.kind in "mMV" else x))

    def restore(self) -> None:
        x = distinct(self.holder)
        if x.flags.writeable:  # or else it has changed through its base
            x[...] = np.frombuffer(self.before[1], x.dtype).reshape(x.shape)


def distinct(x: Any) -> Any:
    """A plain view of an array, in the order of its memory, without what a broadcast repeats."""
    x = np.asarray(x)
    if x.flags.c_contiguous:
        return x
    x = x[tuple(slice(None if step else 1) for step in x.strides)]
    return x.T if x.flags.f_contiguous else x


class Objects(Contents):
    """The items of an array of objects."""

    words = Numbers.words

    def read(self) -> Any:
        return list(np.asarray(self.holder).flat)

    def restore(self) -> None:
        for i, item in enumerate(self.before):
            self.holder.flat[i] = item


class Draws(Place):
    """The state of a random generator."""

    kind = "draw"
    words = "draws from the random generator {}"

    def __init__(self, holder: Any, key: Any = None) -> None:
        self.first_state = state_of(holder)  # `before` moves on with the draws that are allowed
        super().__init__(holder, key)

    def read(self) -> Any:
        return pickle.dumps((state_of(self.holder), children_of(self.holder)))

    def restore(self) -> None:
        set_state(self.holder, self.first_state)
        self.before = self.read()


class Cache(Place):
    """What a function under `functools.cache` has kept."""

    kind = "set-up"
    words = "fills the cache of {}"

    def read(self) -> Any:
        info = self.holder.cache_info()
        return info.misses, info.currsize

    def restore(self) -> None:
        self.holder.cache_clear()
