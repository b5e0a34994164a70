"""What a transform returns: a function that remembers how it was made.

A closure cannot be pickled, and `copy.deepcopy` shares it, so the copy of a model would go on
computing with the original's weights. A `Transformed` is made anew from a copy of its function.
"""

import contextlib
import copy
import functools
import inspect
import sys
from collections.abc import Callable
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any, Self, TypeVar, cast

Function = Callable[..., Any]
F = TypeVar("F", bound=Function)


class Transformed(functools.partial[Any]):
    """It calls `call`, and bears the name of `like`. Calling `making` would give another.

    As a `partial` it adds no frame to a call, and `inspect` sees whether `call` is a coroutine.
    """

    __name__: str
    __qualname__: str
    _making: functools.partial[Any]
    _make_again: Function

    def __new__(cls, call: Function, like: Function, making: functools.partial[Any]) -> Self:
        self = super().__new__(cls, call)
        self.__name__ = self.__qualname__ = call.__name__  # for a model, which has no name
        functools.update_wrapper(self, like, updated=["__dict__"] * inspect.isfunction(like))
        self._making = making
        self._make_again = lambda: making()
        return self

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __set_name__(self, owner: type, name: str) -> None:
        self.__name__ = name  # a bound method is pickled by this name

    def __reduce__(self) -> Any:
        if not self._is_found_by_name():
            making = self._making
            return functools.partial(making.func, **making.keywords), making.args
        if self.__module__ != "__main__":
            return self.__qualname__
        # Another process may not have run this script. Pickle takes a plain function by its name
        # all the same, but cloudpickle, which joblib and Dask use, sends its code along.
        self._make_again.__module__ = self.__module__
        self._make_again.__qualname__ = f"{self.__qualname__}._make_again"
        return self._make_again, ()

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        if self._is_found_by_name():
            return self
        making = self._making
        return making.func(*[_copied(x, memo) for x in making.args], **making.keywords)

    def _is_found_by_name(self) -> bool:
        """As a decorator it has taken its function's name, where pickle would look for that."""
        found: Any = sys.modules.get(self.__module__)
        for name in self.__qualname__.split("."):
            found = getattr(found, name, None)
        return found is self

    def __repr__(self) -> str:
        transform = getattr(self._making.func, "__name__", "transform")
        return f"<{transform} of {self.__qualname__}>"


def _copied(x: Any, memo: dict[int, Any]) -> Any:
    """A deep copy, even of `lambda h: self.layer(h)`, which `copy.deepcopy` would share."""
    if id(x) in memo or isinstance(x, ModuleType):
        return memo.get(id(x), x)
    if not (isinstance(x, FunctionType) and "<locals>" in x.__code__.co_qualname):
        return copy.deepcopy(x, memo)
    old_cells = x.__closure__ or ()
    cells = tuple(memo.setdefault(id(cell), CellType()) for cell in old_cells)
    twin = memo[id(x)] = FunctionType(x.__code__, x.__globals__, x.__name__, None, cells)
    twin.__defaults__ = tuple(_copied(value, memo) for value in x.__defaults__ or ())
    twin.__kwdefaults__ = {
        key: _copied(value, memo) for key, value in (x.__kwdefaults__ or {}).items()
    }
    vars(twin).update(vars(x))
    for old, cell in zip(old_cells, cells, strict=True):
        with contextlib.suppress(ValueError):  # its variable has no value yet
            cell.cell_contents = _copied(old.cell_contents, memo)
    return twin


def transform(make: F) -> F:
    """Decorate a transform, so that what it makes of a function `f` is a `Transformed`."""

    @functools.wraps(make)
    def apply(f: Function, *args: Any, **kwargs: Any) -> Transformed:
        if not callable(f):
            name = make.__name__
            raise TypeError(f"Pass the function itself, and then its arguments: ag.{name}(f)(x).")
        making = functools.partial(apply, f, *args, **kwargs)
        return Transformed(make(f, *args, **kwargs), f, making)

    return cast(F, apply)
