"""NumPy's functions, taking lists that hold tensors."""

import functools
from types import ModuleType
from typing import Any

from ..core import Function
from ..ndarray.dispatch import with_lists_joined
from ..ops.table import NUMPY


class TakingLists:
    """It stacks such lists, and then NumPy's own function finds the tensor."""

    def __init__(self, function: Function) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function = function

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = with_lists_joined(self._function, args, kwargs)
        return self._function(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._function, name)
        return TakingLists(attribute) if name in ("reduce", "accumulate", "outer") else attribute

    def __reduce__(self) -> tuple[Any, ...]:
        return TakingLists, (self._function,)


def mirror(module: ModuleType, name: str) -> ModuleType:
    """`module` under another name, where the functions that tensors support take lists of them."""
    twin = ModuleType(name, module.__doc__)
    twin.__getattr__ = functools.partial(getattr, module)  # type: ignore[method-assign]
    for key, value in vars(module).items():
        if callable(value) and value in NUMPY:
            setattr(twin, key, TakingLists(value))
    return twin
