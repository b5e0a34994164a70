"""An optimizer's state, as a flat dict of arrays."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from autograd import Tensor, stop_gradient
from autograd._shared import is_numbers

from .contents import attributes, check_alike, is_numeric
from .gathering import generators

_OWN = {"_params", "_names", "_state", "_scheduled", "_has_warned"}


def distinct(names: Sequence[str | None]) -> list[str]:
    """Where a name comes again, or is lacking, the order tells them apart."""
    seen: Counter[str] = Counter()
    found = []
    for name in (name or "p" for name in names):
        seen[name] += 1
        found.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return found


def settings_of(optimizer: Any) -> dict[str, Any]:
    """Its attributes that hold numbers, or text as its bytes. A function is the constructor's."""
    found = {}
    for name in sorted({*attributes(optimizer), *optimizer._scheduled}):
        x = getattr(optimizer, name)
        if name in _OWN or callable(x) or isinstance(x, (type(None), *generators())):
            continue
        x = np.frombuffer(x.encode(), np.uint8) if isinstance(x, str) else x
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
    state = settings_of(optimizer) | _tensors(optimizer, names)
    return {name: np.array(stop_gradient(x)) for name, x in state.items()}


def restore(optimizer: Any, names: Sequence[str], state: Mapping[str, Any]) -> None:
    """The caller undoes a failure."""
    given = {name: np.array(x) for name, x in state.items()}
    settings = {name: x for name, x in given.items() if name.isidentifier()}
    # These come first, for they decide what is kept for each parameter.
    for name, new in settings.items():
        old = getattr(optimizer, name, None)
        if isinstance(old, str | None) and new.dtype == np.uint8 and hasattr(optimizer, name):
            setattr(optimizer, name, new.tobytes().decode())
        elif isinstance(old, Tensor):
            old.assign(new)
        elif isinstance(old, np.ndarray | np.generic):
            setattr(optimizer, name, new[()])
        elif hasattr(optimizer, name) and not callable(old):
            setattr(optimizer, name, tuple(new.tolist()) if type(old) is tuple else new.tolist())
    tensors = _tensors(optimizer, names)
    mine = {name: settings.get(name) for name in settings_of(optimizer)} | tensors
    check_alike(mine, given, "optimizer")
    for name, tensor in tensors.items():
        tensor.assign(given[name])
