"""Places where something can change. Each remembers what it held, and can restore that.

Here are those that have a name: attributes, globals and cells. `contents` has the others.
"""

import functools
import types
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .owners import Owner, owner

MISSING: Any = object()
_LAZY_IMPORT = getattr(types, "LazyImportType", None)  # from Python 3.15
_VALUES = (int, float, complex, str, bytes, np.number)

Spell = Callable[[Any], str]  # it gives an object a name in generated code


def same(a: Any, b: Any) -> bool:
    """One object, or equal numbers or strings. `==` would take 1.0 for 1, and -0.0 for 0.0."""
    if a is b or type(a) is not type(b):
        return a is b
    if type(a) is tuple:
        return len(a) == len(b) and all(map(same, a, b))
    return issubclass(type(a), _VALUES) and bool(a == b) and (bool(a) or repr(a) == repr(b))


def is_still(expression: str, value: Any, spell: Spell) -> str:
    test = f"{expression} is {spell(value)}"
    if issubclass(type(value), (*_VALUES, tuple)):
        return f"({test} or {spell(same)}({expression}, {spell(value)}))"
    return test


@dataclass(frozen=True)
class Change:
    """Something that a call did to its surroundings. As a string, it says what.

    The `kind` is "draw", "write", or "set-up" for a cache that was filled.

    >>> from autograd.surroundings import Surroundings
    >>> log = []
    >>> around = Surroundings(log)
    >>> log.append(1)
    >>> [(change.kind, change.holder) for change in around.changes()]
    [('write', [1])]
    """

    kind: str
    words: str
    name: str  # of what has changed
    place: "Place" = field(repr=False)

    @property
    def holder(self) -> Any:
        return self.place.holder

    def undo(self) -> None:
        self.place.restore()

    def __str__(self) -> str:
        return self.words


class Place:
    """`key` tells the places of one `holder` apart."""

    kind = "write"
    words = "changes {}"

    def __init__(self, holder: Any, key: Any = None) -> None:
        self.holder, self.key = holder, key
        self.before = self.read()

    def read(self) -> Any:
        raise NotImplementedError

    def restore(self) -> None:
        raise NotImplementedError

    def holds(self) -> bool:
        return same(self.read(), self.before)

    def test(self, spell: Spell) -> str:
        """`holds`, as an expression. Where it raises a `LookupError`, that counts as False."""
        return f"{spell(self.holds)}()"

    def name(self, of_holder: str) -> str:
        return of_holder

    def is_setting(self) -> bool:
        """Did it hold a plain value, which costs nothing to keep and may well come back?"""
        return self.before is None or self.before is MISSING or isinstance(self.before, _VALUES)


class Entry(Place):
    """An attribute in the `vars` of an object, a class or a module."""

    @property
    def scope(self) -> Any:
        return read_field(self.holder, "__dict__")

    def read(self) -> Any:
        return self.scope.get(self.key, MISSING)

    def restore(self) -> None:
        _put(self.holder, self.scope, self.key, self.before)

    def test(self, spell: Spell) -> str:
        if self.before is MISSING:  # as a built-in is among the globals
            return f"{spell(self.key)} not in {spell(self.scope)}"
        if type(self.before) is _LAZY_IMPORT:  # generated code that named it would import it
            return super().test(spell)
        return is_still(f"{spell(self.scope)}[{spell(self.key)}]", self.before, spell)

    def name(self, of_holder: str) -> str:
        return f"{of_holder}.{self.key}"


class Global(Entry):
    """Its holder is the dict of the globals."""

    @property
    def scope(self) -> Any:
        return self.holder

    def name(self, of_holder: str) -> str:
        return str(self.key)


class Keys(Entry):
    """Which attributes an object has. A new one may hide that of its class."""

    def read(self) -> Any:
        return tuple(self.scope)

    def _added(self) -> list[str]:
        return [key for key in self.read() if key not in self.before]

    def holds(self) -> bool:
        return not self._added()

    def restore(self) -> None:
        for key in self._added():
            _put(self.holder, self.scope, key, MISSING)

    def test(self, spell: Spell) -> str:
        scope = self.scope
        test = f"len({spell(scope)}) == {len(self.before)}"
        cls: Any = type(self.holder)
        if cls.__getattribute__ is object.__getattribute__:  # it may get another dict
            return f"{spell(self.holder)}.__dict__ is {spell(scope)} and {test}"
        return test

    def name(self, of_holder: str) -> str:
        return f"{of_holder}.{min(self._added(), key=self._is_cache)}"

    @property
    def kind(self) -> str:  # type: ignore[override]
        return "set-up" if all(map(self._is_cache, self._added())) else "write"

    def _is_cache(self, key: str) -> bool:
        """A cached property, or a note that a library keeps for itself."""
        kind = type(self.holder)
        definer = next((base for base in kind.__mro__ if key in vars(base)), kind)
        is_librarys = key.startswith("_") and owner(definer.__module__) is not Owner.USER
        return is_librarys or isinstance(vars(definer).get(key), functools.cached_property)


class PublicKeys(Keys):
    """Of a tensor, whose private attributes come and go."""

    def read(self) -> Any:
        return tuple(key for key in self.scope if key[0] != "_")

    test = Place.test


def _put(holder: Any, scope: Any, key: str, value: Any) -> None:
    if isinstance(scope, dict) and value is MISSING:
        scope.pop(key, None)
    elif isinstance(scope, dict):
        scope[key] = value
    elif value is MISSING:  # a class, whose `vars` cannot be written
        delattr(holder, key)
    else:
        setattr(holder, key, value)


class Field(Place):
    """An attribute that is in no dict: a slot, a function's defaults, or a cell's contents."""

    def read(self) -> Any:
        return read_field(self.holder, self.key)

    def restore(self) -> None:
        if self.before is MISSING:
            object.__delattr__(self.holder, self.key)
        else:
            object.__setattr__(self.holder, self.key, self.before)

    def test(self, spell: Spell) -> str:
        if self.before is MISSING:
            return super().test(spell)
        return is_still(f"{spell(self.holder)}.{self.key}", self.before, spell)

    def name(self, of_holder: str) -> str:
        return of_holder if self.key == "cell_contents" else f"{of_holder}.{self.key}"


def read_field(holder: Any, key: str) -> Any:
    try:
        return object.__getattribute__(holder, key)
    except (AttributeError, ValueError):  # an empty slot or cell
        return MISSING


class Setting(Place):
    """The value of a context variable, in the thread or task that asks."""

    def read(self) -> Any:
        return self.holder.get(MISSING)

    def restore(self) -> None:
        if self.before is not MISSING:  # only its token could unset it
            self.holder.set(self.before)

    def test(self, spell: Spell) -> str:
        return is_still(f"{spell(self.holder)}.get({spell(MISSING)})", self.before, spell)
