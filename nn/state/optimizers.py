"""An optimizer's settings, and its state as a flat dict of arrays."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from autograd import Tensor, stop_gradient
from autograd._shared import array_of, is_numbers, opaque

from .contents import attributes, check_alike, is_numeric
from .gathering import generators

_OWN = {"_params", "_names", "_state", "_scheduled", "_has_warned"}
as_float = opaque(float, pure=True)  # Python's float leaves float32 alone, where NumPy's would not


class Settings:
    """A setting is a plain attribute, which `compile` writes into its program as a constant.

    But a float that has changed will change again, as under a schedule. So it moves into a tensor,
    which a program reads afresh.
    """

    _scheduled: Mapping[str, list[Tensor]] = {}

    def __setattr__(self, name: str, value: Any) -> None:
        numbers = value if type(value) is tuple and len(value) > 1 else (value,)
        are_floats = all(isinstance(x, float) for x in numbers) and not hasattr(type(self), name)
        tensors = self._scheduled.get(name, ())
        if are_floats and len(tensors) == len(numbers):
            for tensor, x in zip(tensors, numbers, strict=True):
                tensor.assign(x)
            vars(self).pop(name, None)
        elif are_floats and name in vars(self) and not np.array_equal(vars(self)[name], value):
            tensors = [Tensor(x, name=name) for x in numbers]
            vars(self)["_scheduled"] = {**self._scheduled, name: tensors}
            del vars(self)[name]
        else:
            object.__setattr__(self, name, value)

    if not TYPE_CHECKING:  # a type checker would accept every name

        def __getattr__(self, name):
            if name not in self._scheduled:
                raise AttributeError(f"{type(self).__name__} has no attribute {name!r}.")
            numbers = [as_float(array_of(tensor)) for tensor in self._scheduled[name]]
            return numbers[0] if len(numbers) == 1 else tuple(numbers)


def is_off(setting: Any) -> bool:
    return setting is None or (isinstance(setting, int | float) and not setting)


def check_name(optimizer: Any, name: str, settings: Sequence[str]) -> None:
    kind = type(optimizer)
    if name not in settings and kind.__module__ == "nn.optim" and not hasattr(kind, name):
        raise AttributeError(f"{kind.__name__} has no setting {name}, only {', '.join(settings)}.")


def check_update(optimizer: Any, new: Any, state: dict[str, Any], kept: dict[str, Tensor]) -> None:
    name = type(optimizer).__name__
    if new is None:
        raise TypeError(f"{name}.update returned None. Return the parameter's new values.")
    for key, x in state.items():
        if key not in kept or np.shape(x) != kept[key].shape:
            raise ValueError(
                f"{name}.update sets state.{key} to shape {np.shape(x)}. Have {name}.start give "
                f"{key!r} a first value of that shape, such as np.zeros_like(p)."
            )


def distinct(names: Sequence[str | None]) -> list[str]:
    """Where a name comes again, or is lacking, the order tells them apart."""
    seen: Counter[str] = Counter()
    found = []
    for name in (name or "p" for name in names):
        seen[name] += 1
        found.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return found


def _settings(optimizer: Any) -> dict[str, Any]:
    """Its attributes that hold numbers. A string or a function comes from the constructor."""
    found = {}
    for name in sorted({*attributes(optimizer), *optimizer._scheduled}):
        x = getattr(optimizer, name)
        if name in _OWN or callable(x) or isinstance(x, (str, type(None), *generators())):
            continue
        if not (isinstance(x, int | float) or is_numeric(x) or is_numbers(x)):
            raise TypeError(
                f"A checkpoint cannot hold the optimizer's {name}, a {type(x).__name__}. Keep a "
                f"parameter's state in start(), or leave this out with unsaved = [{name!r}]."
            )
        found[name] = x
    return found


def _tensors(optimizer: Any, names: Sequence[str]) -> dict[str, Tensor]:
    pairs = zip(names, optimizer._state, strict=True)
    return {f"{name}.{key}": x for name, kept in pairs for key, x in kept.items()}


def state_of(optimizer: Any, names: Sequence[str]) -> dict[str, Any]:
    state = _settings(optimizer) | _tensors(optimizer, names)
    return {name: np.array(stop_gradient(x)) for name, x in state.items()}


def restore(optimizer: Any, names: Sequence[str], state: Mapping[str, Any]) -> None:
    """The caller undoes a failure."""
    given = {name: np.array(x) for name, x in state.items()}
    settings = {name: x for name, x in given.items() if name.isidentifier()}
    # These come first, for they decide what is kept for each parameter.
    for name, new in settings.items():
        old = getattr(optimizer, name, None)
        if isinstance(old, Tensor):
            old.assign(new)
        elif isinstance(old, np.ndarray | np.generic):
            setattr(optimizer, name, new[()])
        elif hasattr(optimizer, name) and not callable(old):
            setattr(optimizer, name, tuple(new.tolist()) if type(old) is tuple else new.tolist())
    tensors = _tensors(optimizer, names)
    mine = {name: settings.get(name) for name in _settings(optimizer)} | tensors
    check_alike(mine, given, "optimizer")
    for name, tensor in tensors.items():
        tensor.assign(given[name])
